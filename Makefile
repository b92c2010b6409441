# Needs only Python 3.11+ and make. docs/development.md describes the targets and variables.

VENV ?= .venv
BAZEL_ENV ?= .venv-bazel
OLDEST_VENV ?= .venv-oldest
PEERS_VENV ?= .venv-peers
TEST_WORKERS ?= 2
# Named versions come first: a brand-new python3 often has no TensorFlow wheel yet.
PYTHON ?= python3.13 python3.12 python3.11 python3 python

BIN := $(VENV)/bin
INSTALL := "$(BIN)/python" -m pip install --constraint constraints.txt --editable

# $(call ensure_venv,FOLDER) keeps a working environment and repairs a half-made one.
define ensure_venv
@supported='import sys; sys.exit(sys.version_info < (3, 11))'; \
if "$(1)/bin/python" -m pip --version >/dev/null 2>&1; then \
  "$(1)/bin/python" -c "$$supported" && exit 0; \
  echo "$(1) has a Python older than 3.11. Delete that folder and run make again." >&2; \
  exit 1; \
fi; \
for python in $(PYTHON); do \
  if "$$python" -c "$$supported" >/dev/null 2>&1; then \
    echo "$$python -m venv $(1)"; \
    exec "$$python" -m venv "$(1)"; \
  fi; \
done; \
echo "muzero_tf needs Python 3.11 or newer, and none of these is one: $(PYTHON)" >&2; \
echo "Install it, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python3.11" >&2; \
exit 1
endef

.PHONY: help train test test-slow test-long test-all test-oldest test-bazel lint format docs install peers bench results
# Two pips must not write to one environment at once.
.NOTPARALLEL:

help:
	@echo "make train    train MuZero on CartPole; ARGS=--seed=1 adds flags"
	@echo "make test     run the quick tests; ARGS=tests/cli picks some"
	@echo "make test-all run those, then the slow ones, and then the long ones"
	@echo "make test-oldest  train, resume and export on the oldest TensorFlow"
	@echo "make test-bazel   run a few tests through Bazel; ARGS=//... runs all"
	@echo "make lint     check style, types and the layer rule"
	@echo "make format   apply ruff's fixes and formatting"
	@echo "make docs     write docs/flags.md from the config dataclasses"
	@echo "make install  install the package and the development tools in $(VENV)"
	@echo "make peers    install the libraries that the benchmarks compare with in $(PEERS_VENV)"
	@echo "make bench    time this package beside them; ARGS=mctx picks a part"
	@echo "make results  measure what docs/results.md lacks, and write that page"

train: $(VENV)/.installed
	"$(BIN)/python" -m muzero_tf.train --config=cartpole $(ARGS)

test: install
	"$(BIN)/python" -m pytest --numprocesses=$(TEST_WORKERS) -m "not slow" $(ARGS)

test-slow: install
	"$(BIN)/python" -m pytest --numprocesses=$(TEST_WORKERS) --dist=loadfile -m "slow and not long" $(ARGS)

test-long: install
	"$(BIN)/python" -m pytest --numprocesses=$(TEST_WORKERS) -m long $(ARGS)

test-all: test test-slow test-long

# The options by which tests compile sooner are newer than that TensorFlow.
test-oldest: $(OLDEST_VENV)/.installed-oldest $(VENV)/.installed
	XLA_FLAGS= TF_XLA_FLAGS= NEWEST_PYTHON="$(abspath $(BIN))/python" \
	  "$(OLDEST_VENV)/bin/python" -m pytest tests/versions_test.py tests/compat $(ARGS)

test-bazel: install $(BAZEL_ENV)/bin/bazel
	PATH="$(abspath $(BIN)):$(abspath $(BAZEL_ENV))/bin:$$PATH" \
	  JAVA_HOME="$(abspath $(BAZEL_ENV))/lib/jvm" \
	  bazel test \
	  $(or $(ARGS),//:train //:tests/config/flagfile_test //:tests/ops/schedules_test)

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

format: install
	"$(BIN)/ruff" check --fix-only .
	"$(BIN)/ruff" format .

docs: $(VENV)/.installed
	"$(BIN)/python" -m muzero_tf.cli.catalogue > docs/flags.md

install: $(VENV)/.installed-dev

bench: install peers
	"$(BIN)/python" -m benchmarks.speed --peer_python="$(PEERS_VENV)/bin/python" $(ARGS)

results: install peers
	$(INSTALL) ".[benchmarks]"
	"$(BIN)/python" -m benchmarks.results $(ARGS)

peers: $(PEERS_VENV)/.installed-peers

$(VENV)/.installed: pyproject.toml constraints.txt
	$(call ensure_venv,$(VENV))
	$(INSTALL) .
	@touch "$@"

$(VENV)/.installed-dev: pyproject.toml constraints.txt
	$(call ensure_venv,$(VENV))
	$(INSTALL) ".[dev]"
	@touch "$@" "$(VENV)/.installed"

$(BAZEL_ENV)/bin/bazel:
	micromamba create --yes --prefix "$(abspath $(BAZEL_ENV))" --override-channels \
	  --channel conda-forge "bazel=$$(cat .bazelversion)"

$(OLDEST_VENV)/.installed-oldest: pyproject.toml constraints.txt
	$(call ensure_venv,$(OLDEST_VENV))
	grep -Ev '^(tensorflow|tensorboard)==' constraints.txt > "$(OLDEST_VENV)/constraints.txt"
	"$(OLDEST_VENV)/bin/python" -m pip install --constraint "$(OLDEST_VENV)/constraints.txt" \
	  --editable . pytest tensorflow==2.20.0
	@touch "$@"

$(PEERS_VENV)/.installed-peers: benchmarks/peers/requirements.txt
	$(call ensure_venv,$(PEERS_VENV))
	"$(PEERS_VENV)/bin/python" -m pip install --requirement $<
	@touch "$@"
