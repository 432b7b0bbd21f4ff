"""Each tool's log of one exchange, read by `replay` and by `warm`."""

import csv
import json
import shlex

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from typer.testing import CliRunner

from askonce import Cache, SettingError
from askonce.cli import build_app
from askonce.files.rows import UserFile
from askonce.replay.log import read_log

Q, A, SYSTEM = "How do I pay?", "By card.", "Be brief."
TURNS = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": Q}]
SAID = {"role": "assistant", "content": A}
COMPLETION = {"id": "c1", "choices": [{"index": 0, "message": SAID, "finish_reason": "stop"}]}
LITELLM = {
    "id": "c1",
    "call_type": "acompletion",
    "status": "success",
    "startTime": 1773479100.5,
    "model": "azure/m-eu",
    "model_group": "m",
    "response_cost": 0.0002,
    "metadata": {"user_api_key_hash": "88dc"},
    "end_user": "",
    "messages": TURNS,
    "response": COMPLETION,
    "error_str": None,
    "model_parameters": {"temperature": 0},
}
CUT_SHORT = LITELLM | {"response": {"choices": [{"message": SAID, "finish_reason": "length"}]}}
SPEND_LOG = {
    "request_id": "c1",
    "call_type": "acompletion",
    "api_key": "88dc",
    "model": "m",
    "messages": {},
    "response": COMPLETION,
    "proxy_server_request": {"model": "m", "messages": TURNS},
}


def parts(text, kind="text"):
    return [{"type": kind, "text": text}]


ANSWERED = {
    "fine-tuning": {"messages": [*TURNS, SAID]},
    "parts": {
        "messages": [turn | {"content": parts(turn["content"])} for turn in [*TURNS, SAID]],
    },
    "langgraph": {
        "run_type": "chain",
        "inputs": {"messages": [["system", SYSTEM], ["user", Q]]},
        "outputs": {"messages": [{"type": "human", "content": Q}, {"type": "ai", "content": A}]},
    },
    "prompt and completion": {"prompt": TURNS, "completion": [SAID]},
    "litellm": LITELLM,
    "litellm spend": SPEND_LOG,
    "langsmith's openai wrapper": {
        "run_type": "llm",
        "inputs": {"model": "m", "messages": TURNS},
        "outputs": COMPLETION,
    },
    "sharegpt": {
        "system": SYSTEM,
        "conversations": [{"from": "human", "value": Q}, {"from": "gpt", "value": A}],
    },
    "alpaca": {"system": SYSTEM, "instruction": Q, "input": "", "output": A, "history": []},
    "anthropic": {
        "request": {"model": "m", "max_tokens": 9, "system": SYSTEM, "messages": TURNS[1:]},
        "response": {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "thinking", "thinking": "Hm."}, *parts(A)],
            "stop_reason": "end_turn",
        },
    },
    "responses": {
        "request": {"model": "m", "instructions": SYSTEM, "input": Q, "store": False},
        "response": {
            "object": "response",
            "status": "completed",
            "text": {"format": {"type": "text"}},
            "output": [
                {"type": "message", "role": "assistant", "content": parts(A, "output_text")}
            ],
        },
    },
}
BATCH = {"custom_id": "1", "method": "POST", "url": "/v1/chat/completions"}
BATCH |= {"body": {"model": "m", "messages": TURNS}}


@pytest.fixture
def saved(tmp_path):
    def save(*rows):
        (tmp_path / "log.jsonl").write_text("\n".join(json.dumps(r, default=str) for r in rows))
        return tmp_path / "log.jsonl"

    return save


def replay(path, *options):
    arguments = ["replay", str(path), "--json", *map(str, options)]
    done = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    return json.loads(done.stdout)


@pytest.mark.parametrize("row", ANSWERED.values(), ids=ANSWERED)
def test_replay_and_warm_read_the_same_exchange(saved, row):
    for path in (saved(row), saved(row, row)):
        query = read_log(UserFile(path)).queries[-1]
        assert (query.question, query.answer, query.call.system) == (Q, A, SYSTEM)
    with Cache(semantic=False) as cache:
        assert cache.warm(path).skipped == []
        assert cache.get(Q).value == A


def test_every_shape_hits_its_own_repeat(saved):
    rows = [*ANSWERED.values(), BATCH]
    once, twice = replay(saved(*rows)), replay(saved(*rows, *rows))
    assert twice["hits"] - once["hits"] == len(rows)
    assert (twice["skipped"], twice["all_hits"]["wrong"]) == ([], 0)


def test_a_list_of_messages_on_each_line(saved):
    queries = read_log(UserFile(saved([*TURNS, SAID], TURNS))).queries
    assert [(query.question, query.answer) for query in queries] == [(Q, A), (Q, None)]


def test_a_table_with_json_in_its_cells(tmp_path):
    with (tmp_path / "log.csv").open("w", newline="") as file:
        cells = [v if isinstance(v, str) else json.dumps(v) for v in SPEND_LOG.values()]
        csv.writer(file).writerows([SPEND_LOG, cells])
    [query] = read_log(UserFile(tmp_path / "log.csv")).queries
    assert (query.question, query.answer, query.call.body["model"]) == (Q, A, "m")


def test_a_langchain_trace_counts_once(saved):
    collector = RunCollectorCallbackHandler()
    collector._schema_format = "original+chat"  # as LangSmith's tracer has it
    prompt = ChatPromptTemplate([("system", SYSTEM), ("user", "{topic}")])
    chain = prompt | GenericFakeChatModel(messages=iter([A]))
    chain.invoke({"topic": Q}, {"callbacks": [collector]})
    [root] = collector.traced_runs
    names = "run_type", "trace_id", "parent_run_id", "start_time", "inputs", "outputs", "extra"
    runs = [{name: getattr(run, name) for name in names} for run in [root, *root.child_runs]]
    [query], skipped = read_log(UserFile(saved(*runs)), timed=True)
    assert (query.question, query.answer, query.call.system, len(skipped)) == (Q, A, SYSTEM, 2)
    outermost = runs[0] | {"outputs": {"answer": A, "context": [{"text": "A passage."}]}}
    [query] = read_log(UserFile(saved(outermost))).queries
    assert (query.question, query.answer) == (Q, A)


def test_alpacas_input_belongs_to_its_instruction(saved):
    path = saved(
        {"instruction": "Translate into French.", "input": "Good morning", "output": "Bonjour"},
        {"instruction": Q, "input": "", "output": A},
    )
    with Cache(semantic=False) as cache:
        assert cache.warm(path).stored == 2
        assert not cache.get("Good morning").hit
        assert cache.get("Translate into French.\nGood morning").value == "Bonjour"
        assert cache.get(Q).value == A


def test_an_faqs_own_system_and_history_are_no_prompt(saved):
    rows = [(Q, "Windows 11", "edited in May"), ("How do I log in?", "SAP", "new")]
    path = saved(*({"question": q, "answer": A, "system": s, "history": h} for q, s, h in rows))
    with Cache(semantic=False) as cache:
        assert cache.warm(path).stored == 2


def test_warm_leaves_out_answers_that_hold_only_in_another_context(saved):
    follow_up = [*TURNS, SAID, {"role": "user", "content": "And abroad?"}, SAID]
    picture = [*parts("What is this?"), {"type": "image_url", "image_url": {"url": "data:,"}}]
    shown = {"messages": [TURNS[0], {"role": "user", "content": picture}, SAID]}
    french = {"system": "Translate.", "question": "Good morning", "answer": "Bonjour"}
    with Cache(semantic=False) as cache:
        report = cache.warm(saved(LITELLM, {"messages": follow_up}, french, CUT_SHORT, shown))
        assert report.stored == 1
        assert sorted(dict(report.skipped)) == ["line 2", "line 3", "line 4", "line 5"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"question": Q, "model": "a"}, {"question": Q, "model": "b"}),
        ({"messages": TURNS, "model": "a"}, {"messages": TURNS, "model": "b"}),
        ({"question": Q, "history": [["Hats?", "Yes."]]}, {"question": Q}),
        ({"messages": TURNS}, {"messages": TURNS[1:]}),
        ({"messages": TURNS, "tenant": "甲"}, {"messages": TURNS, "tenant": "乙"}),
        (LITELLM, LITELLM | {"metadata": {"user_api_key_hash": "77ab"}}),
        (LITELLM, LITELLM | {"model_parameters": {"temperature": 0, "max_tokens": 5}}),
    ],
)
def test_requests_that_the_gateway_keeps_apart_do_not_hit(saved, one, other):
    assert replay(saved(one, other, one | {"id": "c2", "startTime": 1773479101}))["hits"] == 1


def test_what_the_gateway_passes_through_is_bypassed(saved):
    searching = {"messages": TURNS, "web_search_options": {"search_context_size": "low"}}
    assert replay(saved(searching, searching))["by_cause"] == {"bypassed": 2}


def test_a_reply_that_the_gateway_would_not_keep_brings_no_hit(saved):
    as_json = LITELLM | {"model_parameters": {"response_format": {"type": "json_object"}}}
    hot = LITELLM | {"model_parameters": {"temperature": 1.5}}
    found = replay(saved(CUT_SHORT, CUT_SHORT, as_json, as_json, hot, hot))
    assert found["by_cause"] == {"new": 4, "random": 2}


def test_a_logs_own_costs_are_used(saved):
    assert replay(saved(LITELLM, LITELLM))["money_saved_per_1000"] == pytest.approx(0.1)


@pytest.mark.parametrize("flag", ["ignore-text", "ignore-headers"])
def test_the_first_advice_is_the_setting_that_brings_the_hits(saved, tmp_path, flag):
    def row(number):
        if flag == "ignore-headers":
            return {
                "request": BATCH | {"headers": {"X-Visit": str(number)}},
                "response": COMPLETION,
            }
        system = {"role": "system", "content": f"Be brief. It is now 2026-03-14 09:0{number}."}
        return {"messages": [system, TURNS[1], SAID]}

    path = saved(*map(row, range(6)))
    found = replay(path, "--report", tmp_path / "page.html")
    name, value = shlex.split(found["advice"][0]["flags"])
    assert (found["hits"], found["advice"][0]["hits_lost"], name) == (0, 5, f"--{flag}")
    assert name in (tmp_path / "page.html").read_text("utf-8")
    # A second answer must show that the first did not draw on the ignored text.
    hits = 4 if flag == "ignore-text" else 5
    assert replay(path, name, value)["hits"] == hits
    (tmp_path / "askonce.toml").write_text(f"{flag.replace('-', '_')} = [{json.dumps(value)}]")
    assert replay(path, "--config", tmp_path / "askonce.toml")["hits"] == hits


def test_what_litellms_proxy_adds_to_a_body_is_left_out(saved):
    def row(number, **own):
        metadata = {"user_api_key_hash": "88dc", "queue_time": number, "requester_metadata": own}
        added = {"litellm_call_id": number, "litellm_metadata": {"n": number}, "metadata": metadata}
        return SPEND_LOG | {"proxy_server_request": {"model": "m", "messages": TURNS} | added}

    assert replay(saved(row(1), row(2), row(3)))["hits"] == 2
    [query] = read_log(UserFile(saved(row(1, customer="7")))).queries
    assert query.call.body == {"model": "m", "messages": TURNS, "metadata": {"customer": "7"}}


@pytest.mark.parametrize(
    "text", ["By... (litellm_truncated skipped 90 chars) ...card.", "By... (truncated 90 chars)"]
)
def test_text_that_the_log_cut_short_is_replayed_but_not_warmed(saved, text):
    answer = {"messages": [*TURNS, SAID | {"content": text}]}
    prompt = {"messages": [TURNS[0] | {"content": text}, TURNS[1], SAID]}
    assert replay(saved(answer, answer))["hits"] == 1
    with Cache(semantic=False) as cache:
        report = cache.warm(saved(answer, prompt))
    assert report.stored == 0
    assert [why for _, why in report.skipped] == ["The log has cut its text short."] * 2


def observation(kind, given, output, **fields):
    return {"traceId": "t1", "type": kind, "input": given, "output": output, **fields}


OBSERVATIONS = [
    observation("SPAN", Q, "Article 7 is about paying.", parentObservationId=None),
    observation("TOOL", "pay", "Found 3 articles.", parentObservationId="o1"),
    observation("GENERATION", {"messages": TURNS}, SAID, model="m", level="DEFAULT"),
    observation("GENERATION", TURNS, "Bad gateway", model="m", level="ERROR"),
    observation("RETRIEVER", "hours", "Nine to five.", traceId="t2"),
]


def otlp_span(**attributes):
    typed = [
        {"key": name.replace("__", "."), "value": {"stringValue": value}}
        for name, value in attributes.items()
    ]
    return {"traceId": "t1", "startTimeUnixNano": "1773479100000000000", "attributes": typed}


def otel_message(role, text, **fields):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}], **fields}])


GEN_AI = {
    "gen_ai__operation__name": "chat",
    "gen_ai__request__model": "m",
    "gen_ai__system_instructions": json.dumps([{"type": "text", "content": SYSTEM}]),
    "gen_ai__input__messages": otel_message("user", Q),
    "gen_ai__output__messages": otel_message("assistant", A, finish_reason="stop"),
}
OTLP_SPANS = [
    otlp_span(http__method="POST"),
    otlp_span(**GEN_AI | {"gen_ai__operation__name": "execute_tool"}),
    otlp_span(**GEN_AI) | {"links": [otlp_span(kind="retry")]},
    otlp_span(**GEN_AI) | {"status": {"code": 2}},
]
PHOENIX = {
    "context.trace_id": "t1",
    "span_kind": "LLM",
    "status_code": "OK",
    "attributes.llm.model_name": "m",
    "attributes.llm.input_messages": [{f"message.{k}": v for k, v in t.items()} for t in TURNS],
    "attributes.llm.output_messages": [{"message.role": "assistant", "message.content": A}],
    "attributes.input.value": None,
}
PHOENIX_STEP = dict.fromkeys(PHOENIX) | {"context.trace_id": "t1", "attributes.input.value": Q}


def numbered(prefix, turns, infix=""):
    return {f"{prefix}.{n}.{infix}{k}": v for n, turn in enumerate(turns) for k, v in turn.items()}


TRACES = {
    "langfuse observations": OBSERVATIONS,
    "langfuse api": [{"data": OBSERVATIONS, "meta": {"page": 1}}],
    "langfuse trace": [{"id": "t1", "input": Q, "output": A, "observations": OBSERVATIONS}],
    "langfuse download": [{"trace": {"input": Q, "output": A}, "observations": OBSERVATIONS}],
    "otlp": [{"resourceSpans": [{"scopeSpans": [{"scope": {"name": "x"}, "spans": OTLP_SPANS}]}]}],
    "phoenix frame": [PHOENIX_STEP | {"span_kind": "CHAIN"}, PHOENIX],
    "openinference": [
        {
            "context": {"trace_id": "t1"},
            "attributes": {"openinference.span.kind": "LLM", "llm.model_name": "m"}
            | numbered("llm.input_messages", TURNS, "message.")
            | numbered("llm.output_messages", [SAID], "message."),
        }
    ],
    "openllmetry": [
        {
            "trace_id": "t1",
            "attributes": {"llm.request.type": "chat", "gen_ai.request.model": "m"}
            | numbered("gen_ai.prompt", TURNS)
            | numbered("gen_ai.completion", [SAID | {"finish_reason": "stop"}]),
        }
    ],
}


@pytest.mark.parametrize("rows", TRACES.values(), ids=TRACES)
def test_only_a_traces_calls_to_a_model_count(saved, rows):
    [query] = read_log(UserFile(saved(*rows))).queries
    assert (query.question, query.answer, query.call.system) == (Q, A, SYSTEM)
    assert (query.call.body["model"], query.scope) == ("m", None)
    with Cache(semantic=False) as cache:
        assert cache.warm(saved(*rows)).stored == 1


def test_a_data_frame_of_spans_saved_as_csv(tmp_path):
    with (tmp_path / "log.csv").open("w", newline="") as file:
        rows = [PHOENIX, (PHOENIX_STEP | {"span_kind": "RETRIEVER"}).values(), PHOENIX.values()]
        csv.writer(file).writerows(rows)
    [query] = read_log(UserFile(tmp_path / "log.csv")).queries
    assert (query.question, query.answer, query.call.system) == (Q, A, SYSTEM)


def test_a_spans_reply_that_was_cut_short_is_not_warmed(saved):
    cut = otel_message("assistant", A, finish_reason="length")
    with Cache(semantic=False) as cache:
        assert (
            cache.warm(saved(otlp_span(**GEN_AI | {"gen_ai__output__messages": cut}))).stored == 0
        )


def test_spans_with_no_messages_say_so(saved):
    with pytest.raises(SettingError, match="messages were not recorded"):
        read_log(UserFile(saved(otlp_span(gen_ai__operation__name="chat"))))


def test_a_log_of_ones_own_may_have_a_trace_and_a_type(saved):
    [query] = read_log(UserFile(saved(observation("faq", Q, A)))).queries
    assert (query.question, query.answer) == (Q, A)
