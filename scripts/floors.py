"""Prints pip constraints that pin each dependency to its lower bound in pyproject.toml.

`make floors` installs those versions and runs the tests. The `dev` extra is left free.
"""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [lines for name, lines in project["optional-dependencies"].items() if name != "dev"]
for lines in [project["dependencies"], *extras]:
    for requirement in map(Requirement, lines):
        [floor] = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        print(f"{requirement.name}=={floor}")
