# Needs only make and Python 3.11 or later. Each target installs what it uses into .venv.

RECENT := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for python in python3 python3.11 python3.12 python3.13 python3.14; do \
	$$python -c '$(RECENT)' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Most tests wait for a stack, so two files run at a time, each process with a stack of its own.
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-browser test-firefox test-faults test-ecosystem test-deep lint format

# `make demo IMAGES=folder` uses your own pictures.
demo: .venv/has-lookalike
	@$(BIN)/lookalike demo $${IMAGES:+-- "$$IMAGES"}

test: .venv/has-test
	$(PYTEST)

# Needs Chromium on PATH.
test-browser: .venv/has-dev
	$(PYTEST) tests/browser

# The web page's main paths. Needs Firefox on PATH.
test-firefox: .venv/has-firefox
	$(BIN)/python -m pytest tests/firefox

# Breaks stacks on purpose, and runs deploy/. Some of it needs root and iproute2.
test-faults: .venv/has-dev
	$(PYTEST) tests/faults

# Generates a client from the OpenAPI document, and installs ours without the server.
test-ecosystem: .venv/has-test
	$(BIN)/python -m pytest tests/ecosystem

# Installs PyTorch, and downloads a model.
test-deep: .venv/has-test .venv/has-deep
	$(BIN)/python -m pytest tests/deep

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/has-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Lookalike needs Python 3.11 or later on PATH." >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/has-lookalike: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Lookalike into .venv, which takes a minute or two."
	@$(INSTALL) --editable .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[$*]"
	@touch $@
