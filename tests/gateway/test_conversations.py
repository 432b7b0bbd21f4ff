"""Later turns of a conversation, and agents that search."""

import json
import uuid

import pytest

from tests.context.support import ISLANDS, REFUNDS, SHOWROOM, TOPICS, WARRANTY, chat
from tests.gateway.clients import DIALECTS, Chat, Responses
from tests.gateway.conftest import wait_for_learner
from tests.support import prompts
from tests.support.chat_clients import CLIENTS, model
from tests.support.gateway import GatewayProcess
from tests.support.replies import Say
from tests.support.upstream import MockUpstream

QUESTIONS = list(TOPICS)
# Each question first, and then after each of four others.
LESSONS = [
    [[question] for question in QUESTIONS],
    *(
        [[QUESTIONS[at - step], question] for at, question in enumerate(QUESTIONS)]
        for step in range(1, 5)
    ),
]
NO_STORE = {"Cache-Control": "no-store"}
streamed_and_plain = pytest.mark.parametrize("stream", [False, True])


def after(question, *earlier):
    return [*chat(*earlier), {"role": "user", "content": question}]


def teach(client, upstream, learned):
    for lesson in LESSONS:
        for *earlier, question in lesson:
            upstream.script.append(TOPICS[question])
            client.ask(after(question, *earlier))
            upstream.script.clear()
        learned()
    return client


@pytest.fixture(scope="module")
def _taught():
    return {}


@pytest.fixture
def taught(_taught, gateway, upstream, learned, key):
    """Gives a protocol's client, whose cache has seen that earlier topics change no answer."""

    def client(protocol):
        if protocol not in _taught:
            _taught[protocol] = teach(DIALECTS[protocol](gateway.url, key), upstream, learned)
        return _taught[protocol]

    return client


@streamed_and_plain
@pytest.mark.parametrize("protocol", DIALECTS)
def test_only_a_later_question_that_stands_alone_hits(taught, protocol, stream):
    def ask(*earlier):
        return client.ask(after(REFUNDS, *earlier), stream=stream, headers=NO_STORE)

    client = taught(protocol)
    hit = ask(SHOWROOM, ISLANDS, WARRANTY)
    assert (hit.outcome, hit.text) == ("normalized", TOPICS[REFUNDS])
    for said in "I'm 16.", "Reply in French from now on.", REFUNDS, "When will my refund come?":
        assert ask(said, ISLANDS).outcome == "miss", said


def test_a_first_turns_answer_serves_a_later_turn(client, upstream, learned):
    teach(client, upstream, learned)
    reworded = "Could you tell me " + REFUNDS.lower()
    first = client.ask(reworded, headers=NO_STORE)
    later = [client.ask(after(reworded, t), headers=NO_STORE) for t in (SHOWROOM, ISLANDS)]
    assert first.headers["askonce-entry"] in [each.headers.get("askonce-entry") for each in later]


def test_with_no_evidence_a_later_question_misses(client, upstream, learned):
    upstream.script.append(TOPICS[REFUNDS])
    client.ask(REFUNDS)
    learned()
    assert client.ask(after(REFUNDS, SHOWROOM)).outcome == "miss"


@streamed_and_plain
def test_a_history_that_is_given_by_its_id(gateway, upstream, learned, key, stream):
    def converse(*questions, headers=None):
        last = {}
        for question in questions:
            upstream.script.append(TOPICS.get(question, "Noted."))
            answer = client.ask(question, store=True, stream=stream, headers=headers, **last)
            upstream.script.clear()
            last = {"previous_response_id": answer.reply["id"]}
        return answer

    client = Responses(gateway.url, key)
    for lesson in LESSONS:
        for questions in lesson:
            converse(*questions)
        learned()
    # One of them may go to the origin as an audit.
    later = [converse(SHOWROOM, other, REFUNDS) for other in (ISLANDS, WARRANTY)]
    assert "normalized" in [answer.outcome for answer in later]
    assert {answer.text for answer in later} == {TOPICS[REFUNDS]}
    assert converse("I'm 16.", ISLANDS, REFUNDS).outcome == "miss"
    assert converse(REFUNDS, ISLANDS, REFUNDS).outcome == "miss"


def searched(client, question, *passages):
    """An agent's turns, up to its search's result."""
    call, query, found = f"call_{uuid.uuid4().hex}", {"query": question}, "\n\n".join(passages)
    function = {"name": "search", "arguments": json.dumps(query)}
    if isinstance(client, Responses):
        calling = {"type": "function_call", "call_id": call, **function}
        result = {"type": "function_call_output", "call_id": call, "output": found}
    elif isinstance(client, Chat):
        calls = [{"id": call, "type": "function", "function": function}]
        calling = {"role": "assistant", "tool_calls": calls}
        result = {"role": "tool", "tool_call_id": call, "content": found}
    else:
        use = {"type": "tool_use", "id": call, "name": "search", "input": query}
        block = {"type": "tool_result", "tool_use_id": call, "content": found}
        calling = {"role": "assistant", "content": [use]}
        result = {"role": "user", "content": [block]}
    return [*after(question), calling, result]


SEARCH = {"name": "search", "parameters": {"type": "object"}}
TOOLS = {
    "chat": {"type": "function", "function": SEARCH},
    "responses": {"type": "function", **SEARCH},
    "messages": {"name": "search", "input_schema": {"type": "object"}},
}


@streamed_and_plain
@pytest.mark.parametrize("protocol", TOOLS)
def test_an_agents_results_are_passages_and_its_calls_stay_exact(
    gateway, upstream, learned, key, protocol, stream
):
    def ask(turns, **options):
        return client.ask(turns, tools=[TOOLS[protocol]], stream=stream, **options)

    def answer(question, *passages, **options):
        return ask(searched(client, question, *passages), **options)

    client = DIALECTS[protocol](gateway.url, key)
    for other in prompts.SHIPPING, prompts.WARRANTY, prompts.VOUCHERS:
        upstream.script.append(prompts.ANSWER)
        assert answer(REFUNDS, prompts.REFUNDS, other).outcome == "miss"
    learned()
    hit = answer(prompts.REWORDED, prompts.REFUNDS, prompts.SHIPPING, prompts.WARRANTY)
    assert (hit.outcome, hit.text) == ("normalized", prompts.ANSWER)
    assert answer(REFUNDS, prompts.REFUNDS.replace("5", "9"), prompts.SHIPPING).outcome == "miss"
    assert answer(REFUNDS, prompts.REFUNDS, '{"plan": "Premium"}').outcome == "miss"

    upstream.script.extend([Say(tool="search")] * 2)
    assert ask(REFUNDS).outcome == "miss"
    outcomes = [ask(question).outcome for question in (REFUNDS, prompts.REWORDED)]
    assert outcomes == ["exact", "miss"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", CLIENTS)
def test_a_real_client_gets_later_hits(gateway, upstream, learned, key, monkeypatch, name):
    asked, answered = [], []

    def reply(call):
        said = model(call, asked[-1], answer := TOPICS[asked[-1]])
        answered.extend([asked[-1]] * (said is answer))
        return said

    def noted(questions):
        for question in questions:
            asked.append(question)
            yield question

    monkeypatch.setattr(upstream, "answer", reply)
    for variable in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(variable, "false")
    converse = CLIENTS[name](gateway.url + "/v1", key, lambda query: [TOPICS[query]])
    for lesson in LESSONS:
        for questions in lesson:
            converse(noted(questions))
        learned()
    answered.clear()
    questions = QUESTIONS[1:5]
    assert converse(noted(questions)) == [TOPICS[question] for question in questions]
    assert set(questions[2:]) - set(answered)  # one may be an audit


def test_langchains_cache_serves_a_later_question():
    from langchain_openai import ChatOpenAI

    from askonce import Cache
    from askonce.integrations.langchain import LLMCache

    def is_hit(question, *earlier):
        calls = len(upstream.calls)
        assert llm.invoke(after(question, *earlier)).content == TOPICS[question]
        cache.flush()
        return len(upstream.calls) == calls

    with MockUpstream(lambda call: TOPICS[call.question]) as upstream, Cache() as cache:
        llm = ChatOpenAI(base_url=upstream.url, api_key="key", cache=LLMCache(cache))
        cache.flush()
        for lesson in LESSONS:
            for *earlier, question in lesson:
                is_hit(question, *earlier)
        assert any(is_hit(REFUNDS, SHOWROOM, other) for other in (ISLANDS, WARRANTY))
        assert not is_hit(REFUNDS, "I'm 16.", ISLANDS)
        assert not is_hit(REFUNDS, REFUNDS, ISLANDS)


def later_outcome(url, key, gateway, upstream):
    client = teach(Chat(url, key), upstream, lambda: wait_for_learner(gateway, upstream))
    return client.ask(after(REFUNDS, SHOWROOM, ISLANDS), headers=NO_STORE).outcome


def test_exact_history_on_a_route(gateway, upstream, key):
    assert later_outcome(gateway.url + "/exact", key, gateway, upstream) == "miss"


def test_exact_history_as_a_flag_that_a_route_may_override(upstream, key):
    args = ["--history", "exact", "--routes", '[{"prefix": "/chats", "history": "learned"}]']
    with GatewayProcess(upstream.url, args=args) as gateway:
        assert later_outcome(gateway.url, key, gateway, upstream) == "miss"
        assert later_outcome(gateway.url + "/chats", key + "2", gateway, upstream) == "normalized"
