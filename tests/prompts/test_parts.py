"""How a request is read into its parts."""

import json
import random

import pytest

from askonce import Cache
from askonce.gateway.config import Config
from askonce.gateway.planning import Planner
from tests.support.prompts import PASSAGES, QUESTION, TEMPLATES, filled


@pytest.fixture(scope="module")
def plan():
    with Cache(semantic=False) as cache:
        planner = Planner(cache, Config())

        def plan(*turns, system=""):
            roles = ["user", "assistant"] * len(turns)
            messages = [{"role": r, "content": t} for r, t in zip(roles, turns, strict=False)]
            messages = [{"role": "system", "content": system}] * bool(system) + messages
            body = json.dumps({"model": "m", "messages": messages}).encode()
            return planner.plan_for("/v1/chat/completions", {}, body)

        yield plan


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("question", [QUESTION, "退款要多久？", "I sent it back.\n\nWhat now?"])
def test_the_question_and_the_passages_are_found(plan, template, question):
    system, message = filled(template, question, PASSAGES)
    parts = plan(message, system=system).parts
    assert parts.question == question
    assert len(parts.passages) == len(PASSAGES)
    assert all(text in found.text for text, found in zip(PASSAGES, parts.passages, strict=True))


@pytest.mark.parametrize("template", TEMPLATES)
def test_labels_and_rules_inside_a_passage_are_not_the_templates(plan, template):
    faq = "Question: Can I pay in cash?\nAnswer: No.\n\n---\n\nSee the table."
    system, message = filled(template, QUESTION, [PASSAGES[0], faq, PASSAGES[1]])
    assert plan(message, system=system).parts.question in (QUESTION, message)


@pytest.mark.parametrize(
    "message",
    [
        "Question: how long do refunds take?",
        "I bought a lamp.\nQuestion: can I return it?",
        "Summarize the following information:\n\n" + "\n\n".join(PASSAGES),
        f"Write a poem on the following document:\n<doc>{PASSAGES[0]}</doc>\nKeep it short.",
        "What does <context>x</context> mean in XML?",
        f"Context: {PASSAGES[0]}\nQuestion: Is it 5 days?\nAnswer: Yes.\nWas that right?",
    ],
)
def test_a_message_stays_whole_where_unsure(plan, message):
    parts = plan(message).parts
    assert (parts.question, parts.passages) == (message, [])


def test_no_text_is_lost_between_the_parts(plan):
    """Two prompts that differ never have the same question and scope."""
    pieces = [
        "Question: ", "Context: ", "Answer:", "\n", "\n\n", "\n---\n", "<context>", "</context>",
        "<query>", "</query>", "Use the following context.", "[1] ", "a", "b", " ", PASSAGES[0],
    ]  # fmt: skip
    rng, seen = random.Random(0), {}
    for _ in range(4_000):
        prompt = ["".join(rng.choices(pieces, k=rng.randint(least, 9))) for least in (0, 1)]
        prompt[0] *= rng.random() < 0.3
        address = plan(prompt[1], system=prompt[0]).request.address
        assert seen.setdefault(address, prompt) == prompt


def test_a_prompt_that_condenses_a_chat_matches_only_exactly(plan):
    order = "From the chat so far, write a standalone question."
    assert plan("Is there a gold card?", "Yes.", "Its fee?", system=order).request.exact_only
    assert plan("Chat history:\nHuman: Gold card?\nAI: Yes.\nFollow-up: Fee?").request.exact_only
