PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Two processes a core, since a run spends about half of its time waiting.
PYTEST := $(BIN)/pytest -q -n $$((2 * $$(nproc))) --maxprocesses 8 --dist loadgroup

.PHONY: demo test test-slow tools lint wheel-check

demo: $(INSTALLED)
	$(BIN)/waggle run circles --time 60s

# Needs no Docker, browser or other toolchain.
test: $(INSTALLED)
	$(BIN)/waggle doctor
	$(PYTEST) -m 'not slow'

# Docker, the storm, the browser, the toolchains, the sandbox's matrix and the long runs. `make tools` installs what they need.
test-slow: $(INSTALLED)
	$(PYTEST) -m slow

tools: $(INSTALLED)
	.ci/tools

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for folder in $$(dirname tasks/bundled/*/*/*.py waggle/scaffold/starter/*/*.py | uniq); do (cd $$folder && MYPYPATH=$(CURDIR) $(CURDIR)/$(BIN)/mypy --strict --config-file= --explicit-package-bases --cache-dir=$(CURDIR)/.mypy_cache/tasks *.py) || exit 1; done
	$(BIN)/lint-imports --no-cache

# Installs the built wheel into a new environment, and runs it from a folder that has a tasks.py of its own.
wheel-check: $(INSTALLED)
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	$(BIN)/python -m build --wheel --no-isolation --outdir "$$place" . >/dev/null; \
	$(PYTHON) -m venv "$$place/venv"; \
	"$$place/venv/bin/pip" install --quiet -c constraints.txt "$$place"/*.whl; \
	cd "$$place"; echo 'raise SystemExit("the wrong tasks.py")' > tasks.py; \
	for task in kernel matmul tsp; do venv/bin/waggle verify $$task; done; \
	venv/bin/waggle run circles --target 2.5 --time 2m; \
	venv/bin/waggle audit --rerun

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Waggle needs Python 3.11 or later; try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
