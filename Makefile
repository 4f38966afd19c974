PYTHON ?= python3
BIN := .venv/bin
PLAIN := .venv/ready-plain
READY := .venv/ready

.PHONY: demo test test-fast lint docs picture pins

demo: $(PLAIN)
	$(BIN)/tallycam demo

test: $(READY)
	$(BIN)/pytest

test-fast: $(READY)
	$(BIN)/pytest -m "not slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# After changing a command, an option or their help.
docs: $(PLAIN)
	$(BIN)/python -m tools.commands

picture: $(READY)
	$(BIN)/python -m tools.picture

# After changing the dependencies: pin the versions that .venv now holds.
pins:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(PLAIN): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("Tallycam needs Python 3.11 or newer: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	@echo "Installing about 1.3 GB into .venv, which takes a minute or two."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[offline]"
	touch $@

$(READY): $(PLAIN)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[offline,train,cluster,dev]"
	touch $@
