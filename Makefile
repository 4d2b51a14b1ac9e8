PYTHON ?= python3
TORCH_INDEX ?= https://download.pytorch.org/whl/$(TORCH)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint requirements.lock
# The newest that Ray has wheels for, as in pyproject.toml.
NEWEST_PYTHON := 3.14

.PHONY: run install test test-compose test-newest test-oldest test-peers lint lock

# Pass flags as ARGS, as in: make run ARGS="--port 9000"
run: install
	@exec $(BIN)/dualnet up $(ARGS)

install: .venv/.installed

test: .venv/.installed-dev
	$(BIN)/pytest $(ARGS)

test-newest: .venv/.installed-dev
	$(call test-in,$(NEWEST_PYTHON),highest)

test-oldest: .venv/.installed-dev
	$(call test-in,3.11,lowest-direct)

# Tests with that Python from conda-forge, and with that end of pyproject.toml's ranges.
define test-in
	$(BIN)/uv venv --clear .venv/$@ --python $$($(BIN)/python -m tests.python_of $(1))
	$(BIN)/uv pip install --python .venv/$@ --resolution $(2) --editable '.[test]'
	.venv/$@/bin/pytest $(ARGS)
endef

# It keeps the locked releases that still fit. For the newest: make lock ARGS=--upgrade
lock: | .venv/.installed-dev
	$(BIN)/uv pip compile pyproject.toml --universal --all-extras --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command 'make lock' --output-file requirements.lock $(ARGS)
	@# Each build of torch pins its own CUDA libraries.
	sed -E -i '/^(cuda-|nvidia-|triton)/d' requirements.lock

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

# For another build of torch than PyPI's, give TORCH=cpu, or a CUDA build's name such as cu126.
.venv/.torch: requirements.lock | $(BIN)/pip
	$(INSTALL) --upgrade pip
	$(if $(TORCH),$(INSTALL) --no-deps --index-url $(TORCH_INDEX) torch torchvision)
	@touch $@

.venv/.installed: pyproject.toml .venv/.torch
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml .venv/.torch
	$(INSTALL) --editable '.[test,lint]'
	@touch $@ .venv/.installed
