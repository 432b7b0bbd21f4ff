import pytest

from askonce import SettingError
from askonce.replay.log import read_log
from askonce.replay.pairs import read_pairs

ROWS = [('Is 5" enough, or not?', "Yes; it is."), ("怎么退货？", "在订单页申请。")]
CSV = '"Is 5"" enough, or not?",Yes; it is.\n怎么退货？,在订单页申请。\n'
JSON = (
    '{"Prompt": "Is 5\\" enough, or not?", "response": "Yes; it is."}',
    ('{"question": "怎么退货？", "answer": "在订单页申请。", "id": 7}'),
)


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
    ],
    ids=range(8),
)
def test_one_table_however_it_was_saved(written, name, content):
    assert [(q.question, q.answer) for q in read_log(written(name, content))] == ROWS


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
    pairs = written("b.tsv", "a b\tc d\t1\ne f\tg h\t0\n")
    assert read_pairs(pairs) == [("a b", "c d", True), ("e f", "g h", False)]


def test_a_conversation_is_its_last_question_in_the_scope_of_the_rest(written):
    line = (
        '{"messages": [{"role": "system", "content": "%s"}, {"role": "user", "content": "Why?"},'
        '{"role": "assistant", "content": "Because."}]}\n'
    )
    one, other = read_log(written("a.jsonl", line % "Be brief" + line % "Be kind"))
    assert (one.question, one.answer) == (other.question, other.answer) == ("Why?", "Because.")
    assert one.scope != other.scope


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
        ("a.csv", "question\n好".encode("gbk"), "line 2 is not UTF-8"),
        ("a.jsonl", '{"question": "a"}\n{"question": \n', "line 2 is not valid JSON"),
        ("a.jsonl", '{"question": "a"}\n{"frage": "b"}\n', "line 2 is not an object with"),
        ("a.jsonl", '{"question": ' + "[" * 100_000, "too deep"),
    ],
    ids=range(11),
)
def test_doubtful_files_are_refused_with_the_cause(written, name, content, message):
    with pytest.raises(SettingError, match=message):
        read_log(written(name, content))


def test_times_are_ordered_and_never_guessed(written):
    path = written("a.csv", "time,question\n2025-03-01T00:00:09Z,b\n1740787200000,a\n")
    assert [(q.question, q.time % 100) for q in read_log(path, timed=True)] == [("a", 0), ("b", 9)]
    with pytest.raises(SettingError, match="line 2 has the time '01/02/2024'"):
        read_log(written("a.csv", "time,question\n01/02/2024,a\n"), timed=True)
