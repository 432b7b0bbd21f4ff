"""What only 0.2.0 could store opens whole: curated answers, grounds and the gateway's records."""

import pytest

from askonce import Cache
from tests.compat import workload
from tests.compat import workload_0_2 as newer
from tests.compat.releases import RELEASES
from tests.compat.workload import SETTINGS
from tests.compat.workload_0_2 import CORRECTED, FAQ_SCOPE, INVOICE, LINK, RESET, post
from tests.support.prompts import REFUNDS


@pytest.fixture
def release():
    return RELEASES["0.2.0"]


def is_hit(reply):
    return "; hit" in reply.headers["cache-status"]


def test_curated_and_corrected_answers(url):
    with Cache(url, **SETTINGS) as cache:

        def served():
            cache.flush()
            return [cache.get(question, FAQ_SCOPE).value for question in (*RESET, *INVOICE)]

        cache.get_or_compute(RESET[0], lambda _: "Call us.", scope=FAQ_SCOPE, fresh=True)
        assert served() == [LINK] * 3 + [CORRECTED] * 2
        cache.warm({RESET[0]: "Use the app."}, scope=FAQ_SCOPE, tags="help")
        assert served()[:3] == ["Use the app."] * 3
        cache.invalidate(tag="help")
        assert served() == [None] * 5


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_the_gateways_grounds_and_records(kind, release, request):
    store = request.getfixturevalue(kind)
    with workload.gateway(store, newer.ARGUMENTS) as gateway:
        check_grounds(gateway)
        check_records(gateway, release.expected[kind])
    # `Origin` now joins the scope, and this is the changelog's step for keeping it out.
    with workload.gateway(store, [*newer.ARGUMENTS, "--share-between-users"]) as gateway:
        assert is_hit(post(gateway, newer.PLAIN, origin=newer.ORIGIN))


def check_grounds(gateway):
    for name, (body, answer) in newer.IN_CONTEXT.items():
        reply = post(gateway, body)
        # Nothing says which ignored text an entry of 0.2.0 was written for.
        assert (is_hit(reply) and answer in reply.text) is name.startswith("passages"), name
    assert not is_hit(
        post(gateway, newer.with_passages("rules", refunds=REFUNDS.replace("5", "9")))
    )
    assert not is_hit(post(gateway, newer.for_customer("Tom", "How do you deliver?")))


def check_records(gateway, expected):
    assert is_hit(post(gateway, newer.PLAIN))
    assert not is_hit(post(gateway, newer.PLAIN, key=newer.REFUSED_KEY))
    hit = expected["response"]
    assert newer.on_response(gateway, "GET", hit["id"]).json() == hit
    assert newer.on_response(gateway, "GET", expected["deleted"]).status_code == 404
    post(gateway, {"input": "From when?", "previous_response_id": hit["id"]}, "responses")
    asked, answered, _ = gateway.upstream.calls[-1].json["input"]
    assert asked["content"] == newer.KEPT["input"]
    assert answered["content"] == hit["output"][0]["content"]
