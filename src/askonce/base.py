"""What `Cache` and `AsyncCache` have in common: settings, and each operation as steps."""

import inspect
import weakref
from collections.abc import Callable, Iterable
from enum import Enum
from functools import partial
from hashlib import sha256
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias

from askonce import values
from askonce.engine import Engine, Request, Token, computing, depend_on, token
from askonce.errors import SettingError
from askonce.kinds import Tier
from askonce.prompts.arguments import parts_of
from askonce.result import Result
from askonce.runtime.steps import Steps
from askonce.settings import Settings, checked_tags, checked_ttl, checked_version
from askonce.stores.base import user_tag

P = ParamSpec("P")

Tags: TypeAlias = str | Iterable[str]
History: TypeAlias = Iterable[object]  # earlier messages, each with a role and text as its content
Passages: TypeAlias = Iterable[object]  # texts or documents

_IN_CONTEXT = "askonce: a scope with earlier turns or passages"


class Unset(Enum):
    """The value of an argument that was not given, where None means the default scope."""

    UNSET = "unset"


def document_tag(document: str | int) -> str:
    """The tag of the retrievals that hold a document: its id as text."""
    return str(document)


def _takes(
    settings: Callable[P, Settings],
) -> Callable[[Any], Callable[Concatenate[Any, P], None]]:
    """Shows type checkers and `help` the fields of `Settings` as a method's parameters."""

    def decorate(method: Any) -> Any:
        own = inspect.signature(method)
        fields = inspect.signature(settings).parameters.values()
        keywords = [f.replace(kind=f.KEYWORD_ONLY, annotation=f.empty) for f in fields]
        method.__signature__ = own.replace(parameters=[*own.parameters.values()][:2] + keywords[1:])
        return method

    return decorate


class BaseCache:
    """Holds a cache's engine and version, and checks its callers' arguments."""

    @_takes(Settings)
    def __init__(self, store: object = "memory://", **settings: Any) -> None:
        """See docs/settings.md. No model is loaded and no server reached until they are needed."""
        self.engine: Engine = Engine(Settings(store, **settings))
        self._version: str = checked_version(self.engine.settings.version)
        self._good_terms: object = None
        # A cache that is dropped, or open at exit, still writes what it was given.
        weakref.finalize(self, self.engine.abandon)

    @property
    def version(self) -> str | None:
        """The knowledge base's version. Entries of other versions don't match."""
        return self._version or None

    @version.setter
    def version(self, version: str | int | None) -> None:
        self._version = checked_version(version)

    def request(
        self,
        question: str,
        scope: object = None,
        *,
        pool: object = None,
        ttl: float | None = None,
        tags: Tags = (),
        **options: Any,
    ) -> Request:
        """A checked request for the engine. `options` are further fields of `Request`."""
        if not isinstance(question, str):
            raise SettingError(f"a question must be text, not {type(question).__name__}")
        if self.engine.closed:
            raise SettingError("the cache is closed")
        options.setdefault("instructions", scope)
        options.setdefault("anonymous", scope is None)
        if scope is not None:
            depend_on(scope)
        return Request(
            str.__str__(question),
            token(scope),
            self._version,
            token(pool),
            ttl=None if ttl is None else checked_ttl(ttl),
            tags=() if tags == () else checked_tags(tags),
            **options,
        )

    def request_in_context(
        self,
        question: str,
        scope: object,
        history: History | None,
        passages: Passages | None,
        **options: Any,
    ) -> Request:
        """`request`, for a question that may come with earlier turns and retrieved passages."""
        request = self.request(question, scope, **options)
        if history is None and passages is None:
            return request
        parts = parts_of(request.question, history or (), passages or ())
        messages, own = parts.conversation.messages, request.scope

        def narrowed(*more: object) -> Token:
            return token([_IN_CONTEXT, own, messages, *more]) if more or messages[1:] else own

        settings = self.engine.settings
        key = sha256(values.encode([settings.secret, request.pool or own])).digest()
        request.context = parts.context(narrowed, key, across_chats=settings.history == "learned")
        request.scope = narrowed(*map(list, parts.passages))
        request.given_scope = (own,)
        request.history, request.material = parts.screened["history"], parts.screened["material"]
        request.instructions = [request.instructions, parts.screened["instructions"]]
        return request

    def _check_terms(self, pool: object, ttl: float | None, tags: Tags) -> tuple[str, ...]:
        """Refuse wrong terms on a hit as on a miss, and return the tags.

        The last good terms are remembered, which keeps most exact hits from coming here.
        """
        token(pool)
        if ttl is not None:
            checked_ttl(ttl)
        checked = checked_tags(tags)
        self._good_terms = pool, ttl, tags if isinstance(tags, str | tuple) else list(checked)
        return checked

    def _get_or_compute(self, request: Request, compute: Callable[[str], object]) -> Steps[Result]:
        fulfil = computing(partial(compute, request.question))
        return self.engine.fetch(request, fulfil, refresh=fulfil)

    def _invalidate(
        self,
        tag: Tags | None,
        document: str | int | None,
        question: str | None,
        scope: object | Literal[Unset.UNSET],
        entry: str | None,
        user: str | None,
    ) -> None:
        invalidate = self.engine.invalidate
        by_place = question is not None or scope is not Unset.UNSET
        if by_place + sum(name is not None for name in (tag, document, entry, user)) != 1:
            raise SettingError(
                "invalidate takes one of tag, document, entry, user, scope or question "
                "(a question may have a scope); clear() drops everything"
            )
        if tag is not None:
            invalidate(tags=checked_tags(tag))
        elif document is not None:
            invalidate(tags=checked_tags(document_tag(document)))
        elif entry is not None:
            invalidate(entries=[entry])
        elif user is not None:
            if not isinstance(user, str):
                raise SettingError(f"a user is named by text, not {type(user).__name__}")
            invalidate(tags=[user_tag(self.engine.settings.secret, user)])
        elif question is None:
            invalidate(scopes=[token(scope)])
        elif scope is Unset.UNSET:
            invalidate(questions=[question], requests=[self.request(question)])
        else:
            invalidate(requests=[self.request(question, scope)])

    def _mark_wrong(self, result: Result) -> None:
        if not (isinstance(result, Result) and result.hit):
            raise SettingError("mark_wrong takes the result of a hit")
        if result.pair is not None:
            self.engine.mark_wrong(result.pair)
        elif result.tier is Tier.EXACT and result.entry_id:
            # A user's thumbs-down must not take the answer from its other wordings.
            self.engine.curator.remove([bytes.fromhex(result.entry_id)])
