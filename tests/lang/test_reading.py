import pytest

from askonce.lang.lexicon import lexicon
from askonce.lang.literals import literals
from askonce.lang.normalize import Normalizer
from askonce.lang.reading import read


def reading(text):
    return read(text, Normalizer()(text))


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("How do I reset my password?", "en"),
        ("What does 你好 mean?", "en"),
        ('Is "je ne sais pas" polite?', "en"),
        ("git rebase interactive mode怎么用", "zh"),
        ("hpv是什么", "zh"),
        ("¿Cómo cambio mi contraseña?", "other"),
        ("Wie kann ich mein Passwort ändern?", "other"),
        ("パスワードを変更する方法", "other"),
        ("Как сменить пароль?", "other"),
    ],
)
def test_language(text, language):
    assert reading(text).language.code == language


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("two hundred and five", "205"),
        ("1.5 million", "1500000"),
        ("$1,200", "1200"),
        ("version 3.10", "3.10"),
        ("三十九度", "39"),
        ("两万五", "25000"),
        ("一万零五元", "10005"),
        ("20000万", "200000000"),
        ("二〇二四年", "2024"),
    ],
)
def test_a_number_has_one_spelling(text, number):
    assert number in reading(text).words


def test_words_are_the_content_in_base_form():
    assert reading("Why weren't my packages shipped?").words == ("why", "not", "packag", "ship")
    assert reading("请问我的帐号怎么登陆不了").words == ("账号", "why", "not", "登录")


def test_a_word_that_merely_holds_a_function_word_stays_whole():
    assert reading("三亚的不锈钢酒吧").words == ("三亚", "不锈钢", "酒吧")


def test_no_word_is_its_own_opposite():
    for key, stances in lexicon().stances.items():
        opposites = [stance.contrast for stance in stances if stance.kind == "opposite"]
        assert len(opposites) == len(set(opposites)), key


def test_literals_of_an_answer():
    found = literals(
        "1. Ask Dana for form AB-12.\n2. Pay $1,200.50 within two weeks (三十天) "
        "at https://pay.example/x, or write to help@example.com."
    )
    assert found.numbers == {"1200.50", "2", "30"}
    assert found.identifiers == {"ab-12"}
    assert found.links == {"https://pay.example/x", "help@example.com"}
    assert "dana" in found.names
    assert "ask" not in found.names
