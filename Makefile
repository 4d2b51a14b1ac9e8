PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test test-compose lint

# Pass flags as ARGS, as in: make run ARGS="--port 9000"
run: install
	@exec $(BIN)/dualnet up $(ARGS)

install: .venv/.installed

test: .venv/.installed-dev
	$(BIN)/pytest $(ARGS)

test-compose: .venv/.installed-dev
	$(BIN)/pytest -s tests/docker $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[export]'
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[test,lint]'
	@touch $@ .venv/.installed
