# Every target sets up what it needs in .venv. Only Python 3.11 or later and make are assumed.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST_OPTIONS ?= -n 2 --dist loadfile

EXTRAS_demo := airflow,examples
EXTRAS_test := airflow,examples,s3,test,test-airflow
EXTRAS_lint := airflow,lint,test-airflow
EXTRAS_benchmarks := airflow,examples,benchmarks,test

.PHONY: demo test test-package lint benchmarks constraints

demo: $(VENV)/.demo $(VENV)/compiled
	$(BIN)/python dags/run_demo.py

test: $(VENV)/.test $(VENV)/compiled
	$(BIN)/python -m pytest $(PYTEST_OPTIONS)

# Installs a wheel and the last commit into new environments, and tries them.
test-package: $(VENV)/.test
	$(BIN)/python -m pytest -n 2 -m package tests/test_package.py

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.benchmarks $(VENV)/compiled
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.honesty
	$(BIN)/python -m benchmarks.gate
	$(BIN)/python -m benchmarks.strangers
	$(BIN)/python -m benchmarks.interfaces
	$(BIN)/python -m benchmarks.scale build/scale

# Keeps the pins that still fit pyproject.toml. Empty constraints.txt first to renew them all.
constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --all-extras --universal --python-version 3.11 \
		--no-annotate --no-header --output-file constraints.txt pyproject.toml

# Numba's cache does not notice a change to a helper in another file.
$(VENV)/compiled: $(shell find src -name '*.py') | $(BIN)/uv
	find src -name '*.nb[ic]' -delete
	$(BIN)/python -m compileall -q src
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--constraints constraints.txt --editable ".[$(EXTRAS_$*)]"
	touch $@
