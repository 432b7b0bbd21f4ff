"""What a user of 0.2.0 stored besides `workload.py`: the things that 0.1.0 did not have."""

import httpx2

from tests.support.prompts import ANSWER, QUESTION, REFUNDS, SHIPPING, WARRANTY, filled

FAQ_SCOPE = "help centre"
RESET = ["How do I reset my password?", "I forgot my password", "怎么重置密码"]
INVOICE = ["Where is my invoice?", "I need a copy of my bill"]
LINK, WRONG, CORRECTED = "Use the link.", "Ask the driver.", "It is under Orders."
FAQ = [(RESET, LINK), (INVOICE, WRONG)]

ARGUMENTS = ["--ignore-text", "Customer: .*"]
ORIGIN, REFUSED_KEY = "https://shop.example", "a revoked key"
GREETING, HOURS = "Hello Dana, we deliver by van.", "We open at nine."


def post(gateway, body, path="chat/completions", key="key", **headers):
    url, headers = f"{gateway.url}/v1/{path}", {"authorization": f"Bearer {key}", **headers}
    body = {"model": "newer", **body}
    return httpx2.post(url, json=body, headers=headers, timeout=60, trust_env=False)


def on_response(gateway, method, path):
    url, headers = f"{gateway.url}/v1/responses/{path}", {"authorization": "Bearer key"}
    return httpx2.request(method, url, headers=headers, timeout=60, trust_env=False)


def chat(system, message):
    return {
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": message}]
    }


def with_passages(template, question=QUESTION, refunds=REFUNDS):
    return chat(*filled(template, question, [refunds, SHIPPING, WARRANTY]))


def for_customer(name, question):
    return chat(f"You answer for the Acme shop.\nCustomer: {name}", question)


PLAIN = chat("Be brief.", "Do you sell gift cards?")
KEPT = {"input": "Can I collect my order?", "instructions": "Be brief."}
# By name: the body, and the upstream's answer.
IN_CONTEXT = {
    "passages in the message": (with_passages("rules"), ANSWER),
    "passages in the system prompt": (with_passages("system, in tags"), ANSWER),
    "ignored text that is repeated": (for_customer("Dana", "How do you deliver?"), GREETING),
    "ignored text": (for_customer("Dana", "When does the shop open?"), HOURS),
}
