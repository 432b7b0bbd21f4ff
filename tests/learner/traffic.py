"""A small help desk: twenty topics, each worded in some sixty ways."""

import json
import random
from hashlib import blake2b
from pathlib import Path

from askonce import Cache

BUDGET = 0.05  # a wide one, which a short stream can earn
_LINES = (Path(__file__).parents[1] / "data" / "look_alikes.jsonl").read_text("utf-8").splitlines()
TOPICS = [json.loads(line) for line in _LINES]
ENGLISH = [topic for topic in TOPICS if topic["taught"][0].isascii()]
CHINESE = [topic for topic in TOPICS if topic not in ENGLISH]
_SETTINGS = (
    "{}",
    "My colleague wonders: {}",
    "Asking for my neighbour: {}",
    "{} My manager is curious.",
    "{} The website confused me.",
    "My sister is stuck: {}",
)
_LATER = ("The website confused my sister: {}", "{} My neighbour is stuck.", "{} I am curious.")


def answer(topic, edition=""):
    name = blake2b((topic["taught"][0] + edition).encode(), digest_size=8).hexdigest()
    return f"See article {name}."


def _questions(settings):
    rows = [
        (setting.format(wording), topic)
        for topic in ENGLISH
        for wording in topic["taught"]
        for setting in settings
    ]
    random.Random(0).shuffle(rows)
    return rows


EARLY = _questions(_SETTINGS)
LATER = _questions(_LATER)


def open_cache(folder, **settings):
    return Cache(f"sqlite:///{folder}/cache.db", **{"max_error": BUDGET, **settings})


def ask(cache, question, reply, **options):
    result = cache.get_or_compute(question, lambda _: reply, **options)
    if not result.hit:
        cache.flush()
    return result


def by_evidence(result):
    return result.hit and "questions like it had this answer" in result.reason
