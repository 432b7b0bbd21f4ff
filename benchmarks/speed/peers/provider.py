"""An upstream whose answers are real ones, and all differ: the start of one, the end of another."""

import argparse
import json
import random
import threading
from itertools import pairwise
from pathlib import Path

from tests.support import replies
from tests.support.upstream import MockUpstream, Raw

LONGEST_ANSWER = 1_500
CHUNKS = 300


def _answer(texts, call):
    one, other = random.Random(call.question).sample(texts, 2)
    text = (one[: len(one) // 2] + other[len(other) // 2 :])[:LONGEST_ANSWER]
    request = call.json
    if not request.get("stream"):
        return text
    reply = replies.chat(request, replies.Say("?"), 0)
    opening, blank, *closing = replies.chat_stream(request, reply)
    cuts = pairwise(len(text) * number // CHUNKS for number in range(CHUNKS + 1))
    chunks = [blank.replace(b'"?"', json.dumps(text[a:b]).encode()) for a, b in cuts]
    return Raw([opening, *chunks, *closing])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--port", type=int)
    parser.add_argument("--delay", type=float)
    parser.add_argument("--pace", type=float)
    options = vars(parser.parse_args())
    lines = options.pop("answers").read_text("utf-8").splitlines()
    texts = [text for line in lines for text in json.loads(line)["answers"] if len(text) > CHUNKS]
    with MockUpstream(lambda call: _answer(texts, call), **options):
        threading.Event().wait()


if __name__ == "__main__":
    main()
