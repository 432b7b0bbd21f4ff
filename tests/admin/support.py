"""The admin API as a client sees it."""

import re

from prometheus_client.parser import text_string_to_metric_families

from tests.gateway.clients import http
from tests.support.gateway import eventually

TOKEN = "a-token-for-tests"
CACHED, REWORDED = "How do I delete my account?", "What is the way to delete my account?"
REFUND = ["How do I get a refund?", "I want my money back", "Can you reimburse me?"]
STRAY = "Where do I ask for a refund of my money?"
OLD = "Refunds take 30 days."


class Admin:
    def __init__(self, url, token=TOKEN, client=http):
        self.url, self.client = url, client
        self.headers = {"authorization": f"Bearer {token}"}

    def get(self, name, **query):
        url = f"{self.url}/askonce/api/{name}"
        return self.client.get(url, params=query, headers=self.headers)

    def post(self, name, **body):
        return self.client.post(f"{self.url}/askonce/api/{name}", json=body, headers=self.headers)

    def questions(self, text):
        return [entry["question"] for entry in self.post("search", text=text).json()["entries"]]

    def metrics(self):
        return samples(self.client.get(self.url + "/metrics").text)


def refunds(upstream, chat, **options):
    """Caches one answer in three wordings, and gives their entries' ids."""
    upstream.script.extend([OLD] * len(REFUND))
    return [chat.ask(question, **options).headers["askonce-entry"] for question in REFUND]


def stray(upstream, chat):
    """Caches a question about refunds whose answer keeps it out of their topic. Gives its id."""
    upstream.script.append("No, write to the shop within 7 days instead.")
    fresh = {"cache-control": "no-cache"}
    return chat.ask(STRAY, headers=fresh).headers["askonce-entry"]


def samples(text):
    """Values by name, or by name and label."""
    return {
        (sample.name, *sample.labels.values()) if sample.labels else sample.name: sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def opened(page, gateway, view="Overview"):
    page.goto(f"{gateway.url}/askonce/#token={TOKEN}")
    return show(page, view)


def show(page, view):
    page.get_by_role("link", name=view, exact=True).click()
    return page


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.get_by_role("searchbox").press("Enter")


def printed_link(gateway):
    return eventually(lambda: re.search(r"Dashboard: (\S+)\n", gateway.output))[1]
