"""What a user of each release cached. `make_stores.py` stored it, and the tests ask for it again.

The stored keys depend on this module's name, and on the names and code of its functions.
"""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx2
from filelock import FileLock

from tests.learner.traffic import EARLY
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream

_PORT = 11787
CENTURY = 100 * 365 * 86_400
SETTINGS = {"ttl": CENTURY, "secret": "a secret", "version": "kb-7"}

QUESTION, REWORDED = "How do I delete a file in Python?", "How can I remove a file in Python?"
ANSWER = "Use os.remove."
# Question, scope, value.
VALUES = [
    ("Where is your office?", None, "In Leeds."),
    ("周末你们营业吗", "acme", "周末营业。"),
    ("Which plans are there?", {"tenant": 7, "model": "m"}, {"plans": ("basic", b"\x00\xff", 1.5)}),
    ("Summarise the terms. " + "Goods stay ours until paid for. " * 40, None, "Pay first."),
]
# The scopes in which QUESTION was cached, each named for what happened to it next.
RETIRED = ["by tag", "by scope", "by entry", "by question"]
MARKED_WRONG, BARRED = "marked wrong", "barred"
TAUGHT = EARLY[:500]


def find_pages(question):
    return [{"id": "refunds", "text": "Refunds take five days."}]


def decorated(cache):
    """One call of each decorator's function, and what it gives. `ran` lists the origin calls."""
    ran = []

    @cache.answers(name="answer", scope="acme", tags=["faq"])
    def answer(question, tone="plain"):
        ran.append("answer")
        return "Five days."

    @cache.answers(name="stream")
    def stream(question):
        ran.append("stream")
        yield from ("Five ", "days.")

    @cache.retrieval(name="search")
    def search(question, k=1):
        ran.append("search")
        return find_pages(question)

    @cache.tool(name="stock", ttl=CENTURY)
    def stock(item, store=3):
        ran.append("stock")
        return {"item": item, "left": 4}

    @cache.embeddings(name="documents")
    def documents(texts):
        ran.append("documents")
        return [[float(len(text)), 0.1] for text in texts]

    @cache.embeddings(name="query", queries=True)
    def query(text):
        ran.append("query")
        return [0.5, 0.25]

    asked = "How long do refunds take?"
    assert answer(asked) == "".join(stream(asked)) == "Five days."
    assert search(asked) == find_pages(asked)
    assert stock("kettle") == {"item": "kettle", "left": 4}
    assert documents(["a", "文档"]) == [[1.0, 0.1], [2.0, 0.1]]
    assert query(asked) == [0.5, 0.25]
    return SimpleNamespace(ran=ran, unnamed=cache.retrieval()(find_pages).result(asked))


@contextmanager
def gateway(store, args=()):
    """The upstream's address is part of a key, so its port is fixed and runs take turns on it."""
    env = {"ASKONCE_" + name.upper(): str(value) for name, value in SETTINGS.items()}
    with (
        FileLock(Path(tempfile.gettempdir(), f"askonce-port-{_PORT}.lock")),
        MockUpstream(port=_PORT) as upstream,
        GatewayProcess(upstream.url, store=store, args=args, env=env) as process,
    ):
        process.upstream = upstream
        yield process


_ASKED = [{"role": "user", "content": "How do I cancel my order?"}]
_SYSTEM = "You answer for the Acme shop."
_EARLIER = [
    {"role": "user", "content": "Do you sell kettles?"},
    {"role": "assistant", "content": "Yes, in three sizes."},
]
_CHAT = {"model": "m", "messages": [{"role": "system", "content": _SYSTEM}, *_ASKED]}
_TOOL = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
_OPENAI = {"authorization": "Bearer key"}
_ANTHROPIC = {"x-api-key": "key", "anthropic-version": "2023-06-01"}
# By name: the path, the body and the headers.
REQUESTS = {
    "chat": ("chat/completions", _CHAT, _OPENAI),
    "chat, bare": ("chat/completions", {"model": "m", "messages": _ASKED}, {}),
    "chat, history": ("chat/completions", {"model": "m", "messages": _EARLIER + _ASKED}, _OPENAI),
    "chat, options": ("chat/completions", _CHAT | {"temperature": 0, "tools": [_TOOL]}, _OPENAI),
    "chat, streamed": ("chat/completions", _CHAT | {"model": "s", "stream": True}, _OPENAI),
    "chat, tagged": ("chat/completions", _CHAT | {"model": "t"}, _OPENAI | {"askonce-tags": "faq"}),
    "chat, namespace": ("chat/completions", _CHAT, _OPENAI | {"askonce-namespace": "acme"}),
    "responses": ("responses", {"model": "m", "input": _ASKED[0]["content"]}, _OPENAI),
    "responses, not kept": (
        "responses",
        {"model": "m", "instructions": _SYSTEM, "input": _ASKED, "store": False},
        _OPENAI,
    ),
    "messages": (
        "messages",
        {"model": "m", "max_tokens": 100, "system": _SYSTEM, "messages": _ASKED},
        _ANTHROPIC,
    ),
    "embeddings": ("embeddings", {"model": "e", "input": ["kettles", "水壶"]}, _OPENAI),
}


def send(process, name):
    path, body, headers = REQUESTS[name]
    url = f"{process.url}/v1/{path}"
    return httpx2.post(url, json=body, headers=headers, timeout=60, trust_env=False)
