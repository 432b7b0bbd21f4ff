"""What the four decorators share: from a call to a request, and from a result to an entry."""

import copy
import hashlib
import inspect
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, TypeAlias

import msgspec

from askonce import values
from askonce.base import BaseCache, Tags
from askonce.decorators.arguments import Parameters, askers_in, is_small_constant, texts_in
from askonce.decorators.identity import Identity, Subject, class_name, is_callable_object
from askonce.decorators.prompts import Prompts
from askonce.engine import (
    Fulfil,
    Lineage,
    Miss,
    Request,
    Token,
    depend_on,
    is_nested,
    token,
)
from askonce.errors import AskonceError, SettingError, UnsupportedValueError
from askonce.kinds import Kind
from askonce.replies import is_failure
from askonce.result import Result
from askonce.runtime.steps import Origin, Steps, blocking
from askonce.settings import checked_tags, checked_ttl, checked_words

logger = logging.getLogger("askonce.decorators")

Args: TypeAlias = tuple[Any, ...]
Keywords: TypeAlias = dict[str, Any]

SCOPES_REMEMBERED = 4_096


@dataclass(frozen=True)
class DecoratorOptions:
    """The arguments that the decorators share. See docs/library.md."""

    name: str | None = None
    scope: object = None
    ttl: float | None = None
    tags: Tags | Callable[[Any], Tags] = ()
    ignore: str | Iterable[str] = ()
    question: str | None = None
    when: Callable[[Any], object] | None = None
    exact: bool = False


class Call(msgspec.Struct, frozen=True):
    """One call of a decorated function, taken apart into its question and its scope."""

    args: Args
    kwargs: Keywords
    subject: Any  # the question, or what is to be embedded
    scope: Token
    own_scope: object  # what `scope=` gave
    others: Keywords  # the arguments that are part of the scope


class StorageTerms(NamedTuple):
    """Whether a function's result is stored, and how."""

    keep: bool
    tags: tuple[str, ...] = ()
    exact_only: bool = False


def scope_tag(cache: BaseCache, scope: object) -> str:
    """The tag by which `invalidate(scope=...)` finds entries whose real scope holds more."""
    keyed = values.encode([cache.engine.settings.secret, token(scope)])
    return "scope:" + hashlib.sha256(keyed).hexdigest()[:32]


class Layer(Subject):
    """One decorated function. Its logic is `Steps`, so it serves sync and async alike."""

    kind: ClassVar[Kind]
    waits_for_others: ClassVar[bool] = True

    def __init__(
        self, cache: BaseCache, function: Callable[..., Any], options: DecoratorOptions
    ) -> None:
        if not callable(function):
            raise SettingError("put the cache's decorator below @classmethod or @property")
        super().__init__(function, options.name, options.scope)
        self.cache = cache
        self.options = options
        self.label: str = getattr(function, "__name__", type(function).__name__)
        self.parameters = Parameters(function, self.label)
        self.subject = None
        if self.kind is not Kind.TOOL:
            by_name = self.kind is not Kind.EMBEDDING
            self.subject = self.parameters.subject(options.question, by_name=by_name)
        # A function that is decorated during a computation may be so for one user.
        self._scope_varies = callable(self.scope) or (self.scope is not None and is_nested())
        self._ttl = None if options.ttl is None else checked_ttl(options.ttl)
        self._tags = () if callable(options.tags) else checked_tags(options.tags)
        self._ignored = checked_words("ignore", options.ignore)
        self.parameters.check_known(self._ignored)
        self._check_scope()
        self._others_start = self.parameters.others_start(self.subject)
        self._scopes: dict[object, tuple[Token, Keywords]] = {}
        # Of calls that give nothing but the question, once there has been one. They skip `bind`.
        self._plain_scope: Token = None
        self._warned: set[str] = set()
        self._prompts: Prompts | None = None  # those to check at each call

    def _check_scope(self) -> None:
        function = self.function
        if self.parameters.owner and not callable(self.scope):
            raise SettingError(
                f"{self.label} is a method: say what of its object changes the result, as in "
                "scope=lambda self: self.tenant, so that different objects never share entries"
            )
        has_object = inspect.ismethod(function) or is_callable_object(function)
        if has_object and self.scope is None and self.name is None:
            raise SettingError(
                f"{self.label} belongs to an object that the cache can't tell from others: "
                "give a scope= that does, such as the model's or the tenant's name"
            )
        if not callable(self.scope):
            token(self.scope)

    def is_like(self, test: Callable[[Any], bool]) -> bool:
        return test(self.function) or test(type(self.function).__call__)

    @cached_property
    def identity(self) -> Identity:
        """What tells this function from others, read once the names that it uses have values."""
        identity = Identity(self, self.cache)
        self._prompts = identity.prompts if identity.may_change else None
        if identity.local_because and self.cache.engine.shared:
            self.warn(
                f"captures a {identity.local_because[0]}, so only this process can use its "
                "entries. To share them, give it a name=, and a scope= for what sets it apart"
            )
        return identity

    @cached_property
    def pool(self) -> bytes:
        settings = values.encode([self.identity.digest, self.kind.value, self.variant()])
        return hashlib.sha256(settings).digest()[:16]

    def start_afresh(self) -> None:
        """Forget all that rests on the function's identity, since its prompt has changed."""
        for name in ("identity", "pool"):
            vars(self).pop(name, None)
        self._scopes, self._plain_scope, self._prompts = {}, None, None

    def variant(self) -> object:
        """The decorator's settings that decide what may be served."""
        return self.options.exact

    def warn(self, problem: str) -> None:
        if problem not in self._warned:
            self._warned.add(problem)
            logger.warning("%s %s", self.label, problem)

    def bind(self, args: Args, kwargs: Keywords) -> Call:
        """Take a call apart. One that differs from an earlier one only in its question is quick."""
        if self._prompts and self._prompts.have_changed():
            self.start_afresh()
        owner, own_scope, start = None, self.scope, self._others_start
        if self.parameters.owner:
            owner = args[0] if args else self.parameters.bind(args, kwargs)[self.parameters.owner]
        if callable(own_scope):
            own_scope = own_scope(owner) if self.parameters.owner else own_scope()
        kind = owner if isinstance(owner, type) else type(owner)
        if start is None or len(args) < start:
            return self._bind(args, kwargs, kind, own_scope)
        rest = (own_scope, *args[start:], *kwargs.values())
        key = (kind, len(kwargs), *kwargs, *rest, *map(type, rest))  # 1 is not True, nor 1.0
        scopes = self._scopes
        try:
            scope, others = scopes[key]
        except (KeyError, TypeError):
            call = self._bind(args, kwargs, kind, own_scope)
            if all(map(is_small_constant, rest)) and scopes is self._scopes:
                if len(self._scopes) >= SCOPES_REMEMBERED:
                    self._scopes.clear()
                self._scopes[key] = call.scope, call.others
                if self.subject and len(args) == 1 and not (kwargs or callable(self.scope)):
                    self._plain_scope = call.scope
            return call
        subject = args[start - 1] if self.subject else self.label
        return Call(args, kwargs, subject, scope, own_scope, others)

    def _bind(self, args: Args, kwargs: Keywords, kind: type, own_scope: object) -> Call:
        others = self.parameters.bind(args, kwargs)
        subject = others.pop(self.subject) if self.subject else self.label
        others.pop(self.parameters.owner or "", None)
        if self._ignored:
            self.parameters.drop(others, self._ignored)
        try:
            scope = token([self.pool, class_name(kind), own_scope, others])
        except UnsupportedValueError:
            self.parameters.blame(others)
            raise
        return Call(args, kwargs, subject, scope, own_scope, others)

    def hit_or_call(self, args: Args, kwargs: Keywords) -> Result | Call:
        """The fast path: an exact hit from the memory tier, or else the call for `serve`."""
        is_plain = len(args) == 1 and self._plain_scope and type(args[0]) is str and not kwargs
        if is_plain and not (self._prompts and self._prompts.have_changed()):
            hit = self.cache.engine.peek((args[0], self._plain_scope, self.cache._version))
            return self.bind(args, kwargs) if hit is None else hit
        call = self.bind(args, kwargs)
        hit = self.quick(call.subject, call.scope)
        return call if hit is None else hit

    def quick(self, subject: object, scope: Token) -> Result | None:
        """An exact hit from the memory tier, if there is one."""
        if type(subject) is not str:
            return None
        return self.cache.engine.peek((subject, scope, self.cache._version))

    def request(self, call: Call, fresh: bool = False) -> Request:
        if values.is_picture(call.subject):  # it is matched exactly, as a tool's arguments are
            scope = token([call.scope, call.subject])
            call = msgspec.structs.replace(call, subject=self.label, scope=scope)
        if not isinstance(call.subject, str):
            raise SettingError(
                f"the argument {self.subject!r} of {self.label} is taken as the question, but is "
                f"a {type(call.subject).__name__}: name the one that holds text with question="
            )
        request = self.cache.request(
            call.subject,
            kind=self.kind,
            exact_only=self.options.exact,
            fresh=fresh,
            material=tuple(texts_in(call.others)),
            comparable=self.comparable,
        )
        request.scope, request.pool, request.ttl = call.scope, self.pool, self._ttl
        request.tags = self._tags
        if call.own_scope is not None:
            request.tags += (scope_tag(self.cache, call.own_scope),)
        if is_nested():
            depend_on(self._whose(call))
        return request

    def _given(self, call: Call) -> Keywords:
        return self.parameters.given(call.others)

    def _whose(self, call: Call) -> list[object]:
        """What of a call says whose data it reads."""
        is_unscoped = self.parameters.owner and call.own_scope is None
        named = [*askers_in(self._given(call))]
        return [call.own_scope, *named] if self._scope_varies and not is_unscoped else named

    def collecting(self, call: Call, lineage: Lineage) -> AbstractContextManager[None]:
        """The block in which the function runs."""
        scope = [] if self.scope is None else [call.own_scope]
        return lineage.collecting(self.function, [scope, self._given(call)])

    def comparable(self, value: Any) -> Any:
        """The part of a value that the judge compares."""
        return values.as_text(value)

    def serve(self, call: Call, fresh: bool = False) -> Steps[Result]:
        return self.cache.engine.fetch(
            self.request(call, fresh),
            partial(self.fulfil, call),
            refresh=self.refresher(call),
            share=self.waits_for_others,
        )

    def refresher(self, call: Call) -> Fulfil | None:
        return partial(self._refresh, call) if self.may_refresh(call) else None

    def may_refresh(self, call: Call) -> bool:
        """Whether the call can be repeated later. An ignored argument may be a dead session."""
        return not self._ignored

    def _refresh(self, call: Call, miss: Miss) -> Steps[None]:
        """Repeat a call on copies of its arguments, unless the caller has since changed them."""
        owner = call.args[:1] if self.parameters.owner else ()
        again = self.bind(*copy.deepcopy((call.args, call.kwargs), {id(x): x for x in owner}))
        if again.scope == call.scope:
            yield from self.fulfil(again, miss)

    def origin(self, call: Call) -> Callable[[], Any]:
        start = partial(self.function, *call.args, **call.kwargs)
        if self.is_like(inspect.iscoroutinefunction):
            return partial(_awaited, start)
        return partial(self._called, start)

    def _called(self, start: Callable[[], Any]) -> Any:
        if inspect.iscoroutine(value := start()):
            value.close()
            raise SettingError(f"{self.label} returned a coroutine: define it with async def")
        return value

    def fulfil(self, call: Call, miss: Miss) -> Steps[Result]:
        with self.collecting(call, miss.lineage):
            value = yield Origin(self.origin(call))
        return (yield from self.settle(miss, value))

    def settle(self, miss: Miss, value: object) -> Steps[Result]:
        if isinstance(value, Iterator | AsyncIterator):
            self.warn("returned an iterator, which is not cached. To stream text, yield it")
            miss.lineage.storable = False  # nor can it be shared with waiting callers
        keep, tags, exact_only = (
            self.verdict(value) if miss.lineage.storable else StorageTerms(False)
        )
        result = yield from miss.settle(value, keep=keep, tags=tags, exact_only=exact_only)
        if keep and not miss.bypassed and result.entry_id is None:
            try:
                values.encode(value)
            except UnsupportedValueError as error:
                self.warn(f"gave a result that can't be cached: {error}")
        return result

    def verdict(self, value: object) -> StorageTerms:
        """Decide how a result is stored. If a test raises, the caller still gets the result."""
        when, tags = self.options.when, self.options.tags
        try:
            if is_failure(value) or (when and not when(value)):
                return StorageTerms(False)
            verdict = self.examine(value)
            more = checked_tags(tags(value)) if callable(tags) else ()
            return verdict._replace(tags=checked_tags(verdict.tags + more))
        except Exception as error:
            why = error if isinstance(error, AskonceError) else type(error).__name__
            self.warn(f"gave a result that could not be examined, and is not cached: {why}")
            return StorageTerms(False)

    def examine(self, value: Any) -> StorageTerms:
        """The terms that this kind of decorator gives a result."""
        return StorageTerms(True)

    def invalidate(self, call: Call) -> Steps[None]:
        yield from blocking(self.cache.engine.invalidate, requests=[self.request(call)])


async def _awaited(start: Callable[[], Any]) -> Any:
    return await start()
