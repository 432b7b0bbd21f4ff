"""Random operations by several processes on one store, with kills, checked against their history.

    python -m tests.fleet.model_check STORE HISTORY_FILE SEED KILLS

Every answer has a name of its own, so the history tells where each hit came from and what had
been invalidated before it was asked for. The seed fixes each process's operations, though not how
they interleave.
"""

import json
import math
import os
import random
import signal
import sys
import time
import traceback
from collections import defaultdict
from pathlib import Path

from askonce import Cache, SettingError
from askonce.stores.base import user_tag

_PROCESSES = 3
_BYTES_BETWEEN_KILLS = 30_000
SCOPES, TAGS, USERS = ["acme", "globex", "initech"], ["prices", "stock", "law"], ["ann", "bob"]
# A wording, another spelling of it, and a rewording.
_WORDINGS = ["How do I {} my {}?", "how do i {} my {}", "How can I {} my {}?"]
_TOPICS = [("cancel", "order"), ("reset", "password"), ("change", "address"), ("pay", "bill")]


class Actor:
    """One process. It writes a line of the history for each thing that it does."""

    def __init__(self, cache, history, seed):
        self._cache, self._history, self._dice = cache, history, random.Random(seed)

    def run(self):
        steps = [self.get, self.compute, self.put, self.correct, self.invalidate, self.erase]
        while True:
            self.scope, self.topic = self._dice.choice(SCOPES), self._dice.randrange(len(_TOPICS))
            self.question = self._dice.choice(_WORDINGS).format(*_TOPICS[self.topic])
            self._dice.choices(steps, [50, 35, 4, 2, 5, 1])[0]()

    def _note(self, what, **facts):
        facts |= {"what": what, "by": os.getpid(), "at": time.monotonic()}
        os.write(self._history, json.dumps(facts).encode() + b"\n")

    def _answer(self, marks):
        """A new answer. It is noted before it can be served, and dated by `begun`."""
        answer = f"See article {''.join(self._dice.choices('bcdfghjklmnpqrstvwxz', k=12))}."
        self._note("made", answer=answer, scope=self.scope, topic=self.topic, marks=marks)
        return answer

    def _terms(self):
        """A request's tags, and the names of the invalidations that would end its answer."""
        tag, user = self._dice.choice(TAGS), self._dice.choice(USERS)
        marks = [tag, user, self.scope, self.question, "everything"]
        return [tag, user_tag("", user)], marks

    def _seen(self, began, result):
        if result.hit:
            where = {"scope": self.scope, "topic": self.topic, "tier": result.tier}
            self._note("hit", began=began, answer=result.value, **where)
        return result

    def get(self):
        return self._seen(time.monotonic(), self._cache.get(self.question, self.scope))

    def compute(self):
        def origin(_):
            self._note("begun", answer=(answer := self._answer(marks)))
            time.sleep(self._dice.choice([0, 0, 0.01]))  # so that invalidations overtake it
            return answer

        began, (tags, marks) = time.monotonic(), self._terms()
        self._seen(began, self._cache.get_or_compute(self.question, origin, self.scope, tags=tags))

    def put(self):
        tags, marks = self._terms()
        self._cache.put(self.question, answer := self._answer(marks), scope=self.scope, tags=tags)
        self._note("begun", answer=answer)

    def correct(self):
        if hit := self.get():
            began, new = time.monotonic(), self._answer([self.scope, "everything"])
            replaced = []
            try:
                correct = self._cache.engine.curator.correct_entry
                correct(hit.entry_id, lambda old: replaced.append(old) or new)
            except SettingError:  # it has gone meanwhile
                return
            self._note("begun", answer=new)
            self._note("corrected", began=began, mark=replaced[0])

    def invalidate(self):
        tag, hit = self._dice.choice(TAGS), self.get()
        ways = [(tag, {"tag": tag}), (self.question, {"question": self.question})]
        ways += [(hit.value, {"entry": hit.entry_id})] if hit else []
        self._end(*self._dice.choice(ways))

    def erase(self):
        user = self._dice.choice(USERS)
        ways = [(user, {"user": user}), (self.scope, {"scope": self.scope}), ("everything", None)]
        self._end(*self._dice.choices(ways, [4, 4, 1])[0])
        self._cache.flush()

    def _end(self, mark, how):
        began = time.monotonic()
        self._cache.invalidate(**how) if how else self._cache.clear()
        self._note("ended", began=began, mark=mark)


class History:
    """What the processes did, and what must follow from it."""

    def __init__(self, path):
        self.events = defaultdict(list)
        for line in Path(path).read_text().splitlines():
            self.events[(event := json.loads(line))["what"]].append(event)
        self._made = {event["answer"]: event for event in self.events["made"]}
        self._begun = {event["answer"]: event["at"] for event in self.events["begun"]}
        self._endings = defaultdict(list)
        for event in self.events["ended"] + self.events["corrected"]:
            self._endings[event["mark"]].append(event)

    def endings(self, answer):
        """The completed invalidations and corrections that apply to an answer."""
        begun, marks = self._begun.get(answer, math.inf), [answer, *self._made[answer]["marks"]]
        return [event for mark in marks for event in self._endings[mark] if event["began"] > begun]

    def wrong_hits(self, staleness):
        """Another process may take `staleness` seconds to hear of an invalidation."""
        for hit in self.events["hit"]:
            made = self._made[hit["answer"]]
            if (made["scope"], made["topic"]) != (hit["scope"], hit["topic"]):
                yield hit, made
            for ending in self.endings(hit["answer"]):
                if hit["began"] > ending["at"] + staleness * (hit["by"] != ending["by"]):
                    yield hit, ending

    def erased(self):
        """The answers whose text must have left the store."""
        return [a for a in self._made if any(e["what"] == "ended" for e in self.endings(a))]


def main(url, path, seed, kills):
    """The actors are forked from a cache that has loaded the model, so a new one starts at once."""
    dice, history = random.Random(seed), os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def start():
        own_seed = dice.getrandbits(64)
        if pid := os.fork():
            return pid
        try:
            Actor(cache, history, own_seed).run()
        finally:
            traceback.print_exc()
            os._exit(1)

    def kill(pid):
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL

    with Cache(url) as cache:
        cache.flush()
        cache.get("Is the dictionary loaded?")
        actors = [start() for _ in range(_PROCESSES)]
        try:
            for _ in range(int(kills)):
                goal, deadline = (
                    os.fstat(history).st_size + _BYTES_BETWEEN_KILLS,
                    time.monotonic() + 60,
                )
                while os.fstat(history).st_size < goal:
                    assert time.monotonic() < deadline, "the actors are stuck"
                    time.sleep(0.01)
                assert kill(actors.pop(dice.randrange(_PROCESSES))), "an actor failed"
                actors.append(start())
        finally:
            were_running = [kill(pid) for pid in actors]
        assert all(were_running), "an actor failed"


if __name__ == "__main__":
    main(*sys.argv[1:])
