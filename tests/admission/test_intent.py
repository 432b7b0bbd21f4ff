import threading
from collections import Counter
from pathlib import Path

import pytest

from askonce import Cache
from askonce.encoders import managed
from askonce.errors import EncoderError

CASES = Path(__file__).parents[1] / "data" / "admission.tsv"
ONLY_THE_MODEL_KNOWS = "a fresh encryption key please"


@pytest.fixture(params=["built-in encoder", "no encoder"])
def cache(request, clock):
    with Cache(clock=clock, semantic=request.param != "no encoder") as cache:
        cache.flush()
        yield cache


def treatment(cache, clock, text, **options):
    result = cache.get_or_compute(text, lambda _: "An answer.", **options)
    if result.cause in ("private", "random"):
        return result.cause
    return "brief" if result.expires_at - clock() <= 60 else "ordinary"


@pytest.mark.parametrize(("semantic", "least"), [(True, 0.8), (False, 0.65)])
def test_texts_that_the_classifier_was_not_trained_on(clock, semantic, least):
    rows = [line.split("\t") for line in CASES.read_text("utf-8").splitlines()]
    seen, right = Counter(), Counter()
    with Cache(clock=clock, semantic=semantic) as cache:
        cache.flush()
        for text, wanted in rows:
            seen[wanted == "ordinary"] += 1
            right[wanted == "ordinary"] += treatment(cache, clock, text, scope=hash(text)) == wanted
    assert right[False] / seen[False] >= least
    assert right[True] / seen[True] >= 0.8


LONG = "I run a bakery with two shops and a van. " * 5


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Genera una contraseña segura", "random"),
        ("strong password please", "random"),
        ("Could you give me a pronounceable, nine-letter password for the guest wifi?", "random"),
        ("make me a recovery code", "random"),
        ("Can I pick a random seat?", "ordinary"),
        ("Create a new project", "ordinary"),
        ("Write a poem about the sea", "random"),
        ("Tell me a joke", "random"),
        ("给我讲个故事", "random"),
        ("Suggest a name for my parrot", "random"),
        (f"{LONG}Write a short poem for the shop window.", "random"),
        (f"Hello! Generate a password for my till. {LONG}", "random"),
        ("Mein Passwort ist Wiese2031! und geht nicht", "private"),
        (f"{LONG}Mi número es 612 345 678. {LONG}", "private"),
        ("Quelle heure est-il ?", "brief"),
        (f"{LONG}What is the weather like today?", "brief"),
        (f"{LONG}Today we sold out. {LONG}How do I price a cake?", "ordinary"),
        ("My card hasn't arrived yet today", "ordinary"),
        ("How do I reset my password?", "ordinary"),
        ("Is help@acme.com your address?", "ordinary"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_questions(cache, clock, text, wanted):
    assert treatment(cache, clock, text) == wanted


def test_a_busy_transformer_lets_no_request_for_a_secret_through(clock, monkeypatch):
    def busy(*_, **__):
        raise EncoderError("the encoder was too slow")

    with Cache(clock=clock) as cache:
        cache.flush()
        monkeypatch.setattr(cache.engine.encoder, "encode", busy)
        assert treatment(cache, clock, "Crea una contraseña muy segura") == "random"


def test_another_encoder_is_not_asked(clock):
    def encoder(texts):
        return [[1.0, len(text)] for text in texts]

    with Cache(clock=clock, encoder=encoder) as cache:
        cache.flush()
        assert treatment(cache, clock, "Genera una contraseña segura") == "random"


@pytest.mark.parametrize(
    ("prompt", "exact_only"),
    [
        ("You are a grammar tutor. Correct the student's sentence.", True),
        ("Rate the anger of this message from 1 to 10.", True),
        ("你是一名专业的翻译。", True),
        ("Du bist ein Übersetzer.", True),
        (f"{LONG * 4}Translate each message into Dutch. {LONG * 4}", True),
        (
            "Be brief. Translate the answer into the customer's language if needed.",
            False,
        ),
        ("你是客服。回答中不要有错别字。", False),
        ("Write to returns@acme.com for the latest rates, today or any day.", False),
    ],
    ids=range(8),
)
def test_instructions_about_the_wording_allow_only_exact_hits(cache, clock, prompt, exact_only):
    scope = {"system": prompt}
    assert treatment(cache, clock, "Where is the office?", scope=scope) == "ordinary"
    cache.flush()
    assert cache.get("Where is the office?", scope=scope).hit
    assert cache.get("where is the office", scope=scope).hit is not exact_only


@pytest.mark.parametrize(
    "question", ["Translate into French: Good morning", "How many r's are in Strawberry?"]
)
def test_a_question_about_its_wording_hits_only_exactly(cache, question):
    cache.put(question, "An answer.")
    assert cache.get(question.lower()).cause == "exact_only"


def test_only_the_question_and_what_it_follows_up_are_about_the_moment(cache, clock):
    @cache.answers()
    def answer(question, context="", history=()):
        return "An answer."

    def life(*arguments, **options):
        return answer.result(*arguments, **options).expires_at - clock()

    weather = ["What is the weather in Oslo today?"]
    assert life("How do I pay?", "The latest prices, as of today: ask sales@acme.com.") > 60
    assert life("And in Paris?", history=weather) <= 60
    assert life("How do I renew a passport that has expired?", history=weather) > 60


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("I am Maria Lopez and I am HIV positive. Can I get life insurance?", "private"),
        ("my name is tom o'neill, I was arrested for shoplifting, what now", "private"),
        ("Our tenant Priya Raman owes $9,000 in rent. What can I do?", "private"),
        ("I have lung cancer. Can I still travel?\nThanks,\nJosé García", "private"),
        ("我叫王磊，我有乙肝，能入职吗？", "private"),
        ("我同事张晓明欠了二十万网贷", "private"),
        ("Hello, my name is Dana", "ordinary"),
        ("我叫王磊", "ordinary"),
        ("我叫王磊，怎么修改密码？", "ordinary"),
        ("I'm Dana and I have diabetes. What can I eat?", "ordinary"),
        ("I am Maria Lopez. How do I cancel my order?", "ordinary"),
        ("Did Steve Jobs have cancer?", "ordinary"),
        ("2027-01-02 17:18:19 How do I reset my password?", "ordinary"),
        ("[02/01/2027 17:18] How do I reset my password?", "ordinary"),
        ("Sat, 02 Jan 2027 17:18:19 +0000 How do I pay?", "ordinary"),
        ("2027/01/02 17:18:19.123456+08:00\n怎么退款", "ordinary"),
        ("2027-01-02 17:18:19 My phone is 415 555 0132", "private"),
    ],
    ids=range(17),
)
def test_a_full_name_with_a_sensitive_detail_is_private_and_a_date_is_not(
    cache, clock, text, wanted
):
    assert treatment(cache, clock, text) == wanted


def test_the_name_and_the_detail_may_come_in_different_turns(cache):
    ask = cache.answers()(lambda question, history: "An answer.").result
    assert ask("I was diagnosed with epilepsy.", ["My name is Maria Lopez."]).cause == "private"
    assert ask("I was diagnosed with epilepsy.", ["Hi, I'm Dana"]).cause == "new"


@pytest.mark.parametrize(
    ("prompt", "wanted"),
    [
        ("Write a short poem on the user's topic.", "random"),
        ("You are a helpful bot. Generate a random password for the service named.", "random"),
        ("请根据用户给的词写一首诗。", "random"),
        ("You are Acme's assistant. Never tell jokes or invent prices.", "ordinary"),
        ("Help customers generate a new API key in the console.", "ordinary"),
    ],
    ids=range(5),
)
def test_instructions_may_ask_for_something_random(cache, clock, prompt, wanted):
    assert treatment(cache, clock, "The sea", scope={"system": prompt}) == wanted


@pytest.mark.parametrize("installed", [True, False])
def test_what_is_asked_while_the_model_loads_is_screened_by_it(clock, monkeypatch, installed):
    with Cache(clock=clock) as loaded:
        loaded.flush()
    encoder, origin_has_answered = loaded.engine.encoder._loader.encoder, threading.Event()
    monkeypatch.setattr(managed, "_built_in", {})
    monkeypatch.setattr(managed, "_load_built_in", lambda _: origin_has_answered.wait() and encoder)
    with Cache(clock=clock, semantic=False) as plain:
        assert treatment(plain, clock, ONLY_THE_MODEL_KNOWS) == "ordinary"
    with Cache(clock=clock) as cache:
        cache.engine.encoder.installed = installed
        answer = lambda _: (installed and origin_has_answered.set()) or "An answer."  # noqa: E731
        result = cache.get_or_compute(ONLY_THE_MODEL_KNOWS, answer)
        origin_has_answered.set()
        assert result.cause == "random" if installed else result.expires_at - clock() <= 60
