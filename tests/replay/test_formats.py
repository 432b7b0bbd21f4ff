"""Markdown, Parquet, gzip, other programs' FAQs, large files, and the formats that are refused."""

import gzip
import json
import os
import tracemalloc
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from askonce import SettingError
from askonce.files.rows import UserFile
from askonce.replay.log import read_log

ROWS = [("How do I pay?", "By card."), ("怎么退货？", "在订单页申请。")]
OBJECTS = [{"question": question, "answer": answer} for question, answer in ROWS]
LINES = "\n".join(map(json.dumps, OBJECTS)).encode()


@pytest.fixture
def read(tmp_path):
    """Gives a file's questions and answers, and the places of the rows that were skipped."""

    def read(name, content=None):
        if content is not None:
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        queries, skipped = read_log(UserFile(tmp_path / name))
        return [(q.question, q.answer) for q in queries], [note.where for note in skipped]

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "# FAQ\n\n## How do I pay?\n\nBy card.\n\n## 怎么退货？\n在订单页申请。\n"),
        ("a.txt", "## How do I pay?\r\nBy card.\r\n## 怎么退货？\r\n在订单页申请。\r\n"),
        (
            "a.md",
            "---\ntitle: FAQ\n---\n## Money\n### 1. **How do I pay?** {#pay}\n**A:** By card.\n\n"
            "---\n\n问：怎么退货？\n------\n答：在订单页申请。",
        ),
        ("a.md", "# FAQ\n\n| Q | A |\n|---|---|\n" + "".join(f"| {q} | {a} |\n" for q, a in ROWS)),
        ("a.jsonl.gz", gzip.compress(LINES)),
        ("a", gzip.compress(b"\n" + LINES)),
        ("a.csv.gz", gzip.compress("\n".join(map(",".join, [("q", "a"), *ROWS])).encode("utf-16"))),
        (
            "a.json",
            json.dumps({"articles": [{"title": q, "body": f"<p>{a}</p>"} for q, a in ROWS]}),
        ),
        ("a.csv", "id,title,body\n" + "".join(f"7,{q},{a}\n" for q, a in ROWS)),
        (
            "a.csv",
            "分段标题（选填）,分段内容（必填，问题答案）,问题（选填，单元格内一行一个）\n"
            "Paying,By card.,How do I pay?\n怎么退货？,在订单页申请。,\n",
        ),
        ("a.csv", 'q,a,indexes\n"How do I pay?","By card.","x","y"\n怎么退货？,在订单页申请。,'),
    ],
    ids=range(11),
)
def test_one_faq_in_each_format(read, name, content):
    assert read(name, content) == (ROWS, [])


def test_a_markdown_answer_keeps_its_code_and_its_own_headings(read):
    answer = "Run:\n\n```sh\n# as root\nmake\n```\n\n### On a Mac\n\n| Input | Output |\n|---|---|"
    text = f"# Help\nWelcome.\n\n## How do I install it?\n{answer}\n\n## Contact\nWrite to us."
    assert read("a.md", text) == (
        [("How do I install it?", answer), ("Contact", "Write to us.")],
        ["line 1"],
    )


def test_other_programs_faqs(read):
    body = (
        '<p>By <a href="https://acme.example/pay">card</a> &amp; cash.</p>\n<ul><li>Now</li></ul>'
    )
    articles = [{"title": "Paying", "body": body}, {"title": "New", "body": "Soon", "draft": True}]
    said = "By card (https://acme.example/pay) & cash.\n- Now"
    assert read("a.json", json.dumps(articles)) == ([("Paying", said)], ["item 2"])
    maxkb = 'Section title (optional),Section content (required),Question\nT,A.,"One?\nTwo?"\n'
    assert read("a.csv", maxkb) == ([("One?", "A."), ("Two?", "A.")], [])
    assert read("a.csv", "q,a,indexes\nA passage.,,x\nWhy?,So.,x") == (
        [("Why?", "So.")],
        ["line 2"],
    )
    assert read("a.csv", "title,body,answer\nHelp,Why?,So.") == ([("Why?", "So.")], [])


def test_parquet(read, tmp_path):
    turns = [[{"role": "user", "content": q}, {"role": "assistant", "content": a}] for q, a in ROWS]
    times = pa.array([1773479100_000000002, 1773479000_000000001], pa.timestamp("ns"))
    table = pa.table({"messages": turns, "time": times, "spend": [0.5, float("nan")]})
    write_table(table, tmp_path / "a.parquet")
    assert read("a.parquet") == (ROWS, [])
    queries = read_log(UserFile(tmp_path / "a.parquet"), timed=True).queries
    assert [(q.time, q.cost) for q in queries] == [(1773479000, None), (1773479100, 0.5)]


def test_parquet_that_unpacks_past_the_limit_is_refused(read, tmp_path):
    repeated = pa.DictionaryArray.from_arrays([0] * 40_000, ["Why? " * 6_000])
    write_table(pa.table({"question": repeated}), tmp_path / "a.parquet")
    with pytest.raises(SettingError, match="more than 1 GiB"):
        read("a.parquet")


def test_a_pipe_is_read_like_a_file(read):
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(LINES))
    os.close(writing)
    with open(reading):  # noqa: PTH123
        assert read(f"/dev/fd/{reading}") == (ROWS, [])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.html", "<h2>How do I pay?</h2>\n<p>By card.</p>", "is HTML"),
        ("a.txt", "<h2>How do I pay?</h2>\n<p>By card.</p>", "is HTML"),
        ("a", "<!DOCTYPE html>\n<p>Hi, you", "is HTML"),
        ("a.yml", "nlu:\n- intent: pay\n  examples: |\n    - How do I pay?\n", "is YAML"),
        ("a.txt", "nlu:\n- intent: pay\n  examples: |\n    - How do I pay?\n", "is YAML"),
        ("a.txt", "Q: How do I pay?\nA: By card.\n", "lines for questions and answers"),
        ("a.txt", "## Paying\nBy card.\n", "Markdown"),
        ("a.md", "How do I pay?\nBy card.\n", "no headings"),
        ("a.md", "# FAQ\n**How do I pay?** By card.\n", "make each of them a heading"),
        ("a.json", '[{"id": 7, "body": "By card."}]', "neither a title nor a question"),
        ("a.txt", "%PDF-1.7\nHow do I pay?", "is a PDF"),
        ("a.jsonl.zst", b"(\xb5/\xfd\0\0", "archive other than gzip"),
        ("a.jsonl.gz", gzip.compress(LINES)[:-12], "damaged gzip"),
        ("a.parquet", LINES, "opened as Parquet"),
    ],
    ids=range(14),
)
def test_other_formats_are_refused_by_name(read, name, content, cause):
    with pytest.raises(SettingError, match=cause):
        read(name, content)


def test_a_row_with_a_cell_too_few_or_an_error_is_named(read, tmp_path):
    rows = [["question", "label", "answer"], ["A?", "a", "#N/A"], ["B?", "#REF!", "So."]]
    rows += [["C?", "c", "So."], ["D?", "So."]]
    assert read("a.csv", "\n".join(map(",".join, rows))) == (
        [("C?", "So.")],
        ["line 2", "line 3", "line 5"],
    )
    book = openpyxl.Workbook()
    for number, row in enumerate(rows[:4], 3):
        for column, text in enumerate(row, 2):
            book.active.cell(number, column, text)
    book.save(tmp_path / "a.xlsx")
    assert read("a.xlsx") == ([("C?", "So.")], ["row 4", "row 5"])


@pytest.mark.parametrize("stray", ["C1048576", "XFD1048576"])
def test_a_workbook_with_a_stray_cell(read, tmp_path, stray):
    book = openpyxl.Workbook()
    for row in [("question", "answer"), *ROWS]:
        book.active.append(row)
    book.active[stray] = "x"
    book.save(tmp_path / "a.xlsx")
    if stray.startswith("C"):
        assert read("a.xlsx") == (ROWS, ["row 1048576"])
    else:
        with pytest.raises(SettingError, match="stray cell"):
            read("a.xlsx")


def test_a_workbook_with_one_long_text_in_very_many_cells(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Why? " * 6_000])
    book.save(tmp_path / "one.xlsx")
    rows = "".join(f'<row r="{n}"><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(2, 200_000))
    with zipfile.ZipFile(tmp_path / "one.xlsx") as one:
        parts = {name: one.read(name) for name in one.namelist()}
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>{'Why? ' * 6_000}</t></si></sst>".encode()
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as many:
        for name, part in parts.items():
            many.writestr(name, part.replace(b"</sheetData>", rows.encode() + b"</sheetData>"))
    with pytest.raises(SettingError, match="too much memory"):
        read("a.xlsx")


@pytest.mark.parametrize(
    ("start", "between", "end"), [("", "\n", ""), ("[", ",", ",]"), ("[\n", ",\n// é\n", "\n]")]
)
def test_json_is_read_the_same_across_chunks(read, start, between, end):
    rows = [(f"Why {n}?", 'é, ]"' * (n % 700) + ".") for n in range(1_000)]
    objects = (json.dumps({"q": q, "a": a, "ok": True})[:-1] + ",}" for q, a in rows)
    assert read("a.json", start + between.join(objects) + end) == (rows, [])


def test_a_large_log_is_not_held_in_memory(tmp_path):
    name, answer = "a.jsonl", "By card. " * 11_000
    with (tmp_path / name).open("w") as file:
        file.writelines([json.dumps({"q": "Why?", "a": answer}) + "\n"] * 900)
    tracemalloc.start()
    try:
        queries = read_log(UserFile(tmp_path / name)).queries
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(queries), queries[-1].answer) == (900, answer.strip())
    assert peak < (tmp_path / name).stat().st_size * 0.7
