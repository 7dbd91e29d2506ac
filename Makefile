PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: install serve test lint openapi constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

serve: install
	$(BIN)/matclip serve --port $(PORT)

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

openapi: install
	$(BIN)/python -c 'import json; from matclip.service.app import create_app; \
	print(json.dumps(create_app().openapi(), indent=1))' > docs/openapi.json

constraints:
	{ grep '^#' constraints.txt; $(BIN)/pip freeze --exclude-editable | sed 's/+.*//'; } > constraints.new
	mv constraints.new constraints.txt
