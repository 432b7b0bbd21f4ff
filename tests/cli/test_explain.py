import pytest
from typer.testing import CliRunner

from askonce.cli import build_app


@pytest.mark.parametrize(
    ("cached", "asked", "verdict"),
    [
        ("Where is the office?", "where is the office", "hit (normalized)"),
        ("How do I delete a file?", "How can I remove a file?", "hit (semantic)"),
        ("北京到上海的机票", "上海到北京的机票", "miss (vetoed)"),
        ("Mail jo@example.org", "Mail jo@example.org", "miss: A is never cached"),
    ],
)
def test_explain_gives_a_verdict_and_a_reason(cached, asked, verdict):
    result = CliRunner().invoke(build_app(), ["explain", cached, asked])
    assert result.exit_code == 0
    assert result.output.startswith(verdict) and len(result.output) > len(verdict) + 15


@pytest.mark.parametrize(
    ("said", "asked", "verdict"),
    [
        ("I'm 16.", "How do I get a refund?", 'miss: "I\'m 16." reads like a condition'),
        ("请用日语回答。", "How do I get a refund?", "reads like a condition"),
        ("Where is your showroom?", "How long does that take?", "reads like a follow-up"),
        ("How can I get a refund?", "How do I get a refund?", "already had B's topic"),
        ("Where is your showroom?", "How do I get a refund?", "miss for now"),
        ("Hello", "How do I get a refund?", "miss for now"),
        ("Where is your showroom?", "How do I get a voucher?", "B misses without them too"),
    ],
)
def test_explain_says_what_earlier_turns_mean(said, asked, verdict):
    turns = ["--turn", said, "--turn", "Very well."]
    result = CliRunner().invoke(build_app(), ["explain", "How do I get a refund?", asked, *turns])
    later, first = result.output.splitlines()
    assert verdict in later and first.startswith("As a first turn, ")
