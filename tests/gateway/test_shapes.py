"""Requests of any shape are planned or passed through, and no two share an entry by accident."""

import copy
import json

import pytest

from askonce import Cache
from askonce.gateway.config import Config
from askonce.gateway.planning import Plan, Planner

PICTURE = "data:image/png;base64,cmVk"
DOCUMENT = {"type": "document", "source": {"type": "text", "data": "A page."}}
REQUESTS = {
    "chat/completions": {
        "tools": [{"type": "function", "function": {"name": "f"}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": PICTURE}}]},
            {"role": "assistant", "tool_calls": [{"id": "c", "function": {"arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "c", "content": "ok"},
            {"role": "user", "content": [{"type": "text", "text": "Why?"}]},
        ],
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_image", "image_url": PICTURE}]},
            {"type": "function_call", "call_id": "c", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "ok"},
            {"role": "user", "content": [{"type": "input_text", "text": "Why?"}]},
        ],
    },
    "messages": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [DOCUMENT]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "input": {"a": 1}}]},
            {"role": "user", "content": [{"type": "tool_result", "content": "ok"}]},
            {"role": "user", "content": "Why?"},
        ],
    },
}
ODD_VALUES = [None, True, 2**70, 1.5, "", "other", [], {}, ["", ""], [{}], {"type": "text"}]


def variants(value):
    """The value with one part of it replaced, in every way."""
    yield from (odd for odd in ODD_VALUES if odd != value)
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for part in variants(value[key]):
                changed = copy.copy(value)
                changed[key] = part
                yield changed


@pytest.mark.parametrize("endpoint", REQUESTS)
def test_each_change_makes_another_entry_or_passes_through(endpoint):
    request = REQUESTS[endpoint] | {"model": "m"}
    changed = [variant for variant in variants(request) if isinstance(variant, dict)]
    bodies = dict.fromkeys(json.dumps(body).encode() for body in [request, *changed])
    with Cache(semantic=False) as cache:
        planner = Planner(cache, Config())
        plans = [planner.plan(f"/v1/{endpoint}", [], body) for body in bodies]
    assert plans[0].request.question == "Why?"
    addresses = [plan.request.address for plan in plans if isinstance(plan, Plan)]
    assert len(set(addresses)) == len(addresses) > 50
