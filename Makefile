PYTHON ?= python3
BIN := .venv/bin
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

FLOORS := .venv-floors
# The rl extra is left out, because its PyTorch takes gigabytes.
FLOOR_EXTRAS := dask,inspect,mcp,meaning
# Between them, these use each dependency.
FLOOR_TESTS := tests/floors.py \
	tests/cli/test_main.py::test_run_names_its_page_and_its_failures \
	tests/envs/test_operator.py \
	tests/integrations/test_inspect.py::test_a_sample_that_a_limit_cuts_short_counts_as_holding_from_there \
	tests/integrations/test_inspect.py::test_a_fault_of_the_server_is_an_error_and_is_not_scored \
	tests/integrations/test_mcp.py::test_a_client_that_leaves_goes_on_later_and_is_held_to_the_budget \
	tests/llm/test_providers.py \
	tests/powerflow/test_engine_contract.py \
	tests/report/test_diagram.py \
	tests/runs/runner/test_cluster.py \
	tests/runs/runner/test_own_agents.py::test_an_async_class_from_a_notebook_previews_in_one_reused_process \
	tests/runs/runner/test_settings.py \
	tests/safety/test_projection.py \
	tests/scoring/test_meaning.py \
	tests/scoring/test_statistics.py

.PHONY: run test lint floors browser

run: .venv/.installed
	$(BIN)/eneros-sim run --suite semantic-20 --agent expert

test: lint floors browser .venv/.installed-sb3
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Runs a quick set of tests with each dependency at the lowest version that pyproject.toml allows.
# The code is compiled for the plainest CPU, so that the solver's narrower lanes are tested too.
floors: $(FLOORS)/.installed
	NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=$(abspath $(FLOORS))/numba OMP_NUM_THREADS=1 $(FLOORS)/bin/pytest -q --disable-warnings $(FLOOR_TESTS)

$(FLOORS)/.installed: pyproject.toml Makefile
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/pip install -q uv
	$(FLOORS)/bin/uv pip install -q --python $(FLOORS) --resolution lowest-direct -e '.[$(FLOOR_EXTRAS)]'
	$(FLOORS)/bin/uv pip install -q --python $(FLOORS) hypothesis openai pytest
	touch $@

# The tests of the report drive a real browser.
browser:
	@command -v chromium >/dev/null || { $(AS_ROOT) apt-get update -qq && $(AS_ROOT) apt-get install -qq -y chromium; }

# Only its vector classes are tested, and they need no PyTorch.
.venv/.installed-sb3: | $(BIN)/python
	$(BIN)/pip install -q --no-deps 'stable-baselines3>=2.9'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[$*]'
	touch $@ .venv/.installed
