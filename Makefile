PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint chaos lock

demo: .venv/ready
	$(BIN)/actuator demo $(ARGS)

test: .venv/ready
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/ready
	ACTUATOR_CHAOS_FAULTS=200 $(BIN)/pytest -s tests/safety/test_chaos.py

# Pins the newest versions that pyproject.toml allows.
lock:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable ".[sandbox,dev]"
	$(BIN)/pip freeze --exclude-editable > requirements.lock

.venv/ready: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable ".[sandbox,dev]"
	touch $@
