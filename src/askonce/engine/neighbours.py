"""Shows the matcher the live entries of one scope."""

from collections.abc import Sequence
from functools import partial

from askonce import values
from askonce.engine.entries import Entries
from askonce.engine.indexer import Indexer
from askonce.engine.keys import Keys
from askonce.engine.request import Request
from askonce.match.decision import Ask, Candidate, Gist
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.stores.base import Entry


class Neighbourhood:
    """What every search needs. Without an indexer there is no semantic tier."""

    def __init__(
        self, entries: Entries, indexer: Indexer | None, reader: Reader, matcher: Matcher
    ) -> None:
        self.entries = entries
        self.indexer = indexer
        self.reader = reader
        self.matcher = matcher


class Neighbours:
    """The `Candidates` of one ask. The entry under the ask's own key is never among them."""

    def __init__(
        self,
        around: Neighbourhood,
        keys: Keys,
        request: Request,
        ask: Ask,
        own_key: bytes,
        made_since: float = 0.0,
        ending_by: float = float("inf"),
        least_stamp: int = 0,
    ) -> None:
        self._around = around
        self._keys = keys
        self._gist = request.gist
        self._ask = ask
        self._own_key = own_key
        self._made_since = made_since
        self._ending_by = ending_by
        self._least_stamp = least_stamp
        self.seen: dict[bytes, Entry] = {}

    def nearest(self, count: int, floor: float) -> list[Candidate]:
        around, scope = self._around, self._ask.scope
        if around.indexer is None:
            return []
        vector = around.matcher.locate(self._ask.question)
        pending = around.entries.newest_pending(scope)
        scores = dict(around.indexer.search(scope, vector, count + 1))
        for entry in pending:
            if entry.key not in scores and around.reader.encoder.fits(entry.question):
                located = around.matcher.locate(around.reader.question(entry.question))
                scores[entry.key] = float(located @ vector)
        keys = [key for key, score in scores.items() if score >= floor and key != self._own_key]
        keys = sorted(keys, key=scores.__getitem__, reverse=True)[:count]
        found = around.entries.get(keys)
        if gone := [key for key, entry in zip(keys, found, strict=True) if entry is None]:
            around.indexer.remove(scope, gone)
        return [self._candidate(e, scores[e.key]) for e in found if e and self._usable(e)]

    def worded(self, wordings: Sequence[bytes]) -> list[Candidate]:
        aliases = [self._keys.alias(self._ask.scope, wording) for wording in wordings]
        found = self._around.entries.find(aliases)
        return [self._candidate(entry) for entry in found if entry and self._usable(entry)]

    def _usable(self, entry: Entry) -> bool:
        return (
            entry.scope == self._ask.scope
            and entry.key != self._own_key
            and entry.alias is not None
            and entry.kind == self._ask.kind
            and entry.created >= self._made_since
            and entry.stamp >= self._least_stamp
            and entry.expires <= self._ending_by
        )

    def _candidate(self, entry: Entry, similarity: float = 0.0) -> Candidate:
        self.seen[entry.key] = entry
        question = self._around.reader.question(entry.question)
        return Candidate(entry.key, question, partial(self.gist_of, entry), similarity)

    def gist_of(self, entry: Entry) -> Gist:
        return self._gist(values.decode(entry.value))
