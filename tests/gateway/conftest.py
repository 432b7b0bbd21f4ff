import json
import uuid

import pytest

from tests.gateway.clients import DIALECTS
from tests.support.gateway import GatewayProcess, eventually
from tests.support.prompts import ANSWER, QUESTION, REFUNDS, SHIPPING, WARRANTY, filled
from tests.support.upstream import MockUpstream


@pytest.fixture(scope="session")
def _shared(tmp_path_factory):
    store = f"sqlite:///{tmp_path_factory.mktemp('gateway')}/cache.db"
    routes = [
        {"prefix": "/impersonal", "share_between_users": True},
        {"prefix": "/exact", "history": "exact"},
    ]
    args = ["--routes", json.dumps(routes)]
    with (
        MockUpstream() as upstream,
        GatewayProcess(upstream.url, store=store, args=args) as gateway,
    ):
        gateway.store = store
        yield upstream, gateway
        assert "Traceback" not in gateway.output, gateway.output


@pytest.fixture
def upstream(_shared):
    upstream = _shared[0]
    upstream.calls.clear()
    upstream.script.clear()
    yield upstream
    upstream.gate.set()


@pytest.fixture
def gateway(_shared, upstream):
    return _shared[1]


@pytest.fixture
def key():
    """A credential of its own gives each test an empty cache."""
    return f"key-{uuid.uuid4().hex}"


@pytest.fixture(params=DIALECTS)
def client(request, gateway, key):
    return DIALECTS[request.param](gateway.url, key)


@pytest.fixture
def chat(gateway, key):
    return DIALECTS["chat"](gateway.url, key)


@pytest.fixture(scope="session")
def second_gateway(_shared):
    """Another worker, on the same store."""
    upstream, first = _shared
    with GatewayProcess(upstream.url, store=first.store, args=["--no-semantic"]) as gateway:
        yield gateway
        assert "Traceback" not in gateway.output, gateway.output


def wait_for_learner(gateway, upstream):
    """Waits until the gateway has learned from every answer so far.

    It learns in order, so that is when one more answer has shown that a passage does not matter.
    """
    client = DIALECTS["chat"](gateway.url, f"key-{uuid.uuid4().hex}")

    def ask(*passages, **options):
        system, message = filled("rules", QUESTION, passages)
        return client.ask(message, system=system, **options)

    for other in SHIPPING, WARRANTY:
        upstream.script.append(ANSWER)
        ask(REFUNDS, other)
    upstream.script.extend([ANSWER] * 3000)
    unstored = {"Cache-Control": "no-store"}
    eventually(lambda: ask(REFUNDS, SHIPPING, WARRANTY, headers=unstored).outcome == "normalized")
    upstream.script.clear()


@pytest.fixture
def learned(gateway, upstream):
    return lambda: wait_for_learner(gateway, upstream)
