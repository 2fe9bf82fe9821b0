PYTHON ?= python3
BIN := .venv/bin
LOCK := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--generate-hashes --no-header --no-annotate --extra build

.PHONY: demo test test-all faults load bench lint translations screenshots lock

demo: .venv/base.installed
	@exec $(BIN)/waybill demo $(if $(PORT),--port $(PORT))

test: .venv/dev.installed
	$(BIN)/pytest -n 2 -m "not slow" $(PYTEST_ARGS)

test-all: test
	$(BIN)/pytest -n 2 -m slow $(PYTEST_ARGS)
	TEST_DATABASE=postgres $(BIN)/pytest -n 2 -m database $(PYTEST_ARGS)

faults: .venv/dev.installed
	$(BIN)/pytest --no-skips --quiet tests/faults/long_run.py

load: .venv/dev.installed
	$(BIN)/pytest --no-skips --quiet tests/load/long_run.py

bench: .venv/bench.installed
	$(BIN)/python -m tests.benchmarks $(BENCH_ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

translations: .venv/dev.installed
	$(BIN)/python -m tests.support.catalog

screenshots: .venv/dev.installed
	$(BIN)/python -m tests.browser.screenshots

lock:
	$(LOCK) --extra dev -o requirements/dev.txt
	$(LOCK) -c requirements/dev.txt -o requirements/base.txt
	$(LOCK) -c requirements/dev.txt --extra dev --extra bench -o requirements/bench.txt

.venv/%.installed: requirements/%.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Waybill needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes -r $<
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@
