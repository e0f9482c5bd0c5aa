PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: api demo pytest test test-colab

demo: $(VENV)/installed
	$(BIN)/keras-gnl demo --out demo --overwrite

test: $(VENV)/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(MAKE) --no-print-directory pytest MARKS="not slow"

pytest: $(VENV)/installed-for-tests
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder -m "$(MARKS)"

test-colab: export PIP_CONSTRAINT = $(CURDIR)/tests/colab-versions.txt
test-colab:
	$(MAKE) pytest PYTHON=python3.13 VENV=build/colab

api: $(VENV)/installed
	$(BIN)/python docs/write_api.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-for-tests: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[test]'
	touch $@ $(VENV)/installed
