PYTHON ?= python3
BIN = .venv/bin

.PHONY: install demo serve test test-faults lint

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
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --ignore tests/faults

test-faults: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/faults

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
