import os
import shutil
import socket
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.admin.support import TOKEN, Admin
from tests.gateway.clients import Chat
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def upstream():
    with MockUpstream() as upstream:
        yield upstream


@pytest.fixture(scope="module")
def gateway(upstream):
    with GatewayProcess(upstream.url, env={"ASKONCE_ADMIN_TOKEN": TOKEN}) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def gateway_without_store(upstream):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        store = f"redis://:store-password@127.0.0.1:{refusing.getsockname()[1]}"
        args = ["--no-semantic", "--admin-token", TOKEN]
        with GatewayProcess(upstream.url, store=store, args=args) as gateway:
            yield gateway


@pytest.fixture
def admin(gateway):
    """Of a cache with no entries and no corrections."""
    admin = Admin(gateway.url)
    admin.post("invalidate", everything=True).raise_for_status()
    return admin


@pytest.fixture
def chat(gateway):
    return Chat(gateway.url, f"sk-{uuid.uuid4()}")


# Playwright keeps an event loop running in this thread, so it must not outlive a module.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
def new_page(browser):
    """Opens pages, and fails the test if one throws, breaks its policy or asks another host."""
    contexts, faults = [], []

    def new_page(**options):
        contexts.append(browser.new_context(**{"locale": "en-US", **options}))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert not faults
