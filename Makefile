PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test setup lab lint bench lock

demo: setup  ## A year of what forgetting costs, through papermill, with no key
	$(BIN)/simlib run params/vending-memory.yaml --set player=forgetful
	@echo "To put simlib on your PATH: source .venv/bin/activate"

test: setup
	$(BIN)/pytest -q -n auto --dist worksteal

setup: .venv/.ready

.venv/.ready: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("simlib needs Python 3.11 or later; try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.lock --editable .
	$(BIN)/python -m compileall -q simlib
	touch $@

lab: setup
	$(BIN)/jupyter lab notebooks/explore.ipynb

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	$(BIN)/uv pip compile --quiet --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml

bench: setup .venv/inspect/.ready
	$(BIN)/python -m tests.benchmarks

# Inspect AI is only a baseline and a reader of exports, so it gets an environment of its own.
.venv/inspect/.ready: | .venv/.ready
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/inspect
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv/inspect/bin/python inspect-ai openai
	touch $@
