"""Real chat clients through a real gateway, with only their base URL changed.

    python -m benchmarks.conversations DATA [CLIENT ...] [--questions 1900] [--turns 5] [--seed 0]

The conversations are put together from Bitext's single questions, each on another topic than those
before it. The model is simulated: it gives each question the answer written for it, whatever came
before, and restates or searches for it word for word. The search finds the topic's article and the
nearest other one. Only the calls that answer the user count. A hit is wrong if its answer was
written for another topic. `--turns 1` gives the figures for the same questions with no history.
"""

import argparse
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.streams import Row, load
from tests.support.chat_clients import CLIENTS, model
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream


def conversations(rows: list[Row], turns: int) -> list[list[Row]]:
    """Each row joins the first conversation that has room, and has not had its topic."""
    chats: list[dict[str, Row]] = []
    for row in rows:
        if not (room := [chat for chat in chats if len(chat) < turns and row.label not in chat]):
            chats += (room := [{}])
        room[0][row.label] = row
    return [list(chat.values()) for chat in chats]


def help_centre(rows: list[Row]) -> Callable[[str], list[str]]:
    """A search among one article for each topic, which is its last answer."""
    articles = {row.label: " ".join(row.answer.split()) for row in rows}
    own = {row.question: articles[row.label] for row in rows}
    texts, words = list(articles.values()), TfidfVectorizer(stop_words="english")
    index = words.fit_transform(texts)

    def search(query: str) -> list[str]:
        scores = (index @ words.transform([query]).T).toarray().ravel()
        others = (texts[at] for at in scores.argsort()[::-1] if texts[at] != own[query])
        return [own[query], next(others)]

    return search


def replay(client: str, chats: list[list[Row]], search: Callable[[str], list[str]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    topics = {_bare(row.answer): row.label for chat in chats for row in chat}
    asked: list[Row] = []
    missed: set[Row] = set()

    def questions(chat: list[Row]) -> Iterator[str]:
        for row in chat:
            asked.append(row)
            yield row.question

    def reply(call):
        row = asked[-1]
        if (said := model(call, row.question, row.answer)) is row.answer:
            missed.add(row)
        return said

    with MockUpstream(reply) as upstream, GatewayProcess(upstream.url) as gateway:
        converse = CLIENTS[client](gateway.url + "/v1", "benchmark", search)
        for chat in chats:
            missed.clear()
            for turn, (row, answer) in enumerate(zip(chat, converse(questions(chat)), strict=True)):
                hit = row not in missed
                counts.update(calls=1, hits=hit, wrong=topics[_bare(answer)] != row.label)
                counts.update(later=turn > 0, later_hits=hit and turn > 0)
            upstream.calls.clear()
    return counts


def _bare(answer: str) -> str:
    return re.sub(r"\s", "", answer)  # some clients trim it


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/measurements.md describes")
    parser.add_argument("clients", nargs="*", help=f"any of: {', '.join(CLIENTS)}; default all")
    parser.add_argument("--questions", type=int, default=1900)
    parser.add_argument("--turns", type=int, default=5, help="questions in a conversation")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.clients) - set(CLIENTS):
        parser.error(f"there is no client called {unknown.pop()}")
    os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
    rows = load(options.data, "bitext", "real", options.seed)
    chats, search = conversations(rows[: options.questions], options.turns), help_centre(rows)
    for client in options.clients or CLIENTS:
        got = replay(client, chats, search)
        print(
            f"{client}: {got['hits'] / got['calls']:.1%} of {got['calls']} answering calls hit, "
            f"{got['later_hits'] / max(got['later'], 1):.1%} of {got['later']} later ones; "
            f"{got['wrong']} of {got['hits']} hits wrong",
            flush=True,
        )


if __name__ == "__main__":
    main()
