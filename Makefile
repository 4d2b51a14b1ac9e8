PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test lint

# Pass flags as ARGS, as in: make run ARGS="--port 9000"
run: install
	@exec $(BIN)/dualnet up $(ARGS)

install: .venv/.installed

test: .venv/.installed-test
	$(BIN)/pytest $(ARGS)

lint: .venv/.installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	@touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[$*]'
	@touch $@ .venv/.installed
