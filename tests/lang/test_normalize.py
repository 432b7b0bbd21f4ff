import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askonce.lang.normalize import Normalizer

normalize = Normalizer()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("How do I set up the VPN?", "how do i  set up the vpn"),
        ("WHERE IS MY ORDER!!!", "Where is my order"),
        ("What’s ＨＴＴＰ ４０４？", "what's http 404"),
        ("Hi team, is it open? Thanks in advance 🙂", "Is it open?"),
        ("Please list the plans", "List the plans."),
        ("It broke,what now?", "It broke, what now"),
        ("您好，請問如何申請退款呢？謝謝", "如何申请退款"),
        ("下单后 3 天内能发货吗～", "下单后3天内能发货吗"),
        ('Is "Polish" a word?', 'is "Polish" a word'),
    ],
)
def test_trivial_variants_share_a_form(one, other):
    assert normalize(one) == normalize(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is 1.5+2?", "What is 15-2?"),
        ("Sorting in C++", "Sorting in C#"),
        ("Is 10 mW a lot?", "Is 10 MW a lot?"),
        ("Is 10 Mb a lot?", "Is 10 MB a lot?"),
        ("What is 5!", "What is 5"),
        ("What is x²?", "What is x2?"),
        ("What is $?", "What is $"),
        ("git add .", "git add"),
        ("Explain ls -R", "Explain ls -r"),
        ("Open /tmp/A.txt", "Open /tmp/a.txt"),
        ("What does getUser do?", "What does getuser do?"),
        ("Fetch https://x.io/AbC", "Fetch https://x.io/abc"),
        ("Can you tell US?", "Can you tell us?"),
        ('Encode "Hello"', 'Encode "hello"'),
        ("Encode 'a  b'", "Encode 'a b'"),
        ("「發」有几画", "「发」有几画"),
        ("if a:\n    b()\nc()", "if a:\n    b()\n    c()"),
        ("Hello world in C", "World in C"),
        ("请假流程是什么", "假流程是什么"),
        ("附近有没有酒吧", "附近有没有酒"),
        ("What is the meaning of 🙂", "What is the meaning of 😡"),
        ("Can dogs eat 🍇", "Can dogs eat 🍎"),
    ],
)
def test_what_may_alter_meaning_stays(one, other):
    assert normalize(one) != normalize(other)


def test_messages_without_content_stay_apart():
    messages = [
        "hi",
        "thanks",
        "Hi, thanks!",
        "ok",
        "please",
        "👍",
        "🙂",
        "?",
        "...",
        "你好",
        "谢谢",
    ]
    forms = [normalize(message) for message in messages]
    assert all(forms)
    assert len(set(forms)) == len(messages)


def test_the_users_lists_apply_to_whole_words_outside_quotations():
    custom = Normalizer({"帐号": "账户", "Acct": "account", "帐": "帐单"}, ["basically"])
    assert custom("帳號怎么注销") == custom("账户怎么注销")
    assert custom("查帐单") == "查帐单"
    assert custom("Basically close my acct.") == "close my account"
    assert custom('Rename acct_id to "acct"') == 'rename acct_id to "acct"'
    assert custom("basically") == "basically"


def test_identity_follows_the_lists_but_not_their_order():
    assert Normalizer({}, ["a", "b"]).identity == Normalizer({}, ["b", "a"]).identity
    variants = [Normalizer(), Normalizer({"a": "b"}), Normalizer({"b": "a"}), Normalizer({}, ["a"])]
    assert len({variant.identity for variant in variants}) == len(variants)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text(min_size=1, max_size=40).filter(str.strip))
def test_no_text_becomes_empty(text):
    assert normalize(text)
