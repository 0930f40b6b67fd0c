# Needs Python 3.11 or later and make. Node comes from PyPI, and everything stays in .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# Compiling every module of every library takes longer than the rest of the install; Python compiles what is used.
unexport PYTHONDONTWRITEBYTECODE
PIP := "$(BIN)/python" -m pip install --quiet --no-compile
FRONT_END := $(shell find labextension/src labextension/style labextension/schema -type f) labextension/package.json
AS_ROOT := $(filter 0,$(shell id -u))

.PHONY: run test test-install lint bench chromium

run: .venv/product
	@test -d chats || "$(BIN)/chatmd" lessons chats
	cd chats && exec "$(BIN)/jupyter" lab --LabApp.default_url=/lab/tree/welcome.chat.md $(if $(AS_ROOT),--allow-root) $(ARGS)

test: .venv/tools chromium
	cd labextension && npm test
	"$(BIN)/pytest" -n 2 --dist worksteal $(ARGS)

test-install: .venv/tools chromium
	"$(BIN)/pytest" -m install $(ARGS)

lint: .venv/tools
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	cd labextension && npm run lint

bench: .venv/tools chromium
	"$(BIN)/python" -m benchmarks $(ARGS)

chromium: .venv/tools
	@test -n "$$CHROMIUM" || command -v chromium-headless-shell || command -v chromium || command -v chromium-browser \
		|| $(if $(AS_ROOT),(apt-get update -qq && apt-get install -y -qq chromium-headless-shell) ||) "$(BIN)/playwright" install chromium

.venv/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1'
	@touch $@

.venv/product: EXTRAS := '.[local,lessons]'
.venv/tools: EXTRAS := '.[local,lessons,mcp,gateway,postgresql]' --group test --group lint
.venv/product .venv/tools: .venv/pip pyproject.toml $(FRONT_END)
	@echo "Installing chatmd-jupyter and building its extension. The first time takes a few minutes."
	rm -rf chatmd_jupyter/labextension
	$(PIP) --editable $(EXTRAS)
	@touch .venv/product $@
