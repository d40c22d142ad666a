# Every target sets up .venv first, so each works on a fresh machine.
PYTHON ?= $(firstword $(foreach v,3.11 3.12 3.13,$(shell python$(v) -c "print('python$(v)')" 2>/dev/null)) python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

SCALE ?= laptop
LAUNCHER ?= local
EXPERIMENTS ?= dln,vgg
RUNS ?= runs
# Further overrides for `make paper`, such as ARGS=data.path=/data/cifar10
ARGS ?=

.PHONY: demo test test-slow test-frameworks lint figures paper bench

demo: .venv/installed
	$(BIN)/landscape run experiment=demo launcher=local
	$(BIN)/landscape figures runs/demo --out figures/demo
	@echo "Open figures/demo/overview.png"

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 --dist=worksteal -m "not slow" --ignore=tests/integrations

test-slow: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 --dist=worksteal -m slow --ignore=tests/integrations

# Against the real Lightning, Transformers and TensorBoard.
test-frameworks: .venv/installed-dev .venv/installed-frameworks
	$(BIN)/pytest --numprocesses=2 --dist=worksteal tests/integrations

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Every figure and verdict from the committed results, with no training.
figures: .venv/installed
	$(BIN)/landscape report runs/reference --out report

paper: .venv/installed
	$(BIN)/landscape run experiment=$(EXPERIMENTS) scale=$(SCALE) launcher=$(LAUNCHER) runs_dir="$(RUNS)" $(ARGS)
	$(BIN)/landscape report "$(RUNS)" --out report

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml setup.py constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(PIP) --editable ".[$*]"
	touch $@
