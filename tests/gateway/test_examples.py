"""The examples in other languages, each where its toolchain is installed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMANDS = {
    "typescript": ["node", "typescript/rag.mts"],
    "go": ["go", "run", "go/rag.go", "help_centre.md"],
}


def is_installed(program):
    if shutil.which(program) and program == "node":
        probe = ["node", "--print", "Boolean(process.features.typescript)"]
        return subprocess.check_output(probe, text=True).strip() == "true"
    return bool(shutil.which(program))


@pytest.mark.parametrize("language", COMMANDS)
def test_an_edit_recomputes_just_what_depends_on_it(gateway, upstream, key, language):
    command = COMMANDS[language]
    if not is_installed(command[0]):
        pytest.skip(f"{command[0]} is missing, or too old")
    variables = os.environ | {"CACHE_URL": gateway.url, "CACHE_KEY": key}
    done = subprocess.run(command, cwd=EXAMPLES, env=variables, capture_output=True, text=True)
    assert done.returncode == 0 and "askonce" not in done.stderr, done.stderr
    first, reworded, edited = done.stdout.strip().split("\n\n")
    assert "five working days" in first and first.endswith("ran 3 retrievals and 3 answers")
    assert "semantic" in reworded and reworded.endswith("ran 0 retrievals and 0 answers")
    assert "two hours" in edited and edited.endswith("ran 1 retrievals and 1 answers")
    assert not upstream.calls
