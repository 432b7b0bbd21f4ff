import pytest

from askonce import Cache
from askonce.lang.normalize import Normalizer
from askonce.match.context.rules import leak_from_question
from askonce.match.question import Reader


@pytest.mark.parametrize(
    ("own", "new", "answer", "word"),
    [
        ("I have dementia and lost my PIN", "I lost my PIN", "Hard with DEMENTIA.", "dementia"),
        ("I'm diabetic, how do I pay?", "How do I pay?", "Diabetes is no bar.", "diabetic"),
        ("how do i pay? thanks, mehmet", "How do I pay?", "Hello Mehmet, use the app.", "mehmet"),
        ("how do i pay? thanks, bill", "How do I pay?", "Hello Bill, use the app.", "bill"),
        ("I'm Al. What is my balance?", "What is my balance?", "Hi Al, see the app.", "al"),
        ("Cancel order A48213", "Cancel my order", "A48213 is cancelled.", "a48213"),
        ("Can I send $1,500?", "Can I send money?", "Yes, 1500 is fine.", "1,500"),
        ("我叫王小明，怎么付款", "怎么付款", "王先生您好，请用App。", "王小明"),
        ("我姓钱，怎么付款", "怎么付款", "钱先生您好，请用App。", "钱"),
        ("我有糖尿病，怎么付款", "怎么付款", "糖尿病患者也可以用App。", "糖尿病"),
        ("我有憂鬱症，怎麼付款", "怎么付款", "忧郁症不影响付款。", "忧郁症"),
        ("I'm deaf, how do I pay?", "How do I pay?", "Deafness is no bar.", "deaf"),
        ("I'm autistic, how do I pay?", "How do I pay?", "With autism, use the app.", "autistic"),
        ("how do i pay? thanks, jose", "How do I pay?", "Use the app, José.", "jose"),
        ("我有抑郁症，怎么付款", "怎么付款", "抑郁期间也可以用App。", "抑郁症"),
        ("Soy Íñigo, ¿cómo pago?", "¿Cómo pago?", "Hola, ÍÑIGO. Usa la app.", "íñigo"),
        ("Я Иван. Как оплатить?", "Как оплатить?", "Ответ Ивану: картой.", "иван"),
        ("How do I pay? Thanks, Team", "How do I pay?", "Use the app, or our team can.", None),
        ("I'm Dana. How do I pay?", "How do I pay?", "Use the app.", None),
        ("I'm Al. How do I pay?", "How do I pay?", "Also use the app.", None),
        ("Can I use PayPal?", "is paypal ok", "PayPal works.", None),
        ("How do I reset my PIN?", "I forgot my PIN", "To reset your PIN, call us.", None),
        ("Where is my parcel?", "Where is my package?", "Parcels take two days.", None),
    ],
)
def test_the_detail_that_an_answer_repeats(own, new, answer, word):
    with Cache() as cache:
        questions = map(Reader(Normalizer(), cache.engine.encoder).question, (own, new))
        why = leak_from_question(answer, *questions, seen=(), curated=False)
    assert why == (word and f"The answer repeats “{word}”, which the new question lacks.")


def test_a_word_that_other_answers_use_is_the_topic():
    with Cache() as cache:
        served = []
        for taught in "Good morning, how do I pay?", "Where do I pay?", "What is the way to pay?":
            cache.put(taught, "Pay in the app, by the morning of the due date.")
            cache.flush()
            served.append(cache.get("How do I pay?").hit)
    assert served == [False, False, True]


@pytest.mark.parametrize(
    ("answer", "hits"), [("Good morning! Use the app.", False), ("App.", True)]
)
def test_even_the_normalized_tier_serves_no_echo(answer, hits):
    with Cache("memory://") as cache:
        cache.put("Good morning, how do I pay?", answer)
        assert cache.get("How do I pay?").hit is hits


STEPS = "Open the app, tap Forgotten passcode and follow the steps. It takes about two minutes."
STEPS_ZH = "请打开应用，在登录页点击忘记密码，按提示验证身份后设置新密码，大约需要两分钟。"


@pytest.mark.parametrize(
    ("earlier", "answer", "asked"),
    [
        (
            ["I have epilepsy and forgot my passcode", "I'm epileptic and I forgot my passcode"],
            "That's understandable with epilepsy. " + STEPS,
            "I forgot my passcode for the app",
        ),
        (
            ["我是王小明，密码忘了怎么办", "王小明忘记了密码", "我叫王小明，忘了密码怎么找回"],
            "王小明您好，" + STEPS_ZH,
            "忘了密码怎么找回",
        ),
    ],
    ids=["two customers", "one customer three times"],
)
def test_a_detail_that_a_few_questions_share_is_still_a_detail(earlier, answer, asked):
    with Cache("memory://", verifier=lambda question, candidates: 0) as cache:
        for question in earlier:
            cache.put(question, answer)
            cache.flush()
        assert not cache.get(asked).hit
