"""Greetings and ignored text, as LangChain's cache reads them. The gateway reads them alike."""

import pytest
from langchain_core.language_models import FakeListChatModel

from askonce import Cache
from askonce.integrations.langchain import LLMCache

QUESTION, STEPS = "How do I reset my PIN?", "Open the app, choose Cards and follow the steps."


def asker(cache):
    def ask(answer, customer="Ann Lee", opening=(), question=QUESTION):
        """The text that is served, if the origin would give this answer."""
        messages = [("system", f"Be brief.\nCustomer: {customer}"), *opening, ("user", question)]
        model.responses[0] = answer
        text = model.invoke(messages).content
        cache.flush()
        return text

    class Model(FakeListChatModel):
        @property
        def _identifying_params(self):
            return {}

    model = Model(responses=[""], cache=LLMCache(cache, scope="m", ignore_text="Customer: .*"))
    return ask


@pytest.fixture
def ask(cache):
    return asker(cache)


def test_an_answer_is_shared_once_two_customers_have_had_it(ask):
    assert ask(STEPS) == STEPS
    assert ask(f"Sure. {STEPS}", "Raj Shah") == f"Sure. {STEPS}"
    assert ask(STEPS, "Mei Wong") == STEPS
    assert STEPS in ask("From the origin.", "Tom Hill")


def test_the_same_text_twice_is_evidence_even_with_no_learner():
    with Cache(semantic=False) as cache:
        ask = asker(cache)
        assert [ask(STEPS), ask(STEPS, "Raj Shah"), ask("Other.", "Tom Hill")] == [STEPS] * 3


@pytest.mark.parametrize(
    ("customers", "greeting"),
    [
        (["Robert King"], "Hi Bob."),
        (["Robert King", "Robert Shaw", "Robert Lin"], "Hi Bob."),
        (["Grace Lin", "Grace Hall"], "Grace, there is a grace period."),
        (["Will Young"], "Sure, Will."),
        (["王小明", "王大力"], "王先生您好。"),
    ],
)
def test_a_name_in_any_form_stays_with_its_customer(ask, customers, greeting):
    usual = f"There is a grace period, and you will be fine. {STEPS}"
    ask(usual, "Raj Shah")
    for customer in customers:
        ask(f"{greeting} {STEPS}", customer)
    assert greeting not in ask(usual, "Tom Hill")


def test_a_greeting_that_names_a_topic_is_heeded(ask):
    def rate(product, answer):
        opening = [("assistant", f"How can I help you with your {product} today?")]
        return ask(answer, opening=opening, question="What is the interest rate?")

    mortgage = "The mortgage rate is 4.1% a year, fixed for two years."
    assert rate("mortgage", mortgage) == rate("mortgage", "Other.") == mortgage
    assert rate("credit card", "Cards cost 22% a year.") == "Cards cost 22% a year."
    assert ask("Which product?", question="What is the interest rate?") == "Which product?"


def test_greetings_that_the_answer_has_been_given_with(ask):
    welcomes = [("assistant", text) for text in ("Hello! How can I help?", "Hi! Ask me anything.")]
    for hello, welcome in zip(["hi", "good morning"], welcomes, strict=True):
        ask(STEPS, opening=[("user", hello), welcome])
    ask(STEPS)
    assert ask("From the origin.", opening=[("user", "hi"), welcomes[1]]) == STEPS
