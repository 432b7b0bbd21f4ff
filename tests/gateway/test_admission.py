import pytest

from tests.gateway.clients import DIALECTS
from tests.support.replies import Say, frame
from tests.support.upstream import Raw


@pytest.mark.parametrize(
    ("text", "second"),
    [
        ("Jane Roe is on jane.roe@roe.org or 415-555-0132.", "miss"),
        ("Write to support@acme.com, or call us on 415-555-0132.", "exact"),
    ],
)
def test_only_a_businesss_contacts_are_stored(chat, upstream, text, second):
    upstream.script.append(Say(text))
    assert chat.ask("Who do I contact?").outcome == "miss"
    assert chat.ask("Who do I contact?").outcome == second


def test_a_request_for_a_password_is_never_shared(client):
    assert [client.ask("Genera una contraseña segura").outcome for _ in "12"] == ["bypass"] * 2


def test_an_end_users_address_is_not_taken_for_part_of_the_reply(gateway, key):
    responses = DIALECTS["responses"](gateway.url, key)
    asked = [responses.ask("Where is the office?", user="alice.roe@corp.com") for _ in "12"]
    assert [each.outcome for each in asked] == ["miss", "exact"]


@pytest.mark.parametrize(
    ("fields", "second"),
    [
        ({}, "miss"),
        ({"stream": True}, "miss"),
        ({"headers": {"Accept-Language": "en", "X-App-Version": "7"}}, "miss"),
        ({"user": "alice"}, "exact"),
        ({"metadata": {"customer_id": "7"}}, "exact"),
        ({"headers": {"X-User-Id": "7"}}, "exact"),
        ({"system": "The account holds 120 dollars."}, "exact"),
    ],
    ids=range(7),
)
def test_a_balance_is_stored_only_if_the_request_says_whose_it_is(chat, upstream, fields, second):
    upstream.script.append(Say("Your balance is $120."))
    assert [chat.ask("What is my balance?", **fields).outcome for _ in "12"] == ["miss", second]


def test_a_contact_that_the_system_prompt_gives_is_stored(chat, upstream):
    upstream.script.append(Say("Try 0113 496 0123."))
    system = "You are Acme Car Hire's assistant.\nRoadside assistance: 0113 496 0123"
    assert [chat.ask("I broke down", system=system).outcome for _ in "12"] == ["miss", "exact"]


def test_a_stream_that_mixes_lists_and_strings_is_stored(chat, upstream):
    def thought(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    contents = ["", [thought("An addr")], [thought("ess."), {"type": "text", "text": "In "}], "Le"]
    choices = [{"delta": {"content": content}} for content in (*contents, "eds.")]
    chunks = [{"id": "1", "choices": [x]} for x in (*choices, {"finish_reason": "stop"})]
    frames = [*(frame(chunk, named=False) for chunk in chunks), b"data: [DONE]\n\n"]
    upstream.script.append(Raw(frames, headers={"content-type": "text/event-stream"}))
    chat.post(json=chat.body("Where is the office?", stream=True))

    def content(question):
        return chat.post(json=chat.body(question)).json()["choices"][0]["message"]["content"]

    answer = {"type": "text", "text": "In Leeds."}
    assert content("Where is the office?") == [thought("An address."), answer]
    assert content("where is the office") == [answer]
    assert len(upstream.calls) == 1
