"""An FAQ that is loaded again replaces its rows."""

import pytest
from typer.testing import CliRunner

from askonce import Cache
from askonce.cli import build_app

DISCOUNT, RESET, FORGOT = (
    "Is there a student discount?",
    "How do I reset my password?",
    "I forgot it",
)
SHIPPING, DELIVERY = "What does shipping cost?", "How much is delivery to Norway?"
FIRST = {DISCOUNT: "Students pay half.", (RESET, FORGOT): "Use the link.", SHIPPING: "Four euros."}
SECOND = {(RESET, FORGOT): "Use the app.", DELIVERY: "Nine euros."}
DAY = 86_400


@pytest.fixture
def cache(clock):
    with Cache(clock=clock, semantic=False) as cache:
        cache.warm(FIRST, source="faq")
        yield cache


def served(cache, *questions, **where):
    return [cache.get(question, **where).value for question in questions]


def correct(cache, question, answer):
    cache.engine.curator.correct_entry(cache.get(question).entry_id, lambda _: answer)


def test_rows_that_are_gone_or_reworded_stop_serving(cache):
    report = cache.warm(SECOND, source="faq")
    assert (report.added, report.changed) == ([DELIVERY], [RESET])
    assert (report.removed, report.conflicts) == ([DISCOUNT, SHIPPING], [])
    assert served(cache, DISCOUNT, DISCOUNT.lower(), SHIPPING) == [None] * 3
    assert served(cache, FORGOT, DELIVERY) == ["Use the app.", "Nine euros."]
    assert cache.warm({}, source="faq").removed == [RESET, DELIVERY, FORGOT]


def test_a_dry_run_changes_nothing(cache):
    report = cache.warm(SECOND, source="faq", dry_run=True)
    assert (report.stored, report.removed) == (0, [DISCOUNT, SHIPPING])
    assert served(cache, DISCOUNT, RESET, DELIVERY) == ["Students pay half.", "Use the link.", None]


@pytest.mark.parametrize(
    "options",
    [{"source": "faq", "add": True}, {"source": "other"}, {"source": "faq", "scope": "b"}],
)
def test_other_loads_leave_the_rows(cache, options):
    assert cache.warm(SECOND, **options).removed == []
    assert served(cache, DISCOUNT) == ["Students pay half."]


def test_a_correction_is_a_conflict_until_the_file_has_it_or_overwrites_it(cache):
    correct(cache, RESET, "Call us.")
    correct(cache, DISCOUNT, "Students pay a third.")
    report = cache.warm(SECOND, source="faq")
    assert [DISCOUNT in why for _, why in report.conflicts] == [False, True]
    assert served(cache, RESET, FORGOT, DISCOUNT) == ["Call us."] * 2 + ["Students pay a third."]
    assert len(cache.warm({(RESET, FORGOT): "Call us."}, source="faq").conflicts) == 1
    assert cache.warm(SECOND, source="faq", overwrite=True).conflicts == []
    assert served(cache, FORGOT, DISCOUNT) == ["Use the app.", None]


def test_answers_last_thirty_days_and_end_with_their_version(cache, clock):
    assert cache.get(DISCOUNT).expires_at == clock.now + 30 * DAY
    cache.version = "2"
    assert served(cache, DISCOUNT) == [None]


@pytest.mark.parametrize("semantic", [True, False])
def test_an_faq_for_any_version_serves_each_and_is_replaced_for_each(semantic):
    with Cache(version="1", semantic=semantic) as cache:
        cache.warm(FIRST, source="faq")
        report = cache.warm({RESET: "Use the app."}, source="faq", any_version=True)
        assert report.removed == [FORGOT, DISCOUNT, SHIPPING]
        for cache.version in ("1", "2", None):
            assert served(cache, RESET, RESET.lower(), DISCOUNT) == ["Use the app."] * 2 + [None]
            assert served(cache, RESET, scope="another") == [None]
        assert cache.get("How can I reset my password?").hit == semantic
        cache.warm({}, source="faq", any_version=True)
        assert served(cache, RESET) == [None]


@pytest.mark.parametrize("any_version", [False, True])
def test_an_operators_row_is_not_second_guessed(clock, any_version):
    faq = {"What is the weather now?": "See the board.", "Generate a random password.": "Ask IT."}
    with Cache(clock=clock) as cache:
        report = cache.warm(faq, any_version=any_version)
        assert (report.skipped, report.brief) == ([], [])
        clock.advance(DAY)
        assert served(cache, *faq) == served(cache, *map(str.lower, faq)) == list(faq.values())


def test_the_commands_print_differences_and_counts(tmp_path, monkeypatch):
    def askonce(*arguments):
        done = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASKONCE_STORE", "sqlite:///cache.db")
    monkeypatch.setenv("ASKONCE_SEMANTIC", "false")
    file = tmp_path / "faq.csv"
    file.write_text(f"question,answer,tags\n{DISCOUNT},Half.,\n{RESET},Use the link.,login\n")
    askonce("warm", "faq.csv")
    file.write_text(f"question,answer,tags\n{RESET},Use the app.,login\n")
    for flags in (["--dry-run"], []):
        printed = askonce("warm", str(file), *flags)
        assert "0 added, 1 changed, 1 removed" in printed and f"Removed: {DISCOUNT!r}" in printed

    listed = askonce("topics")
    assert "approved until" in listed and "Topics shown: 1 of 1." in listed
    topic = listed.split("ID ")[1][:32]
    printed = askonce("topics", "--correct", topic, "--answer", "=Call us, 谢谢")
    assert printed.startswith("Entries covered: 1.") and "Changed 1" in printed
    assert "1 in conflict" in askonce("warm", "faq.csv")
    askonce("topics", "--export", "approved.json")
    assert askonce("invalidate", "--tag", "Login") == "Invalidated 0 entries.\n"
    assert askonce("invalidate", "--tag", "login") == "Invalidated 1 entry.\n"
    askonce("warm", "approved.json")
    with Cache("sqlite:///cache.db", semantic=False) as cache:
        assert (cache.get(RESET).value, cache.get(RESET).tags) == ("=Call us, 谢谢", ("login",))
