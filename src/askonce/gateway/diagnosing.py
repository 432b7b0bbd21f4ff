"""Miss diagnosis for the gateway: takes a planned request apart, and reads the stored findings."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from askonce.diagnosis.advice import Advice, LostHits, rank
from askonce.diagnosis.diagnoser import Diagnoser, Difference, Missed, Part
from askonce.engine import Engine
from askonce.gateway.config import Config
from askonce.gateway.documents import Json, encode
from askonce.gateway.headers import identifying
from askonce.gateway.planning import Plan, digest
from askonce.gateway.protocols.base import without
from askonce.kinds import Cause
from askonce.stores.base import Topic

# With these causes, a matching entry would not have been served either.
_NOT_LOST = (Cause.AUDIT, Cause.FRESH, Cause.STORE_UNAVAILABLE, Cause.ERROR)
_DAY = 86_400
_INSTRUCTION_ROLES = ("system", "developer")


def diagnose(
    diagnoser: Diagnoser, plan: Plan, cause: Cause, at: float, expires: float | None
) -> tuple[Difference, ...]:
    """Why a request missed although its question is known. Empty if it is not known.

    Call it for every miss. `expires` is that of the entry that the miss's answer became.
    """
    if cause is Cause.SHADOW:
        return ()
    request, parts = plan.request, plan.parts
    prompt = "\n".join([*parts.instructions, *parts.template])
    missed = Missed(request.question, request.scope, prompt, dict(_parts(plan)), at, expires)
    found = diagnoser.diagnose(missed)
    # An answer that quotes its own ignored text is held back, though its entry is still there.
    held_back = parts.ignored and found == (Difference(Part.REMOVED),)
    wanted_newer = request.max_age is not None or request.must_miss
    return () if cause in _NOT_LOST or held_back or wanted_newer else found


def current_advice(engine: Engine, config: Config) -> list[Advice]:
    """Rank the last day's diagnoses of all workers, less those that a setting has dealt with."""
    ignored = {*map(str.lower, config.ignore_headers), *config.ignore_fields, *config.ignore_text}
    lost: Counter[tuple[Difference, ...]] = Counter()
    for note in engine.notes(Topic.DIAGNOSES):
        with suppress(msgspec.DecodeError):  # a newer node may know other causes
            found = msgspec.msgpack.decode(note, type=LostHits)
            dealt_with = any(
                name in ignored or (part is Part.USER and config.share_between_users)
                for part, name in found.differences
            )
            if config.clock() - found.at < _DAY and not dealt_with:
                lost[found.differences] += found.count
    return rank(lost, config.ttl)


def _parts(plan: Plan) -> Iterator[tuple[Difference, bytes | str]]:
    envelope, fields, turns = plan.envelope, plan.keyed(), plan.protocol.conversation_field
    yield Difference(Part.URL), plan.protocol.keyed_url(envelope.incoming.url)
    yield Difference(Part.NAMESPACE), envelope.options.namespace
    yield Difference(Part.VERSION), plan.request.version
    yield Difference(Part.USER), "\n".join(envelope.users) if plan.is_per_user else ""
    yield Difference(Part.PASSAGES), "\n".join(passage.text for passage in plan.parts.passages)
    yield Difference(Part.HISTORY), digest(plan.parts.history, _replies(fields[turns]))
    ignored = envelope.route.settings.ignore_headers or ()
    for header, value in (*identifying(envelope.incoming.headers, ignored), *plan.traits.headers):
        yield Difference(Part.HEADER, header.decode("latin-1")), value
    others = without(fields, turns, plan.protocol.instructions_field) | plan.traits.fields
    for name, given in others.items():
        inner: Json = {f"{name}.{k}": v for k, v in given.items()} if type(given) is dict else {}
        for path, leaf in (inner or {name: given}).items():
            yield Difference(Part.FIELD, path), encode(leaf)


def _replies(messages: object) -> bytes:
    """The turns of the assistant and of tools."""
    # A question given as plain text leaves only the texts around it.
    listed = [m for m in messages if isinstance(m, dict)] if isinstance(messages, list) else []
    return encode([m for m in listed if m.get("role") not in ("user", *_INSTRUCTION_ROLES)])
