"""A replay treats earlier turns as the gateway does, however the log writes them."""

import csv
import json

from typer.testing import CliRunner

from askonce.cli import build_app

ANSWERS = {
    "How do I reset my password?": "Use the link on the sign-in page.",
    "How long does shipping take?": "Parcels arrive within three working days.",
    "What is your returns policy?": "Unworn goods can be sent back for a month.",
    "Which payment methods do you accept?": "We take cards and bank transfers.",
    "Do you sell gift vouchers?": "Vouchers are sold at every till.",
    "Where is your head office?": "It stands beside the harbour in Leeds.",
    "How do I unsubscribe from the newsletter?": "Follow the footer of any issue.",
    "What does the warranty cover?": "It covers manufacturing defects.",
}
# Each question opens a chat, and then follows each of the others.
EXCHANGES = [(None, question) for question in ANSWERS]
EXCHANGES += [(first, second) for first in ANSWERS for second in ANSWERS if first != second]


def messages(first):
    said = [("user", first), ("assistant", ANSWERS[first])] if first else []
    return [{"role": role, "content": text} for role, text in said]


CELLS = {
    "messages": lambda first: json.dumps(messages(first)),
    "pairs": lambda first: json.dumps([[first, ANSWERS[first]]]) if first else "",
    "transcript": lambda first: f"Human: {first}\nAI: {ANSWERS[first]}" if first else "",
}


def replay(path, **variables):
    done = CliRunner().invoke(
        build_app(), ["replay", str(path), "--json"], env=variables, catch_exceptions=False
    )
    return json.loads(done.stdout)


def test_later_turns_get_the_answers_of_other_chats(tmp_path):
    log, table = tmp_path / "log.jsonl", tmp_path / "log.csv"
    log.write_text(
        "\n".join(json.dumps({"messages": messages(a) + messages(b)}) for a, b in EXCHANGES)
    )
    learned = replay(log)
    assert learned["hits"] > 0
    assert learned["all_hits"]["wrong"] == 0
    for cell in CELLS.values():
        rows = [(cell(first), second, ANSWERS[second]) for first, second in EXCHANGES]
        with table.open("w", newline="") as file:
            csv.writer(file).writerows([("history", "question", "answer"), *rows])
        assert replay(table)["hits"] == learned["hits"]
    for path in (log, table):
        assert replay(path, ASKONCE_HISTORY="exact")["hits"] == 0
