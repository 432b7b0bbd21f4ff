"""Finding the slots of a template, and splitting its passages."""

import json

import pytest

from askonce.prompts.passages import split_passages
from askonce.prompts.templates import find_layout
from tests.support.prompts import PASSAGES, QUESTION, REFUNDS, SHIPPING, TEMPLATES, filled

CONTEXT = "\n\n".join(PASSAGES)


def slots(template, question, passages):
    """The question that is found, the passages, and the text that is left around them."""
    system, message = filled(template, question, passages)
    asked = find_layout(message, asks=True)
    question = message[slice(*asked.question)] if asked.question else message
    text = message if asked.question else system
    start, end = asked.passages if asked.question else find_layout(system, asks=False).passages
    return question, split_passages(text[start:end]), text[:start] + text[end:]


def texts(context):
    return [passage.text for passage in split_passages(context)]


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_passage_and_the_template_read_the_same_in_any_order(template):
    _, passages, rest = slots(template, QUESTION, PASSAGES)
    _, reversed_passages, other_rest = slots(template, QUESTION, PASSAGES[::-1])
    assert [p.text for p in passages] == [p.text for p in reversed_passages[::-1]]
    assert rest == other_rest == slots(template, QUESTION, PASSAGES[:2])[2]


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_question_is_found_beside_megabytes_of_passages(template):
    long = json.dumps([{"rows": [[1, 2]] * 10}] * 2_000, indent=4) + "."
    question, passages, rest = slots(template, QUESTION, [REFUNDS, long, SHIPPING])
    assert question == QUESTION
    assert long in passages[0].text and len(rest) < 1_000


@pytest.mark.parametrize(
    "message",
    [
        f"You are a helper.\n\nAnswer using the following context:\n{CONTEXT}\n\nrefund time",
        f"Acme support\n\nAnswer using the following context:\n{CONTEXT}\n\n{QUESTION}",
        f"Be brief.\n\nUse the following context:\n{CONTEXT}\n\nrefund time",
        f"Be brief.\nContext is below.\n---\n{CONTEXT}\n---\nTell me about refunds.",
        f"Be brief.\nContext is below.\n---\n{CONTEXT}\n---\nAnswer this: I want a refund.",
        f"你是客服。\n\n请根据以下资料回答：\n{CONTEXT}\n\n退款要多久",
        f"{QUESTION}\n\nAnswer using the following context:\n{CONTEXT}\n\nQuestion: Is it free?",
        f"<Question>Is it free?</Question>\n<Answer>{REFUNDS}</Answer>\n{CONTEXT}\n\n{QUESTION}",
        f"<Question>Is it free?</Question>\n<Answer>\n<p>{CONTEXT}</p></Answer>\n\n{QUESTION}",
        "Is this allowed?\n\nContext: I bought a lamp.",
    ],
)
def test_neither_instructions_nor_an_answered_question_are_taken_for_the_question(message):
    assert find_layout(message, asks=True).question is None


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        (
            "Reword it.\n\nChat History:\nHuman: Gold card?\nAI: Yes.\nFollow Up Input: Its fee?",
            True,
        ),
        (
            "Keep the relevant context.\n\n<Chat History>\nGold card?\n\n<Follow Up Message>\nFee?",
            True,
        ),
        ("Sum this up.\nUser: Is there a gold card?\nAssistant: Yes.\nUser: Its fee?", True),
        ("历史记录：\n有金卡吗？有。\n后续问题：年费呢？\n独立问题：", True),
        ("From the chat so far, write a standalone question. Do not answer it.", False),
        ("请把用户的最后一句话改写成一个独立的问题。", False),
    ],
)
def test_a_prompt_that_restates_a_chat_matches_only_exactly(text, asks):
    layout = find_layout(text, asks=asks)
    assert layout.exact_only and not layout.question and not layout.passages


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        (f"User: {QUESTION}\nAssistant:", True),
        ("Treat each message as a standalone question.", False),
    ],
)
def test_other_prompts_may_match_loosely(text, asks):
    assert not find_layout(text, asks=asks).exact_only


def test_a_label_inside_a_passage_does_not_hide_a_question_that_comes_first():
    cited = [*PASSAGES, "Sources:\n- faq.md"]
    question, passages, _ = slots("bare question, then an order", QUESTION, cited)
    assert (question, passages[0].text) == (QUESTION, REFUNDS)


def test_passages_with_no_question_match_only_exactly():
    assert find_layout(f"Be brief.\n\nContext:\n{CONTEXT}\n\nrefund time", asks=True).exact_only


def test_indentation_and_inner_spacing_are_part_of_a_passage():
    def passages(code):
        return slots("rules", QUESTION, [code, REFUNDS])[1]

    code = "    if late:\n        refund()\n\n\n    close(ticket)."
    assert passages(code)[0].text == code
    assert passages(code.lstrip()) != passages(code) != passages(code.replace("    close", "close"))


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_result_is_split_into_its_elements_and_what_surrounds_them(indent):
    results = [{"title": "FAQ", "text": text} for text in PASSAGES]
    assert list(map(json.loads, texts(json.dumps(results, indent=indent)))) == results
    held = {"query": "refunds", "images": [], "hits": {"total": 4, "hits": results}}
    around, *found = map(json.loads, texts(json.dumps(held, indent=indent)))
    assert (around, found) == (held | {"hits": {"total": 4, "hits": []}}, results)


@pytest.mark.parametrize(
    "result", ["[]", "{}", '{\n"balance": 5,\n"name": "Dana"\n}', "[" * 50_000]
)
def test_json_with_no_results_is_one_passage(result):
    assert texts(result) == [result]
