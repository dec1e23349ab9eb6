PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-backends install lock

demo: install
	$(BIN)/cnnkit demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -q -n 2 --dist loadfile

# PyTorch is not in the lock, since its usual build is several gigabytes.
test-backends: install
	$(BIN)/pip install --quiet torch
	for backend in torch jax; do \
		KERAS_BACKEND=$$backend $(BIN)/pytest -q -n 2 tests/backends tests/layers \
			tests/models/test_anywhere.py tests/test_initializers.py tests/test_losses.py || exit; \
	done

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# Run this after changing the ranges in pyproject.toml.
lock: install
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.14 --upgrade \
		--no-annotate --custom-compile-command "make lock" --quiet -o requirements.txt
