import base64
import itertools
import uuid

import msgspec
import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from askonce import Cache, SettingError
from askonce.gateway.admin import entries, figures
from askonce.gateway.admin.access import dashboard_link, is_admin
from askonce.gateway.admin.differences import differences
from askonce.gateway.admin.operations import operations
from askonce.gateway.config import Config, load_config
from tests.admin.support import CACHED, REWORDED, TOKEN, Admin, printed_link
from tests.gateway.clients import DIALECTS, Chat, http
from tests.support.gateway import eventually
from tests.support.replies import Say

BOXES = itertools.count()
with Cache(semantic=False) as _cache:
    OPERATIONS = [(each.method, each.path) for each in operations(Config(), _cache)]


def semantic_hit(admin, chat):
    chat.ask(CACHED)
    assert chat.ask(REWORDED).outcome == "semantic"
    [hit] = admin.get("hits").json()["hits"]
    return hit


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_only_the_token_in_its_header_gives_access(gateway, upstream, chat, method, path):
    chat.ask(CACHED)
    calls = len(upstream.calls)
    for attempt in [
        {},
        {"headers": {"authorization": f"Bearer {chat.key}"}},
        {"headers": {"authorization": f"Bearer {TOKEN[:-1]}"}},
        {"headers": {"authorization": "Bearer"}},
        {"headers": {"authorization": f"Basic {TOKEN}"}},
        {"headers": {"cookie": f"token={TOKEN}", "x-api-key": TOKEN}},
        {"params": {"token": TOKEN}},
    ]:
        reply = http.request(method, gateway.url + path, json={"everything": True}, **attempt)
        assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")
    assert chat.ask(CACHED).outcome == "exact"
    assert len(upstream.calls) == calls


def test_no_token_admits_nobody():
    assert not is_admin([(b"authorization", b"Bearer ")], None)
    assert not is_admin([(b"authorization", b"Bearer ")], "")


def test_no_reply_lets_another_origin_in(gateway, admin):
    asking = {"origin": "http://127.0.0.1:1", "access-control-request-method": "POST"}
    preflight = http.options(gateway.url + "/askonce/api/invalidate", headers=asking)
    assert (preflight.status_code, preflight.headers["allow"]) == (405, "POST")
    for reply in (preflight, admin.get("stats"), http.get(gateway.url + "/askonce/")):
        assert not [name for name in reply.headers if name.startswith(("access-", "set-cookie"))]
        assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]
        assert reply.headers["cache-control"] == "no-store"


def test_a_token_that_the_user_set_is_not_printed(gateway):
    assert printed_link(gateway) == gateway.url + "/askonce/"
    assert TOKEN not in gateway.output


def test_the_link_of_a_gateway_on_all_addresses_can_be_opened():
    assert dashboard_link("http://0.0.0.0:80", "t") == "http://127.0.0.1:80/askonce/#token=t"


@pytest.mark.parametrize(
    "flags",
    [
        {"admin_token": ""},
        {"admin_token": "short"},
        {"admin_token": "long-enough-but-for\n"},
        {"prices": '{"m": {"input": -1}}'},
        {"prices": {"m": {"input": float("nan")}}},
        {"prices": '{"m": {"input": 1, "ouput": 2}}'},
        {"currency": "$"},
    ],
)
def test_bad_settings_are_refused(flags):
    with pytest.raises(SettingError, match=next(iter(flags))):
        load_config(**flags)


def test_only_the_page_files_are_served(gateway):
    assert http.get(gateway.url + "/askonce", follow_redirects=True).url.path == "/askonce/"
    for path in ("/askonce/app.py", "/askonce/%2e%2e/config.py", "/askonce/api/", "/metrics/x"):
        assert http.get(gateway.url + path).status_code == 404


def test_the_openapi_document_is_valid_and_true(gateway, admin, chat):
    document = http.get(gateway.url + "/askonce/openapi.json").json()
    validate(document)
    described = [(m.upper(), path) for path, item in document["paths"].items() for m in item]
    assert described == OPERATIONS

    def check(value, part):
        schema = part["content"]["application/json"]["schema"]
        Draft202012Validator({**schema, "components": document["components"]}).validate(value)

    hit = semantic_hit(admin, chat)
    bodies = {"wrong": {"ticket": hit["ticket"]}, "search": {}, "invalidate": {"tag": "a"}}
    bodies["correct"] = {"entry": hit["entry"], "answer": "Write to us."}
    eventually(lambda: admin.get("requests").json()["requests"])
    topic = {"topic": chat.ask("Where is the shop?").headers["askonce-entry"], "dry_run": True}
    bodies |= {"topics/search": {}, "topics/approve": topic, "topics/retire": topic}
    bodies["topics/correct"] = topic | {"answer": "In Lyon."}
    bodies["topics/remove-wording"] = {"entry": topic["topic"]}
    bodies["verdict"] = {"id": admin.get("review").json()["hits"][0]["id"], "wrong": False}
    for method, path in described:
        operation = document["paths"][path][method.lower()]
        name = operation["operationId"]
        if method == "GET":
            given = [
                p for p in operation["parameters"] if p["required"] or "maximum" in p["schema"]
            ]
            query = {p["name"]: p["schema"].get("maximum", hit["entry"]) for p in given}
            replies = admin.get(name, **query), admin.get(name, unknown=1)
        else:
            check(bodies[name], operation["requestBody"])
            replies = admin.post(name, **bodies[name]), admin.post(name, unknown=1)
        assert [reply.is_success for reply in replies] == [True, False]
        for reply in replies:
            promised = operation["responses"][str(reply.status_code)]
            is_json = bool(reply.content) and "content-disposition" not in reply.headers
            assert is_json == ("content" in promised)
            if is_json:
                check(reply.json(), promised)


def test_a_hit_marked_wrong_misses_and_is_listed_as_such(admin, chat):
    hit = semantic_hit(admin, chat)
    assert "".join(part["text"] for part in hit["asked"]) == REWORDED
    assert "".join(part["text"] for part in hit["matched"]) == CACHED
    assert admin.post("wrong", ticket=hit["ticket"]).status_code == 204
    [listed] = admin.get("hits").json()["hits"]
    assert (hit["marked_wrong"], listed["marked_wrong"], listed["at"]) == (False, True, hit["at"])
    unstored = {"cache-control": "no-store"}
    assert [chat.ask(q, headers=unstored).outcome for q in (REWORDED, CACHED)] == ["miss", "exact"]
    assert admin.post("wrong", ticket=hit["ticket"], undo=True).status_code == 204
    assert chat.ask(REWORDED).outcome == "semantic"
    assert admin.get("stats").json()["stats"]["wrong"]["marked_wrong"] == 0


def test_requests_that_may_not_be_cached_leave_no_text(admin, chat):
    chat.ask("Is ann@example.com my address?")
    chat.ask("Where is my secret garden?", headers={"cache-control": "no-store"})
    chat.ask("Where is my secret garden?", temperature=1.5)
    chat.ask(CACHED)
    eventually(lambda: len(admin.get("requests").json()["requests"]) == 4)
    listed = admin.get("requests")
    assert [row["cause"] for row in listed.json()["requests"]] == [
        "new",
        "random",
        "new",
        "private",
    ]
    assert CACHED in listed.text and "ann@" not in listed.text and "garden" not in listed.text


def test_every_kind_of_request_is_listed_with_its_outcome(admin, chat):
    for _ in range(2):
        chat.sdk.embeddings.create(model="e", input=["one", "two"])
    refused = chat.post(json=chat.body(CACHED), headers={"cache-control": "only-if-cached"})
    eventually(lambda: len(admin.get("requests").json()["requests"]) == 3)
    listed = [(row["status"], row["tier"]) for row in admin.get("requests").json()["requests"]]
    assert listed == [(refused.status_code, None), (200, "exact"), (200, None)]
    assert admin.get("upstream").json() == {"state": "ok"}


@pytest.mark.parametrize(
    ("varying", "cause"),
    [
        (lambda n: {"extra_body": {"trace": {"id": n, "app": "a"}}}, ("field", "trace.id")),
        (lambda n: {"user": f"user-{n}"}, ("user", "")),
        (lambda n: {"system": ["Be brief.", "Answer in full."][n]}, ("instructions", "")),
        (lambda n: {"system": f"Be brief.\nCustomer: {'AB'[n]}"}, ("text", "Customer: .*")),
        (lambda n: {"headers": {"askonce-version": str(n)}}, ("version", "")),
        (lambda n: {"headers": {"askonce-ttl": "0.05"}}, ("expired", "")),
    ],
)
@pytest.mark.parametrize("dialect", ["chat", "responses"])
def test_a_known_question_that_misses_says_why(gateway, admin, dialect, varying, cause):
    client = DIALECTS[dialect](gateway.url, uuid.uuid4().hex)
    question = f"What is in box {next(BOXES)}?"
    client.ask(question, **varying(0))
    eventually(lambda: client.ask(question, **varying(1)).outcome == "miss")
    [advice] = eventually(lambda: admin.get("advice").json()["advice"])
    assert [(found["part"], found["name"]) for found in advice["causes"]] == [cause]


@pytest.mark.parametrize("field", ["user", "namespace"])
def test_erasing_one_user_leaves_the_others(admin, chat, field):
    for name, question in [("ann", CACHED), ("ann", REWORDED), ("bob", "Where is the shop?")]:
        named = {"user": name} if field == "user" else {"headers": {"askonce-namespace": name}}
        chat.ask(question, **named)
    eventually(lambda: len(admin.get("requests").json()["requests"]) == 3)
    assert admin.post("invalidate", **{field: "ann"}).status_code == 204
    assert admin.questions("") == ["Where is the shop?"]
    left = admin.get("requests").text + admin.get("hits").text
    assert "shop" in left and "account" not in left


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_corrected_answer_serves_every_wording(gateway, admin, dialect):
    client = DIALECTS[dialect](gateway.url, "key")
    entry = client.ask(CACHED).headers["askonce-entry"]
    assert admin.post("correct", entry=entry, answer="请联系客服。").status_code == 204
    replies = [client.ask(CACHED), client.ask(REWORDED), client.ask(CACHED, stream=True)]
    assert [reply.text for reply in replies] == ["请联系客服。"] * 3


def test_a_correction_that_would_break_clients_is_refused(admin, chat, upstream):
    upstream.script.extend(['{"open": true}', Say(tool="weather")])
    for question in ("Is the shop open on Sundays?", "Does it rain in Oslo in May?"):
        entry = chat.ask(question).headers["askonce-entry"]
        assert admin.post("correct", entry=entry, answer="No.").status_code == 400
    assert admin.post("correct", entry="0" * 32, answer="No.").status_code == 404


@pytest.mark.parametrize("field", ["entry", "tag", "question", "everything"])
def test_invalidation(admin, chat, field):
    other = "Where is the nearest shop?"
    entry = chat.ask(CACHED, headers={"askonce-tags": "accounts"}).headers["askonce-entry"]
    chat.ask(other)
    value = {"entry": entry, "tag": "accounts", "question": CACHED, "everything": True}[field]
    assert admin.post("invalidate", **{field: value}).status_code == 204
    assert admin.questions("") == ([] if field == "everything" else [other])
    assert chat.ask(CACHED).outcome == "miss"


def test_search(admin, chat, upstream):
    upstream.script.extend(["Press the Big Red Button.", "七天内可以退货。"])
    entry = chat.ask(CACHED, headers={"askonce-tags": "doc-7"}).headers["askonce-entry"]
    chat.ask("如何退货？", model="qwen")
    for text in ("account DELETE", "button account red", "doc-7", entry):
        assert admin.questions(text) == [CACHED]
    for text in ("退货", "七天", "qwen"):
        assert admin.questions(text) == ["如何退货？"]
    assert admin.questions(".*") == admin.questions("finish_reason") == []
    found = admin.post("search", limit=1).json()
    assert [entry["answer"] for entry in found["entries"]] == ["七天内可以退货。"]
    assert (found["matched"], found["scanned"], found["complete"]) == (2, 2, True)


def test_a_search_that_runs_out_of_time_says_so():
    with Cache(semantic=False) as cache:
        for number in range(300):
            cache.put(f"Question {number}", {"text": "long " * 400})
        hurried = entries.search(cache.engine, entries.Search(seconds=1e-9))
        patient = entries.search(cache.engine, entries.Search(seconds=30))
    assert not hurried.complete and hurried.scanned < 300
    assert patient.complete and patient.scanned == 300
    assert len(patient.entries[0].answer) < 300


def test_bad_input_is_refused(admin, chat):
    pair = msgspec.msgpack.decode(base64.b64decode(semantic_hit(admin, chat)["ticket"]))
    tickets = [b"", b"\x81\xa1x" + b"\x91" * 10**5]
    tickets += [msgspec.msgpack.encode(pair | x) for x in ({"key": b""}, {"asked": "a" * 10**4})]
    refused = [admin.post("wrong", ticket=base64.b64encode(ticket).decode()) for ticket in tickets]
    refused += [admin.get("history", minutes=minutes) for minutes in (0, 1441, "many", "nan")]
    refused += [admin.get("hits", limit=201), admin.post("search", text="a" * 1001)]
    refused += [admin.post("search", seconds=31), admin.post("invalidate", entry="zz")]
    for what in ({}, {"tag": ""}, {"everything": False}, {"tag": "a", "everything": True}):
        refused.append(admin.post("invalidate", **what))
    url = admin.url + "/askonce/api/invalidate"
    for body in (b"", b"{", b"[" * 10**5, b'{"tag": "\xff"}', b'{"question": "\\ud800"}'):
        refused.append(http.post(url, content=body, headers=admin.headers))
    assert [reply.status_code for reply in refused] == [400] * len(refused)
    assert all(reply.json()["error"] for reply in refused)
    assert admin.post("invalidate", question="a" * 2**21).status_code == 413
    assert admin.questions("") == [CACHED]


def test_while_the_store_is_away(gateway_without_store):
    admin = Admin(gateway_without_store.url)
    assert Chat(admin.url, "key").ask(CACHED).text
    overview = admin.get("stats")
    assert overview.json()["stats"]["store_ok"] is False
    assert overview.json()["health"]["milliseconds"] is None
    replies = [admin.get("history"), admin.get("hits"), admin.post("search")]
    replies.append(admin.post("invalidate", tag="a"))
    assert [reply.status_code for reply in replies] == [503] * 4
    assert not any("store-password" in reply.text for reply in [overview, *replies])
    metrics = admin.metrics()
    assert metrics["askonce_store_up"] == 0
    assert "askonce_requests_total" not in metrics


def test_history_puts_counts_in_their_minute(clock):
    with Cache(semantic=False, clock=clock) as cache:
        for _ in range(2):
            cache.get_or_compute(CACHED, str.upper)
            cache.stats()
            clock.advance(120)
        hour = figures.history(cache.engine, figures.Period(60))
        day = figures.history(cache.engine, figures.Period(1440))
    counts = [(step.misses, step.by_tier["exact"]) for step in hour.steps]
    assert counts == [(0, 0)] * 55 + [(1, 0), (0, 0), (0, 1), (0, 0), (0, 0)]
    assert hour.steps[-1].start == clock.now
    assert len(day.steps) * day.step_seconds == 86_400
    assert sum(step.misses + step.by_tier["exact"] for step in day.steps) == 2


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("How [do] I pay?", "how [can] I  pay"),
        ("It [isn't] working", "It [is not] working"),
        ("[如何]连VPN？", "[怎么]连[接]VPN"),
        ("Is C[++] fast", "Is C[#] fast"),
        ("", "[café 🙂]"),
    ],
)
def test_differences_are_marked_by_word_and_by_chinese_character(one, other):
    plain = (text.replace("[", "").replace("]", "") for text in (one, other))
    marked = [
        "".join(f"[{part.text}]" if part.differs else part.text for part in side)
        for side in differences(*plain)
    ]
    assert marked == [one, other]
