PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: lab test check notebooks bench

lab: $(INSTALLED)
	$(BIN)/dgde-lab $(ARGS)

test: export DGDE_LAB_OFFLINE = 1
test: check
	$(BIN)/pytest
	$(BIN)/pytest --nbval --nbval-current-env notebooks/*.ipynb

check: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# ONLY=04 rebuilds one lesson.
notebooks: $(INSTALLED)
	$(BIN)/python notebooks/build.py $(ONLY)

bench: $(INSTALLED)
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit 1; done

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("dgde_lab needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
