import json
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askonce.encoders.managed import load_encoder
from askonce.match.judge import Judge, Sketch, Verdict
from benchmarks.judge import banking_replies, close_topics, verdicts

AGREE, DISAGREE, UNSURE = Verdict.AGREE, Verdict.DISAGREE, Verdict.UNSURE
LONG = " ".join(replies[0] for _, replies in banking_replies()[:30])
FRAME = (
    "Acme Support has reviewed your request under our standard service policy. {} "
    "Our terms and conditions apply to every purchase, and your statutory rights are unaffected."
)


def stored(sketch):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(sketch), type=Sketch)


def verdict(judge, one, other):
    a, b = (stored(judge.sketch(comparable)) for comparable in (one, other))
    assert judge.compare(a, [b]) is judge.compare(b, [a])
    return judge.compare(a, [b])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Sure! See article 3fa9c2.", "See article 3fa9c2. Hope that helps!"),
        ("Hi there, refunds take 5 days. Have a great day!", "Refunds take five days."),
        ("您好！退款需要3天。祝您生活愉快！", "退款需要三天。"),
        ("The capital of France is Paris.", "Paris is the capital of France."),
        ("Refunds take 5 to 7 business days.", "A refund takes 5-7 business days."),
        ('{"a": 1, "b": "x"}', '{"b":"x","a":1}'),
        (LONG, f"Happy to help! {LONG} Let me know if you need anything else."),
    ],
    ids=range(7),
)
def test_one_answer_in_other_words_agrees(judge, one, other):
    assert verdict(judge, one, other) is AGREE


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("See article {}.", "3fa9c2d1e07b4a65", "77b0e1aa93c4d2f8"),
        ("See article {}.", "1234567890123456", "abcdefabcdefabcd"),
        ("answer {}", "1", "2"),
        ("{}", "A", "B"),
        ("{}", "Yes", "No"),
        ("{}", "可以", "不可以"),
        ("{}", "42", "-42"),
        ("The fee is {} a month, and you can cancel at any time.", "$5", "$15"),
        ("The fee is {} a month, and you can cancel at any time.", "$5", "€5"),
        ("Your parcel arrives in 3 {} at the address you gave us.", "days", "weeks"),
        ("Read the guide at https://acme.test/{} before you start.", "cards", "loans"),
        ("Please ask {} in the finance team to approve the claim.", "Maria", "Chen"),
        ("{} is the person who approves claims in the finance team.", "Maria", "Chen"),
        ("To change your {}, open the settings page and follow the steps.", "email", "password"),
        ("{}, this plan includes roaming in most countries.", "Yes", "No"),
        ("This medicine {} be taken with food or milk in the morning.", "can", "cannot"),
        ("Open the settings page and {} automatic updates for the app.", "enable", "disable"),
        ("请联系{}办理报销手续，并带上发票原件。", "张伟", "李娜"),
        ("该商品{}七天无理由退货，详情见订单页面。", "支持", "不支持"),
        ('{{"eligible": {}, "note": "Checked against the current policy."}}', "true", "false"),
        ("Run:\n```sh\ngit reset {} HEAD\n```", "--soft", "--hard"),
    ],
)
def test_one_template_with_another_filling_disagrees(judge, template, one, other):
    assert verdict(judge, template.format(one), template.format(other)) is DISAGREE


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("The train runs from {} every morning.", "Leeds to York", "York to Leeds"),
        ("Shipping is free{}.", "", " for premium members"),
        ("The limit is {} a day.", "5 cards and 10 transfers", "10 cards and 5 transfers"),
        ("The result is {}.", "x + y", "x - y"),
        ("{} owe the difference on this order.", "You", "We"),
        ("You {} bring a passport to the appointment.", "must", "may"),
        (FRAME, "We will send a replacement.", "Try restarting the router."),
        (LONG + " {}", "In the end, choose the red one.", "In the end, choose the blue one."),
        (LONG + " {}", "The total is 4817.", "The total is 9264."),
        (LONG + "{}", "", " None of this applies to you."),
        (LONG * 30 + " {}", "Approved.", "Rejected."),
    ],
    ids=range(11),
)
def test_a_small_difference_is_not_drowned_by_what_is_shared(judge, template, one, other):
    assert verdict(judge, template.format(one), template.format(other)) is not AGREE


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "[]",
        "Sure! Hope that helps!",
        "I don't know.",
        "I’m sorry, but I can’t assist with that request.",
        "Sorry, I couldn't find anything about that. Please contact our support team.",
        "The provided context does not contain information about parking.",
        "Could you please clarify which order you mean?",
        '{"answer": "I do not know", "sources": []}',
        "抱歉，我无法回答这个问题。",
        "对不起，知识库中没有找到相关信息，请联系人工客服。",
        "我不知道",
    ],
)
def test_refusals_are_evidence_of_nothing(judge, text):
    assert judge.sketch(text) is None


@pytest.mark.parametrize(
    "text", ["No, we can't ship batteries by air.", "If you don't know your PIN, tap View PIN."]
)
def test_an_answer_with_a_negation_is_no_refusal(judge, text):
    assert judge.sketch(text)


def test_model_written_replies(judge):
    own, other = verdicts(judge, banking_replies()[:30], known=5)
    assert own[AGREE] > 0.85 * own.total()
    assert own[DISAGREE] < 0.01 * own.total()
    assert other[AGREE] < 0.0005 * other.total()


def test_answers_on_close_topics(judge):
    own, other = verdicts(judge, close_topics(), known=1)
    assert own[AGREE] > 0.75 * own.total()
    assert not own[DISAGREE]
    assert other[AGREE] < 0.003 * other.total()


def test_retrievals_agree_when_their_top_documents_do(judge):
    def against_five(ids):
        return verdict(judge, tuple("abcde"), tuple(ids))

    assert against_five("edcba") is AGREE
    assert against_five("abcdx") is UNSURE
    assert against_five("abcxy") is against_five("a") is DISAGREE
    ranked = tuple(map(str, range(50)))
    assert verdict(judge, ranked, ranked[::-1]) is DISAGREE
    assert judge.sketch(()) is None


def test_a_sketch_is_small_and_holds_no_text(judge):
    rng = random.Random(0)
    codes = " ".join(f"Ask Zed{n} for `x_{n}`, not {rng.random()}." for n in range(1500))
    for text in (LONG, codes, json.dumps(list(range(5000))), "word " * 10_000):
        packed = msgspec.msgpack.encode(judge.sketch(text))
        assert len(packed) < 3000
        assert text[:12].encode() not in packed


def test_a_broken_encoder_leaves_the_words():
    judge = Judge(load_encoder(lambda texts: 1 / 0))
    assert verdict(judge, "Refunds take 5 days.", "Sure. Refunds take five days.") is AGREE
    assert verdict(judge, "Refunds take 5 days.", "Refunds take 6 days.") is DISAGREE


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.text(st.sampled_from('ab1 .,\n`{}[]":不是你好。\ud800-') | st.characters()),
        min_size=2,
        max_size=2,
    )
)
def test_any_text_can_be_judged(encoder, texts):
    judge = Judge(encoder)
    sketches = [sketch for text in texts if (sketch := judge.sketch(text))]
    for sketch in sketches:
        assert judge.compare(stored(sketch), sketches) is AGREE
        assert judge.compare(sketch, sketches[:1]) in Verdict
