"""An upstream call that hangs must end with its callers, or their retries would wait for it."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.gateway.clients import http
from tests.support.gateway import eventually

BODIES = {
    "/v1/chat/completions": {"messages": [{"role": "user", "content": "How do refunds work?"}]},
    "/v1/embeddings": {"input": ["a", "b"]},
}


@pytest.mark.parametrize("path", BODIES)
def test_a_call_ends_when_all_its_callers_have_left(chat, upstream, path):
    def post(seconds):
        body = {"model": "m", **BODIES[path]}
        return http.post(chat.url + path, json=body, headers=chat.headers, timeout=seconds)

    upstream.gate.clear()
    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(post, seconds) for seconds in (1, 1.5, 2)]
    assert all(isinstance(caller.exception(), httpx2.TimeoutException) for caller in callers)
    eventually(lambda: upstream.calls and all(call.hung_up for call in upstream.calls))
    upstream.gate.set()
    assert post(30).is_success


def test_a_streamed_retry_does_not_join_the_stream_that_stalled(chat, upstream):
    path = "/v1/chat/completions"
    request = {"json": {"model": "m", "stream": True, **BODIES[path]}, "headers": chat.headers}

    def retried():
        with http.stream("POST", chat.url + path, **request):
            return len(upstream.calls) > 1

    upstream.gate.clear()
    with http.stream("POST", chat.url + path, **request) as patient:
        eventually(retried)
        upstream.gate.set()
        assert patient.read().endswith(b"data: [DONE]\n\n")
