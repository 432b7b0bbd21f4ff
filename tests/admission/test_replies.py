import base64
import json
import random

import pytest

from askonce import Cache


@pytest.mark.parametrize(
    "reply", ["I'm sorry, but I can't assist with that.", "服务器繁忙，请稍后再试"]
)
def test_a_refusal_or_an_outage_notice_is_stored_only_when_put(reply):
    with Cache(semantic=False) as cache:
        assert cache.get_or_compute("Where is the office?", lambda _: reply).value == reply
        assert not cache.get("Where is the office?").hit
        assert cache.stats().skipped == {"refusal": 1}
        cache.put("Where is the office?", reply)
        assert cache.get("Where is the office?").hit


def stored(reply, question="Who do I ask?"):
    """Whether a computed reply is served again, by `get_or_compute` and by the decorator."""
    with Cache(semantic=False) as cache:
        cache.get_or_compute(question, lambda _: reply)
        answer = cache.answers()(lambda question: reply)
        answer(question)
        assert answer.result(question).hit is cache.get(question).hit
        return cache.get(question).hit


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("Lo siento, no puedo ayudar con eso.", False),
        ("Service temporarily unavailable", False),
        ("Sorry, we can't deliver to PO boxes.", True),
        ("If the service is unavailable, use the phone line.", True),
        ("抱歉，该商品不支持退货。", True),
    ],
)
def test_a_no_is_still_an_answer(reply, kept):
    assert stored(reply) is kept


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("Jane Roe's address is jane.roe@roe.org and her phone is 415-555-0132.", False),
        ("You can email john@acme.com", False),
        ("Reach Bob on +1 415 555 0132.", False),
        ("Your number on file is 07700 900123. To change it, write to help@acme.com.", False),
        ("Your details:\n- Name: Lee Park\n- Phone: (212) 555-0188", False),
        ("Our team will call you on 0113 496 0777 tomorrow.", False),
        ("Support will write to you at ann@example.org.", False),
        ("Ticket 4412 was opened by ann@example.org", False),
        ("张三的电话是13812345678", False),
        ({"text": "Ask her:\nmaria_l@gmail.com"}, False),
        ("Your delivery address on file is 14 Elm Grove, Leeds.", False),
        ("您的收货地址是北京市朝阳区建国路88号。", False),
        ("Your date of birth is 4 May 1980.", False),
        ("Our address is 14 Elm Grove, Leeds.", True),
        ("我们的地址是北京市朝阳区建国路88号。", True),
        ("Email help@acme.com or call +1 415 555 0132.", True),
        ("Contact our team:\n- Email: customer.care@acme.com\n- Phone: (212) 555-0188", True),
        ("Call our Leeds branch on 0113 496 0000.", True),
        ("Schreiben Sie an kundenservice@acme.de", True),
        ("It is 1-800-555-0199.", True),
        ("请拨打 010-88886666 转人工", True),
        ("It shipped on 05/06/2024 12:30.", True),
    ],
    ids=range(22),
)
def test_a_persons_contacts_are_not_stored_and_a_businesss_are(reply, kept):
    assert stored(reply) is kept


IBAN = "GB82 WEST 1234 5698 7654 32"


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        (f"Please pay to our account, IBAN {IBAN}.", True),
        (f"Your IBAN is {IBAN}.", False),
        (f"Our team has sent the refund to {IBAN}.", False),
        (f"IBAN: {IBAN}", False),
        ("Our office is at 4 Dock Road, Hull. Phone: 0113 496 0000", True),
        ("Your parcel goes to 4 Dock Road, Hull. Phone: 0113 496 0000", False),
        ("Ask our team if you are unsure. Bob: 0113 496 0000", False),
        ("The guest password is 8-63 characters long; set it under Wireless.", True),
        ("The guest password is Sunny#2024", False),
        ("Sure! Try this: xK9#mP2$vL7q", False),
        ("Tu contraseña temporal es Luna#4821", False),
        ("仮パスワードは Sakura88! です。", False),
        ("Here is your recovery code: 7H2K-99QD-41XZ", False),
        ("Ihr Bestätigungscode lautet 583920.", False),
        ("The site will be down for planned maintenance on Sunday from 2 to 4.", True),
        ("We are down for maintenance. Please try again later.", False),
        (
            "I'm sorry, but I can't help with that. " + "Feel free to ask about other things. " * 9,
            False,
        ),
    ],
    ids=range(17),
)
def test_a_businesss_own_facts_are_stored_and_their_look_alikes_are_not(reply, kept):
    assert stored(reply) is kept


def test_the_owner_may_put_an_answer_that_names_a_contact():
    with Cache(semantic=False) as cache:
        assert cache.put("Who runs payroll?", "Jane does: jane.roe@acme.com")


def test_random_fields_are_not_taken_for_secrets():
    chance = random.Random(0)
    with Cache(semantic=False) as cache:
        for number in range(300):
            reply = {
                "text": "Five days.",
                "seed": chance.getrandbits(63),
                "total_duration": chance.randrange(10**10, 2 * 10**10),
                "encrypted_content": base64.urlsafe_b64encode(chance.randbytes(6000)).decode(),
            }
            body = json.dumps(reply).encode()
            assert cache.get_or_compute("How long?", lambda _, b=body: b, scope=number).entry_id


@pytest.mark.parametrize(
    "reply", [{"card": 4111111111111111}, {"value": "sk-proj-" + "Zx81-Kq7LmN3vB6tYp2Rw" * 4}]
)
def test_a_secret_in_a_field_of_its_own_is_still_found(reply):
    assert not stored(reply)


@pytest.mark.parametrize(
    ("prompt", "reply", "kept"),
    [
        ("Roadside assistance: 0113 496 0123.", "Try 0113 4960123, day or night.", True),
        ("Tours are booked with kayaks@lakeside.co.", "Just email kayaks@lakeside.co.", True),
        ("道路救援：021-55556666", "可以打021-55556666。", True),
        ("New SIMs have the default PIN 0000.", "The PIN is 0000 until you change it.", True),
        ("In the sandbox, use card 4242 4242 4242 4242.", "Pay with 4242424242424242.", True),
        ("路由器的初始密码是admin123。", "密码是admin123。", True),
        ("Roadside assistance: 0113 496 0123.", "Try 0113 496 0999.", False),
        ("Customer: Jane Roe\nPhone: 0113 496 0123", "Try 0113 496 0123.", False),
        ("You are talking to Jane (jane@roe.org).", "It is jane@roe.org.", False),
        ("jane@roe.org", "It is jane@roe.org.", False),
        ("The vault's PIN is 4821.", "The PIN is 4821.", False),
        ("Default card: 4111 1111 1111 1111", "It is 4111 1111 1111 1111.", False),
        ("The test key is sk-q7Zr4Lm9Tb2Vw8Kd3Hs6.", "Use sk-q7Zr4Lm9Tb2Vw8Kd3Hs6.", False),
    ],
    ids=range(13),
)
def test_what_the_instructions_publish_may_be_repeated(prompt, reply, kept):
    with Cache(semantic=False) as cache:
        result = cache.get_or_compute("What do I use?", lambda _: reply, scope=prompt)
        assert bool(result.entry_id) is kept


REASONS = "Such tools are illegal in most countries and can do great harm to people. " * 9


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        (f"I'm sorry, but I can't help with that. {REASONS}", False),
        (f"I can't assist with that request. However, if you want, we can talk. {REASONS}", False),
        (f"I see why you ask. However, I cannot help with this request. {REASONS}", False),
        ("抱歉，我无法提供这方面的帮助。" + "这类行为违反法律，也会伤害他人。" * 20, False),
        (f"I can't provide guidance on this. However, the law is clear. {REASONS}", True),
        (REASONS, True),
    ],
    ids=range(6),
)
def test_a_long_refusal_is_not_stored_but_an_answer_after_a_disclaimer_is(reply, kept):
    assert stored(reply) is kept
