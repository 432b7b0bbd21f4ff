"""`askonce warm`."""

import importlib
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from askonce.cli.opening import ConfigOption, StoreOption, opened, scope_from
from askonce.errors import SettingError
from askonce.gateway.config import load_config

if TYPE_CHECKING:
    from askonce.base import BaseCache
    from askonce.warming.expansion import Expander
    from askonce.warming.targets import FunctionTarget, Target
    from askonce.warming.warmer import Warmed


def _option(panel: str, about: str, *names: str) -> Any:
    return typer.Option(*names, help=about, rich_help_panel=panel)


_MOST_ADDED_SHOWN = 20
_for_gateway = partial(_option, "For the gateway: what its clients send")
_for_reloading = partial(_option, "Loading again: a load replaces the rows of its source")
_for_expanding = partial(_option, "More wordings, written by a model")


def warm(
    file: Annotated[Path, typer.Argument(help="An FAQ: a table, a workbook, JSON or lines.")],
    ask: Annotated[
        bool, typer.Option("--ask", help="Ask the origin for the questions that have no answer.")
    ] = False,
    concurrency: Annotated[int, typer.Option(help="How many to ask at once.")] = 4,
    ttl: Annotated[
        float | None,
        typer.Option(help="The entries' lifetime, in seconds; 30 days for given answers."),
    ] = None,
    tag: Annotated[list[str] | None, typer.Option(help="A tag for every entry.")] = None,
    version: Annotated[str | None, typer.Option(help="The knowledge base's version.")] = None,
    source: Annotated[str | None, _for_reloading("This FAQ's name; the file's by default.")] = None,
    add: Annotated[bool, _for_reloading("Keep the source's other rows.", "--add")] = False,
    any_version: Annotated[
        bool, _for_reloading("Serve the answers whatever the version.", "--any-version")
    ] = False,
    overwrite: Annotated[
        bool, _for_reloading("Also replace answers corrected in the dashboard.", "--overwrite")
    ] = False,
    dry_run: Annotated[
        bool, _for_reloading("Print what would change, and change nothing.", "--dry-run")
    ] = False,
    function: Annotated[
        str | None, typer.Option(help="Warm this decorated function, as MODULE:NAME.")
    ] = None,
    scope: Annotated[
        str | None, typer.Option(help="Warm this library scope: text or JSON.")
    ] = None,
    model: Annotated[str | None, _for_gateway("The model.")] = None,
    system: Annotated[str | None, _for_gateway("The system prompt.")] = None,
    request: Annotated[Path | None, _for_gateway("A JSON file with the rest of the body.")] = None,
    path: Annotated[str | None, _for_gateway("The path; /v1/chat/completions by default.")] = None,
    api_key: Annotated[str | None, _for_gateway("The key; the SDK's variable by default.")] = None,
    header: Annotated[list[str] | None, _for_gateway("Another header, as 'Name: value'.")] = None,
    upstream: Annotated[str | None, _for_gateway("The gateway's own --upstream.")] = None,
    any_prompt: Annotated[
        bool, _for_gateway("Serve opening questions under any prompt or passages.", "--any-prompt")
    ] = False,
    expand: Annotated[int | None, _for_expanding("How many to ask for, for each row.")] = None,
    expand_model: Annotated[str | None, _for_expanding("The model; --model by default.")] = None,
    expand_url: Annotated[
        str | None, _for_expanding("Its OpenAI-compatible base URL; the upstream by default.")
    ] = None,
    expand_key: Annotated[
        str | None, _for_expanding("Its key; for the upstream, --api-key by default.")
    ] = None,
    expand_extra_body: Annotated[
        str | None, _for_expanding("More fields for its requests, as JSON.")
    ] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Load answers where the gateway, a decorated function or a library scope will look."""
    import asyncio

    from askonce.cli.warm_gateway import GatewayTarget, Template
    from askonce.runtime.steps import arun
    from askonce.warming.faq import FaqItem, Load, items_of
    from askonce.warming.targets import ScopeTarget
    from askonce.warming.warmer import Warmer

    items, load = items_of(file), Load.of(file, source, add, any_version, overwrite, dry_run)
    if any_version and version:
        raise SettingError("--any-version stands for every version: drop --version")
    for_gateway = any([model, system, request, path, api_key, header, upstream, any_prompt])
    if sum([for_gateway, function is not None, scope is not None]) > 1:
        raise SettingError("give only one of --function, --scope and the gateway's options")
    if function and (store or config or version):
        raise SettingError("a function's own cache decides its store, settings and version")
    if any_prompt and (system or request or ask):
        raise SettingError(
            "--any-prompt stands for every prompt: drop --system, --request and --ask"
        )
    if ask and not (function or for_gateway):
        raise SettingError("--ask needs an origin: give --model or --function")

    if all(item.answer is None for item in items if isinstance(item, FaqItem)):
        typer.echo(f"{file} has nothing in a column named 'answer', only questions.", err=True)

    settings = load_config(config, store=store, upstream=upstream, version=version)
    if not expand_url:  # the clients' key goes to no other server than their own
        expand_url, expand_key = settings.upstream, expand_key or api_key
    expander = _expander(expand, expand_model or model, expand_url, expand_key, expand_extra_body)

    async def fill(cache: "BaseCache", target: "Target") -> "Warmed":
        try:
            warmer = Warmer(cache, target, ttl, tag or (), concurrency, load, ask, expander)
            return await arun(warmer.warm(items))
        finally:
            if isinstance(target, GatewayTarget):
                await target.close()

    if function:
        decorated = _decorated(function)
        _show(asyncio.run(fill(decorated.layer.cache, decorated)), dry_run)
        return
    template = (
        Template(model, system, request, path, api_key, header or [], any_prompt)
        if for_gateway
        else None
    )
    own_scope = None if scope is None else scope_from(scope)
    if not template and scope is None:
        typer.echo("Warming the library's default scope. For the gateway, give --model.", err=True)
    with opened(settings, create=True, semantic=True) as cache:
        target = template and GatewayTarget(cache, settings, template)
        _show(
            asyncio.run(fill(cache, target or ScopeTarget(cache, own_scope, None, None))), dry_run
        )


def _expander(
    count: int | None, model: str | None, url: str | None, key: str | None, extra_body: str | None
) -> "Expander | None":
    from askonce.warming.expansion import Expander

    if count is None:
        return None
    if not (model and url):
        raise SettingError(
            "--expand needs a model and its API: give --expand-model and --expand-url"
        )
    try:
        fields = msgspec.json.decode(extra_body or "{}", type=dict)
    except msgspec.DecodeError as error:
        raise SettingError(f"--expand-extra-body must be a JSON object: {error}") from None
    return Expander(count, model, url, key, fields)


def _decorated(name: str) -> "FunctionTarget":
    from operator import attrgetter

    from askonce.warming.targets import FunctionTarget

    module, _, attribute = name.partition(":")
    sys.path.insert(0, str(Path.cwd()))
    try:
        found = attrgetter(attribute)(importlib.import_module(module.removesuffix(".py")))
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"--function {name} must be MODULE:NAME: {error}") from None
    target = FunctionTarget(found)
    if not target.layer.cache.engine.shared:
        raise SettingError(f"{name} is cached in memory, so call cache.warm() in its own process")
    if target.layer.identity.local_because:
        raise SettingError(f"no other process could use the entries of {name}: give it a name=")
    return target


def _show(report: "Warmed", dry_run: bool) -> None:
    from askonce.files.rows import listed

    for where, wording in report.expanded:
        typer.echo(f"Added to {where}: {wording}")
    skipped = len(report.skipped)
    if dry_run:
        typer.echo(f"Dry run: nothing was changed. It would skip {skipped:,}.")
    else:
        stored, cached = report.stored, report.cached
        typer.echo(f"Wordings: {stored:,} stored, {cached:,} already cached. Skipped: {skipped:,}.")
    for line in _differences(report):
        typer.echo(line)
    if report.updated:
        typer.echo(f"Also updated {report.updated:,} wordings from earlier loads.")
    for line in [*listed(report.skipped), *listed(report.brief, "Stored for only a minute")]:
        typer.echo(line)
    did = report.stored or report.cached or report.removed or report.conflicts
    if report.failed or not (did or dry_run):
        raise typer.Exit(1)


def _differences(report: "Warmed") -> Iterator[str]:
    """Every row that changes, and the first of those that are new."""
    lists = {"Added": report.added, "Changed": report.changed, "Removed": report.removed}
    counts = ", ".join(f"{len(rows):,} {name.lower()}" for name, rows in lists.items())
    yield f"Rows: {counts}, {len(report.conflicts):,} in conflict."
    for name, rows in lists.items():
        shown = rows[:_MOST_ADDED_SHOWN] if name == "Added" else rows
        yield from (f"  {name}: {question!r}" for question in shown)
        if len(shown) < len(rows):
            yield f"  {name}: {len(rows) - len(shown):,} more"
    yield from (f"  Conflict in {where}: {why}" for where, why in report.conflicts)
    if report.conflicts:
        yield "Copy those answers into the file, or load it with --overwrite."
