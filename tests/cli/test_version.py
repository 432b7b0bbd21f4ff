from importlib.metadata import version

from typer.testing import CliRunner

from askonce.cli import build_app


def test_the_command_tells_its_version():
    result = CliRunner().invoke(build_app(), ["--version"])
    assert (result.exit_code, result.output) == (0, f"askonce {version('askonce')}\n")
