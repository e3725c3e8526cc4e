# Needs only make and Python 3.11 to 3.14. Each target installs what it uses into .venv.

# The first Python that is supported, or else the usual one, for which the check then says why not.
PYTHON ?= $(or $(shell for python in python3 python3.11 python3.12 python3.13 python3.14; do \
	$$python scripts/check_system.py 2>/dev/null && echo $$python && break; done),python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Most tests wait for a stack, so two files run at a time, each process with a stack of its own.
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-browser test-firefox test-faults test-ecosystem test-deep test-lowest \
	lint format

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

# The oldest versions that pyproject.toml allows, without the `deep` extra, and then the client's.
UV := $(BIN)/uv --quiet
LOWEST := $(UV) pip install --python build/lowest --upgrade --resolution lowest-direct
LOWEST_PYTEST := NUMBA_CACHE_DIR="$(CURDIR)/build/lowest/kernels" build/lowest/bin/python -m pytest
test-lowest: | $(BIN)/pip
	$(INSTALL) uv
	$(UV) venv --clear --python $(BIN)/python build/lowest
	$(LOWEST) -r pyproject.toml --extra surf
	$(UV) pip install --python build/lowest --editable ".[test]"
	$(LOWEST_PYTEST) tests/unit $(patsubst %,tests/integration/test_%.py,ingest search text parts)
	$(LOWEST) -r shared/pyproject.toml
	$(LOWEST_PYTEST) tests/unit/test_client_*.py tests/unit/test_manifests.py

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/has-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/pip:
	@command -v $(PYTHON) >/dev/null || { echo "Lookalike needs Python 3.11 to 3.14." >&2; exit 1; }
	@$(PYTHON) scripts/check_system.py
	$(PYTHON) -m venv .venv

.venv/has-lookalike: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Lookalike into .venv, which takes a minute or two."
	@$(INSTALL) --editable .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[$*]"
	@touch $@
