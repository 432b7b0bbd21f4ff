"""Miss diagnosis for the gateway: takes a planned request apart, and reads the stored findings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from askonce import values
from askonce.diagnosis.advice import SETTINGS, Advice, InForce, LostHits, foremost, rank
from askonce.diagnosis.diagnoser import UNKNOWN, Diagnoser, Difference, Missed, Part
from askonce.engine import Engine, answer_text
from askonce.gateway.config import Config, RouteSettings
from askonce.gateway.documents import Json, encode
from askonce.gateway.headers import identifying
from askonce.gateway.planning import Plan, digest
from askonce.gateway.protocols.base import without
from askonce.kinds import Cause
from askonce.match.judge import Judge, Verdict
from askonce.prompts.conversation import Turn, contents_of
from askonce.stores.base import Topic

# With these causes, a matching entry would not have been served either.
_NOT_LOST = (Cause.AUDIT, Cause.FRESH, Cause.STORE_UNAVAILABLE, Cause.ERROR)
_DAY = 86_400
_EVERY_REQUEST = "no pattern"


def diagnose(
    diagnoser: Diagnoser,
    plan: Plan,
    cause: Cause,
    at: float,
    expires: float | None,
    entry: str | None = None,
) -> tuple[Difference, ...]:
    """Why a request missed although its question is known. Empty if it is not known.

    Call it for every miss. `expires` and `entry` are those of the entry that its answer became.
    """
    if cause is Cause.SHADOW:
        return ()
    request, parts = plan.request, plan.parts
    prompt = "\n".join([*parts.instructions, *parts.template])
    _, _, searches = parts.conversation.divide()
    named = dict(_parts(plan))
    missed = Missed(
        request.question, request.scope, prompt, named, at, expires, entry, bool(searches)
    )
    found = diagnoser.diagnose(missed)
    if found and found[0].part is Part.EXPIRED and plan.envelope.options.ttl:
        found = Difference(Part.EXPIRED), UNKNOWN  # the client chose that life, not a setting
    # An answer that quotes its own ignored text is held back, though its entry is still there.
    held_back = parts.ignored and found == (Difference(Part.REMOVED),)
    wanted_newer = request.max_age is not None or request.must_miss
    return () if cause in _NOT_LOST or held_back or wanted_newer else found


def answers_agree(engine: Engine) -> Callable[[str, str], bool | None]:
    """Compares two entries' answers by their ids. It never calls a judge that charges."""
    judge = Judge(engine.encoder)

    def agree(one: str, other: str) -> bool | None:
        entries = engine.find_entries([bytes.fromhex(one), bytes.fromhex(other)])
        if not (entries[0] and entries[1]):
            return None
        if entries[0].answer and entries[0].answer == entries[1].answer:
            return True
        old, new = (
            judge.sketch(answer_text(values.decode(entry.value)), entry.question)
            for entry in filter(None, entries)
        )
        verdict = judge.compare(new, [old]) if old and new else Verdict.UNSURE
        return None if verdict is Verdict.UNSURE else verdict is Verdict.AGREE

    return agree


def route_name(route: RouteSettings) -> str:
    """What a route matches, as its file says it."""
    given = ((name, getattr(route, name)) for name in ("prefix", "path", "model"))
    return ", ".join(f'{name} = "{value}"' for name, value in given if value) or _EVERY_REQUEST


def current_advice(engine: Engine, config: Config) -> list[Advice]:
    """Rank the last day's diagnoses of all workers, less those that a setting has dealt with."""
    routes = {route_name(route): route for route in reversed(config.routes)}
    lost: dict[str, Counter[tuple[Difference, ...]]] = defaultdict(Counter)
    for note in engine.notes(Topic.DIAGNOSES):
        with suppress(msgspec.DecodeError):  # a newer node may know other causes
            found = msgspec.msgpack.decode(note, type=LostHits)
            settings = [SETTINGS[part] for part, _ in found.differences if part in SETTINGS]
            # A route's own value hides the gateway's, so that is the one to change.
            own = any(getattr(routes.get(found.route), name, None) is not None for name in settings)
            if config.clock() - found.at < _DAY:
                lost[found.route if own else ""][found.differences] += found.count

    def advice(name: str) -> list[Advice]:
        def value(setting: str) -> Any:
            own = getattr(routes.get(name), setting, None)
            return getattr(config, setting) if own is None else own

        headers = [*map(str.lower, value("ignore_headers"))]
        others = value("ignore_fields"), value("ignore_text"), value("share_between_users")
        return rank(lost[name], value("ttl"), InForce(headers, *others, name))

    return foremost(each for name in lost for each in advice(name))


def _parts(plan: Plan) -> Iterator[tuple[Difference, bytes | str]]:
    envelope, fields, turns = plan.envelope, plan.keyed(), plan.protocol.conversation_field
    yield Difference(Part.URL), plan.protocol.keyed_url(envelope.incoming.url)
    yield Difference(Part.NAMESPACE), envelope.options.namespace
    yield Difference(Part.VERSION), plan.request.version
    yield Difference(Part.USER), "\n".join(envelope.users) if plan.is_per_user else ""
    opening, earlier, searches = plan.parts.conversation.divide()
    passages = [passage.text for passage in plan.parts.passages]
    yield Difference(Part.PASSAGES), digest(passages, _said(searches))
    yield Difference(Part.HISTORY), digest(plan.parts.history, _said(opening + earlier))
    ignored = envelope.route.settings.ignore_headers or ()
    for header, value in (*identifying(envelope.incoming.headers, ignored), *plan.traits.headers):
        yield Difference(Part.HEADER, header.decode("latin-1")), value
    others = without(fields, turns, plan.protocol.instructions_field) | plan.traits.fields
    for name, given in others.items():
        inner: Json = {f"{name}.{k}": v for k, v in given.items()} if type(given) is dict else {}
        for path, leaf in (inner or {name: given}).items():
            yield Difference(Part.FIELD, path), encode(leaf)


def _said(turns: list[Turn]) -> list[str]:
    """What the turns say, without the ids that differ from call to call."""
    return [text for turn in turns for text in contents_of(turn.message)]
