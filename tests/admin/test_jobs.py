"""An operator's jobs on answers, in a browser at phone width, in both languages."""

import json
from datetime import date

import pytest
from playwright.sync_api import expect

from tests.admin.support import CACHED, OLD, REFUND, REWORDED, STRAY, opened, refunds, show, stray
from tests.support.gateway import eventually

NEW = "<b>Five</b> days, 五天。"
WIDER_THAN_THE_SCREEN = """() => [document.documentElement, ...document.querySelectorAll("dialog")]
    .some((node) => node.scrollWidth > node.clientWidth)"""


class Operator:
    """Finds things by what the page calls them in its language."""

    def __init__(self, page, gateway, language):
        self.page, self._language = page, language
        opened(page, gateway, ("Overview", "概览")[language])
        self._texts = page.evaluate("import('./texts.js').then((module) => module.TEXTS)")

    def say(self, key, **values):
        return self._texts[key][self._language].format(**values)

    def go(self, view):
        show(self.page, self.say(view))

    def tap(self, key, within="body"):
        assert not self.page.evaluate(WIDER_THAN_THE_SCREEN)
        self.page.locator(within).get_by_role("button", name=self.say(key), exact=True).first.tap()

    def is_told(self, text, where="#notice"):
        expect(self.page.locator(where)).to_contain_text(text)


@pytest.fixture(params=["en-US", "zh-CN"])
def operator(request, new_page, gateway, admin):
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
    return Operator(new_page(locale=request.param, **phone), gateway, request.param != "en-US")


def test_a_topic_is_corrected_trimmed_exported_and_retired(operator, upstream, chat):
    refunds(upstream, chat)
    page = operator.page
    operator.go("topics")
    operator.is_told(OLD, "#topic-rows")
    operator.tap("manage")
    operator.tap("approve")
    operator.is_told("3", "#confirm-text")
    assert "？ " not in page.inner_text("#confirm-text")
    operator.tap("approve", "#confirm")
    operator.is_told(operator.say("approvedCount", changed=3))
    expect(page.locator("#topic-rows .badge.good")).to_be_visible()

    operator.tap("manage")
    operator.tap("takeOut", f"#topic-wordings li:has-text('{REFUND[2]}')")
    operator.tap("takeOut", "#confirm")
    expect(page.locator("#topic-wordings li")).to_have_count(2)
    operator.tap("correct")
    expect(page.get_by_text(operator.say("fixOrigin"))).to_be_visible()
    page.get_by_role("textbox", name=operator.say("answer")).fill("sk-a1B2c3D4e5F6g7H8i9J0")
    operator.tap("save")
    operator.is_told(operator.say("refused.secret"), "#correction-refused")
    page.locator("#new-answer").fill(NEW)
    for _ in range(2):
        page.keyboard.press("Escape")
    page.locator("#correction-save").press("Enter")  # a tap this soon would be a double click
    operator.is_told(NEW, "#topic-rows")
    assert [chat.ask(question).text for question in REFUND[:2]] == [NEW] * 2

    with page.expect_download() as saved:
        operator.tap("exportFaq")
    assert [row["answer"] for row in json.loads(saved.value.path().read_bytes())] == [NEW]
    assert saved.value.suggested_filename == "faq.json"
    operator.is_told("warm faq.json --upstream URL --api-key KEY --model MODEL --system PROMPT")
    operator.tap("manage")
    operator.tap("retireTopic")
    operator.tap("retire", "#confirm")
    operator.is_told(operator.say("retiredCount", retired=2))
    operator.is_told(operator.say("noTopics"), "#topics-found")


def test_a_similar_question_is_corrected_with_the_topic(operator, admin, upstream, chat):
    first, *_ = refunds(upstream, chat)
    stray(upstream, chat)
    eventually(lambda: admin.get("topic", id=first).json()["similar"])
    operator.go("topics")
    operator.tap("manage")
    operator.tap("correct")
    operator.page.locator("#new-answer").fill(NEW)
    operator.page.get_by_text(operator.say("similar", similar=1)).tap()
    operator.page.get_by_role("checkbox", name=STRAY).tap()
    operator.tap("save")
    expect(operator.page.locator("#topic-rows > li")).to_have_count(1)
    assert chat.ask(STRAY).text == NEW


def test_hits_are_reviewed_and_then_reported(operator, admin, chat):
    def tallied(verdicts, wrong):
        counts = {"verdicts": before["verdicts"] + verdicts, "wrong": before["wrong"] + wrong}
        operator.is_told(operator.say("reviewTally", **counts), "#review-rate")

    before, page = admin.get("review").json()["rate"], operator.page
    named = {"askonce-namespace": f"=shop-{before['verdicts']}"}
    for question in (CACHED, REWORDED, REWORDED):
        chat.ask(question, headers=named)
    operator.go("review")
    operator.is_told(REWORDED, "#review-pair")
    page.keyboard.press("w")
    tallied(1, 1)
    assert chat.ask(REWORDED, headers=named | {"cache-control": "no-store"}).outcome == "miss"
    page.keyboard.press("u")
    operator.is_told(operator.say("waiting", waiting=2), "#review-waiting")
    operator.tap("right")
    tallied(1, 0)
    page.keyboard.press("r")
    tallied(2, 0)
    operator.is_told(operator.say("standing.unknown"), "#review-rate")
    expect(page.locator("#no-review")).to_be_visible()

    operator.go("report")
    row = page.locator("#report tr", has_text=named["askonce-namespace"])
    expect(row).to_contain_text("2 (50%)")
    expect(row).to_contain_text("(0/2)")
    with page.expect_download() as saved:
        operator.tap("downloadCsv")
    assert f",'{named['askonce-namespace']},4,2," in saved.value.path().read_text("utf-8-sig")
    first, last = saved.value.suggested_filename.removeprefix("askonce-report-").split("-to-")
    assert (date.fromisoformat(last.removesuffix(".csv")) - date.fromisoformat(first)).days == 29


def test_a_mark_is_undone_on_its_twin_row(new_page, gateway, admin, chat):
    for question in (CACHED, REWORDED, REWORDED.lower()):
        chat.ask(question)
    page = opened(new_page(), gateway, "Requests")
    marks = page.locator("#request-rows .mark")
    expect(marks).to_have_count(2)
    marks.first.click()
    expect(marks).to_have_text(["Marked wrong"] * 2)
    page.locator("#request-rows .undo").last.click()
    expect(marks).to_have_text(["Mark wrong"] * 2)
    assert chat.ask(REWORDED).outcome == "semantic"
