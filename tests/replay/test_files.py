import json
from datetime import UTC, datetime

import openpyxl
import pytest

from askonce import SettingError
from askonce.files.rows import UserFile
from askonce.replay import log, pairs

ROWS = [('Is 5" enough, or not?', "Yes; it is."), ("怎么退货？", "在订单页申请。")]
CSV = '"Is 5"" enough, or not?",Yes; it is.\n怎么退货？,在订单页申请。\n'
JSON = (
    '{"Prompt": "Is 5\\" enough, or not?", "response": "Yes; it is."}',
    ('{"question": "怎么退货？", "answer": "在订单页申请。", "id": 7}'),
)


def read_log(path, *arguments, **options):
    return log.read_log(UserFile(path), *arguments, **options).queries


def read_pairs(path):
    return pairs.read_pairs(UserFile(path))


def asked(path):
    return [(query.question, query.answer) for query in read_log(path)]


@pytest.fixture
def written(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "question,answer\n" + CSV),
        ("a.csv", ("\ufeff User_Query , REPLY,,\n" + CSV + ",,\n\n").replace("\n", "\r\n")),
        ("a.csv", "Questions\nExported, in March\n\n问题,答案\n" + CSV),
        ("a.txt", f"```csv\nquestion,answer\n{CSV}question,answer\n```\n"),
        (
            "a.csv",
            'id;Answer;Question\n1;"Yes; it is.";Is 5" enough, or not?\n'
            "2;在订单页申请。;怎么退货？",
        ),
        ("a.tsv", "q\ta\n" + "".join(f"{q}\t{a}\n" for q, a in ROWS)),
        ("a.log", "\n\n".join(JSON)),
        ("a.json", "[\n" + ",\n".join(JSON) + "\n]"),
        ("a.jsonl", "// exported today\n" + "\n".join(JSON)),
        ("a.json", '{"questions": [' + ",".join(JSON) + "]}"),
        ("a.json", '{"message": "ok", "data": {"faq": [{"items": [' + ",".join(JSON) + "]}]}}"),
        ("a.json", json.dumps(dict(ROWS))),
        ("a.md", "| Q | A |\n|---|:-:|\n" + "".join(f"| {q} | {a} |\n" for q, a in ROWS)),
        ("a.json", "[" + ",".join(JSON).replace("}", ",}").replace("Is 5", "Is\xa05") + ",]"),
        ("a.csv", ("问题,答案\r\n" + CSV).encode("gbk")),
        ("a.txt", "".join(f"{q}\t{a}\r\n" for q, a in [("q", "a"), *ROWS]).encode("utf-16")),
    ],
    ids=range(16),
)
def test_one_table_however_it_was_saved(written, name, content):
    assert asked(written(name, content)) == ROWS


@pytest.mark.parametrize("answer", ["£5", "5 €", "It’s free at the café"])
def test_western_excels_csv(written, answer):
    path = written("a.csv", f"question,answer\r\nFee?,{answer}\r\n".encode("cp1252"))
    assert asked(path) == [("Fee?", answer)]


def test_a_workbook_with_titles_merged_cells_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Log")
    when = datetime(2026, 3, 14, 9, 5)
    for row in [
        ["March"],
        [],
        ["Question", "Answer", "Time"],
        ["Fee?", 5, when],
        ["Cost?", None, when],
    ]:
        sheet.append(row)
    sheet.merge_cells("B4:B5")
    book.create_sheet("更多").append(["问题", "答案", "时间"])
    book["更多"].append([*ROWS[1], when])
    book.save(tmp_path / "a.xlsx")
    queries, skipped = log.read_log(UserFile(tmp_path / "a.xlsx"), timed=True)
    assert [(q.question, q.answer) for q in queries] == [("Fee?", "5"), ("Cost?", "5"), ROWS[1]]
    assert (queries[1].where, skipped[0].where) == ("sheet Log row 5", "sheet Sheet")
    assert queries[0].time == when.replace(tzinfo=UTC).timestamp()


def test_a_row_that_cannot_be_used_is_named(written):
    lines = [
        {"question": "Kept?"},
        {"frage": "Warum?"},
        {"question": None, "answer": "An orphan."},
        {"question": {"id": 7, "lang": "en"}},
        {"question": "Why?", "answer": {"id": 7, "lang": "en"}},
        {"messages": [{"role": "user", "content": "Why?"}], "status": "failure"},
        {"messages": [{"role": "user", "content": "redacted-by-litellm"}]},
        {"url": "/v1/embeddings", "body": {"model": "m", "input": "A passage."}},
        {"messages": [{"role": "user", "content": [7]}]},
        7,
    ]
    queries, skipped = log.read_log(UserFile(written("a.jsonl", "\n".join(map(json.dumps, lines)))))
    assert [query.question for query in queries] == ["Kept?"]
    assert [note.where for note in skipped] == [f"line {number}" for number in range(2, 11)]
    table = log.read_log(UserFile(written("a.csv", "question,answer\n,An orphan.\nWhy?,\n")))
    assert table.skipped == [("line 2", "It has no question.")]


def test_text_that_looks_like_json_stays_as_it_is(written):
    path = written("a.tsv", 'question\tanswer\n{"a": 1, "b": 2}\t{"text": "Hi"}\n[1, 2]\t["a"]\n')
    assert asked(path) == [('{"a": 1, "b": 2}', '{"text": "Hi"}'), ("[1, 2]", '["a"]')]


def test_plain_lines_are_not_cut_at_commas(written):
    lines = ["Question, how do I pay?", "text", "Hi, is it free?", '"Gold" or not?', "a\u2028b"]
    assert [q.question for q in read_log(written("a.log", "\n".join(lines)))] == lines


def test_a_quote_in_a_tsv_does_not_swallow_rows(written):
    path = written("a.tsv", 'question\tlabel\n"Gold" is what?\ta\n"unclosed\tb\nlast\tc\n')
    assert [q.question for q in read_log(path)] == ['"Gold" is what?', '"unclosed', "last"]


def test_tables_with_no_header(written):
    labelled = written("a.tsv", "How to pay?\trequest\nWhere is it?\tTrack\n" * 2)
    assert [q.label for q in read_log(labelled)] == ["request", "track"] * 2
    assert read_pairs(labelled) is None
    answered = written("a.csv", CSV)
    assert [(q.question, q.answer) for q in read_log(answered, ["question", "answer"])] == ROWS
    paired = written("b.tsv", "a b\tc d\t1\ne f\tg h\t0\n")
    assert read_pairs(paired) == [("a b", "c d", True), ("e f", "g h", False)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no row has a question"),
        ("a.csv", CSV, "no header row.*--columns"),
        ("a.csv", "frage,antwort\n" + CSV, "no header row"),
        ("a.csv", "question,answer\nHi, why?,Because\n", "line 2 has more cells.*'Because'"),
        ("a.csv", "question,answer\nHi,Write,jo.lee@gmail.com\n", r"\(personal data\)"),
        ("a.csv", 'question,answer\na,b\n"open,c\nd,e\n', "line 3 can't be read"),
        ("a.csv", "question,Question\na,b\n", "two columns"),
        ("a.csv", b"\x89PNG\r\n\x1a\n\0\0\0" * 9, "not text"),
        ("a.xlsx", "question\nWhy?", "can't be opened as a workbook"),
        ("a.jsonl", '{"question": "a"}\n{"question": \n', "line 2 is not valid JSON"),
        ("a.jsonl", '{"frage": "b"}\n', "no row can be used.*line 1"),
        ("a.json", '[["Why?", "Because."]]', "rows are lists"),
        ("a.jsonl", '{"question": ' + "[" * 100_000, "too deep"),
    ],
    ids=range(13),
)
def test_doubtful_files_are_refused_with_the_cause(written, name, content, message):
    with pytest.raises(SettingError, match=message):
        read_log(written(name, content))


def test_times_are_ordered_and_never_guessed(written):
    path = written("a.csv", "time,question\n2025-03-01T00:00:09Z,b\n1740787200000,a\n")
    assert [(q.question, q.time % 100) for q in read_log(path, timed=True)] == [("a", 0), ("b", 9)]
    with pytest.raises(SettingError, match="line 2 has the time '01/02/2024'"):
        read_log(written("a.csv", "time,question\n01/02/2024,a\n"), timed=True)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time", "2026/3/14 9:05"),
        ("startTime", "1773479100.0"),
        ("start_time", "2026-03-14T17:05:00+08:00"),
        ("时间", "2026年3月14日 上午9:05"),
        ("time", "14.03.2026 09:05"),
        ("time", "3/14/26 9:05 AM"),
        ("time", "14/Mar/2026:09:05:00 +0000"),
        ("time", "46095.378472222"),
        ("time", "20260314090500"),
        ("date,time", "14 Mar 2026,9:05"),
    ],
)
def test_times_however_they_are_written(written, header, cells):
    [query] = read_log(written("a.csv", f"{header},question\n{cells},Why?\n"), timed=True)
    assert query.time == datetime(2026, 3, 14, 9, 5, tzinfo=UTC).timestamp()


def test_one_row_shows_whether_the_day_comes_first(written):
    path = written("a.csv", "time,question\n13/02/2024,b\n03/02/2024,a\n")
    first, second = read_log(path, timed=True)
    assert second.time - first.time == 10 * 86_400
    with pytest.raises(SettingError, match="line 2 has the time '9:05'"):
        read_log(written("a.csv", "time,question\n9:05,a\n"), timed=True)
