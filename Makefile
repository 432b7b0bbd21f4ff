# `make run ARGS="--upstream http://127.0.0.1:8000/v1"` passes flags to the gateway.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLOORS ?= $(VENV)/floors
# Files run in order of name. By default those with the fewest tests come last, and they are slow.
PYTEST := pytest -n 2 --dist loadfile --no-loadscope-reorder

# The tests start Python hundreds of times, and import little of what is installed. So a module is
# compiled on its first import and kept, not by pip.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test floors lint format

run: $(VENV)/.base
	$(BIN)/askonce serve $(ARGS)

test: lint
	$(BIN)/python scripts/get_servers.py
	$(BIN)/$(PYTEST) $(ARGS)

# The tests again, in a venv of their own, with each dependency at its lower bound.
floors:
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/pip install --quiet packaging
	$(FLOORS)/bin/python scripts/floors.py > $(FLOORS)/constraints.txt
	$(FLOORS)/bin/pip install --quiet --no-compile --constraint $(FLOORS)/constraints.txt --editable '.[dev]'
	$(FLOORS)/bin/python scripts/get_servers.py
	$(FLOORS)/bin/$(PYTEST) $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("askonce needs Python 3.11 or newer: make PYTHON=python3.11 ..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@ $(VENV)/.base
