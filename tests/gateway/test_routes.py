"""`ignore_text`, `ignore_fields` and `[[routes]]`."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from askonce import SettingError
from askonce.gateway.config import load_config
from tests.gateway.clients import DIALECTS, Chat, Responses, http, outcome
from tests.support.gateway import GatewayProcess, eventually
from tests.support.replies import Say
from tests.support.upstream import MockUpstream

QUESTION, REWORDED = "How do I reset my password?", "how do i reset my password"
SETTINGS = """
ignore_text = ["Customer: .*", "Current time: .*", "客户：.*", "(a+)+b"]
ignore_fields = ["seed", "extra.trace"]

[[routes]]
model = "other-*"
upstream = "{other}"
ttl = 100
share_between_users = true
bypass = ["appeal"]

[[routes]]
prefix = "/second"
upstream = "{other}"
semantic = false

[[routes]]
path = "/v1/embeddings"
cache = false
"""


@pytest.fixture(scope="module")
def _running(_shared, tmp_path_factory):
    file = tmp_path_factory.mktemp("routes") / "askonce.toml"
    with MockUpstream() as other:
        file.write_text(SETTINGS.format(other=other.url), encoding="utf-8")
        with GatewayProcess(_shared[0].url, args=["--config", file, "--no-semantic"]) as gateway:
            yield gateway, other
            assert "Traceback" not in gateway.output, gateway.output


@pytest.fixture
def gateway(_running, upstream):
    return _running[0]


@pytest.fixture
def other(_running):
    _running[1].calls.clear()
    return _running[1]


def system(name, time="2027-03-14 21:05:33"):
    return f"You help Acme's customers.\nCurrent time: {time}\nCustomer: {name}"


def test_ignored_text_leaves_the_scope_once_two_callers_have_had_the_answer(client, upstream):
    for earlier in system("Dana"), system("Mei", "2027-03-13 22:40:17"):
        upstream.script.append("1. Open the page. 2. Call customer service. 3. Wait 5 days.")
        assert client.ask(QUESTION, system=earlier).outcome == "miss"
    later = system("Luis", "2027-03-15 09:12:01")
    assert [client.ask(q, system=later).outcome for q in (QUESTION, REWORDED)] == [
        "exact",
        "normalized",
    ]
    assert client.ask(QUESTION, system=later + "\nPlan: Premium").outcome == "miss"


def test_ignored_text_is_cut_around_a_question_but_not_from_it(chat, upstream):
    template = "Customer: {}\nContext: Use the link.\nQuestion: {}\nAnswer:"
    names = "Dana", "Mei", "Luis"
    upstream.script.extend(["Use the link."] * 5)
    around = [chat.ask(template.format(name, QUESTION)).outcome for name in names]
    within = [chat.ask(f"Customer: {name}\n{QUESTION}").outcome for name in names]
    assert (around, within) == (["miss", "miss", "exact"], ["miss"] * 3)


@pytest.mark.parametrize("question", [QUESTION, REWORDED])
@pytest.mark.parametrize(
    ("answer", "first", "second"),
    [
        ("Hello Dana! Use the link.", system("Dana Lee"), system("Luis Lee")),
        ("王先生您好，请点击链接。", "客户：王小明", "客户：李华"),
        ("It is 9:05 pm, so we are closed.", system("Dana"), system("Dana", "2027-03-14 09:21:05")),
        ("The link is good on March 14.", system("Dana"), system("Dana", "2027-03-15 21:05:33")),
    ],
)
def test_an_answer_that_repeats_ignored_text_needs_it(
    chat, upstream, question, answer, first, second
):
    upstream.script.append(answer)
    chat.ask(QUESTION, system=first)
    assert [chat.ask(question, system=first).text for _ in range(2)] == [answer, answer]
    assert chat.ask(question, system=second).outcome == "miss"


@pytest.mark.parametrize("stream", [False, True])
def test_a_caller_who_waits_is_not_greeted_as_another(chat, upstream, stream):
    upstream.script.extend(["Hello Dana! Use the link.", "Hello Luis! Use the link."])
    upstream.gate.clear()
    with ThreadPoolExecutor(2) as threads:
        dana = threads.submit(chat.ask, QUESTION, system=system("Dana"), stream=stream)
        eventually(lambda: upstream.calls)
        luis = threads.submit(chat.ask, QUESTION, system=system("Luis"), stream=stream)
        chat.post(json=chat.body(QUESTION), headers={"cache-control": "only-if-cached"})
        upstream.gate.set()
    assert [answer.result().text[:10] for answer in (dana, luis)] == ["Hello Dana", "Hello Luis"]


@pytest.mark.parametrize("dialect", DIALECTS.values())
@pytest.mark.parametrize("say", [Say("Use the link."), Say(tool="reset")], ids=["text", "call"])
def test_no_other_field_shows_an_earlier_callers_ignored_text(gateway, upstream, key, dialect, say):
    client = dialect(gateway.url, key)
    for name in "Dana", "Mei Wong":
        upstream.script.append(Say(say.text, reasoning=f"{name} is locked out.", tool=say.tool))
        client.ask(QUESTION, system=system(name))
    third = client.ask(QUESTION, system=system("Luis"))
    assert third.outcome == ("miss" if say.tool else "exact")
    assert not re.search("Dana|Mei Wong", json.dumps(third.reply))


def test_a_pattern_that_would_backtrack_reads_a_long_prompt(chat):
    assert chat.ask(QUESTION, system="a" * 1_000_000).outcome == "miss"


def test_ignored_fields_and_tracing_headers_leave_the_scope_but_are_sent(gateway, upstream, key):
    def ask(value, **extra):
        names = ("langsmith-trace", "x-envoy-peer-metadata-id", "x-openwebui-message-id")
        fields = {"seed": value, "extra": {"trace": value, **extra}}
        return client.ask(QUESTION, extra_body=fields, headers=dict.fromkeys(names, value)).outcome

    client = Responses(gateway.url, key)
    assert [ask("1"), ask("2"), ask("3", tone="dry")] == ["miss", "exact", "miss"]
    assert (upstream.calls[0].json["seed"], upstream.calls[0].headers["langsmith-trace"]) == (
        "1",
        "1",
    )


def test_a_model_has_its_own_upstream_and_settings(chat, upstream, other):
    answers = [chat.ask(QUESTION, model="other-1", user=name) for name in ("ann", "bob")]
    assert int(re.search(r"ttl=(\d+)", answers[1].headers["cache-status"])[1]) <= 100
    assert chat.ask("How do I Appeal?", model="other-1").outcome == "bypass"
    http.post(f"{chat.url}/v1/messages/count_tokens", json={"model": "other-1"})
    assert (len(upstream.calls), len(other.calls)) == (0, 3)
    assert chat.ask("How do I Appeal?").outcome == "miss"
    assert (len(upstream.calls), len(other.calls)) == (1, 3)


def test_end_users_who_share_answers_see_their_own_names(gateway, key):
    client = Responses(gateway.url, key)
    answers = [client.ask(QUESTION, model="other-1", user=name) for name in ("ann", "bob", "cy")]
    assert [(a.outcome, a.reply["user"]) for a in answers[1:]] == [
        ("exact", "bob"),
        ("exact", "cy"),
    ]


def test_a_prefix_leads_to_another_upstream(gateway, upstream, other, key):
    client = Chat(gateway.url + "/second", key)
    outcomes = [client.ask(question).outcome for question in (QUESTION, QUESTION, REWORDED)]
    assert outcomes == ["miss", "exact", "miss"]
    client.sdk.models.list()
    assert [call.path for call in other.calls] == ["/v1/chat/completions"] * 2 + ["/v1/models"]
    assert not upstream.calls


def test_a_path_has_caching_off(chat):
    embed = chat.sdk.embeddings.with_raw_response.create
    assert [outcome(embed(model="m", input="a")) for _ in range(2)] == ["bypass", "bypass"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('ignore_text = ["Customer: (.*"]', "ignore_text pattern 'Customer: (.*' is not valid"),
        ('ignore_text = ["(?<=a)b"]', "no look-arounds"),
        ('ignore_text = [".*"]', "matches an empty text"),
        ('ignore_fields = ["messages"]', "use ignore_text"),
        ('[[routes]]\nmodle = "a"', "unknown field `modle`"),
        ('[[routes]]\nmodel = "a"\nworkers = 2', "unknown field `workers`"),
        ("[[routes]]\ncache = false", "needs a model, a path or a prefix"),
        ('[[routes]]\nmodel = "a"\nupstream = "api.example"', "must be a base URL"),
        ('[[routes]]\nmodel = "a"\nttl = 0', "ttl"),
        ('[[routes]]\nmodel = "a"\nbypass = ["("]', "bypass pattern"),
        ('[[routes]]\npath = "v1/messages"', "must start with /"),
        ('[[routes]]\nprefix = "/v1"', "prefix must be like"),
    ],
)
def test_a_wrong_setting_is_a_clear_error(tmp_path, text, message):
    (file := tmp_path / "askonce.toml").write_text(text)
    with pytest.raises(SettingError, match=re.escape(message)):
        load_config(file)
