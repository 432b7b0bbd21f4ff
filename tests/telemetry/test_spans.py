"""A tracer provider can be set only once, so each test has a process of its own."""

import json
import subprocess
import sys

from tests.admin.support import TOKEN, Admin
from tests.gateway.clients import Chat, http
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream, Raw

SET_UP = """
import os
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

exporter = ConsoleSpanExporter(formatter=lambda span: span.to_json(indent=None) + os.linesep)
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
"""
A_MISS_AND_A_HIT = """
import sys
from askonce import Cache

cache = Cache(semantic=False)
for _ in range(2):
    cache.get_or_compute("A quaint question", str.upper)
cache.flush()
"""


def printed(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def lines(output, having):
    found = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return [line for line in found if having in line]


def test_opentelemetry_is_never_imported_for_the_user():
    assert printed(A_MISS_AND_A_HIT + "print('opentelemetry' in sys.modules)") == "False\n"


def test_without_a_provider_hits_keep_the_quick_path():
    check = "print(bool(cache.engine.peek(('A quaint question', None, ''))))"
    assert printed("import opentelemetry.trace" + A_MISS_AND_A_HIT + check) == "True\n"


def test_each_lookup_is_a_span_once_a_provider_is_set():
    traced = """
import asyncio
from askonce import AsyncCache

embed = cache.embeddings()(lambda texts: [[1.0] for _ in texts])
with trace.get_tracer("test").start_as_current_span("parent"):
    cache.get("Another quaint question")
    cache.get("A quaint question")
    asyncio.run(AsyncCache(semantic=False).get_or_compute("A quaint question", str.upper))
    embed(["quaint"])
    embed(["quaint", "very quaint"])
"""
    output = printed(A_MISS_AND_A_HIT + SET_UP + traced)
    *spans, parent = lines(output, "attributes")
    assert {span["parent_id"] for span in spans} == {parent["context"]["span_id"]}
    miss, hit, awaited, _, batch = (span["attributes"] for span in spans)
    assert miss == {"askonce.kind": "answer", "askonce.hit": False, "askonce.cause": "new"}
    assert (hit["askonce.hit"], hit["askonce.tier"]) == (True, "exact")
    assert awaited == miss
    assert (batch["askonce.batch.size"], batch["askonce.batch.hits"]) == (2, 1)
    assert "quaint" not in output.lower()


def test_the_gateway_traces_and_logs_requests_without_their_text(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SET_UP)
    trace_id, args = "ab" * 16, ["--log-requests", "--no-semantic", "--admin-token", TOKEN]
    with (
        MockUpstream(lambda call: "A quaint answer") as upstream,
        GatewayProcess(upstream.url, args=args, env={"PYTHONPATH": str(tmp_path)}) as gateway,
    ):
        chat = Chat(gateway.url, "sk-quaint-key")
        for _ in range(3):
            chat.ask("A quaint question", headers={"traceparent": f"00-{trace_id}-{'c' * 16}-01"})
        upstream.script.append(Raw(b"a quaint failure", 500))
        chat.post(json=chat.body("Another quaint question"))
        http.get(gateway.url + "/v1/files/quaint?key=quaint")
        Admin(gateway.url).post("invalidate", question="A quaint question")
        gateway.stop()
        output = gateway.output
    assert "quaint" not in output.lower() and TOKEN not in output
    logged = lines(output, "route")
    assert [(x["route"], x["status"], x.get("tier") or x.get("cause")) for x in logged[:4]] == [
        ("chat/completions", 200, "new"),
        ("chat/completions", 200, "exact"),
        ("chat/completions", 200, "exact"),
        ("chat/completions", 500, "new"),
    ]
    assert (logged[0]["trace"], logged[4]["route"]) == (trace_id, "other")
    assert [line["change"] for line in lines(output, "change")] == ["invalidate"]
    spans = [span for span in lines(output, "context") if trace_id in span["context"]["trace_id"]]
    assert [span["name"] for span in spans] == ["askonce.lookup", "POST chat/completions"] * 3
    assert spans[0]["parent_id"] == spans[1]["context"]["span_id"]
