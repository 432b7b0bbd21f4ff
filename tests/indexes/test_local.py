import math
import random
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from askonce.encoders.base import unit_rows
from askonce.indexes import local
from askonce.indexes.base import Point, pack
from askonce.indexes.graph import HnswGraph
from askonce.indexes.local import LocalIndex
from askonce.testing.index_contract import IndexContract

SCOPE, OTHER = b"s" * 16, b"o" * 16
VECTORS = unit_rows(np.random.default_rng(0).normal(size=(6000, 24)), 6000)


def points(numbers, scope=SCOPE):
    """Point n expires at time n."""
    return [Point(scope, n.to_bytes(16), pack(VECTORS[n]), n) for n in numbers]


def nearest(index, number, scope=SCOPE, count=1):
    return [int.from_bytes(key) for key, _ in index.search(scope, VECTORS[number], count)]


@pytest.fixture
def early_graphs(monkeypatch):
    monkeypatch.setattr(local, "LARGEST_FLAT", 20)


class TestSmallScopes(IndexContract):
    @pytest.fixture
    def index(self):
        return LocalIndex()


class TestLargeScopes(IndexContract):
    @pytest.fixture
    def index(self, monkeypatch):
        monkeypatch.setattr(local, "LARGEST_FLAT", 0)
        index = LocalIndex()
        self.settle = index.wait_for_graphs
        return index


def test_a_scope_grows_into_a_graph_and_shrinks_back():
    index = LocalIndex()
    index.add(points(range(3000)))
    for _ in ("while the graph is built", "afterwards"):
        assert len(index) == 3000
        assert all(nearest(index, n) == [n] for n in range(0, 3000, 50))
        index.wait_for_graphs()
    index.expire(2989.5)
    assert sorted(nearest(index, 0, count=50)) == list(range(2990, 3000))
    assert index.search(SCOPE, VECTORS[2995], 1)[0][1] == pytest.approx(1, abs=0.002)
    index.expire(math.inf)
    assert (len(index), index.holds(SCOPE)) == (0, False)


def test_searches_and_removals_go_on_while_a_graph_is_built(early_graphs, monkeypatch):
    index, add, seen = LocalIndex(), HnswGraph.add, []

    def interrupted(graph, rows):
        seen.extend(nearest(index, 3))
        index.remove(SCOPE, [(3).to_bytes(16)])
        add(graph, rows)

    monkeypatch.setattr(HnswGraph, "add", interrupted)
    index.add(points(range(30)))
    index.wait_for_graphs()
    assert seen == [3]
    assert sorted(nearest(index, 3, count=50)) == [n for n in range(30) if n != 3]


def test_any_sequence_of_changes_leaves_what_a_set_would_hold(early_graphs, tmp_path):
    dice, index, held = random.Random(1), LocalIndex(), set()
    for step in range(300):
        some = dice.sample(range(200), dice.randrange(25))
        if step % 3:
            index.add(points(some))
            held.update(some)
        else:
            index.remove(SCOPE, [n.to_bytes(16) for n in some])
            held.difference_update(some)
        if step % 40 == 39:
            now = dice.randrange(150, 200)
            index.expire(now)
            held = {n for n in held if n > now}
        if step % 7 == 0:
            index.wait_for_graphs()
        if step % 70 == 69:
            index.save(tmp_path, b"")
            index, _ = LocalIndex.load(tmp_path)
        found = nearest(index, step, count=200)
        assert len(index) == len(held)
        assert held.issuperset(found)
        assert len(set(found)) == len(found) >= 0.95 * len(held)


def test_size_levels_off_under_churn(early_graphs, tmp_path):
    index, sizes = LocalIndex(), []
    for start in range(0, 6000, 100):
        index.add(points(range(start, start + 100)))
        index.wait_for_graphs()
        index.expire(start - 400.5)
        if start in (1000, 5900):
            index.save(tmp_path, b"")
            sizes.append(sum(path.stat().st_size for path in tmp_path.iterdir()))
    assert sizes[1] < 1.1 * sizes[0]
    assert sum(nearest(index, n) == [n] for n in range(5500, 6000)) >= 490


def test_one_entry_scopes_are_cheap_and_leave_nothing():
    index = LocalIndex()
    lonely = [point._replace(scope=point.key) for point in points(range(5000))]
    tracemalloc.start()
    index.add(lonely)
    used, _ = tracemalloc.get_traced_memory()
    index.expire(math.inf)
    left, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used / 5000 < 600 and left / 5000 < 100


def test_another_width_never_meets_the_old_vectors():
    index = LocalIndex()
    index.add(points(range(3)))
    assert index.search(SCOPE, VECTORS[0][:12], 3) == []


def saved(folder, note=b"note"):
    index = LocalIndex()
    index.add(points(range(100)) + points([7], OTHER))
    index.wait_for_graphs()
    index.save(folder, note)


def test_a_snapshot_restores_points_expiries_and_note(early_graphs, tmp_path):
    folder = tmp_path / "index"
    assert LocalIndex.load(folder) is None
    saved(folder)
    assert not any(path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()])
    index, note = LocalIndex.load(folder)
    assert (note, nearest(index, 5), nearest(index, 5, OTHER)) == (b"note", [5], [7])
    index.add(points([200]))
    index.expire(49.5)
    assert (len(index), nearest(index, 200)) == (51, [200])


def test_an_old_snapshot_is_brought_up_to_date_without_a_rebuild(early_graphs, tmp_path):
    saved(tmp_path)
    index, _ = LocalIndex.load(tmp_path)
    index.add(points(range(50, 110)))
    index.retain({point.key for point in points(range(50, 110))})
    assert sorted(nearest(index, 0, count=200)) == list(range(50, 110))
    assert (index.unsaved, index.holds(OTHER)) == (10, False)


def test_a_large_scope_is_saved_only_when_searches_may_pause(early_graphs, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "LARGEST_QUICK_SAVE", 100 * 24)
    index = LocalIndex()
    for count, may_pause, kept in [(100, False, 100), (101, False, 100), (101, True, 101)]:
        index.add(points(range(count)))
        index.save(tmp_path, b"", may_pause=may_pause)
        assert len(LocalIndex.load(tmp_path)[0]) == kept


def test_a_damaged_snapshot_is_none(early_graphs, tmp_path):
    saved(tmp_path)
    [path] = tmp_path.glob("*.bin")
    whole = path.read_bytes()
    flipped = whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]
    for damaged in (b"", b"\0" * 4, b"\0" * 64, whole[:-1], whole[: len(whole) // 2], flipped):
        path.write_bytes(damaged)
        assert LocalIndex.load(tmp_path) is None


SAVER = """
import pathlib, sys
from askonce.indexes.local import LocalIndex, Point
folder, size, index = pathlib.Path(sys.argv[1]), int(sys.argv[2]), LocalIndex()
index.add([Point(b"s" * 16, n.to_bytes(16), b"\\1" * 64, 1.0) for n in range(size)])
for _ in range(40):
    index.save(folder, b"%d" % size)
    loaded, note = LocalIndex.load(folder)
    assert len(loaded) == int(note)
"""


def test_processes_save_and_load_at_once(tmp_path):
    saved(tmp_path, b"101")

    def run(size):
        return subprocess.run([sys.executable, "-c", SAVER, tmp_path, size]).returncode

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, ["300", "600", "900"])) == [0, 0, 0]


def test_the_model_can_load_after_a_graph():
    script = "import askonce.indexes.graph, askonce.encoders.minilm"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
