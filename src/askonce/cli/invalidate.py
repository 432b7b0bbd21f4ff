"""`askonce invalidate`."""

import re
from typing import Annotated

import typer

from askonce.cli.opening import ConfigOption, StoreOption, opened, scope_from
from askonce.errors import SettingError
from askonce.gateway.config import load_config


def invalidate(
    tag: Annotated[list[str] | None, typer.Option(help="Entries with this tag.")] = None,
    document: Annotated[list[str] | None, typer.Option(help="What used this document.")] = None,
    entry: Annotated[list[str] | None, typer.Option(help="The entry with this id.")] = None,
    namespace: Annotated[list[str] | None, typer.Option(help="A gateway namespace.")] = None,
    user: Annotated[list[str] | None, typer.Option(help="A gateway's end user.")] = None,
    question: Annotated[str | None, typer.Option(help="This question, in any scope.")] = None,
    scope: Annotated[
        str | None, typer.Option(help="A library scope, as text or JSON; or --question in it.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every entry, and all that was learned.")
    ] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Retire entries in every process that uses the store, and erase their text."""
    by_place = question is not None or scope is not None
    if sum(map(bool, [tag, document, entry, namespace, user, by_place, everything])) != 1:
        raise SettingError(
            "give one of --tag, --document, --entry, --namespace, --user, --question, --scope "
            "or --all (a question may have a scope)"
        )
    settings = load_config(config, store=store)
    scopes = [] if scope is None else _meanings(scope)
    # Only the semantic tier knows a question's other wordings, or clears a server-side index.
    semantic = question is not None or (everything and settings.index is not None)
    with opened(settings, semantic=semantic) as cache, cache.engine.counting() as retired:
        if everything:
            retired.update(held.key for held in cache.engine.entries())
            cache.clear()
        if question is not None and not scopes:
            cache.invalidate(question=question)
        for meaning in [*scopes, *(namespace or ())]:
            cache.invalidate(question=question, scope=meaning)
        if tag:
            cache.invalidate(tag=tag)
        for name in document or ():
            cache.invalidate(document=name)
        for name in entry or ():
            cache.invalidate(entry=name)
        for name in user or ():
            cache.invalidate(user=name)
        cache.engine.purge()  # closing would only log its failure
    count = len(retired)
    typer.echo(f"Invalidated {count:,} {'entry' if count == 1 else 'entries'}.")


def _meanings(scope: str) -> list[object]:
    """The scopes that an argument may stand for, since a shell can't tell 42 from "42"."""
    return [scope, int(scope)] if re.fullmatch(r"-?[0-9]{1,30}", scope) else [scope_from(scope)]
