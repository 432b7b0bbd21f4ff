"""Reads the string in which LangChain tells a cache a model's settings.

It is the `repr` of sorted pairs, after the model's JSON if the model can be serialized. It may hold
classes and other objects, so it is searched rather than parsed.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from askonce.replies import HIGHEST_TEMPERATURE, SEARCHING_MODEL, AnswerForm, asks_for_search

# A fake model is named by its `responses`.
_MODEL = re.compile(
    r"""^\{"id": |\('(?:model(?:_name|_id|_path)?|repo_id|engine|\w*deployment\w*"""
    r"""|endpoint_(?:name|url))', ['"][^'"]|\('responses', \["""
)
_MODEL_NAME = re.compile(r"""['"]model\w*['"][:,] ['"]([^'"]*)""")
_TEMPERATURE = re.compile(r"""['"]temperature['"][:,] (\d+(?:\.\d+)?)""")
_JSON = re.compile(
    r"""['"]response_format['"][:,] (?:<class|\{[^}]*json)"""
    r"""|['"](?:format|response_mime_type)['"][:,] ['"](?:application/)?json|\('format', \{"""
)
_FORCED = re.compile(r"""\('tool_choice', \{[^}]*'name'""")


class ModelSettings(NamedTuple):
    names_model: bool
    varies: bool  # each reply is meant to differ, or rests on a search
    form: AnswerForm


@lru_cache(16)
def read_llm_string(text: str) -> ModelSettings:
    is_hot = any(float(value) > HIGHEST_TEMPERATURE for value in _TEMPERATURE.findall(text))
    searches = any(map(SEARCHING_MODEL.search, _MODEL_NAME.findall(text))) or asks_for_search(text)
    return ModelSettings(
        names_model=bool(_MODEL.search(text)),
        varies=is_hot or searches,
        form=AnswerForm(json=bool(_JSON.search(text)), forced=bool(_FORCED.search(text))),
    )
