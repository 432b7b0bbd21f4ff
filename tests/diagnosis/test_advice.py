"""From missed requests to ranked advice."""

import tracemalloc
from collections import Counter

import pytest

from askonce.diagnosis.advice import rank
from askonce.diagnosis.diagnoser import Diagnoser, Difference, Missed, Part

QUESTION = "How do I reset my password?"


def missed(question=QUESTION, prompt="", parts=None, at=0.0, expires=100.0):
    return Missed(question, repr((prompt, parts)), prompt, parts or {}, at, expires)


def advice_for(*requests):
    return rank(Counter(filter(None, map(Diagnoser().diagnose, requests))), ttl=100)


@pytest.mark.parametrize(
    ("part", "name", "flags"),
    [
        (Part.HEADER, "x-visit", "--ignore-headers x-visit"),
        (Part.FIELD, "max_tokens", "--ignore-fields max_tokens"),
        (Part.USER, "", "--share-between-users"),
        (Part.HEADER, "authorization", ""),
        (Part.HEADER, "x-goog-api-key", ""),
        (Part.FIELD, "model", ""),
        (Part.FIELD, "$(reboot)\x1b", ""),
        (Part.HISTORY, "", ""),
    ],
)
def test_a_setting_is_advised_only_where_one_is_safe(part, name, flags):
    [advice] = advice_for(*(missed(parts={Difference(part, name): value}) for value in "abc"))
    assert (advice.hits_lost, advice.causes[0].part, advice.flags) == (2, part, flags)
    assert bool(advice.risks) == bool(flags)


@pytest.mark.parametrize(
    ("expires", "part"), [(95.0, Part.EXPIRED), (150.0, Part.REMOVED), (None, Part.NOT_STORED)]
)
def test_the_same_request_misses_because_of_what_became_of_its_entry(expires, part):
    [advice] = advice_for(missed(expires=expires), missed(at=110.0))
    assert [cause.part for cause in advice.causes] == [part]


def test_a_new_question_has_no_diagnosis():
    assert advice_for(missed("What is 2+3?", "a"), missed("What is 2-3?", "b")) == []


def test_each_tenant_is_compared_with_its_own_earlier_request():
    key, visit = Difference(Part.HEADER, "authorization"), Difference(Part.HEADER, "x-visit")
    ranked = advice_for(*(missed(parts={key: "ab"[n % 2], visit: str(n)}) for n in range(10)))
    assert [(a.hits_lost, a.flags) for a in ranked] == [(8, "--ignore-headers x-visit"), (1, "")]


def test_memory_stops_growing():
    diagnoser, held = Diagnoser(), []
    tracemalloc.start()
    for number in range(10_000):
        diagnoser.diagnose(missed(f"Question {number}", f"{number}" + "x" * 5_000))
        if number % 5_000 == 4_999:
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] < 1.1 * held[0] < 10 * 2**20
