"""Caches vectors one by one, so that a batch sends only what is missing."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace as changed

from askonce import values
from askonce.decorators import vectors
from askonce.decorators.layer import Args, Call, Keywords, Layer
from askonce.engine import Lineage, Miss, Request, Token, token
from askonce.errors import UnsupportedValueError
from askonce.kinds import Cause, Kind, Tier
from askonce.result import Result
from askonce.runtime.steps import Origin, Steps, blocking, run

# An input's text, or its hash if it is not text, and its scope.
Key: TypeAlias = tuple[str, Token]
# More vectors than this would hold up an event loop while they are unpacked.
_SMALL_BATCH = 32


class EmbeddingLayer(Layer):
    """The function takes one input and gives its vector, or a batch and gives theirs."""

    kind = Kind.EMBEDDING

    def comparable(self, value: bytes) -> Any:
        return vectors.as_vector(value)

    def hit_or_call(self, args: Args, kwargs: Keywords) -> Result | Call:
        found = super().hit_or_call(args, kwargs)
        return (
            found if isinstance(found, Call) else changed(found, value=vectors.unpack(found.value))
        )

    def serve(self, call: Call, fresh: bool = False) -> Steps[Result]:
        if not _is_one_input(call.subject):
            return (yield from _BatchCall(self, call, fresh).serve())
        result = yield from super().serve(call, fresh)
        return changed(result, value=vectors.unpack(result.value))

    def request(self, call: Call, fresh: bool = False) -> Request:
        if isinstance(call.subject, str):
            request = super().request(call, fresh)
            request.with_vector, request.teach = vectors.with_vector, False
            return request
        hashed = changed(call, subject=_hashed(call.subject), scope=token([call.scope, "hashed"]))
        return replace(super().request(hashed, fresh), exact_only=True)

    def settle(self, miss: Miss, value: object) -> Steps[Result]:
        packed = vectors.pack(value)
        return miss.settle(packed.data, keep=packed.sound)

    def invalidate(self, call: Call) -> Steps[None]:
        if _is_one_input(call.subject):
            yield from super().invalidate(call)
            return
        batch = _BatchCall(self, call, False)
        requests = [batch.request(key) for key in dict.fromkeys(batch.keys)]
        yield from blocking(self.cache.engine.invalidate, requests=requests)


class _BatchCall:
    """One call with many inputs. Its entries also record the container, so have their own scope."""

    def __init__(self, layer: EmbeddingLayer, call: Call, fresh: bool) -> None:
        self._layer = layer
        self._call = call
        self._fresh = fresh
        self._template = layer.request(changed(call, subject=""), fresh)
        self._texts = texts = token([call.scope, "batch"])
        hashes = token([call.scope, "hashed batch"])
        inputs = list(call.subject)
        self.keys = [(x, texts) if isinstance(x, str) else (_hashed(x), hashes) for x in inputs]
        self._inputs = dict(zip(self.keys, inputs, strict=True))
        self._results: dict[Key, Result] = {}

    def request(self, key: Key) -> Request:
        exact = self._template.exact_only or key[1] is not self._texts
        return replace(self._template, question=str.__str__(key[0]), scope=key[1], exact_only=exact)

    def serve(self) -> Steps[Result]:
        quick, version = self._layer.cache.engine.peek, self._template.version
        for key in () if self._fresh else self._inputs:
            if hit := quick((*key, version)):
                self._results[key] = hit
        if lacking := [key for key in self._inputs if key not in self._results]:
            requests = [self.request(key) for key in lacking]
            fetched = yield from self._layer.cache.engine.fetch_many(requests, self._embed)
            self._results |= zip(lacking, fetched, strict=True)
        data = [self._results[key].value for key in self.keys]
        if len(data) <= _SMALL_BATCH:
            return self._summary(vectors.unpack_batch(data))
        return self._summary((yield from blocking(vectors.unpack_batch, data)))

    def _embed(self, misses: list[Miss]) -> Steps[list[Result]]:
        """Call the function with only the inputs that missed."""
        layer, call = self._layer, self._call
        used = Lineage({miss.lineage for miss in misses})
        inputs = [self._inputs[miss.request.question, miss.request.scope] for miss in misses]
        batch = _like(call.subject, inputs)
        args, kwargs = layer.parameters.replaced(call.args, call.kwargs, layer.subject or "", batch)
        with layer.collecting(call, used):
            given = yield Origin(layer.origin(changed(call, args=args, kwargs=kwargs)))
        return (yield from blocking(self._settle, misses, given, used))

    def _settle(self, misses: list[Miss], given: Any, used: Lineage) -> list[Result]:
        container, results = vectors.container_of(given), []
        if len(given) != len(misses):
            raise UnsupportedValueError(
                f"{self._layer.label} gave {len(given)} vectors for {len(misses)} inputs"
            )
        for miss, vector in zip(misses, given, strict=True):
            packed = vectors.pack(vector, container)
            miss.lineage.inherit(used.tags, used.expires, used.storable)
            results.append(run(miss.settle(packed.data, keep=packed.sound)))
        return results

    def _summary(self, value: object) -> Result:
        results = self._results.values()
        hits, tiers = sum(result.hit for result in results), {result.tier for result in results}
        reason = f"{hits} of {len(results)} distinct inputs were cached."
        if blends := sum(result.blended for result in results):
            reason += f" Blends among them: {blends}."
        if hits < len(results):
            cause = Cause.FRESH if self._fresh else Cause.NEW
            return Result(False, value, None, reason, cause, blended=blends > 0)
        loosest = next((tier for tier in reversed(Tier) if tier in tiers), Tier.EXACT)
        return Result(True, value, loosest, reason, blended=blends > 0)


def _is_one_input(subject: Any) -> bool:
    if isinstance(subject, str | bytes | bytearray) or not isinstance(subject, Iterable):
        return True
    if not isinstance(subject, Sequence | np.ndarray):
        return False
    return len(subject) > 0 and isinstance(subject[0], Integral)


def _hashed(item: Any) -> str:
    if isinstance(item, bytes | bytearray):
        return "bytes_" + hashlib.sha256(item).hexdigest()
    if values.is_picture(item):
        return "picture_" + values.picture_digest(item).hex()
    tokens = np.asarray(item) if isinstance(item, Sequence | np.ndarray) else None
    if tokens is None or tokens.ndim != 1 or (tokens.size and tokens.dtype.kind not in "iu"):
        raise UnsupportedValueError(
            "an input to embed must be a picture, text, bytes or a list of tokens, "
            f"not {type(item).__name__}"
        )
    return "tokens_" + hashlib.sha256(tokens.astype("<i8").tobytes()).hexdigest()


def _like(batch: object, inputs: list[Any]) -> object:
    if isinstance(batch, np.ndarray):
        return np.asarray(inputs, dtype=batch.dtype)
    return tuple(inputs) if isinstance(batch, tuple) else inputs
