"""What the dashboard says of a later turn."""

import re
from pathlib import Path

from playwright.sync_api import expect

import askonce
from tests.admin.support import opened, show
from tests.context.support import ISLANDS, REFUNDS, SHOWROOM, TOPICS
from tests.gateway.conftest import wait_for_learner
from tests.gateway.test_conversations import after, searched, teach
from tests.support import prompts
from tests.support.gateway import eventually
from tests.support.replies import Say


def test_a_later_turn_says_why_in_both_languages(new_page, gateway, upstream, admin, chat):
    teach(chat, upstream, lambda: wait_for_learner(gateway, upstream))
    for earlier in [SHOWROOM, ISLANDS], [ISLANDS, SHOWROOM], ["I'm 16."], [REFUNDS]:
        upstream.script.append(TOPICS[REFUNDS])
        chat.ask(after(REFUNDS, *earlier))
        upstream.script.clear()
    page = opened(new_page(), gateway, "Requests")
    rows = page.locator("#request-rows")
    for why in "Other chats have shown", "states a condition", "already had that":
        expect(rows).to_contain_text(why)
    expect(show(page, "Misses").locator("#advice")).to_contain_text("once other chats have shown")
    page.get_by_role("button", name="中文").click()
    show(page, "请求")
    for why in "其他对话已经证明", "提出了条件", "已经谈过":
        expect(rows).to_contain_text(why)


def test_each_translated_reason_is_one_that_the_cache_gives():
    root = Path(askonce.__file__).parent
    source = "".join(path.read_text("utf-8") for path in root.rglob("*.py"))
    texts = (root / "gateway/admin/static/texts-context.js").read_text("utf-8")
    reasons = re.findall(r'\[\s+"(.+)",', texts)
    assert reasons
    assert [part for each in reasons for part in each.split(", and ") if part not in source] == []


def test_an_agents_results_are_diagnosed_as_passages(upstream, admin, chat):
    upstream.script.append(Say(tool="search"))
    chat.ask(question := "When do agents get their refunds?", model="agent")
    for passage in prompts.REFUNDS, prompts.SHIPPING:
        chat.ask(searched(chat, question, passage), model="agent")

    def causes():
        rows = [row for row in admin.get("requests").json()["requests"] if row["model"] == "agent"]
        return len(rows) == 3 and [[cause["part"] for cause in row["causes"]] for row in rows]

    assert eventually(causes) == [["passages"], [], []]
