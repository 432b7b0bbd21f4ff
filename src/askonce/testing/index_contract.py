"""What every vector index must do, as tests.

Subclass `IndexContract` under a name that begins with `Test`, and give it an `index` fixture that
yields an empty index.
"""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from askonce.encoders.base import Vector, unit_rows
from askonce.indexes.base import Index, Point, pack

_HERE, _THERE = b"h" * 16, b"t" * 16
_WIDTH = 32


def _key(number: int) -> bytes:
    return number.to_bytes(16)


def _vector(number: int, width: int = _WIDTH) -> Vector:
    vector: Vector = unit_rows(np.random.default_rng(number).normal(size=(1, width)), 1)[0]
    return vector


def _point(number: int, scope: bytes = _HERE, expires: float | None = None) -> Point:
    return Point(scope, _key(number), pack(_vector(number)), expires or time.time() + 600)


class IndexContract:
    def settle(self) -> None:
        """Override to wait, if the index shows a write only after a while."""

    def _held(self, index: Index, scope: bytes = _HERE) -> list[int]:
        self.settle()
        return sorted(int.from_bytes(key) for key, _ in index.search(scope, _vector(0), 100))

    def test_an_empty_index_finds_nothing(self, index: Index) -> None:
        index.add([])
        index.remove(_HERE, [_key(1)])
        index.expire(time.time())
        assert not index.holds(_HERE)
        assert self._held(index) == []

    def test_scores_are_cosines_best_first(self, index: Index) -> None:
        rows = unit_rows([[0, 1], [1, 0], [-1, 0], [1, 1]], 4)
        index.add([_point(n)._replace(vector=pack(row)) for n, row in enumerate(rows)])
        self.settle()
        found = index.search(_HERE, rows[1], 4)
        assert [key for key, _ in found] == [_key(1), _key(3), _key(0), _key(2)]
        assert [score for _, score in found] == pytest.approx([1, 0.707, 0, -1], abs=0.01)

    def test_a_zero_vector_is_similar_to_nothing(self, index: Index) -> None:
        zero = np.zeros(_WIDTH, np.float32)
        index.add([_point(1), _point(2)._replace(vector=pack(zero))])
        self.settle()
        assert all(score < 0.01 for _, score in index.search(_HERE, zero, 2))
        assert dict(index.search(_HERE, _vector(1), 2)).get(_key(2), 0) < 0.01

    def test_finds_the_nearest_of_many(self, index: Index) -> None:
        index.add([_point(number) for number in range(300)])
        self.settle()
        for number in range(0, 300, 30):
            near = unit_rows([_vector(number) + 0.3 * _vector(1000 + number)], 1)[0]
            found = index.search(_HERE, near, 5)
            assert len(found) == 5
            assert found[0][0] == _key(number)

    def test_nothing_crosses_a_scope(self, index: Index) -> None:
        index.add([_point(1), _point(2), _point(2, _THERE), _point(3, _THERE)])
        index.remove(_THERE, [_key(1), _key(2)])
        assert (self._held(index), self._held(index, _THERE)) == ([1, 2], [3])
        assert index.holds(_HERE)
        assert not index.holds(b"x" * 16)

    def test_a_small_scope_is_found_beside_a_large_one(self, index: Index) -> None:
        index.add([*(_point(number) for number in range(300)), _point(999, _THERE)])
        assert self._held(index, _THERE) == [999]

    def test_scopes_may_differ_in_width(self, index: Index) -> None:
        wide = _vector(2, 48)
        index.add([_point(1), _point(2, _THERE)._replace(vector=pack(wide))])
        assert self._held(index) == [1]
        assert [key for key, _ in index.search(_THERE, wide, 3)] == [_key(2)]

    def test_the_last_point_of_a_key_replaces_the_others(self, index: Index) -> None:
        index.add([_point(1), _point(2)])
        index.add([_point(3)._replace(key=_key(1)), _point(4)._replace(key=_key(1))])
        assert self._held(index) == [1, 2]
        assert dict(index.search(_HERE, _vector(4), 1))[_key(1)] > 0.99

    def test_a_removed_key_is_gone_and_can_return(self, index: Index) -> None:
        index.add([_point(number) for number in range(40)])
        index.remove(_HERE, [_key(number) for number in range(1, 50)])
        assert self._held(index) == [0]
        index.remove(_HERE, [_key(0)])
        assert self._held(index) == []
        index.add([_point(1)])
        assert self._held(index) == [1]

    def test_points_expire_each_at_its_time(self, index: Index) -> None:
        now = time.time()
        index.add([_point(number, expires=now + 100) for number in range(40)])
        index.add([_point(1, expires=now + 200), _point(2, expires=math.inf)])
        index.add([_point(3, _THERE, now + 100)])
        index.expire(now + 50)
        assert self._held(index) == list(range(40))
        index.expire(now + 150)
        assert (self._held(index), self._held(index, _THERE)) == ([1, 2], [])
        assert not index.holds(_THERE)
        index.expire(now + 250)
        assert self._held(index) == [2]

    def test_clear_empties_every_scope(self, index: Index) -> None:
        index.add([_point(1), _point(2, _THERE)])
        index.clear()
        index.add([_point(3)])
        assert (self._held(index), self._held(index, _THERE)) == ([3], [])

    def test_threads_lose_nothing(self, index: Index) -> None:
        def work(number: int) -> None:
            index.add([_point(number), _point(100 + number)])
            index.search(_HERE, _vector(number), 3)
            index.remove(_HERE, [_key(100 + number)])

        index.add([_point(0)])
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(1, 24)))
        assert self._held(index) == list(range(24))
