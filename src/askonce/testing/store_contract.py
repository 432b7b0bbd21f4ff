"""What every store must do. To check a back end, subclass `StoreContract` in a pytest module:

class TestMyStore(StoreContract):
    @pytest.fixture
    def store(self):
        with contextlib.closing(open_store(f"redis://localhost?prefix={uuid.uuid4()}")) as store:
            yield store

Each test needs an empty store. Also give a `peer` fixture, a second connection to the same data,
if several processes can share the store.
"""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from askonce.stores import excerpts
from askonce.stores.base import (
    EVERYTHING,
    RECORD,
    Change,
    ChangeLog,
    Daily,
    Entry,
    Leases,
    Position,
    Store,
    Tombstone,
    Topic,
    answer_tombstone,
    key_tombstone,
    scope_tombstone,
    tag_tombstone,
)

_THREADS = 4


def entry_at(position: Position, **fields: Any) -> Entry:
    """An entry with a random key, whose computation began at this position."""
    now = time.time()
    usual: dict[str, Any] = {
        "key": os.urandom(16),
        "scope": bytes(16),
        "value": b"an answer",
        "created": now,
        "expires": now + 600,
        "epoch": position.epoch,
        "start_sequence": position.number,
        "revision": random.getrandbits(63),
    }
    return Entry(**usual | fields)


def written_to(store: Store, **fields: Any) -> Entry:
    """Store an entry that was computed just now."""
    entry = entry_at(store.head().position, **fields)
    store.put([entry])
    return entry


def _log(store: Store) -> ChangeLog:
    return store.log or pytest.skip("this store has no change log")


def _leases(store: Store) -> Leases:
    return store.leases or pytest.skip("this store has no leases")


def _changes_since(log: ChangeLog, position: Position) -> list[tuple[int, Change]]:
    changes = log.read(position)
    assert changes is not None
    return changes.changes + (_changes_since(log, changes.position) if changes.more else [])


class StoreContract:
    @pytest.fixture
    def peer(self, store: Store) -> Store:
        return store

    def test_all_see_one_salt_and_epoch(self, store: Store, peer: Store) -> None:
        assert store.head() == peer.head()
        assert len(store.head().salt) >= 16

    def test_an_entry_comes_back_whole(self, store: Store, peer: Store) -> None:
        entry = written_to(
            store,
            value=bytes(range(256)) + b"\r\nEND\r\n",
            question="如何退货？",
            alias=os.urandom(16),
            pool=os.urandom(16),
            tags=("doc 1\r\n", "{文档}"),
            space="space",
            vector=os.urandom(256),
            seconds=1.5,
            model="model",
            input_tokens=3,
            output_tokens=4,
            realm=os.urandom(16),
            wording=os.urandom(16),
        )
        assert peer.get([entry.key]) == [entry]

    @pytest.mark.parametrize("size", [0, 300_000])
    def test_values_may_be_empty_or_large(self, store: Store, size: int) -> None:
        entry = written_to(store, value=os.urandom(size))
        assert store.get([entry.key]) == [entry]

    def test_a_batch_keeps_its_order_gaps_and_repeats(self, store: Store) -> None:
        position = store.head().position
        entries = [entry_at(position) for _ in range(130)]
        store.put(entries)
        keys = [os.urandom(16), *(entry.key for entry in entries), entries[0].key]
        assert store.get(keys) == [None, *entries, entries[0]]

    def test_empty_batches_do_nothing(self, store: Store) -> None:
        entry = written_to(store)
        store.put([])
        store.invalidate([])
        assert (store.get([]), store.find([]), store.get([entry.key])) == ([], [], [entry])

    def test_the_last_write_of_a_key_wins(self, store: Store, peer: Store) -> None:
        key = written_to(store).key
        newer = [entry_at(store.head().position, key=key, value=value) for value in (b"2", b"3")]
        store.put(newer)
        assert peer.get([key]) == newer[1:]

    def test_an_alias_finds_its_newest_entry(self, store: Store, peer: Store) -> None:
        alias = os.urandom(16)
        written_to(store, alias=alias)
        newest = written_to(store, alias=alias)
        assert peer.find([os.urandom(16), alias, newest.key]) == [None, newest, None]

    def test_an_entry_that_lost_its_alias_is_not_found_by_it(self, store: Store) -> None:
        alias = os.urandom(16)
        written_to(store, key=written_to(store, alias=alias).key)
        assert store.find([alias]) == [None]

    @pytest.mark.parametrize("by", ["tag", "key", "alias", "wording", "scope", "realm"])
    def test_a_tombstone_kills_its_bearers_only(self, store: Store, peer: Store, by: str) -> None:
        name = os.urandom(16)
        fields: dict[str, Any] = {"tags": ("other", "a b")} if by == "tag" else {by: name}
        fields = {"alias": os.urandom(16)} | fields
        tombstones = {
            "tag": tag_tombstone("a b"),
            "scope": scope_tombstone(name),
            "realm": scope_tombstone(name),
        }
        doomed, spared = written_to(store, **fields), written_to(store, tags=("other",))
        store.invalidate([tag_tombstone("unused"), tombstones.get(by, key_tombstone(name))])
        peer.head()
        for reader in (store, peer):
            assert reader.get([doomed.key, spared.key]) == [None, spared]
            assert reader.find([fields["alias"]]) == [None]
        assert list(peer.scan()) == [spared]

    @pytest.mark.parametrize("tombstone", [tag_tombstone("doc"), EVERYTHING])
    def test_a_tombstone_beats_earlier_computations(
        self, store: Store, peer: Store, tombstone: str
    ) -> None:
        stored = written_to(store, tags=("doc",))
        slow = entry_at(store.head().position, tags=("doc",))
        peer.invalidate([tombstone])
        fresh = written_to(peer, tags=("doc",))
        store.put(
            [
                slow,
                entry_at(Position(slow.epoch, slow.start_sequence), key=fresh.key, tags=("doc",)),
            ]
        )
        assert peer.get([stored.key, slow.key, fresh.key]) == [None, None, fresh]

    def test_a_tombstone_spares_computations_that_do_not_bear_it(self, store: Store) -> None:
        slow = entry_at(store.head().position, tags=("kept",))
        store.invalidate([tag_tombstone("doc")])
        store.put([slow])
        assert store.get([slow.key]) == [slow]

    def test_a_tombstone_can_be_made_again(self, store: Store) -> None:
        for _ in range(3):
            entry = written_to(store, tags=("doc",))
            assert store.get([entry.key]) == [entry]
            store.invalidate([tag_tombstone("doc")])
            assert store.get([entry.key]) == [None]

    def test_an_entry_that_expires_at_0_removes_the_value(self, store: Store, peer: Store) -> None:
        key = written_to(store, value=b"text").key
        written_to(store, key=key, value=b"", expires=0.0)
        assert not any(entry and entry.value for entry in peer.get([key]))

    def test_an_entry_of_another_epoch_is_not_stored(self, store: Store) -> None:
        entry = written_to(store, epoch=store.head().position.epoch + 1)
        assert store.get([entry.key]) == [None]

    def test_scan_gives_each_entry_once(self, store: Store, peer: Store) -> None:
        position = store.head().position
        entries = [entry_at(position, alias=os.urandom(16)) for _ in range(120)]
        store.put(entries)
        assert sorted(e.key for e in peer.scan()) == sorted(e.key for e in entries)

    def test_concurrent_writes_and_tombstones_all_count(self, store: Store, peer: Store) -> None:
        def work(number: int) -> tuple[Entry, Entry]:
            writer = (store, peer)[number % 2]
            doomed = written_to(writer, tags=(str(number),))
            writer.invalidate([tag_tombstone(str(number))])
            return doomed, written_to(writer)

        store.head()
        with ThreadPoolExecutor(_THREADS) as pool:
            pairs = list(pool.map(work, range(3 * _THREADS)))
        store.head()
        assert store.get([doomed.key for doomed, _ in pairs]) == [None] * len(pairs)
        assert store.get([kept.key for _, kept in pairs]) == [kept for _, kept in pairs]

    def test_the_log_tells_changes_in_order(self, store: Store, peer: Store) -> None:
        log, start = _log(peer), peer.head().position
        entry = written_to(store, alias=os.urandom(16), space="space", vector=b"vector")
        store.invalidate([tag_tombstone("doc")])
        log.wait(start, 30)
        changes = _changes_since(log, start)
        assert [change for _, change in changes] == [
            entry.written(),
            Tombstone(tag_tombstone("doc")),
        ]
        assert start.number < changes[0][0] < changes[1][0] == peer.head().position.number
        assert _changes_since(log, peer.head().position) == []
        assert _changes_since(log, start) == changes

    def test_a_long_log_is_read_without_gaps(self, store: Store) -> None:
        log, start = _log(store), store.head().position
        tombstones = [tag_tombstone(str(number)) for number in range(2_500)]
        store.invalidate(tombstones)
        assert [change for _, change in _changes_since(log, start)] == list(
            map(Tombstone, tombstones)
        )

    def test_the_log_refuses_another_epoch(self, store: Store) -> None:
        epoch, number = store.head().position
        assert _log(store).read(Position(epoch + 1, number)) is None

    def test_an_index_is_rebuilt_from_live_entries_with_an_alias(self, store: Store) -> None:
        log = _log(store)
        indexed = written_to(store, alias=os.urandom(16), space="space", vector=b"vector")
        written_to(store)
        written_to(store, alias=os.urandom(16), tags=("doc",))
        store.invalidate([tag_tombstone("doc")])
        assert list(log.written()) == [indexed.written()]

    def test_all_read_a_journal_in_one_order(self, store: Store, peer: Store) -> None:
        store.journal.append(Topic.TRAINING_EVENTS, [b"1", b"\x00"])
        peer.journal.append(Topic.TRAINING_EVENTS, [b"3"])
        records = store.journal.read(Topic.TRAINING_EVENTS, 0, 10)
        assert [record for _, record in records] == [b"1", b"\x00", b"3"]
        assert 0 < records[0][0] < records[1][0] < records[2][0]
        assert peer.journal.read(Topic.TRAINING_EVENTS, records[0][0], 1) == records[1:2]
        assert peer.journal.read(Topic.TRAINING_EVENTS, records[2][0], 10) == []
        assert peer.journal.read(Topic.HITS, 0, 10) == []

    def test_numbers_rise_after_a_journal_is_erased(self, store: Store) -> None:
        store.journal.append(Topic.CORRECTIONS, [b"old"])
        [(number, _)] = store.journal.read(Topic.CORRECTIONS, 0, 10)
        store.journal.erase(Topic.CORRECTIONS)
        store.journal.append(Topic.CORRECTIONS, [b"new"])
        [(later, record)] = store.journal.read(Topic.CORRECTIONS, 0, 10)
        assert later > number
        assert record == b"new"

    def test_excerpts_die_like_entries_and_a_purge_deletes_them(
        self, store: Store, peer: Store
    ) -> None:
        before = store.head().position
        doomed, spared = (
            excerpts.Excerpt(before, [tag_tombstone(tag)], tag.encode()) for tag in "ab"
        )
        excerpts.add(store, Topic.HITS, [doomed, spared, doomed])
        peer.invalidate([tag_tombstone("a")])
        excerpts.add(store, Topic.HITS, [doomed])
        [(number, data)] = excerpts.read(store, Topic.HITS)
        assert data == b"b"
        peer.purge()
        assert [number for number, _ in store.journal.read(Topic.HITS, 0, 10)] == [number]

    def test_a_purge_spares_the_living(self, store: Store, peer: Store) -> None:
        written_to(store, tags=("doc",))
        store.invalidate([tag_tombstone("doc")])
        spared = written_to(store, tags=("doc",))
        store.purge()
        assert list(peer.scan()) == [spared]

    def test_tallies_add_up(self, store: Store, peer: Store) -> None:
        minute = int(time.time() // 60)
        store.tally.add(minute - 2, {"hits": 1, "模型 a": 2**40})
        peer.tally.add(minute, {"hits": 2})
        store.tally.add(minute, {"hits": 4})
        assert peer.tally.totals() == {"hits": 7, "模型 a": 2**40}
        assert peer.tally.by_minute(minute - 1, minute) == {minute: {"hits": 6}}

    def test_days_add_up(self, store: Store, peer: Store) -> None:
        day = int(time.time() // 86_400)
        store.tally.add_daily(Daily.USAGE, day - 90, {"hits": 1})
        peer.tally.add_daily(Daily.USAGE, day, {"hits": 2})
        store.tally.add_daily(Daily.USAGE, day, {"hits": -1, "模型 a": 3})
        store.tally.add_daily(Daily.ENTRIES, day, {"hits": 8})
        found = peer.tally.by_day(Daily.USAGE, day - 90, day)
        assert found == {day - 90: {"hits": 1}, day: {"hits": 1, "模型 a": 3}}
        assert peer.tally.totals() == {}

    def test_the_bearers_of_tombstones_are_found(self, store: Store) -> None:
        tagged, saying = written_to(store, tags=("a",)), written_to(store, answer=b"digest")
        written_to(store, tags=("b",), answer=b"digest", scope=os.urandom(16))
        written_to(store, kind=RECORD, dies_with=(tag_tombstone("a"),))
        named = [tag_tombstone("a"), answer_tombstone(saying.scope, b"digest")]
        assert {entry.key for entry in store.bearers(named)} == {tagged.key, saying.key}
        store.invalidate(named)
        assert (store.bearers(named), len(store.bearers([EVERYTHING]))) == ([], 1)

    def test_a_lease_has_one_holder(self, store: Store, peer: Store) -> None:
        mine, theirs, key = _leases(store), _leases(peer), os.urandom(16)
        assert mine.take(key, b"me", 600)
        assert mine.take(key, b"me", 600)
        theirs.renew([key], b"them", 0)
        assert not theirs.take(key, b"them", 600)
        mine.renew([os.urandom(16), key], b"me", 0)
        assert theirs.take(key, b"them", 600)

    def test_a_lease_is_renewed(self, store: Store, peer: Store) -> None:
        key = os.urandom(16)
        assert _leases(store).take(key, b"me", 600)
        _leases(store).renew([key], b"me", 900)
        assert not _leases(peer).take(key, b"them", 600)

    def test_a_lease_lapses(self, store: Store, peer: Store) -> None:
        key = os.urandom(16)
        assert _leases(store).take(key, b"me", 0.05)
        time.sleep(0.1)
        assert _leases(peer).take(key, b"them", 600)
