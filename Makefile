PYTHON ?= $(shell cat .python-version)
VENV ?= .venv
LOCK ?= requirements/lock.txt
MARKS ?=

BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
OWN_UV := build/uv/$(notdir $(BIN))/uv
UV := $(if $(shell command -v uv),uv,$(OWN_UV))
# Named after its version, so that an environment of another is replaced.
ENVIRONMENT := $(VENV)/python-$(PYTHON)
INSTALL := $(UV) pip install --quiet --python $(VENV) \
	--constraints $(LOCK) --build-constraints $(LOCK)
COMPILE := $(UV) pip compile pyproject.toml --extra test --quiet --upgrade \
	--no-header --no-annotate
ON_COLAB := PYTHON=3.13 VENV=build/colab LOCK=requirements/lock-colab.txt

# Many tests start a process, and each would compile TensorFlow's sources anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs lock pytest test test-colab test-slow

demo: $(VENV)/installed
	$(BIN)/keras-gnl demo --out demo --overwrite

test: $(VENV)/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(MAKE) --no-print-directory pytest MARKS="not slow"

test-slow:
	$(MAKE) --no-print-directory pytest MARKS=slow

test-colab:
	$(MAKE) --no-print-directory pytest $(ON_COLAB)

pytest: $(VENV)/installed-for-tests
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder -m "$(MARKS)"

docs: $(VENV)/installed-for-docs
	$(BIN)/zensical build --clean --strict

lock: | $(filter $(OWN_UV),$(UV))
	$(COMPILE) --extra docs --universal --python-version $(PYTHON) \
		--output-file requirements/lock.txt
	$(COMPILE) --python-platform linux --python-version 3.13 \
		--constraints requirements/colab-versions.txt \
		--output-file requirements/lock-colab.txt

# Any Python can install uv. It is called from outside this folder, where
# pyenv would insist on the version in .python-version.
$(OWN_UV):
	@(cd / && python3 -m venv --clear "$(CURDIR)/build/uv") \
	&& $(@D)/python -m pip install --quiet uv \
	|| { echo "Install uv (https://docs.astral.sh/uv/), then run make again."; exit 1; }

# pyenv shows uv only the version that is selected.
$(ENVIRONMENT): | $(filter $(OWN_UV),$(UV))
	@PYENV_VERSION=$(PYTHON) $(UV) venv --quiet --clear --no-project \
		--python $(PYTHON) $(VENV) \
	|| { echo "Install Python $(PYTHON), then run make again."; exit 1; }
	@touch $@

$(VENV)/installed: pyproject.toml $(LOCK) $(ENVIRONMENT)
	$(INSTALL) --editable .
	@touch $@

$(VENV)/installed-for-tests: pyproject.toml $(LOCK) $(ENVIRONMENT)
	$(INSTALL) --editable '.[test]'
	@touch $@ $(VENV)/installed

$(VENV)/installed-for-docs: pyproject.toml $(LOCK) $(ENVIRONMENT)
	$(INSTALL) --editable '.[docs]'
	@touch $@ $(VENV)/installed
