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
