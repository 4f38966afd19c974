# The versions in constraints.txt have wheels for these Pythons only. On a newer one, pip would try to compile NumPy.
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c '$(SUPPORTED)' 2>/dev/null && echo $$name && exit; done; echo python3)
BIN := .venv/bin
PLAIN := .venv/ready-plain
READY := .venv/ready
# A file's tests stay together, since they share costly fixtures.
PYTEST := $(BIN)/pytest --numprocesses=2 --dist=loadfile

.PHONY: demo models test test-fast lint docs manual pictures pins

demo: $(PLAIN)
	$(BIN)/tallycam demo

# The default models and samples, and then the others that tests use.
models: $(PLAIN)
	$(BIN)/tallycam models pull
	$(BIN)/tallycam models pull mobilefacenet minifasnet face-mesh

test: $(READY)
	$(PYTEST)

test-fast: $(READY)
	$(PYTEST) -m "not slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# After changing a command, an option or their help.
docs: $(PLAIN)
	$(BIN)/python -m tools.commands

manual: $(PLAIN)
	$(BIN)/python -m tools.manual build/manual

# After changing a page that a tutorial shows. It needs Chromium and the default models.
pictures: $(READY)
	$(BIN)/python -m tools.pictures

# After changing the dependencies: pin the versions that .venv now holds.
pins:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(PLAIN): pyproject.toml constraints.txt
	@$(PYTHON) -c '$(SUPPORTED)' || { echo "Tallycam needs Python 3.11 to 3.14. Install one, or name it: make PYTHON=..." >&2; exit 1; }
	@echo "Installing about 950 MB into .venv, which takes a minute or two."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[offline]"
	touch $@

$(READY): $(PLAIN)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[offline,research,train,cluster,dev]"
	touch $@
