"""`askonce explain`."""

from typing import Annotated

import typer


def explain(
    cached: Annotated[str, typer.Argument(metavar="A", help="The question that is cached.")],
    asked: Annotated[str, typer.Argument(metavar="B", help="The question that is asked.")],
    answer: Annotated[
        str, typer.Option(help="A's answer, to check that it is not particular to A.")
    ] = "An answer.",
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
    verdict = f"hit ({result.tier})" if result.hit else f"miss ({result.cause})"
    typer.echo(f"{verdict}: {result.reason}")
