"""Questions that come wrapped in a template and retrieved passages."""

import re

import pytest

from tests.gateway.clients import Chat, Responses
from tests.support.prompts import (
    ANSWER,
    QUESTION,
    REFUNDS,
    REWORDED,
    SHIPPING,
    TEMPLATES,
    VOUCHERS,
    WARRANTY,
    filled,
)

both_places = pytest.mark.parametrize("template", ["rules", "system, in tags"])


def asker(client, template):
    def ask(question, *passages, **options):
        system, message = filled(template, question, passages)
        return client.ask(message, system=system, **options)

    return ask


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_rewording_hits_in_each_template(chat, template):
    ask = asker(chat, template)
    questions = ["如何修改收货地址？", "请问如何修改收货地址", "怎么更改收货地址？", "如何退货？"]
    outcomes = [ask(question, REFUNDS, SHIPPING).outcome for question in questions]
    assert outcomes == ["miss", "normalized", "semantic", "miss"]


@both_places
def test_a_hit_crosses_passages_once_the_origin_has_shown_it(client, upstream, learned, template):
    ask = asker(client, template)
    for others in [SHIPPING], [WARRANTY], [VOUCHERS]:
        upstream.script.append(ANSWER)
        assert ask(QUESTION, REFUNDS, *others).outcome == "miss"
    learned()
    again = ask(QUESTION, REFUNDS, SHIPPING)
    assert int(re.search(r"ttl=(\d+)", again.headers["cache-status"])[1]) > 3600  # despite "latest"
    hit = ask(REWORDED, REFUNDS, SHIPPING, WARRANTY)
    assert (hit.outcome, hit.text) == ("normalized", ANSWER)
    assert ask(QUESTION, REFUNDS.replace("5", "9"), SHIPPING).outcome == "miss"


@pytest.mark.parametrize("stream", [False, True])
def test_a_hit_repeats_its_own_instructions(gateway, upstream, key, learned, stream):
    ask = asker(Responses(gateway.url, key), "system, in tags")
    for other in SHIPPING, WARRANTY:
        upstream.script.append(ANSWER)
        ask(QUESTION, REFUNDS, other)
    learned()
    hit = ask(QUESTION, REFUNDS, SHIPPING, WARRANTY, stream=stream)
    assert hit.outcome == "normalized"
    own, _ = filled("system, in tags", "", [REFUNDS, SHIPPING, WARRANTY])
    assert hit.reply["instructions"] == own


def test_a_persons_data_in_a_passage_is_not_cached(gateway, key):
    ask = asker(Chat(gateway.url, key), "rules")
    assert ask(QUESTION, REFUNDS, "Customer: ann.lee@gmail.com").outcome == "bypass"
