import json
import os
from dataclasses import dataclass

import numpy as np
import pytest

from askonce import Cache, SettingError

QUESTION = "How do I reset my password?"


@dataclass
class Reply:
    text: str


@pytest.fixture
def file(tmp_path):
    return tmp_path / "entries.jsonl"


@pytest.fixture
def source(clock):
    with Cache(semantic=False, clock=clock, version="kb-7") as cache:
        yield cache


@pytest.fixture
def target(tmp_path, clock):
    url = f"sqlite:///{tmp_path}/cache.db"
    with Cache(url, semantic=False, clock=clock, version="kb-7") as cache:
        yield cache


@pytest.mark.parametrize(
    "value", ["用链接。", None, 0, {"a": [1.5]}, (1, 2), b"\xff", {1: 2}, Reply("Hi"), float("inf")]
)
def test_values_keep_their_types(source, target, file, value):
    source.put(QUESTION, value)
    assert source.export_entries(file) == 1
    assert target.import_entries(file).stored == 1
    result = target.get(QUESTION)
    assert result.hit
    assert repr(result.value) == repr(value)


def test_the_file_is_readable_and_private(source, file):
    source.put("怎么重置密码", "用链接。", scope="sk-credential", tags="faq")
    file.write_text("old")
    source.export_entries(file)
    text = file.read_text(encoding="utf-8")
    assert json.loads(text).items() >= {"format": 1, "value": "用链接。", "tags": ["faq"]}.items()
    assert "怎么重置密码" in text
    assert "credential" not in text
    assert os.name == "nt" or file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("how", [{"tag": "faq"}, {"scope": "acme"}, {"question": QUESTION}, None])
def test_entries_keep_their_scope_and_ways_to_die(source, target, file, clock, how):
    source.put(QUESTION, "Use the link.", scope="acme", tags="faq", ttl=100)
    source.export_entries(file)
    clock.advance(50)
    target.import_entries(file)
    assert not target.get(QUESTION).hit
    assert target.get(QUESTION.lower(), scope="acme").age == 50
    target.invalidate(**how) if how else clock.advance(51)
    assert not target.get(QUESTION, scope="acme").hit


def test_imported_entries_match_semantically_and_serve_decorators(source, file, clock):
    def embedder(cache):
        return cache.embeddings(name="model")(lambda texts: np.ones((len(texts), 2)))

    source.put(QUESTION, "Use the link.")
    embedder(source)(["a", b"b"])
    source.export_entries(file)
    with Cache(version="kb-7", clock=clock) as cache:
        cache.import_entries(file)
        cache.flush()
        assert cache.get("How can I reset my password?").tier == "semantic"
        assert embedder(cache).result([b"b", "a"]).hit


@pytest.mark.parametrize("how", [{"tag": "faq"}, {"scope": "acme"}, {"question": QUESTION}])
def test_what_was_invalidated_after_the_export_stays_out(target, file, how):
    target.invalidate(**how)  # which is before the entry, and so does not count
    target.put(QUESTION, "Use the link.", scope="acme", tags="faq")
    target.put("Where is the shop?", "In Leeds.")
    target.export_entries(file)
    assert target.import_entries(file) == (2, 0, 0)
    target.invalidate(**how)
    assert target.import_entries(file) == (1, 0, 1)
    assert not target.get(QUESTION, scope="acme") and target.get("Where is the shop?")


def test_what_was_cleared_comes_back_only_when_that_is_asked_for(target, file):
    target.put(QUESTION, "Use the link.")
    target.export_entries(file)
    target.clear()
    assert target.import_entries(file) == (0, 0, 1) and not target.get(QUESTION)
    assert target.import_entries(file, revive=True) == (1, 0, 0) and target.get(QUESTION)


def test_another_stores_export_is_new_whatever_this_one_has_invalidated(source, target, file):
    source.put(QUESTION, "Use the link.", tags="faq")
    source.export_entries(file)
    target.invalidate(tag="faq")
    assert target.import_entries(file) == (1, 0, 0)


def test_expired_and_outdated_entries_stay_out(source, target, file, clock):
    source.put("Short?", "Old.", ttl=5)
    source.put("Long?", "Old.")
    source.export_entries(file)
    clock.advance(10)
    target.put("Long?", "New.")
    assert target.import_entries(file) == (0, 1, 1)
    assert target.get("Long?").value == "New."


@pytest.mark.parametrize(
    "spoil",
    [
        lambda line: line[:-9],
        lambda line: b"\xff" + line,
        lambda line: b"[" * 100_000,
        lambda line: line.replace(b'"format":1', b'"format":2'),
        lambda line: line.replace(b"password", b"router"),
        lambda line: line.replace(b'"scope":"', b'"scope":"z'),
        lambda line: line.replace(b'"value"', b'"other"'),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_imported(source, target, file, spoil):
    source.put(QUESTION, "Use the link.")
    source.export_entries(file)
    file.write_bytes(file.read_bytes() + b"\r\n" + spoil(file.read_bytes()))
    with pytest.raises(SettingError, match="line 3"):
        target.import_entries(file)
    assert not target.get(QUESTION).hit


def test_an_export_never_replaces_the_store(target, tmp_path):
    target.put(QUESTION, "Use the link.")
    with pytest.raises(SettingError, match="replace"):
        target.export_entries(tmp_path / "cache.db")
