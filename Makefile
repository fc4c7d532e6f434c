# make run [ARGS="--port 9000"]   set up, then start the web server and the worker
# make test [ARGS="-k recall"]    set up, then run the tests, except the slow ones
# make test-slow                  the rest: real processes, Chromium, fuzzing and old releases
# make node                       install the coding agents and the AI SDK for those, if there is Node
# make test-postgres              both kinds, on a PostgreSQL server that it starts
# make lint                       ruff, djLint, mypy, the import rules and missing migrations
# make constraints                pin the newest releases that pyproject.toml allows

PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
# pip's isolated builds ignore --constraint, so the build backend is installed first, like any package.
BACKEND := hatchling editables
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt
NODE_PACKAGES := clients/typescript tests/client/hooks/agents
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadgroup
# Loading the settings makes a data folder, which must not be the user's own.
SCRATCH := MEMORYREVIEW_HOME=.venv/scratch MEMORYREVIEW_DATABASE_URL=

# Without bytecode, each of the many processes that the tests start would compile everything again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-postgres lint dev node constraints

run: .venv/.run $(if $(filter --hybrid,$(ARGS)),.venv/.embeddings)
	@exec $(BIN)/memoryreview serve --demo $(ARGS)

test: dev
	$(PYTEST) -m "not slow" $(ARGS)
	@echo "Skipped: the slow, end-to-end tests, and all that need Node (the TypeScript client, the real" >&2
	@echo "coding agents and the tutorials). Run them with: make test-slow" >&2

test-slow: dev node
	$(PYTEST) -m slow $(ARGS)

test-postgres: dev
	.ci/postgres $(PYTEST) $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint templates --check --lint
	$(SCRATCH) $(BIN)/mypy
	$(BIN)/lint-imports
	$(SCRATCH) $(BIN)/python manage.py makemigrations --check --dry-run

dev: .venv/.dev

# Without Node this installs nothing, and the tests that need it say that they are skipped.
node: $(if $(shell command -v npm),$(NODE_PACKAGES:=/node_modules/.package-lock.json))

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund --loglevel error

constraints:
	@set -e; fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
	$(PYTHON) -m venv "$$fresh"; \
	"$$fresh/bin/pip" install --quiet $(BACKEND) --editable '.[dev]'; \
	echo '# Written by `make constraints`.' > "$$fresh/pins"; \
	"$$fresh/bin/pip" list --format freeze --exclude memoryreview --exclude pip --exclude setuptools >> "$$fresh/pins"; \
	cp "$$fresh/pins" constraints.txt

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing memoryreview in .venv. The first time takes a minute." >&2
	@$(INSTALL) $(BACKEND)
	@$(INSTALL) --no-build-isolation --editable '.[postgres]'
	@touch $@

.venv/.embeddings: .venv/.run
	@$(INSTALL) --no-build-isolation --editable '.[embeddings]'
	@touch $@

.venv/.dev: .venv/.run
	@echo "Installing the development tools in .venv." >&2
	@$(INSTALL) --no-build-isolation --editable '.[dev]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "memoryreview needs Python 3.11 or newer. Name it: make PYTHON=/path/to/python" >&2; exit 1; }
	@$(PYTHON) -m venv .venv
