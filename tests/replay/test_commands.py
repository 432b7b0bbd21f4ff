import json
from collections import Counter
from pathlib import Path

import pytest
from typer.testing import CliRunner

from askonce import SettingError
from askonce.cli import build_app
from askonce.encoders.minilm import MiniLM
from askonce.kinds import Cause, Tier
from askonce.match.judge import Verdict
from askonce.replay import report
from askonce.replay.log import Log, LoggedRequest, LoggedRequests
from askonce.replay.player import Setting
from askonce.replay.scores import Served
from askonce.replay.summary import Summary
from askonce.replay.tuning import Recommendation, held_out_of_log

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/support_log.csv"


def run(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def log_of(folder, *rows, header=("question", "answer")):
    path = folder / "log.jsonl"
    lines = [json.dumps(dict(zip(header, row, strict=True))) for row in rows]
    path.write_text("\n".join(lines))
    return path


def test_the_example_log_shows_hits_on_every_tier():
    found = run("replay", EXAMPLE, "--json", "--cost-per-call", 0.5)
    assert all(found["by_tier"].values())
    assert found["hit_rate"] > 0.25
    assert found["hits"] + sum(found["by_cause"].values()) == found["requests"]
    assert found["all_hits"]["right"] == found["calls_saved"] == 2 * found["money_saved"]


def test_without_labels_the_judge_finds_wrong_hits(tmp_path):
    log = log_of(
        tmp_path,
        ("What is the fee?", "The fee is $5."),
        ("what is the fee", "Sure. The fee is $5."),
        ("Hi, what is the fee?", "The fee is $9."),
    )
    found = run("replay", log, "--json")
    assert (found["checked_by"], found["inexact_hits"]["share"]) == ("judge", 0.5)
    assert [(hit["line"], hit["source_line"]) for hit in found["worst"]] == [(3, 1)]
    assert found["money_saved"] is None


def test_with_only_questions_wrong_hits_are_unmeasured(tmp_path):
    log = tmp_path / "log.txt"
    log.write_text("How do I pay?\nhow do i pay\nHow can I pay?\n")
    assert run("replay", log, "--json")["hits"] == 2
    assert "Wrong hits         unmeasured" in run("replay", log)


def test_the_report_opens_with_a_verdict_money_and_warnings(tmp_path):
    log = log_of(tmp_path, *[("What is the fee?", "$5.")] * 4, ("", "An orphan."))
    printed = run("replay", log, "--cost-per-call", 0.000002, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert printed.startswith("The cache is worth a trial")
    assert "<h1>The cache is worth a trial" in page
    for text in ("1,000 requests, that saves 0.0015 of the 0.0020", "log is small", "line 5."):
        assert text in printed and text in page
    assert "too small to choose a setting" in page


@pytest.mark.parametrize(
    ("right", "wrong", "standing"),
    [(30, 0, "That is within it"), (4, 1, "More hits are needed"), (1, 9, "That is over it")],
)
def test_the_wrong_share_is_set_against_the_budget(right, wrong, standing):
    hits = [Served(Tier.NORMALIZED, None, Verdict.AGREE, 0)] * right
    hits += [Served(Tier.NORMALIZED, None, Verdict.DISAGREE, 0)] * wrong
    log = Log(LoggedRequests(), [])
    for line in range(len(hits)):
        log.queries.append(LoggedRequest(line, f"line {line}", "Why?", label="a"))
    summary = Summary(log, hits, Setting("max_error", 0.15))
    for text in (str(summary), report.page("log", summary, {summary.setting: summary.score})):
        assert f"{wrong / len(hits):.1%} were wrong" in text
        assert f"against a budget of 15%. {standing}" in text


def test_scopes_and_lifetimes_limit_hits(tmp_path):
    rows = [("Why?", "a", 0), ("Why?", "b", 1), ("Why?", "a", 2), ("Why?", "a", 5000)]
    timed = [(question, scope, 1_700_000_000 + at) for question, scope, at in rows]
    log = log_of(tmp_path, *timed, header=("question", "tenant", "time"))
    assert run("replay", log, "--json")["hits"] == 2
    assert run("replay", log, "--json", "--ttl", 3600)["hits"] == 1


def test_the_report_escapes_text_hides_personal_data_and_encodes_once(tmp_path, monkeypatch):
    encoded, encode = Counter(), MiniLM.encode
    monkeypatch.setattr(
        MiniLM, "encode", lambda m, texts: encoded.update(texts) or encode(m, texts)
    )
    log = log_of(
        tmp_path,
        ("What does <script>x</script> do?\x1b[2J", "It runs 1 script."),
        ("What does <script>x</script> do?\x1b[2J", "It runs 2 scripts."),
        ("Who is my manager?", "Your manager sits in room 4."),
        ("Who is my manager?", "Write to al.roy@gmail.com"),
    )
    printed = run("replay", log, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "2 of 2" in printed
    assert "<svg" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert not any(text in page + printed for text in ("gmail", "\x1b"))
    assert set(encoded.values()) == {1}


@pytest.mark.parametrize(
    "options",
    [("--cost-per-call", "nan"), ("--threshold", 93), ("--ttl", 0), ("--report", EXAMPLE)],
)
def test_bad_options_are_refused_before_the_replay(options):
    with pytest.raises(SettingError):
        run("replay", EXAMPLE, *options)


def test_tune_on_a_log_measures_the_last_third(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("\n".join(EXAMPLE.read_text("utf-8").splitlines()[:39]), "utf-8")
    advice = run("tune", log, "--json")
    assert (advice["held_out"]["requests"], advice["proven"]) == (12, False)
    assert advice["recommended"] == {"max_error": 0.01}


def test_tune_on_look_alikes_recommends_no_threshold(tmp_path):
    pairs = tmp_path / "pairs.tsv"
    lines = (ROOT / "tests/data/near_miss.tsv").read_text("utf-8").splitlines()
    pairs.write_text("\n".join(lines[:: len(lines) // 80]), "utf-8")
    advice = run("tune", pairs, "--json")
    assert advice["recommended"] == {"max_error": 0.01}
    assert advice["held_out"]["hits"] > 0


def test_the_held_out_rows_have_no_say_in_the_choice():
    right, wrong = (Served(Tier.SEMANTIC, None, v) for v in (Verdict.AGREE, Verdict.DISAGREE))
    miss = Served(cause=Cause.NEW)
    served = {
        Setting("max_error", 0.01): [right, miss, miss] * 500,
        Setting("threshold", 0.9): [right, right, miss, right] * 250 + [wrong] * 500,
        Setting("threshold", 0.8): ([right] * 9 + [wrong]) * 100 + [right] * 500,
    }
    advice = Recommendation(served, held_out_of_log(1500), 0.01)
    assert advice.setting == Setting("threshold", 0.9)
    assert "above the target" in str(advice)
    few = Recommendation({Setting("max_error", 0.01): [right] * 97}, held_out_of_log(97), 0.01)
    assert str(few).startswith("These rows can't show a best setting")
    hopeless = Recommendation({Setting("max_error", 0.01): [wrong] * 90}, held_out_of_log(90), 0.01)
    assert hopeless.as_dict()["recommended"] == {"semantic": False}
