"""Turns an HTTP request into requests to the cache."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from askonce.base import BaseCache
from askonce.engine import Miss, Request, token
from askonce.errors import SettingError
from askonce.gateway.anonymity import names_an_asker
from askonce.gateway.asgi import Headers, Refused, TooMuchToCache, parse_request
from askonce.gateway.config import Config
from askonce.gateway.documents import (
    Json,
    decode_object,
    encode,
    encode_sorted,
)
from askonce.gateway.headers import Options, bearer_of, identifying, personal, read_options
from askonce.gateway.protocols import vectors
from askonce.gateway.protocols.base import (
    ASKING_ABOUT_THE_PROMPT,
    MISSHAPEN,
    Protocol,
    ReplyOptions,
    Uncacheable,
    require_no_search,
    without,
)
from askonce.gateway.protocols.batch import BatchProtocol, Inputs
from askonce.gateway.protocols.endpoint import Endpoint
from askonce.gateway.protocols.table import endpoint_at, is_impersonal, provider_at
from askonce.gateway.routes import MatchedRoute, Router
from askonce.gateway.tags import namespace_tags, with_own_tags
from askonce.kinds import Cause
from askonce.match.context.items import Context
from askonce.prompts.parts import PromptParts, read_parts
from askonce.replies import HIGHEST_TEMPERATURE, AnswerForm, text_of
from askonce.result import Result
from askonce.settings import checked_version
from askonce.stores.base import user_tag

_LONGEST_NAME = 200


class Incoming(NamedTuple):
    """A request as it is sent upstream."""

    url: str  # the upstream's
    headers: Headers
    body: bytes

    @property
    def bearer(self) -> bytes:
        return bearer_of(self.headers, self.url.partition("?")[2])


class Envelope(NamedTuple):
    """What a request is, apart from its prompt."""

    incoming: Incoming
    route: MatchedRoute
    options: Options
    model: str
    caller: bytes  # a digest of the upstream, the headers that may name a caller, and the namespace
    users: tuple[str, ...]  # the end user's names
    owner_tags: tuple[str, ...]  # by which a namespace or an end user is erased


class Traits(NamedTuple):
    """What a request says about its asker, besides a name: a chat's id, a language, metadata."""

    headers: Headers
    fields: Json


@dataclass(slots=True)
class Plan:
    """A request for an answer."""

    envelope: Envelope
    protocol: Protocol
    request: Request
    parts: PromptParts
    context: Context | None
    reply_options: ReplyOptions
    form: AnswerForm
    is_sampled: bool  # it sets a temperature above 0
    is_per_user: bool  # its end user is part of its scope
    traits: Traits  # those that are part of its scope
    keyed: Callable[[], Json]  # the fields of the body that are part of its scope
    outcome: Result | Miss | None = None  # of its lookup


class BatchPlan(NamedTuple):
    """A request whose inputs are each cached by themselves."""

    envelope: Envelope
    protocol: BatchProtocol
    inputs: Inputs
    requests: dict[str, Request]  # by text, without repeats


class Bypass(NamedTuple):
    """A request that passes through, such as one whose shape the gateway does not know."""

    envelope: Envelope
    cause: Cause = Cause.BYPASSED


class Planner:
    """Makes each request's plan."""

    def __init__(self, cache: BaseCache, config: Config) -> None:
        self.router = Router(config)
        self._cache = cache

    def plan(self, target: str, headers: Headers, body: bytes) -> Plan | BatchPlan | Bypass:
        """Plans a POST. `target` is the path and query as they were sent. Raises `Refused`."""
        options = read_options(headers)
        endpoint = endpoint_at(self.router.split(target.partition("?")[0])[1])
        try:
            document = parse_request(body)
        except TooMuchToCache as large:
            return Bypass(self._envelope(target, endpoint, headers, body, options, large.document))
        envelope = self._envelope(target, endpoint, headers, body, options, document)
        try:
            if endpoint is None or not envelope.route.settings.cache:
                return Bypass(envelope)
            if isinstance(endpoint, BatchProtocol):
                return self._batch(envelope, endpoint, document)
            assert isinstance(endpoint, Protocol)
            if (endpoint.temperature(document) or 0) > HIGHEST_TEMPERATURE:
                return Bypass(envelope, Cause.RANDOM)
            return self._answer(envelope, endpoint, document, target)
        except (Uncacheable, *MISSHAPEN):
            return Bypass(envelope)

    def plan_for(self, path: str, headers: Mapping[str, str], body: bytes) -> Plan:
        """The plan that a gateway with these settings makes of such a request for an answer."""
        pairs = [(name.lower().encode(), value.strip().encode()) for name, value in headers.items()]
        try:
            plan = self.plan(path, pairs, body)
        except Refused as refusal:
            raise SettingError(str(refusal)) from None
        if not isinstance(plan, Plan):
            raise SettingError(f"the gateway never caches an answer to such a request to {path}")
        return plan

    def _envelope(
        self,
        target: str,
        endpoint: Endpoint | None,
        headers: Headers,
        body: bytes,
        options: Options,
        document: Json,
    ) -> Envelope:
        model = model_of(document, self.router.split(target.partition("?")[0])[1], headers)
        route = self.router.find(target, model)
        url = self.router.url(route, target, headers)
        users = _end_users(document, options)
        options.only_if_cached &= not route.settings.shadow
        tags = [*namespace_tags(self._cache, options.namespace)]
        tags += [user_tag(self._cache.engine.settings.secret, user) for user in users]
        named = identifying(headers, route.settings.ignore_headers or ())
        caller = digest(endpoint.keyed_url(url) if endpoint else url, named, options.namespace)
        incoming = Incoming(url, headers, body)
        return Envelope(incoming, route, options, model, caller, users, tuple(tags))

    def _answer(self, envelope: Envelope, protocol: Protocol, document: Json, target: str) -> Plan:
        require_no_search(document, protocol)
        route, form = envelope.route, protocol.form(document)
        reply_options = protocol.reply_options(document, target)
        is_sampled = bool(protocol.temperature(document))
        instructions = document.get("instructions")
        conversation = protocol.read(document)
        conversation.exact_only |= any(map(document.get, ASKING_ABOUT_THE_PROMPT))
        parts = read_parts(conversation, envelope.options.question, route.ignored_text)
        _require_allowed(route, [parts.question, *parts.history, *parts.screened["material"]])
        ignored_fields = route.settings.ignore_fields or ()
        asker, traits = _asker(envelope, protocol, document)

        def keyed() -> Json:
            fields = protocol.keyed(document)
            for path in ignored_fields:
                fields = _without_field(fields, path.split("."))
            return fields

        def scope() -> bytes:
            return digest(asker, _canonical(keyed(), protocol.conversation_field))

        # End users share evidence, even where they share no answers.
        pool = digest(envelope.caller, envelope.model, "\n".join(parts.instructions))
        request = self._request(
            parts.question, scope(), envelope, pool=pool, comparable=_comparable, **parts.screened
        )
        request.anonymous = _is_anonymous(envelope, traits)
        if form.json or form.forced:
            request.schema = without(document, protocol.conversation_field)
        # The FAQ of `warm --any-prompt` is nobody's personal answer, so all end users share it.
        turns, across_chats = conversation.turns, route.settings.history == "learned"
        is_plain = all(turn.only_text for turn in turns if turn.role == "user")
        asks = turns[-1].role == "user" and (across_chats or len(turns) == 1)
        if asks and is_plain and not (form.json or form.forced):
            request.faq_scope = digest("faq", envelope.caller, envelope.model)
        keyed_pool = digest(self._cache.engine.settings.secret, pool)
        context = parts.context(lambda: token(scope()), keyed_pool, across_chats=across_chats)
        request.context = context
        # A reply repeats these fields, which other callers' requests need not share.
        echo = {name: document.get(name) for name in (f.split(".")[0] for f in ignored_fields)}
        echo |= {"instructions": instructions} if context else {}
        reply_options = reply_options._replace(echo=echo | reply_options.echo)
        return Plan(
            envelope, protocol, request, parts, context, reply_options, form, is_sampled,
            asker is not envelope.caller, traits, keyed,
        )  # fmt: skip

    def _batch(self, envelope: Envelope, protocol: BatchProtocol, document: Json) -> BatchPlan:
        for path in envelope.route.settings.ignore_fields or ():
            document = _without_field(document, path.split("."))
        inputs = protocol.read(document)
        _require_allowed(envelope.route, [*inputs.texts, *inputs.material])
        scope = digest(envelope.caller, encode_sorted(inputs.keyed))
        fields = {"kind": protocol.kind, "exact_only": True, "instructions": None}
        fields |= {"material": inputs.material}
        if envelope.route.settings.blend_queries and inputs.is_query:
            fields |= {"exact_only": False, "teach": False}
            fields |= {"comparable": vectors.vector_of, "with_vector": vectors.with_vector}
        requests = {text: self._request(text, scope, envelope, **fields) for text in inputs.texts}
        return BatchPlan(envelope, protocol, inputs, requests)

    def _request(self, question: str, scope: bytes, envelope: Envelope, **fields: Any) -> Request:
        options, settings = envelope.options, envelope.route.settings
        try:
            request = self._cache.request(
                question,
                scope,
                ttl=options.ttl or settings.ttl,
                tags=options.tags,
                fresh=options.fresh,
                store=options.store,
                max_age=options.max_age,
                **fields,
            )
        except SettingError as error:
            raise Refused(400, f"A header can't be used: {error}.") from None
        tags = request.tags and with_own_tags(self._cache, envelope.incoming.bearer, request.tags)
        request.tags = (*tags, *dict.fromkeys(envelope.owner_tags))
        request.exact_only |= not settings.semantic
        request.shadow = bool(settings.shadow)
        grace = options.stale_if_error
        request.stale_if_error = settings.stale_if_error if grace is None else grace
        if (
            version := settings.version if options.version is None else options.version
        ) is not None:
            request.version = checked_version(version)
        return request


def digest(*parts: object) -> bytes:
    """Names a caller, a scope or a record by what sets it apart."""
    return hashlib.sha256(msgspec.msgpack.encode(parts)).digest()


def model_of(document: Json, path: str, headers: Headers) -> str:
    """`path` is without a route's prefix."""
    return str(provider_at(path, headers).model(document, path) or "")[:_LONGEST_NAME]


def _end_users(document: Json, options: Options) -> tuple[str, ...]:
    metadata = document.get("metadata")
    names = [document.get("user"), document.get("safety_identifier"), *options.users]
    names += [metadata.get("user_id")] if isinstance(metadata, dict) else []
    return tuple(str(name) for name in names if name not in (None, ""))


def _asker(envelope: Envelope, protocol: Protocol, document: Json) -> tuple[bytes, Traits]:
    """Whose answers a request may take: its caller's, or those of its own end user and traits.

    Only an upstream that is known to be impersonal is sure not to answer by them.
    """
    settings, (url, headers, _) = envelope.route.settings, envelope.incoming
    if settings.share_between_users or is_impersonal(url.partition("?")[0]):
        return envelope.caller, Traits([], {})
    fields = {name: document[name] for name in protocol.personal if document.get(name)}
    for path in ("metadata.user_id", *(settings.ignore_fields or ())) if fields else ():
        fields = _without_field(fields, path.split("."))
    traits = Traits(personal(headers, settings.ignore_headers or ()), fields)
    if traits.headers or fields:
        parts = envelope.users, traits.headers, encode_sorted(fields)
        return digest(envelope.caller, *parts), traits
    return digest(envelope.caller, envelope.users) if envelope.users else envelope.caller, traits


def _is_anonymous(envelope: Envelope, traits: Traits) -> bool:
    """Whether the upstream may know who asks, though the request's scope does not say."""
    settings, (url, headers, *_) = envelope.route.settings, envelope.incoming
    if envelope.options.namespace or is_impersonal(url.partition("?")[0]):
        return False
    if envelope.users and not settings.share_between_users:
        return False
    keyed = [*identifying(headers, settings.ignore_headers or ()), *traits.headers]
    return not names_an_asker(keyed, traits.fields)


def _require_allowed(route: MatchedRoute, texts: list[str]) -> None:
    if any(rule(text.encode()) for rule in route.bypass for text in texts):
        raise Uncacheable


def _without_field(document: Json, path: list[str]) -> Json:
    """The document without the field at this path.

    An object that only held the field goes too, so that it equals a request without either.
    """
    name, *rest = path
    if rest and not isinstance(document.get(name), dict):
        return document
    inner = _without_field(document[name], rest) if rest else None
    return document | {name: inner} if inner else without(document, name)


def _canonical(keyed: Json, conversation_field: str) -> list[object]:
    """The fields in a form to hash. Order is kept inside them, except in the conversation.

    The order of a schema's properties shapes the answer.
    """
    others = without(keyed, conversation_field)
    return [encode_sorted(keyed[conversation_field]), encode(sorted(others.items()))]


def _comparable(value: bytes) -> str:
    return text_of(decode_object(value))
