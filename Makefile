# NiFi needs Python 3.10 to 3.12. Override the choice with `make PYTHON=/path/to/python`.
SUITABLE = -c 'import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 12))'
PYTHON ?= $(shell for each in python3 python3.12 python3.11 python3.10; do \
	$$each $(SUITABLE) 2>/dev/null && echo $$each && break; done)
PORT ?= 8080
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable

# Many images set this. The tests start thousands of Pythons, and each would compile our sources.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test test-nifi test-faults nifi bench lint format generate screenshots jar lock
help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "%-12s %s\n", $$1, $$2}'

demo: .venv/.base ## Run a function over the sample orders, with no NiFi
	$(BIN)/nifi-udf run examples/orders/orders.py examples/orders/samples --out out/demo --show

test: .venv/.dev ## Run the tests that need no NiFi
	$(BIN)/pytest --quiet --numprocesses auto --dist loadfile $(ARGS)

test-nifi: .venv/.dev ## Run the tests on a real NiFi
	$(BIN)/pytest --quiet --nifi -m nifi $(ARGS)

# In namespaces of their own, tests may mount small disks, and a cluster sees only loopback.
FAULTS = $(BIN)/pytest --verbose -m faults $(ARGS)
test-faults: .venv/.dev ## Break a real NiFi in many ways, and account for every FlowFile
	unshare --map-root-user --mount $(FAULTS) tests/faults --ignore tests/faults/test_cluster.py
	unshare --map-root-user --net $(FAULTS) tests/faults/test_cluster.py

nifi: .venv/.base ## Start a real NiFi with the processors and the example flows, on loopback
	@$(BIN)/python -m nifiapi_shim.live --work-dir .nifi --extensions processors --port $(PORT) \
		--flows nifi-conf/flows/*.json

bench: .venv/.dev ## Measure on a real NiFi; ARGS names the benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/.dev ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check --quiet
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/.dev ## Format the code, and fix what ruff can
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet

generate: .venv/.dev ## Rewrite processors/*.py, the example flows and the reference
	$(BIN)/python -m tools.generate

screenshots: .venv/.dev ## Take the pictures in docs/images again
	SCREENSHOTS=docs/images $(BIN)/pytest --quiet --nifi tests/canvas -k browser

jar: .venv/.base ## Rebuild mover.jar from java/; ARGS=--check only compares
	$(BIN)/python tools/build_jar.py $(ARGS)

lock: ## Bring requirements.lock in line with pyproject.toml
	$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.10 --all-extras \
		--no-header --no-annotate pyproject.toml --output-file requirements.lock

.PHONY: docs interface chart lint-docker
docs: .venv/.dev ## Build the manual into build/manual
	$(BIN)/mkdocs build

interface: .venv/.dev ## Add new public names to interface.txt
	$(BIN)/python -m tools.interface

chart: .venv/.dev ## Redraw the benchmarks' chart from the tables on their page
	$(BIN)/python -m tools.chart

COMPOSE ?= $(if $(shell command -v docker-compose),docker-compose,docker compose)
lint-docker: .venv/.dev ## Check the Dockerfile and the compose file, with no engine
	$(BIN)/hadolint docker/Dockerfile
	$(COMPOSE) --file docker/compose.yaml --profile redis --profile ray config --quiet

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "Install Python 3.10, 3.11 or 3.12." >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch .venv/.base $@
