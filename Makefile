PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile
JAX = $(shell $(BIN)/python -c 'import jaxlib; print(jaxlib.__version__)')
# Only the modules in use get bytecode, on their first import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-all format gpu-check gpu-compile reference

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

reference: .venv/installed-for-tests
	$(BIN)/python -m tests.reference

# It installs nothing: it uses .venv if that exists, and otherwise $(PYTHON) as it is.
gpu-check:
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m tools.gpu_check $(OUT) $(if $(ON_CPU),--on_cpu)

gpu-compile: .venv/cuda/installed
	JAX_PLATFORMS=cpu PYTHONPATH=.venv/cuda $(BIN)/python -m tools.gpu_compile $(ONLY)

# The compiler alone, for Linux: 570 MB, in a folder that nothing else imports.
.venv/cuda/installed: .venv/installed
	rm -rf .venv/cuda
	$(BIN)/pip install --quiet --no-compile --no-deps --target .venv/cuda \
		jax-cuda12-plugin==$(JAX) jax-cuda12-pjrt==$(JAX) nvidia-cuda-nvcc-cu12==12.9.86
	@touch $@

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit("bluffbox needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint requirements.txt --editable .
	@touch $@

# The tests use only flax's serialization, which does without its large dependencies.
.venv/installed-for-tests: .venv/installed
	$(BIN)/pip install --quiet --no-compile --requirement requirements.txt
	$(BIN)/pip install --quiet --no-compile --no-deps flax==0.12.8
	@touch $@
