"""Bodies that are measured before they are parsed."""

import json
import random

import pytest

from askonce.gateway import bulk
from tests.gateway.clients import outcome

QUESTION = "How long do refunds take?"


def tangled(dice, depth):
    """A value whose strings look like JSON's own structure."""
    if depth == 0 or dice.random() < 0.3:
        return "".join(dice.choices('{}[],"\\ 退', k=dice.randrange(12)))
    children = [tangled(dice, depth - 1) for _ in range(dice.randrange(4))]
    return children if dice.random() < 0.5 else {f'{n}"\\': each for n, each in enumerate(children)}


def depth_and_containers(value):
    if isinstance(value, str):
        return 0, 0
    inner = [*map(depth_and_containers, value.values() if isinstance(value, dict) else value)]
    return 1 + max((each[0] for each in inner), default=0), 1 + sum(each[1] for each in inner)


@pytest.mark.parametrize("step", [1, 7, 4096])
def test_structure_is_counted_wherever_a_step_ends(step, monkeypatch):
    monkeypatch.setattr(bulk, "_STEP", step)
    dice = random.Random(step)
    value = [tangled(dice, 8) for _ in range(60)]
    measured = bulk.measure(json.dumps(value, ensure_ascii=False, indent=1).encode())
    assert (measured.depth, measured.containers) == depth_and_containers(value)


@pytest.mark.parametrize(
    ("fields", "second"),
    [
        ({"stop": ["Goods stay ours. " * 800_000]}, "bypass"),
        ({"stop": [[]] * 60_000}, "bypass"),
        ({"stop": ["a"] * 110_000}, "bypass"),
        ({"stop": ["[{," * 700_000]}, "exact"),
        ({"stop": ["QUJD" * 4_000_000]}, "exact"),
    ],
    ids=["text", "lists", "strings", "brackets in a string", "base64"],
)
def test_what_would_take_long_to_read_passes_through_as_it_is(chat, upstream, fields, second):
    body = json.dumps(chat.body(QUESTION, **fields)).encode()
    assert [outcome(chat.post(body)) for _ in range(2)][-1] == second
    assert upstream.calls[0].body == body
