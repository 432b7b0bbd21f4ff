"""Writes a release's folder with the code of that release. From the repository's root:

git worktree add ../askonce-0.2.0 e7ba4cd    # 0.1.0 is f0cf5eb
PYTHONPATH=../askonce-0.2.0/src python -m tests.compat.make_stores 0.2.0
"""

import json
import lzma
import re
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

import askonce
from askonce import Cache
from askonce.stores import open_store
from tests.compat import workload
from tests.compat import workload_0_2 as newer
from tests.compat.workload import ANSWER, BARRED, MARKED_WRONG, QUESTION, REWORDED, SETTINGS
from tests.learner import traffic
from tests.servers.redis import Redis
from tests.support.upstream import Raw

VERSION = sys.argv[1]
FOLDER = Path(__file__).with_name(VERSION)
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


def use_what_0_2_added(url):
    """Returns a Responses hit, and the id of one that was deleted."""
    with Cache(url, **SETTINGS) as cache:
        cache.warm(newer.FAQ, scope=newer.FAQ_SCOPE, tags="help")
        wrong = cache.get(newer.INVOICE[0], newer.FAQ_SCOPE).entry_id
        assert cache.engine.replace_answer(wrong, lambda _: newer.CORRECTED) == 2
    with workload.gateway(url, newer.ARGUMENTS) as gateway:
        script = gateway.upstream.script
        for body, answer in newer.IN_CONTEXT.values():
            script.append(answer)
            newer.post(gateway, body).raise_for_status()
        newer.post(gateway, newer.PLAIN, origin=newer.ORIGIN).raise_for_status()
        newer.post(gateway, newer.PLAIN, key=newer.REFUSED_KEY).raise_for_status()
        script.append(Raw(b"{}", 401))
        assert newer.post(gateway, newer.KEPT, "responses", newer.REFUSED_KEY).status_code == 401
        _, hit, deleted = (newer.post(gateway, newer.KEPT, "responses").json() for _ in range(3))
        newer.on_response(gateway, "DELETE", deleted["id"]).raise_for_status()
    with closing(open_store(url)) as store:  # or the tests would pass for only 30 days
        records = [entry for entry in store.scan() if entry.kind == "record"]
        store.put([replace(each, expires=each.created + workload.CENTURY) for each in records])
    return {"response": hit, "deleted": deleted["id"]}


def fill(url):
    """Returns what the tests should find."""
    added = {} if VERSION == "0.1.0" else use_what_0_2_added(url)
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
    embeddings = hits["embeddings"].json()["data"]
    return {"stats": stats, "texts": texts, "embeddings": embeddings, **added}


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
    FOLDER.mkdir(exist_ok=True)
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
