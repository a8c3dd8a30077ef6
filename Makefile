PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test benchmark wheel clean

demo: .venv/base
	$(BIN)/stormgrove demo --out runs/demo

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto --dist loadfile -q

benchmark: .venv/benchmark
	$(BIN)/python -m benchmarks --size small usual growth --page

wheel: $(BIN)/python
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .

clean:
	rm -rf .venv dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Stormgrove needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/test .venv/benchmark: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$(notdir $@)]'
	touch $@ .venv/base
