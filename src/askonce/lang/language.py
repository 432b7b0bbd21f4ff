"""Tells which language a question is in, so that it is not answered in another."""

import re
import unicodedata
from collections import Counter

from askonce.lang.characters import HAN, VERBATIM
from askonce.lang.terms import keys

# Words that are frequent in questions and are not also English.
_TELLTALES = {
    "es": "qué cómo cuál cuánto dónde cuándo puedo el los las una por para mi es del quiero tengo",
    "fr": "je est les une pour quel quelle quels mon ma mes vous du des où pourquoi puis dans qu",
    "de": "ich wie ist der das ein eine mein meine meinen kann nicht und wo warum wann für mit",
    "pt": "como posso qual meu minha não uma onde você os quanto é em eu",
    "it": "che il gli della mio mia perché dove quanto sono posso è di cosa",
    "nl": "ik hoe het een mijn wat niet waar kan waarom voor",
    "id": "saya bagaimana apa cara yang untuk tidak bisa dengan berapa",
}
_LANGUAGE_OF = {word: name for name, words in _TELLTALES.items() for word in words.split()}
_ENGLISH = keys(
    "the is are was what how why when where which who does can i my you to of and for with it "
    "this that not mean"
)
_WORD = re.compile(f"[^\\W\\d_{HAN}]+")
_HAN = re.compile(f"[{HAN}]")


def language_of(normal: str) -> str:
    """A language code, or else the name of the script. Quoted text does not count."""
    if normal.isascii():
        return _latin(normal.split())
    prose = VERBATIM.sub(" ", normal)
    words = _WORD.findall(prose)
    scripts = Counter(_script(word) for word in words if not word.isascii())
    if scripts["hiragana"] + scripts["katakana"] > 1 or re.search("[ぁ-ゖ]{2}", prose):
        return "ja"
    han = len(_HAN.findall(prose))
    if han and han > 3 * sum(word in _ENGLISH for word in words) - 3 * (han > len(words)):
        return "zh"
    script, count = scripts.most_common(1)[0] if scripts else ("latin", 0)
    return script if script != "latin" and 2 * count >= len(words) else _latin(words)


def _script(word: str) -> str:
    return unicodedata.name(word[-1], "latin").split()[0].lower()


def _latin(words: list[str]) -> str:
    foreign = [_LANGUAGE_OF[word] for word in words if word in _LANGUAGE_OF]
    if not foreign or len(foreign) <= sum(word in _ENGLISH for word in words):
        return "en"
    return Counter(foreign).most_common(1)[0][0]
