"""Writes format1/ with the code of release 0.1.0. From the repository's root:

git worktree add ../askonce-0.1.0 f0cf5eb
PYTHONPATH=../askonce-0.1.0/src python -m tests.compat.make_format1
"""

import json
import lzma
import re
import shutil
import sys
import tempfile
from pathlib import Path

import askonce
from askonce import Cache
from tests.compat import workload
from tests.compat.workload import ANSWER, BARRED, MARKED_WRONG, QUESTION, REWORDED, SETTINGS
from tests.learner import traffic
from tests.servers.redis import Redis

FOLDER = Path(__file__).with_name("format1")
RELEASE = Path(askonce.__file__).parents[2]


def use_the_library(cache):
    cache.flush()
    for question, scope, value in workload.VALUES:
        assert cache.put(question, value, scope=scope, tags=["library"])
    workload.decorated(cache)
    scopes = [*workload.RETIRED, MARKED_WRONG, BARRED]
    ids = {scope: cache.put(QUESTION, ANSWER, scope=scope, tags=[scope]) for scope in scopes}
    cache.flush()
    cache.invalidate(tag="by tag")
    cache.invalidate(scope="by scope")
    cache.invalidate(entry=ids["by entry"])
    cache.invalidate(question=QUESTION, scope="by question")
    cache.mark_wrong(cache.get(REWORDED, scope=MARKED_WRONG))
    cache.invalidate(question=REWORDED)
    cache.put(QUESTION, ANSWER, scope="later")


def fill(url):
    """Returns what the tests should find."""
    with Cache(url, **SETTINGS) as cache:
        use_the_library(cache)
    with workload.gateway(url) as gateway:
        for name in workload.REQUESTS:
            workload.send(gateway, name)
        hits = {name: workload.send(gateway, name) for name in workload.REQUESTS}
        assert all("; hit" in hit.headers["cache-status"] for hit in hits.values())
    with Cache(url, **SETTINGS) as cache:
        stats = cache.stats().as_dict()
        cache.export_entries(FOLDER / "export.jsonl")
    del stats["wrong"]
    texts = {name: re.findall(r"answer number \d+", hit.text) for name, hit in hits.items()}
    return {"stats": stats, "texts": texts, "embeddings": hits["embeddings"].json()["data"]}


def teach(work):
    """A store that serves rewordings by evidence."""
    url = f"sqlite:///{work}/taught.db"
    with Cache(url, max_error=traffic.BUDGET, **SETTINGS) as cache:
        cache.flush()
        for question, topic in workload.TAUGHT:
            traffic.ask(cache, question, traffic.answer(topic))
    (FOLDER / "taught.sqlite.xz").write_bytes(lzma.compress(Path(work, "taught.db").read_bytes()))


def documented_examples():
    for page in sorted([*RELEASE.glob("*.md"), *RELEASE.glob("docs/*.md")]):
        blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        yield from ((f"{page.name}-{number}", code) for number, code in enumerate(blocks, 1))


def main():
    expected = {"python": sys.version_info[:2], "examples": dict(documented_examples())}
    with tempfile.TemporaryDirectory() as work, Redis(work) as redis:
        expected["redis"] = fill(redis.url + "?timeout=10")
        redis.client.save()
        shutil.copyfile(redis.folder / "dump.rdb", FOLDER / "dump.rdb")
        expected["sqlite"] = fill(f"sqlite:///{work}/cache.db")
        shutil.copyfile(f"{work}/cache.db", FOLDER / "store.sqlite")
        teach(work)
    text = json.dumps(expected, ensure_ascii=False, indent=1)
    (FOLDER / "expected.json").write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    main()
