import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

MAIN_JOB = """
import pathlib, sys, askonce
assert pathlib.Path(askonce.__file__).is_relative_to(sys.prefix)
assert pathlib.Path(askonce.__file__).with_name("py.typed").exists()
with askonce.Cache("sqlite:///cache.db") as cache:
    cache.put("How do I delete a file in Python?", "Use os.remove.")
    cache.put("周末你们营业吗", "营业。")
    cache.flush()
    assert cache.get("How can I remove a file in Python?").tier == "semantic"
    assert cache.get("你们周末营业吗").tier == "semantic"
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.timeout(600)
def test_the_wheel_alone_runs_the_main_job(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-q", ROOT, cwd=tmp_path)
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    programs = tmp_path / "env" / "bin"
    run(programs / "pip", "install", "-q", "--no-compile", *tmp_path.glob("*.whl"), cwd=tmp_path)
    run(programs / "python", "-c", MAIN_JOB, cwd=tmp_path)
    assert "hit (normalized)" in run(programs / "askonce", "explain", "Why?", "why", cwd=tmp_path)


def test_importing_loads_no_model_and_no_extra(tmp_path):
    program = "import sys; from askonce import Cache; Cache().close(); print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", program, cwd=tmp_path).split())
    heavy = {"onnxruntime", "huggingface_hub", "redis", "matplotlib", "opentelemetry", "uvicorn"}
    assert "askonce.cache" in loaded and not loaded & heavy
