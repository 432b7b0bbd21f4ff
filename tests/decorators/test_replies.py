"""Which of a model's replies are kept, in the shapes that SDKs give them."""

import pytest
from anthropic.types import Message
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from askonce import Cache
from tests.support import replies
from tests.support.replies import Say

QUESTION, ANSWER = "How do I reset my password?", "Use the link on the sign-in page."


def completion(reason="stop", **message):
    message = {"role": "assistant", "content": ANSWER} | message
    return {"choices": [{"message": message, "finish_reason": reason}]}


def response(*output, number=1):
    reply = replies.responses({}, Say(ANSWER), number)
    return Response.construct(**reply | {"output": list(output) or reply["output"]})


def gemini(reason):
    content = {"role": "model", "parts": [{"text": ANSWER}]}
    return {"candidates": [{"content": content, "finishReason": reason}]}


def calling(arguments):
    return [{"id": "1", "type": "function", "function": {"name": "f", "arguments": arguments}}]


REFUSAL = {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}
CUSTOM_CALL = {"type": "custom_tool_call", "call_id": "1", "name": "run", "input": "reset {"}
CASES = {
    "never": [
        *map(completion, ["insufficient_system_resource", "server_timeout", "abort", "novel"]),
        completion(refusal="No."),
        completion(content=" "),
        completion(content="服务器繁忙，请稍后再试"),
        completion(content='{"steps": ["open'),
        completion(content='```json\n{"steps": ["open"\n```'),
        completion(content='{"error": {"message": "Overloaded", "code": 503}}'),
        completion() | {"model": "sonar-pro"},
        completion("tool_calls", tool_calls=calling('{"city": ')),
        completion("tool_calls", tool_calls=calling('{"days": NaN}')),
        completion(content="<think>They want the link, so"),
        completion(content="<think>They want the link.</think>\n"),
        completion(content=f"<think>{'Is this allowed? ' * 30}</think>I can't help with that."),
        response(REFUSAL),
        response({"type": "web_search_call", "id": "ws_1"}, *response().output),
        Message.construct(**replies.messages({}, Say(ANSWER, cut_short=True), 1)),
        gemini("MAX_TOKENS"),
        {"answer": ANSWER, "finish_reason": "length"},
    ],
    "exactly": [response(CUSTOM_CALL), completion("tool_calls", tool_calls=calling("{}"))],
    "reworded": [
        *map(completion, ["stop", "eos", "stop_sequence"]),
        completion(content='```json\n{"step": 1}\n```'),
        completion(content='{"step": 1}\n{"step": 2}'),
        ChatCompletion.construct(**replies.chat({}, Say(ANSWER, reasoning="Hm."), 1)),
        Message.construct(**replies.messages({}, Say(ANSWER, reasoning="Hm."), 1)),
        response(),
        gemini("STOP"),
        {"answer": ANSWER, "finish_reason": "stop"},
        {"type": "reset_request", "role": "admin", "choices": ["link", "phone"]},
    ],
}


@pytest.mark.parametrize(("served", "reply"), [(s, r) for s in CASES for r in CASES[s]])
def test_how_far_a_reply_is_served(served, reply):
    with Cache(semantic=False) as cache:
        ask = cache.answers(name="ask")(lambda question: reply)
        ask(QUESTION)
        hits = ask.result(QUESTION).hit, ask.result(QUESTION.lower()).hit
    assert hits == (served != "never", served == "reworded")


THOUGHT = "The user, Priya, sounds anxious."


@pytest.mark.parametrize(
    "reply",
    [
        ChatCompletion.construct(**replies.chat({}, Say(ANSWER, reasoning=THOUGHT), 1)),
        Message.construct(**replies.messages({}, Say(ANSWER, reasoning=THOUGHT), 1)),
        Response.construct(**replies.responses({}, Say(ANSWER, reasoning=THOUGHT), 1)),
        completion(reasoning_details=[{"text": THOUGHT}]),
        completion(content=f"<think>{THOUGHT}</think>{ANSWER}"),
        f"<think>{THOUGHT}</think>{ANSWER}",
        completion() | {"moderation": {"input": THOUGHT}},
        ChatCompletion.construct(**completion(), prompt_token_ids=[THOUGHT]),
    ],
    ids=["chat", "messages", "responses", "details", "tags", "text", "moderation", "tokens"],
)
def test_only_an_exact_hit_says_anything_of_the_first_question(reply):
    with Cache(semantic=False) as cache:
        ask = cache.answers(name="ask")(lambda question: reply)
        ask(QUESTION)
        for _ in range(3):  # repeats come from the memory tier
            served = repr(ask(QUESTION.lower()))
            assert ANSWER in served and THOUGHT not in served
            assert THOUGHT in repr(ask(QUESTION))


def test_a_stream_for_another_wording_has_no_reasoning():
    with Cache(semantic=False) as cache:

        @cache.answers(name="ask")
        def ask(question):
            yield from (f"<think>{THOUGHT}</think>", ANSWER)

        assert THOUGHT in "".join(ask(QUESTION))
        assert [list(ask(QUESTION.lower())) for _ in range(3)] == [[ANSWER]] * 3


def test_a_judge_sees_the_text_without_the_ids():
    seen = []
    with Cache(judge=lambda *answers: seen.extend(answers) or True) as cache:

        @cache.answers(name="ask")
        def ask(question):
            reply = replies.responses({}, Say(f"{ANSWER} {question}"), len(question))
            return Response.construct(**reply)

        for question in (QUESTION, "I forgot my password and am locked out"):
            ask(question)
            cache.flush()
    assert seen and all(text.startswith(ANSWER) for text in seen)


def test_a_temperature_above_one_is_never_cached():
    with Cache(semantic=False) as cache:
        ask = cache.answers(name="ask")(lambda question, temperature: ANSWER)
        hits = [ask.result(QUESTION, temperature).hit for temperature in (1.2, 1.2, 1, 1)]
    assert hits == [False, False, False, True]


@pytest.mark.parametrize("record", [lambda x: {"answer": x, "sources": []}, lambda x: (x, ["faq"])])
@pytest.mark.parametrize(
    ("answer", "hits"),
    [
        ("In Leeds.", [True, True]),
        ("I'm sorry, but I can't help with that.", [False, False]),
        ("Error: the model timed out", [False, False]),
        ("They seem to be lost.\n</think>\nIn Leeds.", [True, False]),
    ],
    ids=range(4),
)
def test_an_answer_beside_its_sources_is_examined_too(cache, record, answer, hits):
    ask = cache.answers()(lambda question: record(answer))
    ask("Where is the office?")
    assert [ask.result(x).hit for x in ("Where is the office?", "where is the office")] == hits
