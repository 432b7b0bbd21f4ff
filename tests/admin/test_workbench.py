"""Working on requests and entries through the page."""

import shlex
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.admin.support import CACHED, REWORDED, TOKEN, Admin, opened, search, show
from tests.gateway.clients import Chat
from tests.support.gateway import GatewayProcess, eventually
from tests.support.replies import Say

UNSTORED = {"cache-control": "no-store"}
PHONE = {"viewport": {"width": 380, "height": 800}, "has_touch": True, "is_mobile": True}
# Where the first and the last character of an element's text are drawn.
ENDS = """(node) => [0, node.textContent.length - 1].map((at) => {
    const range = new Range();
    range.setStart(node.firstChild, at);
    range.setEnd(node.firstChild, at + 1);
    return range.getBoundingClientRect().x;
})"""


def test_a_double_click_invalidates_only_the_row_aimed_at(new_page, gateway, admin, chat):
    for number in range(3):
        chat.ask(f"What is in box {number}?")
    page = opened(new_page(), gateway, "Entries")
    button = page.get_by_role("button", name="Invalidate", exact=True).first
    button.hover()
    for count in (1, 2):  # the second click comes after the first has taken effect
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("#notice")).to_contain_text("What is in box 2?")
    expect(page.locator("#entry-rows .mark")).to_have_text(["Invalidated"] + ["Invalidate"] * 2)
    assert admin.questions("") == ["What is in box 1?", "What is in box 0?"]


def test_a_tap_marks_the_hit_aimed_at_and_can_be_undone(new_page, gateway, admin, chat):
    chat.ask(CACHED)
    chat.ask("如何修改收货地址？")
    assert chat.ask(REWORDED).outcome == "semantic"
    page = opened(new_page(**PHONE), gateway, "Requests")
    page.get_by_role("button", name="Semantic hits").tap()
    expect(page.locator("#request-rows mark")).to_have_text(["What is the way to", "How do I"])
    aim = page.get_by_role("button", name="Mark wrong").bounding_box()

    assert chat.ask("收货地址怎么修改？").outcome == "semantic"
    expect(page.get_by_role("button", name="Show latest")).to_be_visible()
    page.touchscreen.tap(aim["x"] + 20, aim["y"] + 10)
    expect(page.locator("#notice")).to_contain_text(REWORDED)
    assert chat.ask(REWORDED, headers=UNSTORED).outcome == "miss"
    assert chat.ask("收货地址怎么修改？").outcome == "semantic"

    page.locator("#notice").get_by_role("button", name="Undo").tap()
    expect(page.locator("#notice")).to_contain_text("again")
    assert chat.ask(REWORDED).outcome == "semantic"
    page.get_by_role("button", name="Show latest").tap()
    expect(page.get_by_role("button", name="Mark wrong")).to_have_count(2)


def test_entries_are_whole_paged_and_found_by_any_words(new_page, gateway, upstream, admin, chat):
    prompt = "The warehouse keeps many things. " * 100 + "Which shelf holds the green kettle?"
    answer, arabic = "Look further on. " * 100 + "It is on the last shelf.", "كيف أغير PIN الخاص بي"
    upstream.script.extend([answer, Say(tool="weather", arguments='{"city": "Oslo"}'), arabic])
    chat.ask(prompt, headers={"askonce-namespace": "acme-shop"})
    chat.ask("Does it rain in May?")
    chat.ask(arabic + "؟")
    for number in range(22):
        chat.ask(f"What is in box {number}?")
    page = opened(new_page(), gateway, "Entries")
    rows = page.locator("#entry-rows > li")
    expect(rows).to_have_count(20)
    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(25)
    expect(rows.nth(23)).to_contain_text('weather({"city": "Oslo"})')
    for text in rows.nth(22).locator("p").all():
        first, last = text.evaluate(ENDS)
        assert first > last

    search(page, "kettle acme WHICH")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("green kettle")
    expect(rows).to_contain_text("acme-shop")
    assert "scope:" not in rows.inner_text()
    rows.get_by_role("button", name="Open").click()
    expect(page.locator("#entry-question")).to_have_text(prompt)
    expect(page.locator("#entry-answer")).to_have_text(answer)


def test_a_hit_leads_to_its_entry_which_is_corrected_and_then_erased(
    new_page, gateway, upstream, admin, chat
):
    upstream.script.append("Press the red button.")
    assert [chat.ask(q, user="ann").outcome for q in (CACHED, REWORDED)] == ["miss", "semantic"]
    page = opened(new_page(), gateway, "Requests")
    rows = page.locator("#request-rows > li")
    expect(rows).to_have_count(2)
    expect(rows.first.locator("dd")).to_have_text([REWORDED, CACHED, "Press the red button."])
    rows.first.get_by_role("button", name="Open entry").click()
    page.get_by_role("button", name="Correct the answer").click()
    page.get_by_role("textbox", name="Answer").fill("Write to support.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notice")).to_contain_text("Corrected")
    assert {chat.ask(q, user="ann").text for q in (CACHED, REWORDED)} == {"Write to support."}

    show(page, "Entries").get_by_label("Name", exact=True).fill("ann")
    page.keyboard.press("Enter")
    page.get_by_role("dialog").get_by_role("button", name="Erase").click()
    expect(page.locator("#found")).to_have_text("No entries found.")
    expect(show(page, "Requests").locator("#no-requests")).to_be_visible()


@pytest.mark.parametrize(
    ("varying", "flag", "misses"),
    [
        (lambda n: {"headers": {"x-visit": f"visit-{n}"}}, "--ignore-headers", 2),
        # An answer crosses ignored text once the origin has given it twice.
        (
            lambda n: {"system": f"Be brief. The time is 2027-03-14 9:{n + 10}:05."},
            "--ignore-text",
            4,
        ),
    ],
    ids=["header", "time"],
)
def test_the_first_advice_brings_the_hits(new_page, upstream, tmp_path, varying, flag, misses):
    questions = "How do I boil an egg?", "How do I brew green tea?"

    def traffic(gateway):
        upstream.script.clear()
        upstream.script.extend(["Simmer it briefly.", "Steep the leaves."] * 4)
        chat = Chat(gateway.url, "sk-never-shown")
        outcomes = [chat.ask(questions[n % 2], **varying(n)).outcome for n in range(8)]
        Chat(gateway.url, "another-key").ask(questions[1], **varying(7))
        return outcomes

    store, args = f"sqlite:///{tmp_path}/cache.db", ["--no-semantic", "--admin-token", TOKEN]
    with GatewayProcess(upstream.url, store=store, args=args) as gateway:
        assert traffic(gateway) == ["miss"] * 8
        page = opened(new_page(), gateway)
        page.locator("#top-advice").click()
        first, second = page.locator("#advice > li").first, page.locator("#advice > li").nth(1)
        expect(first).to_contain_text("6+ hits lost")
        expect(first).to_contain_text("Risk:")
        expect(second).to_contain_text("authorization differs.No setting")
        setting = first.locator("pre").inner_text()
    command = [sys.executable, "-m", "askonce", "stats", "--store", store]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split("Setting: ")[1].startswith(setting + "\n")
    kept = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert not any(text in kept for text in (b"sk-never-shown", b"visit-3", b"Be brief", b"03-14"))

    assert shlex.split(setting)[0] == flag
    with GatewayProcess(upstream.url, store=store, args=[*args, *shlex.split(setting)]) as gateway:
        assert flag not in Admin(gateway.url).get("advice").text
        assert traffic(gateway) == ["miss"] * misses + ["exact"] * (8 - misses)
    upstream.script.clear()


def test_a_failed_audit_shows_both_answers(new_page, gateway, upstream, admin, chat):
    old, new = "It takes 3 days to delete an account.", "It takes 30 days to delete an account."
    upstream.script.extend([old, new])
    chat.ask(CACHED)
    eventually(lambda: chat.ask(REWORDED).text == new)  # a hit that keeps coming back is audited
    page = opened(new_page(), gateway, "Requests")
    page.get_by_role("button", name="Failed audits").click()
    expect(page.locator("#request-rows dd")).to_have_text([REWORDED, CACHED, old, new])
    page.get_by_role("button", name="Open entry").click()
    expect(page.locator("#entry-answer")).to_have_text(old)
