"""`askonce explain`."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from askonce.cache import Cache

_ANY_ANSWER = "An answer."


def explain(
    cached: Annotated[str, typer.Argument(metavar="A", help="The question that is cached.")],
    asked: Annotated[str, typer.Argument(metavar="B", help="The question that is asked.")],
    answer: Annotated[
        str, typer.Option(help="A's answer, to check that it is not particular to A.")
    ] = _ANY_ANSWER,
    turn: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help="A turn before B. Repeat it: the user's, the assistant's, and so on.",
        ),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(envvar="ASKONCE_THRESHOLD", help="Use this fixed cosine.")
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(envvar="ASKONCE_ENCODER", help="A folder that holds the model.")
    ] = None,
) -> None:
    """Say whether A's answer would serve B in a cache that has learned nothing yet, and why."""
    from askonce.cache import Cache
    from askonce.runtime.steps import run

    with Cache(threshold=threshold, encoder=encoder) as cache:
        stored = run(cache.engine.put(cache.request(cached, teach=False), answer))
        if stored.entry_id is None:
            why = "Its answer holds a secret." if stored.cause == "fresh" else stored.reason
            typer.echo(f"miss: A is never cached. {why}")
            return
        cache.flush()
        result = cache.get(asked)
        later = _after(turn, asked, answer, cache, result.hit) if turn else None
    verdict = f"hit ({result.tier})" if result.hit else f"miss ({result.cause})"
    if later:
        typer.echo(f"After these turns, {later}")
    typer.echo(f"{'As a first turn, ' * bool(later)}{verdict}: {result.reason}")


def _after(texts: Sequence[str], asked: str, answer: str, cache: "Cache", matches: bool) -> str:
    """What the earlier turns mean for B. It `matches` A if it would hit without them."""
    from askonce.admission.turns import is_follow_up, states_a_condition
    from askonce.kinds import Kind
    from askonce.lang.normalize import Normalizer
    from askonce.match.context import history
    from askonce.match.decision import Query
    from askonce.match.question import Reader

    messages = list(zip(cycle(["user", "assistant"]), texts, strict=False))
    context = cache.request_in_context(asked, None, messages, None).context
    earlier = context.surroundings.history if context else ()
    reader = Reader(Normalizer(), encoder := cache.engine.encoder)
    if why := history.unreadable(earlier, encoder):
        return f"miss: {why}"
    for each in earlier:
        if states_a_condition(each.asked, encoder):
            return f'miss: "{each.asked}" reads like a condition or an order.'
    if earlier and is_follow_up(asked, encoder):
        return (
            "miss: B reads like a follow-up. It can hit only after the same topic in other chats."
        )
    turns = history.read_turns(earlier, reader)
    query = Query(reader.question(asked), Kind.ANSWER, b"", b"", turns=turns)
    is_touched = answer != _ANY_ANSWER and history.bears_on(query, answer)
    if is_touched or history.has_come_up(query, None, None):
        return "miss: This chat has already had B's topic, or a close one."
    if not matches:
        return "miss: Nothing in them stands in the way, but B misses without them too."
    return "miss for now: It waits until other chats show that such turns don't change the answer."
