"""Small linear classifiers that read what a question, a prompt or a reply is, in any language.

They read a sentence or two, so of a long text they get only the parts that can hold its request.
A "today" or a "poem" in the rest says nothing about the answer.

A model has three stages, each a logistic regression for each label:

1. Hashed byte n-grams (Weinberger et al. 2009). It decides when there is no encoder.
2. The n-grams and the encoder's fingerprint. It clears most texts in microseconds.
3. Those and the transformer's vector. It decides the texts that stage 2 could not clear.

`scripts/train_admission.py` makes the weights from the examples in `scripts/admission/`.
"""

import re
import unicodedata
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from askonce.admission.patterns import Patterns, utf8
from askonce.encoders.managed import ManagedEncoder
from askonce.errors import EncoderError

Labels: TypeAlias = frozenset[str]

BRIEF = "brief"  # the answer changes with the clock or with a live figure
RANDOM = "random"  # something random, secret, made up, or other than last time
VERBATIM = "verbatim"  # the wording is the subject, so no other wording can stand in for it
PRIVATE = "private"  # someone gives a number, an address or a password of their own
DOUBTFUL = "doubtful"  # the encoder, which is still loading, might give it another label

WEIGHTS = Path(__file__).with_name("weights")

# In bytes of UTF-8, so a stem or a few short words in English, and one or two Chinese characters.
_GRAM_SIZES = (2, 3, 4, 6, 8)
_MASKS = np.array([[256**size - 1] for size in _GRAM_SIZES], np.uint64)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash
_SAME_DIGITS = bytes.maketrans(b"123456789", b"000000000")
_WORD_END = re.compile(r"[?.!,¿¡؟]*\s+|[。¿¡]")
_REMEMBERED_TEXTS = 4096
# While the transformer is too busy, a score of stage 2 above this says yes.
_STRONG_DOUBT = 0.7
# The later stages all but never give a label whose score of stage 1 is below this.
_NO_DOUBT = -3.0

_PART = 160  # characters that a classifier reads at once
_END = 600  # characters at either end of a long text that are split into sentences
_COURTESY = 20  # bytes
_MOST_PLACES = 8  # in the middle of a long text
_SHORTEST_REFUSAL = 12  # bytes; a word or two, such as "No" or "error", can be the whole answer
_READ_WHOLE = 300  # of a longer reply, only the opening is read
# After a disclaimer, this starts the answer. A refusal goes on to offer something else.
_ANSWER_FOLLOWS = re.compile(
    r"(?:however|but|that (?:being )?said|nevertheless|still|here (?:is|are)|here's|in general"
    r"|generally|但是?|不过|以下|一般来说)(?![a-z])"
    r"(?!.*(?:\bif you|\bI(?:'d| would|'m| am) (?:be )?(?:happy|glad|here)|\bI can (?:help|assist)"
    r"|\bI (?:can't|cannot|won't)|\binstead\b|如果|其他|无法|不能))",
    re.IGNORECASE,
)
_TURNS_DOWN = re.compile(
    r"(?:however|but|unfortunately|但是?|不过)[,，]? ?(?=I\b|我)", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"[.!?؟।] |[。！？]")
_JSON_PUNCTUATION = re.compile(r'"[:,\]}]+"?|[{\[]"')

# A text can give private data only if it has a digit, an address or a wallet's twelve words.
_ANY_VALUE = Patterns(r"\p{Nd}|@|\b(?:dot|punto|point|punkt)\b|[(\[]at[)\]]|(?:\b[a-z]{3,8} ){11}")
# Links, hashes, UUIDs and encoded data, which the classifier would take for someone's codes.
_MACHINE_TEXT = re.compile(
    r"\b(?:https?://|data:\w+/)[!-~]+|(?<![0-9a-z])(?=[\d-]*[a-f])[0-9a-f-]{12,}\b|[\w+/=]{40,}",
    re.ASCII,
)
# A date with a time of day, whose digits would pass for someone's number.
_DATE = (
    r"(?:(?:19|20)\d\d[-/.年]?[01]?\d[-/.月]?[0-3]?\d日?|[0-3]?\d[-/.][0-3]?\d[-/.](?:20)?\d\d"
    r"|(?:[0-3]?\d [A-Za-z]{3,9}|[A-Za-z]{3,9} [0-3]?\d),? 20\d\d)"
)
_TIMESTAMP = re.compile(
    rf"(?<![\d-]){_DATE}(?:[T _,]|at|-){{1,4}}[0-2]?\d(?::[0-5]\d(?::[0-5]\d)?|\d[0-5]\d\d?\d?)"
    r"(?:[.,]\d{1,9})?(?: ?[AaPp][Mm])?(?:Z| ?(?:UTC|GMT)?[+-][01]\d:?\d\d)?(?!\d)"
    rf"|^\W?{_DATE}(?<=\D\d\d)(?![\d-])"
)
_LONG_VALUE = Patterns(r"(\d(?:[ .-]?\d){5,20}|[a-z]{3}[@#_!]?\d{2,8}[!#$]|@)")
# The classifier can miss, and two people must never get one password, so these always count.
_NEW_SECRET = Patterns(
    r"^\W*(?:(?:please|can you|could you) )?(?:generate|make up|give me|suggest) (?:me )?"
    r"(?:an?|some|\d+) (?:[\w-]+,? ){0,3}(?:pass(?:word|phrase)|uuid)s?(?:\W*$|,| (?:for|with)\b)",
    r"^(?:请|帮我|给我){0,2}(?:随机)?生成.{0,10}(?:密[码碼]|口令|uuid)[吧。!！]?$",
)
# The classifier takes this for a request to make up a name.
_INTRODUCTION = re.compile(
    r"(?i)(?:\w+[,!] |hi |hello )?(?:i['’]?m|i am|my name is|call me) \w+\W*"
)
# A mistake about instructions turns a whole application's cache off, so one of these must occur.
_CHANCE = re.compile(
    r"random|differ|same|unique|original|new\b|invent|make up|brainstorm|dice|roll|coin"
    r"|pass(?:wor|phrase|e\b)|uuid|po[eè][mst]|haiku|limerick|sonnet|verse|stor(?:y|ies)|tale|joke"
    r"|shuffle|tarot|riddle|song|lyric|slogan|al[eé]at|zuf[aä]ll|gedicht|contraseña|случайн"
    r"|стих|ランダム|詩|시를|随机|不同|重复|密码|诗|故事|笑话|歌词|对联|起名",
    re.IGNORECASE,
)
# An order not to do something, or to do it only at times, makes no request random.
_FORBIDS = re.compile(
    r"(?i)(?:\b(?:never|not|if|when|avoid)\b|n't|不要|禁止|勿|如果)(?!.*(?:same|重复))"
)
# Where to look for an order in the middle of long instructions.
_ORDER_CUES = Patterns(
    r"(\b(?:translat|proof-?read|re-?writ|rephras|paraphras|grammar|sentiment|classify)"
    r"|翻[译譯]|润色|改写|校对|语法)"
)


def hashed_grams(text: str, bits: int) -> NDArray[np.int64]:
    """The bucket of each n-gram. Case, closing punctuation and the values of digits don't count."""
    plain = _WORD_END.sub(" ", unicodedata.normalize("NFKC", f"^ {text} ").lower())
    data = plain.encode(errors="replace").translate(_SAME_DIGITS)
    # The eight bytes from each position on, as one number.
    windows = np.ndarray(len(data), "<u8", data + bytes(7), strides=(1,))
    buckets: NDArray[np.uint64] = (windows & _MASKS) * _GOLDEN_RATIO >> np.uint64(64 - bits)
    return buckets.ravel().view(np.int64)


class _Weights(NamedTuple):
    """The weights. A score above zero says yes, or at stage 2, maybe."""

    labels: list[str]
    encoder: str  # the identity of the encoder that stages 2 and 3 were trained on
    grams: NDArray[np.float32]  # bucket, stage and label
    bias: NDArray[np.float32]  # stage, label
    fingerprint: NDArray[np.float32]  # stages 2 and 3, label, dimension
    vector: NDArray[np.float32]  # label, dimension


class Classifier:
    """Gives a text its labels. The weights are read on first use."""

    def __init__(self, name: str) -> None:
        self._name = name
        # By hash, so that no private text stays in memory.
        self._seen: dict[tuple[int, bool], Labels] = {}

    def labels(
        self, text: str, encoder: ManagedEncoder | None = None, ruled_out: Labels = frozenset()
    ) -> Labels:
        """The text's labels. It blocks for a pass of the transformer if the text is doubtful.

        `ruled_out` must depend on the text alone.
        """
        if encoder and encoder.is_built_in and not (encoder.ready or encoder.failed):
            doubts = self._named(self._gram_scores(text)[0] - _NO_DOUBT) - ruled_out
            return self.labels(text, None, ruled_out) | {DOUBTFUL} if doubts else frozenset()
        if encoder and not (encoder.ready and encoder.identity == self._model.encoder):
            encoder = None
        key = hash(text), encoder is None
        if (known := self._seen.get(key)) is not None:
            return known
        scores = self._gram_scores(text)
        if encoder is None:
            labels = self._named(scores[0]) - ruled_out
        else:
            scores[1:] += self._model.fingerprint @ encoder.fingerprint(text.lower())
            if labels := self._named(scores[1]) - ruled_out:
                try:
                    [vector] = encoder.encode([text])
                except EncoderError:
                    return labels & self._named(scores[1] - _STRONG_DOUBT)  # not remembered
                labels &= self._named(scores[2] + self._model.vector @ vector)
        if len(self._seen) >= _REMEMBERED_TEXTS:
            self._seen.clear()
        self._seen[key] = labels
        return labels

    def _gram_scores(self, text: str) -> NDArray[np.float32]:
        model = self._model
        buckets = hashed_grams(text, len(model.grams).bit_length() - 1)
        shares = np.full(len(buckets), len(buckets) ** -0.5, np.float32)
        sums: NDArray[np.float32] = shares @ model.grams.take(buckets, 0)
        return sums.reshape(model.bias.shape) + model.bias

    def _named(self, scores: NDArray[np.float32]) -> Labels:
        named = zip(self._model.labels, scores.tolist(), strict=True)
        return frozenset([label for label, score in named if score > 0])

    @cached_property
    def _model(self) -> _Weights:
        with np.load(WEIGHTS / f"{self._name}.npz") as file:
            grams = file["grams"] * file["gram_scales"]
            others = file["bias"], file["fingerprint"], file["vector"]
            return _Weights(file["labels"].tolist(), str(file["encoder"]), grams, *others)


_QUESTIONS = Classifier("questions")
_INSTRUCTIONS = Classifier("instructions")
_REPLIES = Classifier("replies")
_CONTACTS = Classifier("contacts")


def question_labels(text: str, encoder: ManagedEncoder | None) -> Labels:
    """Which of `BRIEF`, `RANDOM`, `VERBATIM` and `PRIVATE` apply to something a user typed."""
    labels = frozenset().union(*(_labels(each, encoder) for each in asking_parts(text)))
    if len(text) <= _PART:
        return labels
    around_values = islice(_LONG_VALUE.sentences(utf8(text)), _MOST_PLACES)
    if any(PRIVATE in _labels(each, encoder) for each in around_values):
        return labels | {PRIVATE}
    return labels


def asking_parts(text: str) -> list[str]:
    """The parts of a user's text that can hold its request."""
    if len(text) <= _PART:
        return [text]
    opening, ending = sentences_of(text[:_END]), sentences_of(text[-_END:])
    asking = [each for each in ending if each[-1] in "?？؟"]
    return [each[:_PART] for each in _outermost(opening) + _outermost(ending[::-1]) + asking[-1:]]


def instruction_labels(instructions: str, encoder: ManagedEncoder | None = None) -> Labels:
    """Which of `RANDOM` and `VERBATIM` apply to a prompt, whose task is at its start or its end."""
    opening = sentences_of(instructions[:_END])
    ending = sentences_of(instructions[-_END:]) if len(instructions) > _END else opening
    sentences = opening[:3] + ending[-2:]
    sentences += islice(_ORDER_CUES.sentences(utf8(instructions)), _MOST_PLACES)
    prose = (each for each in sentences if " " in each or not each.isascii())  # not an id
    labels: Labels = frozenset()
    for each in (sentence[:_PART] for sentence in prose):
        may_be_random = _CHANCE.search(each) and not _FORBIDS.search(each)
        ruled_out = frozenset(() if may_be_random else (RANDOM,))
        labels |= _INSTRUCTIONS.labels(each, encoder, ruled_out)
    return labels


def is_refusal(text: str) -> bool:
    """Whether the text is a refusal, an "I don't know" or an outage notice. It never blocks.

    "We can't refund after 30 days" is an answer.
    """
    text = text[: 2 * _END].strip().replace("’", "'")
    if (size := len(utf8(text))) <= _READ_WHOLE:
        return size >= _SHORTEST_REFUSAL and bool(_REPLIES.labels(text))
    first, *rest = sentences_of(text) or [""]
    if rest and (turn := _TURNS_DOWN.match(rest[0])) and not _REPLIES.labels(first[:_READ_WHOLE]):
        first, *rest = rest[0][turn.end() :], *rest[1:]  # the first was a courtesy
    if len(utf8(first)) < _SHORTEST_REFUSAL or not _REPLIES.labels(first[:_READ_WHOLE]):
        return False
    return not any(map(_ANSWER_FOLLOWS.match, rest))


def is_about_a_business(sentence: str) -> bool:
    """Whether a sentence gives a business's address (`@`), telephone (`#`) or account (`§`)."""
    return bool(_CONTACTS.labels(sentence))


def _labels(text: str, encoder: ManagedEncoder | None) -> Labels:
    text = _TIMESTAMP.sub("", _MACHINE_TEXT.sub("", text))
    data = utf8(text)
    ruled_out = frozenset(() if _ANY_VALUE.which(data) else (PRIVATE,))
    labels = _QUESTIONS.labels(text, encoder, ruled_out) if text.strip() else frozenset()
    if RANDOM in labels and _INTRODUCTION.fullmatch(text):
        return labels - {RANDOM}
    return labels | {RANDOM} if _NEW_SECRET.which(data) else labels


def _outermost(sentences: list[str]) -> list[str]:
    """The first sentence, and the next too if the first may be just a greeting or thanks."""
    return sentences[: 2 if sentences and len(utf8(sentences[0])) <= _COURTESY else 1]


def sentences_of(text: str) -> list[str]:
    if '"' in text:  # a scope may be a structure that holds a prompt
        text = _JSON_PUNCTUATION.sub("\n", text)
    lines = _SENTENCE_END.sub(lambda end: end[0] + "\n", text).splitlines()
    return [sentence for line in lines if (sentence := line.strip())]
