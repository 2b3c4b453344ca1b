# Every target makes the environment that it needs, in .venv. It takes Python 3.11 and a C++17 compiler.
PYTHON ?= python3
SEED ?= 1
SCENARIOS ?= 300
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4
NATIVE := $(shell find . -path './.*' -prune -o -path ./build -prune -o -name '*.[ch]pp' -print)

.PHONY: install demo test test-slow check format docs accuracy bench

install: .venv/installed

.venv:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg setup.py $(NATIVE) | .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[test]'
	$(BIN)/python -m compileall -q $(dir $(wildcard */py.typed))
	touch $@

.venv/with-%: setup.cfg | .venv
	$(BIN)/pip install --quiet --disable-pip-version-check $$($(BIN)/python -c \
	  "import configparser as c; p = c.ConfigParser(); p.read('setup.cfg'); print(p['options.extras_require']['$*'])")
	touch $@

demo: install
	$(BIN)/waylab compare demo --seeds 2 --policy shared --policy static --policy iat
	$(BIN)/waylab compare leaky-dma --seeds 2 --policy static --policy iat

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

check: install .venv/with-check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)
	.ci/mypy

format: .venv/with-check
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	$(BIN)/clang-format -i $(NATIVE)

docs: install .venv/with-docs
	$(BIN)/python tests/support/reference_pages.py
	$(BIN)/mkdocs build --quiet

accuracy: install
	$(BIN)/python benchmarks/accuracy.py --seed $(SEED) --scenarios $(SCENARIOS)

bench: install .venv/with-bench
	for script in $$(grep -l "^import pyperf\|^from pyperf" benchmarks/*.py); do $(BIN)/python $$script || exit; done
