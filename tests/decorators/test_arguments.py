import io

import pytest
from PIL import Image

QUESTION = "Which plans are there?"


@pytest.mark.parametrize(
    "function",
    [
        lambda customer, question: customer,
        lambda shop, user_query: shop,
        lambda system_prompt, prompt: system_prompt,
        lambda user_id, words: user_id,
    ],
)
def test_the_question_is_found_by_its_name(cache, function):
    ask = cache.answers()(function)
    assert (ask("Acme", QUESTION), ask("ACME", QUESTION)) == ("Acme", "ACME")
    assert ask.result("Acme", "which plans are there").tier == "normalized"


def test_a_later_setting_is_not_taken_for_the_question(cache):
    ask = cache.answers()(lambda topic, prompt="Be brief.": "Two.")
    ask(QUESTION)
    assert ask.result("which plans are there").tier == "normalized"


def saved(*colours):
    first, *others = (Image.new("RGB", (4, 4), colour) for colour in colours)
    first.save(file := io.BytesIO(), "GIF", save_all=True, append_images=others)
    return Image.open(file)


def test_a_picture_is_keyed_by_what_it_shows(cache):
    ask = cache.answers()(lambda image, question: "A square.")
    for call in (
        cache.answers()(lambda picture: "A square.").result,
        cache.tool(ttl=60)(lambda picture: "A square.").result,
        cache.embeddings()(lambda picture: [1.0, 2.0]).result,
        lambda x: ask.result(x, QUESTION),
    ):
        pictures = [Image.new("RGB", (4, 2), "red"), Image.new("RGB", (2, 4), "red")]
        pictures += [saved("red"), saved("blue"), saved("red", "blue"), saved("red", "green")]
        assert not any(call(picture).hit for picture in pictures)
        assert pictures[-1].tell() == 0
        assert call(Image.new("RGB", (4, 2), "red")).hit
        assert call(saved("red", "blue")).hit
