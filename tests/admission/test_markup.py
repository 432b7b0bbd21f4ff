import pytest

from askonce import Cache

QUESTION, REWORDED = "Where is the office?", "where is the office"
CALL = '{"name": "find_office", "arguments": {"city": "Leeds"}}'


@pytest.fixture(params=["answers", "get_or_compute"])
def asking(request):
    with Cache(semantic=False) as cache:
        if request.param == "answers":
            yield lambda reply: cache.answers()(lambda question: reply).result
        else:
            yield lambda reply: lambda question: cache.get_or_compute(question, lambda _: reply)


@pytest.mark.parametrize(
    "reply",
    [
        f"<tool_call>\n{CALL[:30]}",
        f"Let me look.\n<tool_call>{CALL}",
        f"<tool_call>{CALL[:-1]}</tool_call>",
        f"{CALL[20:]}\n</tool_call>",
        "Let me look. <tool_ca",
        "<tool_call>\n<function=find_office>\n<parameter=city>\nLe",
        '<minimax:tool_call><invoke name="find_office">',
        f"[TOOL_CALLS][{CALL[:30]}",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>find_office",
        "They ask about the office.\n</think>\n\n",
        "<thinking>They ask about the office.",
    ],
    ids=range(11),
)
def test_half_a_call_or_reasoning_alone_is_not_stored(asking, reply):
    ask = asking(reply)
    assert [ask(QUESTION).hit for _ in "12"] == [False, False]


@pytest.mark.parametrize(
    "reply",
    [
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"[TOOL_CALLS][{CALL}]",
        "They may be new here. </think> In Leeds.",
    ],
    ids=range(3),
)
def test_a_whole_call_or_what_may_be_reasoning_hits_only_exactly(asking, reply):
    ask = asking(reply)
    assert [ask(each).hit for each in (QUESTION, QUESTION, REWORDED)] == [False, True, False]


@pytest.mark.parametrize(
    "reply", ["Qwen emits `</think>` and `<tool_call>`.", "It prints <function f at 0x7f>."]
)
def test_an_answer_about_tags_is_served_whole(asking, reply):
    ask = asking(reply)
    ask(QUESTION)
    assert (ask(REWORDED).tier, ask(REWORDED).value) == ("normalized", reply)


@pytest.mark.parametrize(
    "thought",
    ["They may be new here.\n</think>\n\n", "用户在问地址。</think>", "[THINK]Hm.[/THINK]"],
)
def test_reasoning_reaches_no_other_wording(thought):
    with Cache(semantic=False) as cache:
        ask = cache.answers()(lambda question: thought + "In Leeds.")
        assert (ask(QUESTION), ask(REWORDED)) == (thought + "In Leeds.", "In Leeds.")


def test_a_reply_that_was_cut_short_is_not_stored_by_get_or_compute():
    reply = {"choices": [{"message": {"content": "In Le"}, "finish_reason": "length"}]}
    with Cache(semantic=False) as cache:
        assert cache.get_or_compute(QUESTION, lambda _: reply).entry_id is None
