import pytest

from tests.gateway.clients import DIALECTS
from tests.support.replies import Say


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
