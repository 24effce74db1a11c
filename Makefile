PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile
# Only the modules in use get bytecode, on their first import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-all format gpu-check

demo: .venv/installed
	$(BIN)/bluffbox demo

# mypy takes one core, so it runs beside the tests. In the order of their names, the longest come first.
test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy & types=$$!; $(PYTEST) --no-loadscope-reorder -m "not slow"; tests=$$?; wait $$types && exit $$tests

test-slow: .venv/installed-for-tests
	$(PYTEST) -m slow

test-all: test test-slow

format: .venv/installed-for-tests
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# It installs nothing: it uses .venv if that exists, and otherwise $(PYTHON) as it is.
gpu-check:
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m experiments.benchmarks.gpu_check $(OUT)

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit("bluffbox needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint requirements.txt --editable .
	@touch $@

.venv/installed-for-tests: .venv/installed
	$(BIN)/pip install --quiet --no-compile --requirement requirements.txt
	@touch $@
