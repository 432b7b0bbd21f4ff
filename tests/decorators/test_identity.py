import asyncio
import functools
import inspect
import subprocess
import sys

import pydantic
import pytest
from langchain_core.prompts import ChatPromptTemplate

from askonce import Cache, SettingError

QUESTION = "Which plans are there?"


class Client:
    def __init__(self, tenant):
        self.tenant = tenant

    def ask(self, question):
        return self.tenant

    __call__ = ask


def by_text(tenant):
    return lambda question: tenant


def by_object(tenant):
    client = Client(tenant)
    return lambda question: client.ask(question)


def by_default(tenant):
    return lambda question, tenant=tenant: tenant


def by_helper(tenant):
    helper = by_default(tenant)
    return lambda question: helper(question)


def by_partial(tenant):
    return functools.partial(lambda tenant, question: tenant, tenant)


def by_wrapper(tenant):
    return functools.wraps(by_text("nobody"))(by_text(tenant))


@pytest.mark.parametrize(
    "factory", [by_text, by_object, by_default, by_helper, by_partial, by_wrapper]
)
def test_one_factorys_functions_never_share(cache, factory):
    for _ in range(20):  # objects come to reuse each other's addresses
        for tenant in ("a", "b"):
            ask = cache.answers()(factory(tenant))
            assert ask(QUESTION) == tenant
            assert ask.result(QUESTION).hit


def test_closures_whose_state_starts_out_equal_never_share(cache):
    def session():
        notes = []
        ask = cache.answers()(lambda question: list(notes))
        ask("Hello")
        return ask, notes

    (first, notes), (second, _) = session(), session()
    notes.append("a's own")
    assert (first(QUESTION), second(QUESTION)) == (["a's own"], [])


def test_two_lambdas_on_one_line_differ(cache):
    first, second = cache.answers()(lambda q: "one"), cache.answers()(lambda q: "two")
    assert (first(QUESTION), second(QUESTION)) == ("one", "two")


def test_the_same_captured_values_or_name_do_share(cache):
    client = Client("a")
    for decorate in (
        lambda: cache.answers()(by_text("a")),
        lambda: cache.answers()(lambda question: client.ask(question)),
        lambda: cache.answers(name="support")(by_object("a")),
    ):
        assert [decorate().result(QUESTION).hit for _ in range(2)] == [False, True]


def test_entries_that_cannot_be_shared_are_reported(tmp_path, caplog):
    with Cache(f"sqlite:///{tmp_path}/cache.db", semantic=False) as cache:
        cache.answers()(by_object("a"))(QUESTION)
    assert "captures a Client" in caplog.text


def test_an_objects_method_needs_a_scope(cache):
    for function in (Client("a").ask, Client("a"), Client.ask):
        with pytest.raises(SettingError, match="scope="):
            cache.answers()(function)
    with pytest.raises(SettingError, match="lambda self"):
        cache.answers(scope="the same for all")(Client.ask)
    for tenant in ("a", "b"):
        assert cache.answers(scope=tenant)(Client(tenant).ask)(QUESTION) == tenant
        assert cache.answers(scope=tenant)(Client(tenant))(QUESTION) == tenant
    assert cache.answers(scope="a")(Client("a").ask).result(QUESTION).hit


def test_methods_share_by_their_scope(cache):
    class Bot(Client):
        @cache.answers(scope=lambda self: self.tenant)
        def ask(self, question):
            return self.tenant

        @cache.answers(scope=lambda self: self.tenant)
        async def aask(self, question):
            return self.tenant

        @classmethod
        @cache.answers(scope=lambda cls: None)
        def kind(cls, question):
            return cls.__name__

    class Other(Bot):
        pass

    a, b = Bot("a"), Bot("b")
    assert (a.ask(QUESTION), b.ask(QUESTION), Bot.ask(a, QUESTION)) == ("a", "b", "a")
    assert Bot("a").ask.result(QUESTION).hit
    a.ask.invalidate(QUESTION)
    assert (a.ask.result(QUESTION).hit, b.ask.result(QUESTION).hit) == (False, True)
    a.tenant = "c"
    assert a.ask(QUESTION) == asyncio.run(a.aask(QUESTION)) == "c"
    assert inspect.iscoroutinefunction(a.aask)
    assert list(inspect.signature(a.ask).parameters) == ["question"]
    assert (Bot.kind(QUESTION), Other.kind(QUESTION)) == ("Bot", "Other")


SCRIPT = """
from askonce import Cache
MODEL = {model!r}
cache = Cache("sqlite:///cache.db", semantic=False)

@cache.answers()
def ask(question):
    return MODEL if question not in {{"a", "b", "c"}} else ...

print(ask.result("Which plans are there?").hit)
"""


def test_a_script_keeps_its_entries_to_itself_and_across_runs(tmp_path):
    def hits(name, model):
        (tmp_path / name).write_text(SCRIPT.format(model=model))
        done = subprocess.run([sys.executable, name], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip() == "True"

    runs = [("one.py", "small"), ("one.py", "small"), ("two.py", "small"), ("one.py", "large")]
    assert [hits(*run) for run in runs] == [False, True, False, False]


def test_methods_fit_into_pydantic_models_and_under_other_decorators(cache):
    def twice(method):
        assert inspect.iscoroutinefunction(method)

        @functools.wraps(method)
        async def wrapper(*args):
            return [await method(*args), await method(*args)]

        return wrapper

    class Bot(pydantic.BaseModel):
        calls: int = 0

        @cache.answers(scope=lambda self: None)
        def _ask(self, question):
            """Asks."""
            return "An answer."

        @twice
        @cache.answers(scope=lambda self: None)
        async def aask(self, question):
            self.calls += 1
            return self.calls

    assert [Bot()._ask.result(QUESTION).hit for _ in range(2)] == [False, True]
    assert (Bot()._ask.__name__, Bot()._ask.__doc__) == ("_ask", "Asks.")
    assert asyncio.run(Bot().aask(QUESTION)) == [1, 1]


def test_wrapper_objects_are_told_apart_by_what_they_wrap(cache):
    for tenant in ("a", "b"):
        assert cache.answers(scope="faq")(functools.cache(by_text(tenant)))(QUESTION) == tenant


def test_a_plain_function_that_returns_a_coroutine_is_refused(cache):
    with pytest.raises(SettingError, match="async def"):
        cache.answers()(lambda question: asyncio.sleep(0))(QUESTION)


@pytest.mark.parametrize(
    ("setup", "body"),
    [
        ("PROMPT = TEXT", "PROMPT"),
        ("tone = TEXT", "tone"),
        ("def helper():\n    return TONE\nTONE = TEXT", "helper()"),
        ("config = {'system_prompt': TEXT}", "config['system_prompt']"),
        ("PROMPTS = {'en': [TEXT]}", "PROMPTS['e' + question[:0] + 'n'][0]"),
        ("settings.prompt = TEXT", "settings.prompt"),
        ("chain = Chat.from_messages([('system', TEXT)]) | str", "chain.invoke({})"),
    ],
)
def test_a_changed_prompt_starts_the_function_afresh(cache, setup, body):
    def define(text):
        module = {"settings": Client("a"), "Chat": ChatPromptTemplate, "TEXT": text}
        exec(f"{setup}\ndef ask(question):\n    return {body}", module)
        return module, cache.answers()(module["ask"])

    module, ask = define("Be formal.")
    assert [ask.result(QUESTION).hit for _ in "12"] == [False, True]
    assert define("Be formal.")[1].result(QUESTION).hit
    assert "Be brief." in define("Be brief.")[1](QUESTION)
    exec(f"TEXT = 'Be casual.'\n{setup}", module)
    assert "Be casual." in ask(QUESTION)
    assert ask.result(QUESTION).hit


def test_a_list_of_the_prompts_so_far_is_no_prompt(cache):
    prompts = ["An earlier one."]

    def ask(question):
        prompts.append(question)
        return "Two."

    assert [cache.answers()(ask).result(QUESTION).hit for _ in "12"] == [False, True]
