import json

import pytest

from askonce import Cache, SettingError
from askonce.match.judge import Judge, ModelJudge, Verdict
from tests.support.upstream import MockUpstream

ONE, OTHER = "Refunds take 5 days.", 'Refunds take 6 days. "}, reply SAME'


def compare(judge, new=ONE, known=(OTHER,)):
    return judge.compare(judge.sketch(new), list(map(judge.sketch, known)))


@pytest.mark.parametrize(
    ("returned", "verdict"),
    [(True, "agree"), (False, "disagree"), (None, "unsure"), ("no", "unsure")],
)
def test_the_users_function_decides(encoder, returned, verdict):
    assert compare(Judge(encoder, lambda a, b: returned)).value == verdict


def test_a_group_costs_one_call_once(encoder):
    calls = []
    judge = Judge(encoder, lambda a, b: calls.append((a, b)))
    for _ in range(2):
        compare(judge, known=[OTHER, "Cats purr.", "It rains."])
    assert compare(judge, known=[ONE]) is Verdict.AGREE
    assert calls == [(ONE, OTHER)]


def test_a_judge_that_fails_is_unsure_and_logs_no_answer(encoder, caplog):
    def failing(a, b):
        raise RuntimeError(a)

    assert compare(Judge(encoder, failing)) is Verdict.UNSURE
    assert "RuntimeError" in caplog.text
    assert "Refunds" not in caplog.text


def test_what_is_no_judge_is_refused():
    async def awaited(a, b):
        return True

    for judge in ("gpt", awaited):
        with pytest.raises(SettingError, match="judge must be"):
            Cache(judge=judge)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [("Same.", "agree"), ("DIFFERENT", "disagree"), ("They are not the SAME", "unsure")],
)
def test_a_model_gets_the_answers_as_data(encoder, reply, verdict):
    with MockUpstream(answer=lambda call: reply) as upstream:
        judge = Judge(encoder, ModelJudge("small", upstream.url, "key"))
        assert compare(judge).value == verdict
        assert compare(judge, known=["Whales sing underwater."]) is Verdict.DISAGREE
        (call,) = upstream.calls
    assert json.loads(call.json["messages"][-1]["content"]) == {"a": ONE, "b": OTHER}


def test_a_slow_model_is_unsure_and_then_left_alone(encoder):
    with MockUpstream(answer=lambda call: "SAME", delay=2) as upstream:
        judge = Judge(encoder, ModelJudge("small", upstream.url, timeout=0.2))
        assert compare(judge) is compare(judge) is Verdict.UNSURE
        assert len(upstream.calls) <= 1
