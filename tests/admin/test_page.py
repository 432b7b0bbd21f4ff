import json
import re
import shlex
import signal
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict

import httpx2
import pytest
from playwright.sync_api import expect

from askonce import Cache, Cause
from askonce.diagnosis.advice import Risk
from askonce.diagnosis.diagnoser import Part
from askonce.estimate import WrongRate
from tests.admin.support import CACHED, REWORDED, TOKEN, Admin, opened, printed_link, search, show
from tests.gateway.clients import Chat, http, outcome
from tests.support.gateway import GatewayProcess, eventually
from tests.support.replies import TOKENS_IN, TOKENS_OUT
from tests.support.upstream import MockUpstream, Raw

MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"


def test_an_empty_page_says_what_to_do_and_fills_by_itself(new_page, upstream):
    with GatewayProcess(upstream.url) as gateway:
        page, chat = new_page(), Chat(gateway.url, "key")
        page.goto(printed_link(gateway))
        expect(page.locator("#hit-rate")).to_have_text("No requests yet")
        expect(page.locator("#wrong-rate")).to_have_text("Unmeasured")
        expect(page.locator("#base-url")).to_have_text(gateway.url + "/v1")
        assert "token" not in page.url
        assert not page.context.cookies()
        expect(show(page, "Entries").locator("#found")).to_have_text("No entries found.")

        _, _, url, *_, body = shlex.split(page.inner_text("#sample"))
        assert outcome(http.post(url, json=json.loads(body))) == "miss"
        expect(page.locator("#entry-rows")).to_contain_text("delete a file in Python")
        expect(page.locator("#welcome")).to_be_hidden()

        asked = [CACHED, CACHED, CACHED.lower(), REWORDED]
        assert [chat.ask(q).outcome for q in asked] == ["miss", "exact", "normalized", "semantic"]
        expect(show(page, "Overview").locator("#hit-rate")).to_have_text("60%")
        expect(page.locator("#tokens")).to_have_text(str(3 * (TOKENS_IN + TOKENS_OUT)))
        expect(page.locator("#money")).to_have_text("No prices set")
        expect(page.locator("#legend b")).to_have_text(["1", "1", "1", "2"])
        outcomes = ["Semantic", "Normalized", "Exact", "Missed", "Missed"]
        expect(show(page, "Requests").locator("#request-rows .badge")).to_have_text(outcomes)
        expect(show(page, "Misses").locator("#causes")).to_contain_text("Nothing like it cached")


def test_the_page_shows_a_failing_upstream_and_a_hung_or_stopped_gateway(new_page):
    with ExitStack() as running:
        upstream = running.enter_context(MockUpstream())
        args = ["--no-semantic", "--admin-token", TOKEN]
        with GatewayProcess(upstream.url, args=args) as gateway:
            page, chat = opened(new_page(), gateway), Chat(gateway.url, "key")
            state = page.locator("#health-state")
            expect(state).to_have_text("Healthy")
            upstream.script.append(Raw(b"{}", 500))
            assert chat.post(json=chat.body(CACHED)).status_code == 500
            expect(state).to_have_text("Upstream down")
            running.close()
            expect(page.locator("#health")).to_contain_text("can't be reached")

            gateway.process.send_signal(signal.SIGSTOP)
            try:
                expect(state).to_have_text("Gateway down")
                expect(page.locator("#connection")).to_contain_text("gateway does not answer")
            finally:
                gateway.process.send_signal(signal.SIGCONT)
            gateway.stop()
            page.get_by_role("button", name="中文").click()
            search(show(page, "缓存条目"), "account")
            expect(page.locator("#found")).to_have_text("操作失败：网关无响应。")


def test_markup_shows_as_text(new_page, gateway, upstream, admin, chat):
    upstream.script.append("An answer " + MARKUP)
    options = {"model": MARKUP, "headers": {"askonce-tags": MARKUP}}
    chat.ask('How do I remove "<script>" from my page?', **options)
    reworded = 'What is the way to remove "<script>" from my page?'
    assert chat.ask(reworded, **options).outcome == "semantic"
    page = opened(new_page(), gateway)
    expect(page.locator("#models")).to_contain_text(MARKUP)
    rows = show(page, "Requests").locator("#request-rows")
    expect(rows).to_contain_text('What is the way to remove "<script>" from')
    expect(rows).to_contain_text("An answer " + MARKUP)
    expect(show(page, "Entries").locator("#entry-rows .tag")).to_have_text(MARKUP)
    page.get_by_role("button", name="Open", exact=True).click()
    expect(page.locator("#entry-answer")).to_have_text("An answer " + MARKUP)
    assert page.locator("body script, main img, dialog img").count() == 0
    assert page.evaluate("window.ran") is None


def test_entries_are_searched_and_invalidated_by_keyboard(new_page, gateway, admin, chat):
    chat.ask(CACHED)
    chat.ask("如何退货？", headers={"askonce-tags": "returns"})
    page = opened(new_page(), gateway, "Entries")
    rows = page.locator("#entry-rows > li")
    expect(rows).to_have_count(2)
    search(page, "account")
    expect(rows).to_have_count(1)
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Invalidated")).to_be_focused()

    page.get_by_role("button", name="Invalidate all").press("Enter")
    page.keyboard.press("Enter")  # the dialog opens on "Cancel"
    search(page, "退货")
    rows.locator(".tag").press("Enter")
    page.get_by_role("dialog").get_by_role("button", name="Invalidate").press("Enter")
    expect(rows).to_have_count(0)
    assert admin.questions("") == []

    expect(show(page, "Overview").locator("#legend b")).to_have_count(4)
    page.locator("#chart").press("ArrowLeft")
    expect(page.locator("#legend li").last).to_have_text(re.compile(r"\d\d:\d\d.\d\d:\d\d"))


def test_signing_in_and_out(new_page, gateway):
    page = new_page()
    page.goto(gateway.url + "/askonce#token=not-the-token")
    expect(page.get_by_role("alert")).to_contain_text("refused")
    expect(page.locator("main")).to_be_hidden()
    page.get_by_label("Admin token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin token")).to_be_visible()


def test_another_page_cannot_drive_the_api_even_with_the_token(
    new_page, gateway, upstream, admin, chat
):
    chat.ask(CACHED)
    page = opened(new_page(), gateway)
    page.goto(upstream.url + "/count")
    attempts = """([url, headers]) => Promise.allSettled(["cors", "no-cors"].map((mode) =>
        fetch(url, {method: "POST", mode, headers, body: '{"everything": true}'})))"""
    outcomes = page.evaluate(attempts, [gateway.url + "/askonce/api/invalidate", admin.headers])
    assert outcomes[0]["status"] == "rejected"
    assert admin.questions("") == [CACHED]


def test_chinese_on_a_dark_phone(new_page, gateway, admin, chat):
    chat.ask("如何修改收货地址？")
    assert chat.ask("收货地址怎么修改？").outcome == "semantic"
    chat.ask("What is " + "x" * 300, model="y" * 150, headers={"askonce-tags": "z" * 300})
    phone = {"viewport": {"width": 340, "height": 700}, "locale": "zh-CN", "color_scheme": "dark"}
    page = opened(new_page(**phone), gateway, "请求")
    expect(page.get_by_role("button", name="标记错误")).to_be_visible()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    texts = page.evaluate("import('./texts.js').then((module) => module.TEXTS)")
    parts = {f"part.{part}" for part in Part if part is not Part.ANSWERS}
    assert {f"cause.{cause}" for cause in Cause} | parts <= set(texts)
    assert {f"risk.{risk}" for risk in Risk} <= set(texts)
    for english, chinese in texts.values():
        assert sorted(re.findall(r"{\w+}", english)) == sorted(re.findall(r"{\w+}", chinese))

    page.get_by_role("button", name="浅色").click()
    page.get_by_role("button", name="English").click()
    page.reload()
    expect(page.get_by_role("button", name="Mark wrong")).to_be_visible()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
    expect(show(page, "Entries").locator("#entry-rows > li")).to_have_count(2)
    for view in ("Overview", "Requests", "Misses", "Entries"):
        assert show(page, view).evaluate("document.documentElement.scrollWidth") <= 340


def test_the_verdict_and_the_shadow_forecast_follow_the_figures(new_page, gateway, admin):
    overview, page = admin.get("stats").json(), new_page()
    page.route("**/api/stats", lambda route: route.fulfill(json=overview))
    opened(page, gateway)
    for verdicts, share, verdict in [
        (1000, 0.002, "Within budget"),
        (40, 0.0, "Not yet known"),
        (200, 0.05, "Over budget"),
    ]:
        rate = WrongRate.of_counts(verdicts, round(share * verdicts), 0.01)
        overview["stats"]["by_judge"] = asdict(rate)
        expect(show(page, "Overview").locator("#verdict")).to_have_text(verdict)
        expect(page.locator("#wrong-rate")).to_have_text(f"{share * 100:g}%")
        show(page, "Misses")

    overview["shadowing"] = True
    overview["stats"]["shadow"] |= {"requests": 200, "hits": 50}
    overview["stats"]["shadow"]["inexact"] = {"compared": 10, "differed": 10}
    overview["stats"]["shadow"]["wrong"] = asdict(WrongRate.of_counts(10, 10, 0.01))
    figures = show(page, "Overview").locator("#shadow .figure")
    expect(figures).to_have_text(["25%", "0 tokens", "100%", "Unmeasured"])
    expect(page.locator("#shadow")).to_contain_text("95% interval")
    expect(page.locator("#shadow-verdict")).to_contain_text("Do not go live yet")


@pytest.mark.parametrize(("locale", "view"), [("en-US", "Overview"), ("zh-CN", "概览")])
def test_a_rate_over_or_close_to_the_budget_comes_with_a_next_step(
    new_page, gateway, admin, locale, view
):
    overview, page = admin.get("stats").json() | {"shadowing": True}, new_page(locale=locale)
    page.route("**/api/stats", lambda route: route.fulfill(json=overview))
    stats = overview["stats"]
    opened(page, gateway, view)
    for wrong, step in [(50, "Topics|主题"), (10, r"(accept|接受) 1\.8%"), (0, None)]:
        rate = asdict(WrongRate.of_counts(1000, wrong, 0.01))
        stats["by_judge"] = stats["by_review"] = stats["shadow"]["wrong"] = rate
        for note in map(page.locator, ("#shadow-next", "#wrong-note", "#review-summary")):
            if step:
                expect(note).to_contain_text(re.compile(f"({step}).*max_error"))
            else:
                expect(note).not_to_contain_text("max_error")
        assert "。 " not in page.inner_text("main")


def test_the_verifiers_cost_is_shown_once_it_has_been_called(new_page, gateway, admin):
    overview, page = admin.get("stats").json(), new_page()
    page.route("**/api/stats", lambda route: route.fulfill(json=overview))
    opened(page, gateway)
    expect(page.locator("#verifier")).to_be_empty()
    spent = {"calls": 9, "hits": 4, "seconds": 300, "input_tokens": {"small": 4500}}
    overview["stats"]["verifier"] |= spent
    overview["stats"]["seconds_saved"] = -180
    expect(page.locator("#verifier dd")).to_have_text(["9 calls · 4 hits", "4,500 tokens · 5 min"])
    expect(page.locator("#time")).to_have_text("-3 min")


def test_the_page_says_when_the_store_is_away(new_page, gateway_without_store):
    page = opened(new_page(), gateway_without_store)
    expect(page.locator("#health-state")).to_have_text("Store down")
    expect(page.locator("#connection")).to_contain_text("totals are incomplete")
    expect(show(page, "Entries").locator("#found")).to_contain_text("The store does not answer")


def test_all_figures_agree_with_two_workers(new_page, upstream, tmp_path):
    store = f"sqlite:///{tmp_path}/cache.db"
    args = ["--workers", 2, "--log-requests", "--prices", '{"m": {"input": 1000, "output": 2000}}']
    counted, connections = Counter(), {}
    with GatewayProcess(upstream.url, store=store, args=args) as gateway, ExitStack() as stack:
        chat = Chat(gateway.url, "key")

        def ask(client, question):
            counted[outcome(client.post(gateway.url + chat.path, json=chat.body(question)))] += 1

        def meet_a_worker():
            """A connection that is kept open stays with the worker that took it."""
            limits = httpx2.Limits(keepalive_expiry=60)
            client = stack.enter_context(httpx2.Client(trust_env=False, limits=limits, timeout=60))
            ask(client, "Is anybody there?")
            logged = re.compile(r'{.*"askonce.requests".*}\n').findall
            eventually(lambda: len(logged(gateway.output)) == counted.total())
            connections[json.loads(logged(gateway.output)[-1])["process"]] = client
            return len(connections) == 2

        eventually(meet_a_worker, 90)
        # The second worker may not have indexed the entry yet, and must not store a rival to it.
        [*connections.values()][1].headers["cache-control"] = "no-store"
        for client in connections.values():
            for question in [CACHED, CACHED, CACHED.lower(), REWORDED, "I am ann@example.com"]:
                ask(client, question)
        tiers = {tier: counted[tier] for tier in ("exact", "normalized", "semantic")}
        hits, requests = sum(tiers.values()), counted.total()
        money = hits * (TOKENS_IN * 1000 + TOKENS_OUT * 2000) / 1e6
        assert all(tiers.values()) and counted["bypass"] == 2

        with Cache(store, semantic=False) as cache:
            eventually(lambda: cache.stats().requests >= requests)
            stats = cache.stats()
        assert (stats.requests, stats.by_tier, stats.by_cause["private"]) == (requests, tiers, 2)
        link = printed_link(gateway)
        for client in connections.values():
            admin = Admin(gateway.url, link.partition("#token=")[2], client)
            assert admin.get("stats").json()["stats"]["by_tier"] == tiers
            assert len(admin.get("hits").json()["hits"]) == 1
            metrics = admin.metrics()
            assert metrics["askonce_requests_total"] == requests
            assert {tier: metrics["askonce_hits_total", tier] for tier in tiers} == tiers
            assert metrics["askonce_saved_input_tokens_total", "m"] == hits * TOKENS_IN
            assert metrics["askonce_saved_money_total", "m"] == pytest.approx(money)

        page = new_page()
        page.goto(link)
        expect(page.locator("#hit-count")).to_have_text(f"{hits} of {requests} requests")
        legend = [*tiers.values(), requests - hits]
        expect(page.locator("#legend b")).to_have_text(list(map(str, legend)))
        assert float(page.inner_text("#money").lstrip("$")) == pytest.approx(money, abs=0.0051)

        show(page, "Requests").get_by_role("button", name="Semantic hits").click()
        expect(page.locator("#request-rows > li")).to_have_count(1)
        page.get_by_role("button", name="Mark wrong").click()
        expect(page.get_by_role("button", name="Marked wrong")).to_be_visible()
        unstored = {"json": chat.body(REWORDED), "headers": {"cache-control": "no-store"}}
        for client in connections.values():
            assert outcome(client.post(gateway.url + chat.path, **unstored)) == "miss"
