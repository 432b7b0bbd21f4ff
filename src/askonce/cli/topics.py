"""`askonce topics`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from askonce.cli.opening import ConfigOption, StoreOption, opened
from askonce.errors import SettingError
from askonce.gateway.config import load_config

if TYPE_CHECKING:
    from askonce.engine import Engine
    from askonce.gateway.admin.topics import Application, Outcome, TopicView


def _action(about: str, *names: str) -> Any:
    return typer.Option(*names, help=about, rich_help_panel="Actions: ID is any entry of a topic")


def topics(
    words: Annotated[
        str, typer.Argument(help="Only topics whose questions have these words.")
    ] = "",
    limit: Annotated[int, typer.Option(min=1, max=500, help="How many to list.")] = 20,
    approved: Annotated[
        bool | None, typer.Option("--approved/--unapproved", help="Only those that are, or not.")
    ] = None,
    application: Annotated[str, typer.Option(help="Only those of this application's id.")] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    export: Annotated[
        Path | None, typer.Option(help="Write the approved topics to this FAQ file, as JSON.")
    ] = None,
    show: Annotated[str | None, _action("List all its wordings and answers.")] = None,
    approve: Annotated[str | None, _action("Give the whole topic this entry's answer.")] = None,
    correct: Annotated[str | None, _action("Give the whole topic the --answer.")] = None,
    answer: Annotated[str | None, _action("The new answer.")] = None,
    retire: Annotated[str | None, _action("Send the topic's questions upstream again.")] = None,
    remove_wording: Annotated[str | None, _action("Take this entry out of its topic.")] = None,
    ttl: Annotated[
        float | None, _action("An answer's life in seconds; 30 days by default.")
    ] = None,
    also: Annotated[list[str] | None, _action("Cover this similar entry too.")] = None,
    dry_run: Annotated[bool, _action("Only say what it covers.", "--dry-run")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List what people ask, busiest first, and approve, correct or retire the answers."""
    from askonce.gateway.admin import topics as api
    from askonce.gateway.asgi import Refused

    if sum(x is not None for x in (export, show, approve, correct, retire, remove_wording)) > 1:
        raise SettingError("give only one action, or --export")
    if (correct is None) != (answer is None):
        raise SettingError("--correct and --answer go together")
    more = {"also": also or []}
    lasting = {"ttl": ttl, **more}
    actions: list[tuple[str | None, Any, type, dict[str, object]]] = [
        (approve, api.approve, api.Approval, {"topic": approve, **lasting}),
        (correct, api.correct, api.Correction, {"topic": correct, "answer": answer, **lasting}),
        (retire, api.retire, api.Action, {"topic": retire, **more}),
        (remove_wording, api.remove_wording, api.Parting, {"entry": remove_wording}),
    ]
    wanted = {"text": words, "limit": limit, "approved": approved, "application": application}

    def work(engine: "Engine") -> None:
        for _, act, kind, fields in (action for action in actions if action[0] is not None):
            covered = act(engine, msgspec.convert(fields | {"dry_run": True}, kind))
            typer.echo(_coverage(covered))
            if not dry_run:
                done = act(engine, msgspec.convert(fields, kind))
                typer.echo(f"Changed {done.changed:,}, retired {done.retired:,}.")
            return
        if export:
            chosen = msgspec.convert({"application": application}, api.OfApplication)
            export.write_bytes(data := api.faq(engine, chosen))
            typer.echo(f"Wrote {len(msgspec.json.decode(data)):,} approved topics to {export}.")
            return
        if show is None:
            found = api.listed(engine, msgspec.convert(wanted, api.TopicSearch))
        else:
            found = api.TopicList(
                [api.read(engine, msgspec.convert({"id": show}, api.TopicName))], 1
            )
        if as_json:
            typer.echo(msgspec.json.format(msgspec.json.encode(found)).decode())
            return
        for place, topic in enumerate(found.topics, 1):
            typer.echo("\n".join(_lines(place, topic, with_ids=show is not None)) + "\n")
        typer.echo(f"Topics shown: {len(found.topics):,} of {found.total:,}.")

    with opened(load_config(config, store=store), semantic=True) as cache:
        cache.engine.ping()  # raises, with the reason, if the store is away
        cache.flush()  # reads what has been learned
        try:
            work(cache.engine)
        except (msgspec.ValidationError, Refused) as error:
            raise SettingError(str(error)) from None


def _coverage(outcome: "Outcome") -> str:
    names = "; ".join(map(_named, outcome.applications))
    return (
        f"Entries covered: {outcome.entries:,}. Scopes: {outcome.scopes:,}. Application: {names}."
    )


def _named(application: "Application") -> str:
    namespace = application.namespace and f"namespace {application.namespace!r}"
    return ", ".join(filter(None, [application.id, repr(application.model)[1:-1], namespace]))


def _lines(place: int, topic: "TopicView", with_ids: bool) -> Iterator[str]:
    """Users' text is printed as `repr` gives it, which escapes control codes."""
    state = "not approved"
    if topic.approved_until:
        extent = "approved" if topic.approved else "partly approved"
        state = f"{extent} until {datetime.fromtimestamp(topic.approved_until):%Y-%m-%d %H:%M}"
    reports = f", reported wrong {topic.reports:,}" if topic.reports else ""
    yield f"{place}. Hits {topic.hits:,}, misses {topic.misses:,}{reports}; {state}"
    yield f"   ID {topic.id}; entries {topic.entries:,}; application {_named(topic.application)}"
    for wording in topic.wordings:
        yield f"   Q {wording.entry + ' ' if with_ids else ''}{wording.question!r}"
    for each in topic.answers:
        yield f"   A {each.entry + ' ' if with_ids else ''}{each.text!r} ({each.entries:,})"
    if topic.similar:
        yield "   Similar entries of other topics, which an action covers only with --also:"
    for near in topic.similar:
        yield f"   ? {near.entry} {near.question!r}: {near.answer!r}"
