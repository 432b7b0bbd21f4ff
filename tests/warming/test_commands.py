import json
import subprocess
import sys

import anthropic
import openai
import pytest
from typer.testing import CliRunner

from askonce import Cache, SettingError
from askonce.cli import build_app
from askonce.encoders.managed import ManagedEncoder
from tests.support.gateway import GatewayProcess, eventually
from tests.support.upstream import MockUpstream, Raw

QUESTION, ANSWER = "How do I reset my password?", 'Use the "link", 谢谢.'
FAQ = f'question,question 2,answer,tags\n{QUESTION},怎么重置密码,"Use the ""link"", 谢谢.",login\n'
STORE = "sqlite:///cache.db"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASKONCE_STORE", STORE)
    monkeypatch.setenv("ASKONCE_SEMANTIC", "false")
    (tmp_path / "faq.csv").write_text(FAQ, encoding="utf-8")


def askonce(*arguments, status=0):
    done = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def found(question=QUESTION, store=STORE, **where):
    with Cache(store, semantic=False) as cache:
        return cache.get(question, **where)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    store = f"sqlite:///{tmp_path_factory.mktemp('gateway')}/cache.db"
    with (
        MockUpstream() as upstream,
        GatewayProcess(upstream.url, store=store, args=["--no-semantic"]) as gateway,
    ):
        yield upstream, gateway.url, ["--store", store, "--upstream", upstream.url]


def chat(url, key, question, **more):
    with openai.OpenAI(base_url=f"{url}/v1", api_key=key) as client:
        messages = [{"role": "system", "content": "Be brief."}]
        messages += [{"role": "user", "content": question}]
        reply = client.chat.completions.create(model="m", messages=messages, **more)
    return reply.choices[0].message.content


def test_an_faq_is_served_by_a_running_gateway(served, monkeypatch):
    upstream, url, where = served
    monkeypatch.setenv("OPENAI_API_KEY", "faq")
    before = len(upstream.calls)
    assert "Wordings: 2 stored" in askonce(
        "warm", "faq.csv", "--model=m", "--system=Be brief.", *where
    )
    assert chat(url, "faq", QUESTION) == chat(url, "faq", "怎么重置密码？") == ANSWER
    assert len(upstream.calls) == before
    assert chat(url, "another", QUESTION) != ANSWER
    askonce("invalidate", "--tag", "login", *where[:2])
    assert chat(url, "faq", QUESTION) != ANSWER


def test_a_logged_request_is_warmed_with_its_own_prompt(served, tmp_path):
    _, url, where = served
    turns = [("system", "Be brief."), ("user", QUESTION), ("assistant", ANSWER)]
    row = {"messages": [{"role": role, "content": text} for role, text in turns]}
    (tmp_path / "tuning.jsonl").write_text(json.dumps(row))
    askonce("warm", "tuning.jsonl", "--model=m", "--api-key=logged", *where)
    assert chat(url, "logged", QUESTION) == ANSWER


def test_no_request_replaces_a_curated_answer(served):
    _, url, where = served
    askonce("warm", "faq.csv", "--model=m", "--system=Be brief.", "--api-key=kept", *where)
    # A browser's first request goes upstream too, for the CORS headers.
    asking = [{"Cache-Control": "no-cache"}, {"Cache-Control": "max-age=0.0001"}]
    for question in (QUESTION, QUESTION.lower()):
        for headers in [*asking, {"Origin": f"https://{question[0] == 'H'}.example"}]:
            assert chat(url, "kept", question, extra_headers=headers) != ANSWER
            assert chat(url, "kept", question) == chat(url, "kept", QUESTION) == ANSWER


def test_any_prompt_serves_opening_questions_of_one_key_and_model(tmp_path, monkeypatch):
    monkeypatch.delenv("ASKONCE_SEMANTIC")
    store = f"sqlite:///{tmp_path}/cache.db"
    with MockUpstream() as upstream:
        where = ["--store", store, "--upstream", upstream.url]
        askonce("warm", "faq.csv", "--model=m", "--api-key=k", "--any-prompt", *where)
        with GatewayProcess(upstream.url, store=store) as gateway:

            def is_served(*turns, key="k", **more):
                roles = ["system", *["user", "assistant"] * 2]
                messages = [{"role": r, "content": t} for r, t in zip(roles, turns, strict=False)]
                with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=key) as client:
                    reply = client.chat.completions.create(
                        messages=messages, **{"model": "m"} | more
                    )
                return reply.choices[0].message.content == ANSWER

            def shows(system, answer, question=QUESTION):
                """Has the prompt get this answer from the origin."""
                upstream.script.append(answer)
                return not is_served(system, question) and not upstream.script

            wrapped = f"Context:\nWe sell hats.\n\nQuestion: {QUESTION}"
            assert shows("Say whether it is safe.", "SAFE")
            assert shows("Antworte auf Deutsch.", "Nutzen Sie den Link auf der Anmeldeseite.")
            for system, question in (
                ("Use it.", wrapped),
                ("Be kind.", QUESTION),
                ("Be brief.", QUESTION),
            ):
                assert shows(system, f"Sure. {ANSWER}", question)
            eventually(
                lambda: is_served(
                    "Be brief.", QUESTION, extra_headers={"Cache-Control": "no-store"}
                )
            )
            assert is_served("Be kind.", "How can I reset my password?", temperature=0, user="jo")
            assert is_served("Use it.", wrapped)
            for system in "Say whether it is safe.", "Antworte auf Deutsch.":
                assert not is_served(system, "How can I reset my password?")
            assert not is_served("Be kind.", QUESTION, extra_headers={"Cache-Control": "no-cache"})
            assert is_served("Be kind.", QUESTION)
            assert not is_served("Be brief.", QUESTION, key="another")
            assert not is_served("Be brief.", QUESTION, model="another")
            assert not is_served("Be brief.", QUESTION, response_format={"type": "json_object"})
            assert not is_served("Be brief.", "I own a router.", "Good.", QUESTION)
            assert not is_served("Translate the user's message into French.", QUESTION)
            askonce("invalidate", "--tag", "login", *where[:2])
            assert not is_served("Be brief.", QUESTION)


def test_a_namespace_is_warmed_and_invalidated(served):
    _, url, where = served
    warm = ["warm", "faq.csv", "--model=m", "--system=Be brief.", "--api-key=spaces", *where]
    for name in "ab":
        askonce(*warm, "--header", f"Askonce-Namespace: {name}")
    askonce("invalidate", "--namespace", "a", *where[:2])
    answers = [chat(url, "spaces", QUESTION, extra_headers={"Askonce-Namespace": x}) for x in "ab"]
    assert [answer == ANSWER for answer in answers] == [False, True]


def test_other_protocols_and_whole_requests(served, tmp_path):
    _, url, where = served
    warm = ["warm", "faq.csv", "--api-key=other", "--system=Be brief.", *where]
    (tmp_path / "request.json").write_text('{"model": "m", "max_tokens": 99, "stream": true}')
    askonce(*warm, "--path=/v1/messages", "--request=request.json")
    askonce(*warm, "--path=/v1/responses", "--model=m")
    with anthropic.Anthropic(base_url=url, api_key="other") as client:
        asked = [{"role": "user", "content": QUESTION}]
        body = {"model": "m", "max_tokens": 99, "system": "Be brief.", "messages": asked}
        with client.messages.stream(**body) as stream:
            assert stream.get_final_text() == ANSWER
    with openai.OpenAI(base_url=f"{url}/v1", api_key="other") as client:
        body = {"model": "m", "instructions": "Be brief.", "input": QUESTION, "store": False}
        assert client.responses.create(**body).output_text == ANSWER


def test_hot_questions_are_asked_of_the_upstream(served, tmp_path):
    upstream, url, where = served
    (tmp_path / "hot.txt").write_text('Is it "free"?\nWho is bob@corp.com?\nWhere are you?\n')
    warm = ["warm", "hot.txt", "--model=m", "--system=Be brief.", "--api-key=hot", *where]
    before = len(upstream.calls)
    assert "--ask" in askonce(*warm, status=1)
    upstream.script.append(Raw(b"{}", 500))
    output = askonce(*warm, "--ask", "--concurrency=1", status=1)
    assert "line 1. The origin failed: status 500" in output
    assert "line 2. The request holds personal data" in output
    assert "1 stored, 1 already cached. Skipped: 1" in askonce(*warm, "--ask")
    chat(url, "hot", 'Is it "free"?')
    assert len(upstream.calls) == before + 3


def test_expand_adds_only_wordings_that_look_safe(tmp_path):
    (tmp_path / "more.csv").write_text(
        "question,answer\nCan I return shoes after 30 days?,No.\nWhere is my parcel?,Track it.\n"
        "Who is bob@corp.com?,A colleague.\n"
    )
    safe = "Do you take shoes back after 30 days?"
    unsafe = ["Can I return shoes after 60 days?", "where is my parcel", "30天后能退鞋吗"]

    def write(call):
        wordings = [safe, *unsafe] if "shoes" in call.question else ["Where's my package?"]
        return f"Here you are:\n```json\n{json.dumps(wordings)}\n```"

    with MockUpstream(write) as model:
        expand = ["--expand=4", "--expand-model=writer", f"--expand-url={model.url}"]
        output = askonce("warm", "more.csv", *expand)
        assert f"Added to line 2: {safe}" in output
        assert found(safe).value == "No."
        assert not found(unsafe[0]).hit and not found(unsafe[2]).hit
        assert found(unsafe[1]).value == "Track it."
        assert [call.json["model"] for call in model.calls] == ["writer"] * 2
        assert not any(b"bob" in call.body or b"Track" in call.body for call in model.calls)
        askonce("invalidate", "--tag", "expanded")
        assert not found(safe).hit and found("Where is my parcel?").hit

        model.script.append("Sorry, no.")
        assert "line 2. It got no more wordings" in askonce("warm", "faq.csv", *expand, status=1)
        assert found().value == ANSWER
    with pytest.raises(SettingError, match="--expand-model"):
        askonce("warm", "faq.csv", "--expand=4")


APP = """
from askonce import Cache
cache = Cache("sqlite:///app.db", semantic=False)

@cache.answers()
def ask(question, language="en"):
    return "Computed."

if __name__ == "__main__":
    print(ask.result("How do I reset my password?").hit)
"""


def test_an_faq_is_served_by_a_decorated_function(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    for command in (["-m", "askonce", "warm", "faq.csv", "--function=app:ask"], ["app.py"]):
        done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert done.stdout == "True\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.jsonl",
            '{"questions": ["Why?", "How?"], "answer": "Yes.", "tags": ["a", "b"]}',
        ),
        (
            "a.json",
            '[{"question": "Why?", "wordings": ["How?"], "answer": "Yes.", "tags": "a,b"}]',
        ),
        (
            "a.csv",
            "\ufeffOur FAQ\r\nQuestion;Wordings;Answer;Tags\r\nWhy?;How?|Who?;Yes.;a, b\r\n",
        ),
        ("a.tsv", "问题\t答案\t标签\nWhy?\tYes.\ta，b\nHow?\tYes.\ta，b\n"),
        ("a.csv", "问题,相似问,答案,标签\nWho?,Why?｜How?,Yes.,a、b\n"),
    ],
)
def test_forms_of_faq(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    askonce("warm", name, "--scope", '{"tenant": 7}')
    for question in ("Why?", "How?"):
        result = found(question, scope={"tenant": 7})
        assert (result.value, result.tags) == ("Yes.", ("a", "b"))


def test_an_faq_without_answers_is_told_which_column_was_sought(tmp_path):
    (tmp_path / "typo.csv").write_text("question,anwser\nWhy?,Yes.\n")
    assert "a column named 'answer'" in askonce("warm", "typo.csv", status=1)


@pytest.mark.parametrize(
    "how",
    [
        ["--tag", "other", "--tag", "login"],
        ["--document", "login"],
        ["--question", QUESTION.lower()],
        ["--question", QUESTION, "--scope", "42"],
        ["--scope", "42"],
        ["--all"],
        ["--entry"],
    ],
)
def test_invalidate(how):
    with Cache(STORE, semantic=False) as cache:
        entry = cache.put(QUESTION, ANSWER, scope=42, tags="login")
        cache.put("Is it free?", "Kept.")
        cache.flush()
        askonce("invalidate", *how, *[entry] * (how == ["--entry"]))
        assert not cache.get(QUESTION, scope=42).hit
        assert cache.get("Is it free?").hit == (how != ["--all"])


@pytest.mark.parametrize("how", [[], ["--all", "--tag", "a"]])
def test_invalidate_takes_one_kind_of_target(how):
    with pytest.raises(SettingError, match="give one of"):
        askonce("invalidate", *how)


@pytest.mark.parametrize(
    "command", [["stats"], ["invalidate", "--all"], ["export", "out.jsonl"], ["warm", "none.csv"]]
)
def test_a_mistake_creates_no_store(tmp_path, command):
    with pytest.raises((SettingError, FileNotFoundError)):
        askonce(*command, "--store", "sqlite:///typo/cache.db")
    assert not (tmp_path / "typo").exists()


def test_stats_gives_the_audits_of_the_processes_that_served(monkeypatch):
    monkeypatch.delenv("ASKONCE_SEMANTIC")
    with Cache(STORE) as cache:
        cache.flush()
        for number in range(40):
            for question in (f"How do I open door {number}?", f"How can I open door {number}?"):
                cache.get_or_compute(question, lambda _, number=number: f"Use key {number}.")
                cache.flush()
        served = cache.stats()
    assert served.wrong.audits
    assert json.loads(askonce("stats", "--json"))["wrong"] == served.as_dict()["wrong"]


def test_stats_export_and_import_need_no_model(monkeypatch):
    askonce("warm", "faq.csv")
    found(), found("Unknown?")
    started = []
    monkeypatch.delenv("ASKONCE_SEMANTIC")
    monkeypatch.setattr(ManagedEncoder, "start", started.append)
    totals = json.loads(askonce("stats", "--json"))
    assert (totals["hits"], totals["misses"], totals["stored"]) == (1, 1, 2)
    assert "1 (50.0%)" in (printed := askonce("stats")) and "2 entries" in printed
    assert "Exported 2" in askonce("export", "out.jsonl")
    assert "Imported 2" in askonce("import", "out.jsonl", "--store", "sqlite:///new.db")
    askonce("invalidate", "--tag", "login")
    assert (found().hit, found(store="sqlite:///new.db").value) == (False, ANSWER)
    assert not started
