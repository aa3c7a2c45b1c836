# Each target sets up what it needs in .venv. Pick the interpreter with `make PYTHON=/path/to/python3.15 study`.
PYTHON ?= python3.15
VENV ?= .venv
BIN = $(VENV)/bin
# The interpreter of the isolated benchmark peers. pyenv needs PYENV_VERSION to override .python-version.
PEER_PYTHON ?= PYENV_VERSION=3.13 python3.13
PEER_VENV ?= .venv-peers
PEER_REQUIREMENTS = experiments/benchmark/peer-requirements.txt
CHECK_VERSION = -c 'import sys; sys.exit(sys.version_info < (3, 15))'

.PHONY: study test lint benchmark check-python

study: $(VENV)/.core
	$(BIN)/jaxkelly study $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/.core $(PEER_VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[benchmark]"
	JAXKELLY_PEER_PYTHON=$(PEER_VENV)/bin/python $(BIN)/python experiments/benchmark $(ARGS)

check-python:
	@if [ -e $(VENV)/pyvenv.cfg ]; then \
	  $(BIN)/python $(CHECK_VERSION) || \
	    { echo "$(VENV) does not have Python 3.15 or later. Delete it and run make again." >&2; exit 1; }; \
	else \
	  $(PYTHON) $(CHECK_VERSION) || \
	    { echo "PYTHON=$(PYTHON) is not Python 3.15 or later. Set PYTHON to such an interpreter." >&2; exit 1; }; \
	fi

$(VENV)/.core: pyproject.toml | check-python
	test -e $(VENV)/pyvenv.cfg || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# --no-deps omits xgboost's large NCCL dependency, which only training on several GPUs loads.
$(VENV)/.dev: $(VENV)/.core constraints.txt
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python -m pip install --quiet --no-deps --upgrade xgboost
	touch $@

$(PEER_VENV)/.installed: $(PEER_REQUIREMENTS)
	$(PEER_PYTHON) -m venv $(PEER_VENV)
	$(PEER_VENV)/bin/python -m pip install --quiet --requirement $(PEER_REQUIREMENTS)
	touch $@
