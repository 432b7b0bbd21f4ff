"""Turns an HTTP request into requests to the cache."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from askonce.base import BaseCache
from askonce.decorators.layer import scope_tag
from askonce.engine import Request
from askonce.errors import SettingError
from askonce.gateway import routes
from askonce.gateway.asgi import Headers, Refused
from askonce.gateway.config import Config
from askonce.gateway.documents import (
    Json,
    decode_object,
    digest,
    encode,
    encode_sorted,
    parse_request,
)
from askonce.gateway.headers import Options, identifying, read_options
from askonce.gateway.protocols import embeddings
from askonce.gateway.protocols.base import (
    MISSHAPEN,
    Conversation,
    Protocol,
    Uncacheable,
    Wishes,
    require_no_search,
    without,
)
from askonce.kinds import Kind
from askonce.replies import HIGHEST_TEMPERATURE, AnswerForm, text_of

_LONGEST_MODEL_NAME = 200


class Incoming(NamedTuple):
    url: str  # the upstream's
    headers: Headers
    body: bytes


class Plan(NamedTuple):
    incoming: Incoming
    protocol: Protocol
    request: Request
    wishes: Wishes
    model: str
    form: AnswerForm = AnswerForm()


class BatchPlan(NamedTuple):
    incoming: Incoming
    inputs: embeddings.Inputs
    requests: dict[str, Request]  # by text, without repeats
    model: str


class Planner:
    """Its methods return None for what must pass through: the upstream judges an odd request."""

    def __init__(self, cache: BaseCache, config: Config) -> None:
        self._cache = cache
        self._ignored = config.ignore_headers

    def answer(self, protocol: Protocol, incoming: Incoming) -> Plan | None:
        options = self._options(incoming)
        document = parse_request(incoming.body)
        try:
            require_no_search(document)
            if (document.get("temperature") or 0) > HIGHEST_TEMPERATURE:
                raise Uncacheable
            form = protocol.form(document)
            wishes, conversation = protocol.wishes(document), protocol.read(document)
            system = "\n".join(conversation.instructions)
            question, fields = _take_question(conversation, options.question)
        except (Uncacheable, *MISSHAPEN):
            return None
        caller, model = self._caller(incoming, options), _model(document, incoming)
        request = self._request(
            question,
            digest(caller, _canonical(protocol.keyed(document), protocol.conversation_field)),
            options,
            pool=digest(caller, model, system),
            gist=_gist,
            **fields,
        )
        return Plan(incoming, protocol, request, wishes, model, form)

    def batch(self, incoming: Incoming) -> BatchPlan | None:
        options = self._options(incoming)
        document = parse_request(incoming.body)
        try:
            inputs = embeddings.read(document)
        except (Uncacheable, *MISSHAPEN):
            return None
        scope = digest(self._caller(incoming, options), encode_sorted(inputs.keyed))
        fields = {"kind": Kind.EMBEDDING, "exact_only": True, "instructions": None}
        requests = {text: self._request(text, scope, options, **fields) for text in inputs.texts}
        return BatchPlan(incoming, inputs, requests, _model(document, incoming))

    def _options(self, incoming: Incoming) -> Options:
        options = read_options(incoming.headers)
        if options.namespace:
            options.tags.append(scope_tag(self._cache, options.namespace))
        return options

    def _caller(self, incoming: Incoming, options: Options) -> bytes:
        return digest(incoming.url, identifying(incoming.headers, self._ignored), options.namespace)

    def _request(self, question: str, scope: bytes, options: Options, **fields: Any) -> Request:
        try:
            request = self._cache.request(
                question,
                scope,
                ttl=options.ttl,
                tags=tuple(options.tags),
                fresh=options.fresh,
                store=options.store,
                max_age=options.max_age,
                **fields,
            )
        except SettingError as error:
            raise Refused(400, f"A header can't be used: {error}.") from None
        if options.version is not None:
            request.version = options.version
        return request


def _take_question(conversation: Conversation, named: str) -> tuple[str, Json]:
    """Cuts the question out of its request, which leaves the scope. Also gives the other texts."""
    *earlier, last = conversation.turns
    holding = [spot for spot in last if named and named in spot.text]
    spot = (holding or last)[-1]
    before, question, after = spot.text.rpartition(named) if holding else ("", spot.text, "")
    beside = [other.text for other in last if other is not spot]
    history = [other.text for turn in earlier for other in turn]
    spot.holder[spot.key] = [before, after]
    # What surrounds a question may be documents, or may say "translate this".
    around = [before, after, *beside] if holding else []
    return question, {
        "instructions": "\n".join([*conversation.instructions, *around]),
        "history": tuple(history if holding else history + beside),
        "material": (*conversation.material, *around),
        # Nothing says which of several texts is the question.
        "exact_only": conversation.exact_only or bool(beside and not holding),
    }


def _canonical(keyed: Json, conversation_field: str) -> list[object]:
    """The order of properties in a schema shapes the answer. Elsewhere it does not."""
    others = without(keyed, conversation_field)
    return [encode_sorted(keyed[conversation_field]), encode(sorted(others.items()))]


def _model(document: Json, incoming: Incoming) -> str:
    deployment = incoming.url.partition("/deployments/")[2].partition("/")[0]
    return str(document.get("model") or deployment)[:_LONGEST_MODEL_NAME]


def _gist(value: bytes) -> str:
    return text_of(decode_object(value))


def request_for(
    cache: BaseCache, config: Config, path: str, headers: Mapping[str, str], body: bytes
) -> Request:
    """The very request that a gateway with these settings makes of such a POST."""
    pairs = [(name.lower().encode(), value.strip().encode()) for name, value in headers.items()]
    protocol = routes.PROTOCOLS.get(routes.endpoint(path.partition("?")[0]) or "")
    try:
        incoming = Incoming(routes.upstream_url(config.upstream, path, pairs), pairs, body)
        plan = Planner(cache, config).answer(protocol, incoming) if protocol else None
    except Refused as refusal:
        raise SettingError(str(refusal)) from None
    if plan is None:
        raise SettingError(f"the gateway never caches an answer to such a request to {path}")
    return plan.request
