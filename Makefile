PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run quick test lint smoke screenshots

run: $(VENV)/installed
	$(BIN)/batchlab serve $(ARGS)

# Every layer, but with no browser, no server and no slow case.
quick: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow" --ignore tests/browser $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/python -m tests.prepare
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy benchmarks docs
	$(BIN)/python -m tests.prepare
	cd assets && ../.tools/node_modules/.bin/biome check --error-on-warnings scripts styles ../benchmarks

# The page alone: for another Python, and so other releases of Panel and Bokeh.
smoke: $(VENV)/installed-dev
	$(BIN)/python -m tests.prepare
	$(BIN)/python -m pytest tests/browser/test_smoke.py

screenshots: $(VENV)/installed-dev
	$(BIN)/python -m tests.prepare
	$(BIN)/python -m tests.screenshots

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "batchlab needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/installed
