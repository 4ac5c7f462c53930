PYTHON ?= python3
# Trying the product needs none of the development tools, which are most of a full install.
ifeq ($(filter-out run demo,$(or $(MAKECMDGOALS),install)),)
EXTRAS ?=
else
EXTRAS ?= dev,train
endif
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

comma := ,
BASE := .venv/installed
INSTALLED := $(BASE)$(if $(EXTRAS),-$(subst $(comma),-,$(EXTRAS)))

.PHONY: install run demo test test-slow lint format dashboards bench

# Where Python is told to write no bytecode, every process would otherwise compile the whole project.
install: $(INSTALLED)
	@$(BIN)/python -m compileall -q collector evaluators

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tracegrade needs Python 3.11 or newer; name one with PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.$(if $(EXTRAS),[$(EXTRAS)])'
	@touch $@ $(BASE)

run: install
	$(BIN)/tracegrade serve $(ARGS)

demo: install
	$(BIN)/tracegrade demo $(ARGS)

test: install
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: install
	$(PYTEST) -m slow $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: install
	$(BIN)/python -m benchmarks.service $(ARGS)

dashboards: install
	$(BIN)/python -m dashboards
