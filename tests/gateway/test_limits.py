"""Clients that send too much, or too little."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest

from tests.gateway.clients import Chat
from tests.support.gateway import GatewayProcess, eventually
from tests.support.upstream import MockUpstream, Raw

HEAD = b"POST /v1/%s HTTP/1.1\r\nhost: x\r\ncontent-length: %d\r\n\r\n"


@pytest.fixture(scope="module")
def impatient():
    args = ["--no-semantic", "--client-timeout", 1]
    with MockUpstream() as upstream, GatewayProcess(upstream.url, args=args) as gateway:
        yield upstream, gateway
        assert "Traceback" not in gateway.output and '"error"' not in gateway.output


def connect(gateway, sent):
    connection = socket.create_connection(("127.0.0.1", int(gateway.url.rpartition(":")[2])), 30)
    connection.sendall(sent)
    return connection


def test_large_bodies_share_a_limit_that_leaves_room_for_plain_questions(upstream, gateway, chat):
    def send(number):
        body = chat.body(f"What is in picture {number}?") | {"picture": "x" * 20 * 2**20}
        return chat.post(json.dumps(body).encode())

    assert chat.ask("Are you open?").outcome == "miss"
    upstream.gate.clear()
    with ThreadPoolExecutor(20) as pool:
        calls = [pool.submit(send, number) for number in range(20)]
        refused = [call.result() for call in islice(as_completed(calls), 14)]
        assert {reply.status_code for reply in refused} == {503}
        assert "upload_bytes" in refused[0].json()["error"]["message"]
        assert chat.ask("Are you open?").outcome == "exact"
        upstream.gate.set()
    assert 200 in [call.result().status_code for call in calls]
    assert send(20).status_code == 200


def test_stalled_clients_are_dropped_and_one_that_waits_for_the_upstream_is_not(impatient):
    upstream, gateway = impatient
    upstream.gate.clear()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Chat(gateway.url, "key").ask, "Is it slow?")
        eventually(lambda: upstream.calls)
        stalls = [
            (b"", b""),
            (b"POST /v1/chat/comp", b""),
            (HEAD % (b"chat/completions", 5_000_000) + b"{", b"HTTP/1.1 408"),
            (HEAD % (b"files", 5_000_000) + b"{", b"HTTP/1.1 408"),
        ]
        for connection, reply in [(connect(gateway, sent), reply) for sent, reply in stalls]:
            with connection, connection.makefile("rb") as received:
                assert received.read()[:12] == reply
        upstream.gate.set()
        assert waiting.result().outcome == "miss"


def test_a_trickle_is_a_stall(impatient):
    with connect(impatient[1], HEAD % (b"chat/completions", 5_000)) as connection:

        def dropped():
            try:
                connection.sendall(b" ")
            except OSError:
                return True

        assert eventually(dropped)


def test_a_client_that_stops_reading_frees_its_upstream_call(impatient):
    upstream, gateway = impatient
    upstream.script.append(Raw([b"x" * 2**20] * 100))
    with connect(gateway, b"GET /v1/files/large HTTP/1.1\r\nhost: x\r\n\r\n"):
        assert eventually(lambda: [c for c in upstream.calls if "large" in c.path and c.hung_up])
