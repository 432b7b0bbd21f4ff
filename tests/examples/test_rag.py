import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "rag.py"


def test_an_edit_recomputes_just_what_depends_on_it(tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "utf8", EXAMPLE], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    first, reworded, edited = done.stdout.strip().split("\n\n")
    assert first.count("computed") == 5
    assert "五个工作日" in first
    assert "saved: 5 of 5 embeddings, 5 of 5 retrievals, 5 of 5 answers" in reworded
    assert edited.count("computed") == 1
    assert "two hours" in edited
    assert "saved: 16 of 17 embeddings, 4 of 5 retrievals, 4 of 5 answers" in edited
