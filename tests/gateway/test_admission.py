import pytest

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
