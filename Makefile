PYTHON ?= python3
BIN = .venv/bin
PYTEST = $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder
# The manual's examples, released state, Compose, a browser, Schemathesis, and what every method must do.
SLOW = tests/docs/test_workflows.py tests/docs/test_adding_a_method.py tests/formats tests/test_compose.py \
	tests/api/pages/test_in_a_browser.py tests/api/test_schema.py tests/core/test_conformance.py

.PHONY: install demo serve test test-slow test-faults lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/fewlabel demo

serve: install
	$(BIN)/fewlabel serve

test: install
	$(PYTEST) $(addprefix --ignore ,$(SLOW) tests/faults)

test-slow: install
	$(PYTEST) $(SLOW)

test-faults: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/faults

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
