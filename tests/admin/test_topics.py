"""Topics, review and the report, through the admin API."""

import csv
import io
import json
import random

import pytest

from askonce import Cache
from askonce.diagnosis.advice import InForce, rank
from askonce.diagnosis.diagnoser import AGREED, Difference, Part
from askonce.estimate import WrongRate
from askonce.gateway.admin import report, review
from askonce.gateway.config import Config
from tests.admin.support import CACHED, OLD, REFUND, REWORDED, STRAY, TOKEN, Admin, refunds, stray
from tests.gateway.clients import Chat
from tests.support.gateway import GatewayProcess, eventually
from tests.support.upstream import MockUpstream, Raw

NEW = "Refunds take 5 days."


def busiest(admin):
    return admin.get("topics").json()["topics"][0]


def test_topics_are_ranked_by_traffic(admin, upstream, chat):
    chat.ask(CACHED)
    refunds(upstream, chat)
    for _ in range(3):
        chat.ask(REFUND[1])
    listed = admin.get("topics").json()
    first, second = listed["topics"]
    assert (first["hits"], first["misses"], first["approved"]) == (3, len(REFUND), False)
    assert (first["wordings"][0]["question"], first["answers"][0]["text"]) == (REFUND[1], OLD)
    assert (second["wordings"][0]["question"], listed["total"]) == (CACHED, 2)
    assert admin.post("topics/search", text="DELETE account").json()["topics"] == [second]


def test_a_correction_covers_each_users_copy_and_leaves_it_theirs(admin, upstream, chat):
    refunds(upstream, chat, user="ann")
    refunds(upstream, chat, user="bob")
    refunds(upstream, chat, headers={"askonce-namespace": "another"})
    for _ in range(3):
        chat.ask(REFUND[0], user="ann")
    correction = {"topic": busiest(admin)["id"], "answer": NEW}
    covered = admin.post("topics/correct", **correction, dry_run=True).json()
    assert (covered["entries"], covered["scopes"], covered["changed"]) == (6, 2, 0)
    assert covered["applications"][0]["model"] == "m"
    eventually(lambda: len(admin.get("requests").json()["requests"]) >= 10)
    assert admin.post("topics/correct", **correction).json()["changed"] == 6
    rows = admin.get("requests").json()["requests"]
    assert len(rows) >= 10 and {row["answer"] for row in rows} == {OLD}
    assert {chat.ask(q, user=user).text for q in REFUND for user in ("ann", "bob")} == {NEW}
    assert chat.ask(REFUND[0], headers={"askonce-namespace": "another"}).text == OLD

    assert admin.post("invalidate", user="Ann").headers["askonce-entries"] == "0"
    assert admin.post("invalidate", user="ann").headers["askonce-entries"] == "3"
    assert {chat.ask(question, user="bob").text for question in REFUND} == {NEW}


def test_erasing_a_user_takes_all_their_listed_requests(admin, upstream, chat):
    chat.ask(CACHED, user="ann")
    chat.ask(REWORDED, user="ann", headers={"cache-control": "no-store"})
    chat.ask("Mail me at ann@corp.com", user="ann")
    eventually(lambda: len(admin.get("requests").json()["requests"]) == 3)
    admin.post("invalidate", user="ann")
    assert admin.get("requests").json()["requests"] == []


def test_a_wording_is_left_out_or_taken_out(admin, upstream, chat):
    first, second, third = refunds(upstream, chat)
    assert admin.post("topics/remove-wording", entry=third).json()["retired"] == 1
    upstream.script.append(OLD)
    assert chat.ask(REFUND[2]).outcome == "miss"
    assert admin.get("topic", id=first).json()["entries"] == 2
    done = admin.post("topics/correct", topic=first, answer=NEW, leave=[second]).json()
    assert done["changed"] == 1
    assert [chat.ask(question).text for question in REFUND] == [NEW, OLD, OLD]


def test_a_taken_out_wording_serves_only_its_own_repeats(admin, upstream, chat):
    upstream.script.extend([OLD] * 2)
    first, parted = (chat.ask(q).headers["askonce-entry"] for q in (REFUND[0], CACHED))
    admin.post("topics/correct", topic=first, answer=NEW)
    assert chat.ask(REWORDED).text == NEW
    admin.post("topics/remove-wording", entry=parted)
    upstream.script.extend([OLD, "Write to us."])
    replies = [chat.ask(question) for question in (CACHED, CACHED, CACHED.lower(), REWORDED)]
    assert [reply.outcome for reply in replies] == ["miss", "exact", "normalized", "miss"]
    assert [reply.text for reply in replies] == [OLD, OLD, OLD, "Write to us."]
    assert admin.get("stats").json()["stats"]["wrong"]["marked_wrong"] == 0


@pytest.mark.parametrize("action", [{}, {"answer": NEW}])
def test_the_list_and_each_topic_agree_on_a_taken_out_wording(admin, upstream, chat, action):
    first, _, third = refunds(upstream, chat, user="ann")
    refunds(upstream, chat, user="bob")
    admin.post("topics/correct" if action else "topics/approve", topic=first, **action)
    assert admin.post("topics/remove-wording", entry=third).json()["retired"] == 2
    upstream.script.append(OLD)
    assert {chat.ask(REFUND[2], user="ann").text for _ in range(3)} == {OLD}
    listed = admin.get("topics").json()["topics"]
    opened = [admin.get("topic", id=topic["id"]).json() for topic in listed]
    for topics in (listed, opened):
        figures = sorted((each["entries"], each["approved"]) for each in topics)
        assert figures == [(1, False), (4, True)]


def test_similar_entries_are_offered_and_covered_only_when_named(admin, upstream, chat):
    first, *_ = refunds(upstream, chat)
    near = stray(upstream, chat)
    chat.ask("When does the swimming pool open?")
    foreign = chat.ask(STRAY, headers={"askonce-namespace": "another"}).headers["askonce-entry"]
    similar = eventually(lambda: admin.get("topic", id=first).json()["similar"])
    assert [each["entry"] for each in similar] == [near]
    correction = {"topic": first, "answer": NEW}
    assert admin.post("topics/correct", **correction, also=[foreign]).status_code == 400
    assert admin.post("topics/correct", **correction).json()["changed"] == 3
    assert chat.ask(STRAY).text != NEW
    assert admin.post("topics/correct", **correction, also=[near, first]).json()["changed"] == 4
    assert (chat.ask(STRAY).text, admin.get("topic", id=first).json()["entries"]) == (NEW, 4)


def test_an_approved_topic_is_exported_and_then_retired(admin, upstream, chat):
    first, *_ = refunds(upstream, chat, headers={"askonce-tags": "billing"})
    chat.ask(CACHED)
    assert admin.post("topics/approve", topic=first, ttl=3600).json()["changed"] == 3
    [topic] = admin.get("topics", approved=True).json()["topics"]
    assert topic["approved_until"] - admin.get("entry", id=first).json()["created"] == 3600
    [row] = admin.get("faq.json").json()
    assert ({row["question"], *row["wordings"]}, row["answer"]) == (set(REFUND), OLD)
    assert row["tags"] == ["billing"]
    assert admin.post("topics/retire", topic=first).json()["retired"] == 3
    assert admin.questions("") == [CACHED]
    assert admin.post("topics/retire", topic=first).status_code == 404


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ("[]", "other_shape"),
        ('{"days": "5", "steps": []}', "other_shape"),
        ('{"days": 5, "steps": [{"go": 1}]}', "other_shape"),
        ("Five.", "not_json"),
        ('{"days": 5.5, "steps": [{"do": "a"}, {"do": "b"}]}', None),
    ],
)
def test_corrected_json_keeps_its_shape(admin, upstream, chat, answer, code):
    upstream.script.append(json.dumps({"days": 30, "steps": [{"do": "wait"}]}))
    entry = chat.ask(CACHED).headers["askonce-entry"]
    assert admin.post("topics/correct", topic=entry, answer=answer).json().get("code") == code
    assert (chat.ask(CACHED).text == answer) == (code is None)


def test_advice_needs_answers_that_agreed(admin, upstream, chat):
    upstream.script.extend(["Yes, it is safe for you.", "No, it has nuts in it."])
    for allergy in ("none", "nuts"):
        chat.ask("Can I eat the pesto?", system=f"Be brief.\nAllergies: {allergy}")
    upstream.script.extend(["Send it back by post."] * 2)
    for date in ("2021-03-04", "2022-11-20"):
        chat.ask("How do I return it?", system=f"Purchase date: {date}\nBe kind.")
    eventually(lambda: len(admin.get("advice").json()["advice"]) == 2)
    date, allergy = admin.get("advice").json()["advice"]
    assert (allergy["flags"], allergy["differed"]) == ("", 1)
    assert (date["causes"][0]["part"], date["agreed"]) == ("text", 1) and date["flags"]


def test_the_sample_is_fair_to_every_hit_in_heavy_traffic():
    """Early hits are all kept and late ones seldom, but both must be dealt alike."""
    with Cache(semantic=False) as cache:
        cache.warm({"Is the shop open?": "It opens at nine.", "Where is the shop?": "In Lyon."})
        for question, times in [("is the shop open", 1000), ("where is the shop", 4000)]:
            assert all(cache.get(question).pair for _ in range(times))
        dealt = review.deal(cache.engine, review.Deal(500)).hits
    assert len(dealt) > 381 and all(hit.curated for hit in dealt)
    assert 0.1 < sum("nine" in hit.answer for hit in dealt) / len(dealt) < 0.3


def test_the_interval_holds_the_true_share():
    draw = random.Random(0)
    for share in (0.003, 0.01, 0.05, 0.3):
        wrongs = (sum(draw.random() < share for _ in range(300)) for _ in range(400))
        rates = [WrongRate.of_counts(300, wrong, 0.01) for wrong in wrongs]
        assert sum(rate.low <= share <= rate.high for rate in rates) >= 0.93 * len(rates)


@pytest.mark.parametrize(("verdicts", "wrong", "end"), [(0, 0, "within"), (20, 1, "over")])
def test_as_many_more_verdicts_as_it_says_settle_a_rate(verdicts, wrong, end):
    total = verdicts + WrongRate.of_counts(verdicts, wrong, 0.01).more
    assert WrongRate.of_counts(total, -(-total * wrong // max(verdicts, 1)), 0.01).standing == end


def test_the_report_keeps_ninety_days_and_its_names_stay_text(clock, tmp_path):
    config = Config(prices={})
    with Cache(f"sqlite:///{tmp_path}/cache.db", semantic=False, clock=clock) as cache:
        for name, days in [("too old", 20), ("=1+1", 89), ('客服, "a"', 0)]:
            for question in ("Where is the shop?", "where is the shop"):
                tags = f"askonce-namespace:{name}"
                cache.get_or_compute(question, lambda _: "In Lyon.", scope=days, tags=[tags])
                cache.flush()
            cache.stats()
            clock.advance(days * 86_400)
        [hit] = review.deal(cache.engine, review.Deal()).hits
        for wrong in (False, True, True):
            review.judge(cache.engine, review.Verdict(hit.id, wrong))
        made = report.as_csv(report.dated(cache.engine, config, report.Days(90)))
    today, first = csv.DictReader(io.StringIO(made.decode("utf-8-sig")))
    assert [today["namespace"], first["namespace"]] == ['客服, "a"', "'=1+1"]
    assert (first["day"], first["requests"], first["hits"]) == ("2027-02-04", "2", "1")
    assert (today["review_verdicts"], today["review_wrong"]) == ("1", "1")


def test_health_follows_the_calls_to_each_upstream(upstream):
    state = "rate_limited"
    with MockUpstream(lambda _: Raw(b"{}", 429)) as ill:
        routes = json.dumps([{"model": "ill", "upstream": ill.url}])
        args = ["--no-semantic", "--admin-token", TOKEN, "--routes", routes]
        with GatewayProcess(upstream.url, args=args) as gateway:
            chat = Chat(gateway.url, "key")
            for model in ("ill", "m"):
                chat.post(json=chat.body(CACHED, model=model))
            health = Admin(gateway.url).get("upstream").json()
    states = {"http://" + each["host"]: each["state"] for each in health["upstreams"]}
    assert (health["state"], states) == (state, {ill.root: state, upstream.root: "ok"})


def test_advice_gives_the_whole_value_where_it_is_set_and_then_clears():
    visit, expiry = (Difference(Part.HEADER, "x-visit"), AGREED), (Difference(Part.EXPIRED, "95"),)
    assert rank({visit: 1}, 100, InForce(["x-a"]))[0].flags.split()[1::2] == ["x-a", "x-visit"]
    [own] = rank({visit: 1}, 100, InForce(["x-a"], route='model = "m"'))
    assert (own.route, own.flags) == ('model = "m"', 'ignore_headers = ["x-a", "x-visit"]')
    assert rank({expiry: 1}, 100)[0].flags == "--ttl 400"
    assert rank({visit: 1, expiry: 1}, 400, InForce(["x-visit"])) == []
