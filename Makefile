# Each target sets up .venv if it has to. ARGS goes to the command: make train ARGS="seed=1 --out runs/a"
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

# Many containers set this, and then every process compiles torch and Ray afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: train test lint bench install

train: $(READY)
	$(BIN)/huddle train traffic_junction $(ARGS)

# In the order of their folders, the files that wait longest for Ray start early.
test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright

bench: $(READY)
	$(BIN)/python benchmarks/run.py $(ARGS)

install: $(READY)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Huddle needs Python 3.11 to 3.14. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# pip installs torch, so that pip's settings choose between its CPU and CUDA builds. uv is quicker for the rest.
$(READY): requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile $$(grep -E '^(torch|uv)==' requirements.txt)
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements.txt -e .
	touch $@
