# Each target sets up what it needs in .venv. ARGS adds flags: make run ARGS="--port 9000"
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install

.PHONY: demo run test lint

demo: .venv/installed
	$(BIN)/spiritlevel demo $(ARGS)

run: .venv/installed
	$(BIN)/spiritlevel serve $(ARGS)

# More workers than cores, since many tests wait for a timer in the server.
test: .venv/installed-test
	$(BIN)/pytest -n 5 --dist worksteal $(ARGS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --editable .
	@touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --quiet --editable '.[$*]'
	@touch $@
