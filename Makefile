PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test test-compose test-peers lint

# Pass flags as ARGS, as in: make run ARGS="--port 9000"
run: install
	@exec $(BIN)/dualnet up $(ARGS)

install: .venv/.installed

test: .venv/.installed-dev
	$(BIN)/pytest $(ARGS)

test-compose: .venv/.installed-dev
	$(BIN)/pytest -s tests/docker $(ARGS)

# Label Studio's own dependencies clash with ours, so it has an environment to itself.
test-peers: .venv/.installed-dev .venv/label-studio/bin/label-studio
	LABEL_STUDIO=$(CURDIR)/.venv/label-studio/bin/label-studio $(BIN)/pytest tests/peers $(ARGS)

.venv/label-studio/bin/label-studio: | $(BIN)/pip
	$(PYTHON) -m venv .venv/label-studio
	.venv/label-studio/bin/pip install label-studio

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
