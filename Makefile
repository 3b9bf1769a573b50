PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

# pytest would otherwise compile every test anew in each of its processes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lint format bench

demo: .venv/installed
	@$(BIN)/beespace demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

quick: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	benchmarks/install-beadhub
	.ci/install-bd
	.ci/postgres $(BIN)/python -m benchmarks.throughput
	$(BIN)/python -m benchmarks.commands
	.ci/postgres $(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.conflicts
	$(BIN)/python -m benchmarks.worktrees
	$(BIN)/python -m benchmarks.churn
	$(BIN)/python -m benchmarks.large
	$(BIN)/python -m benchmarks.code_conflicts
	$(BIN)/python -m benchmarks.landing
	.ci/install-toolchains
	$(BIN)/python -m benchmarks.checks
	$(BIN)/python -m benchmarks.backlog
	.ci/cluster $(BIN)/python -m benchmarks.cluster
	$(BIN)/python -m benchmarks.dashboard
	.ci/install-browser
	$(BIN)/python -m benchmarks.review

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Beespace needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e '.[dev]'
	@touch $@ .venv/installed
