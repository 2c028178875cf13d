# Each target sets up .venv if it has to. ARGS goes to the command: make train ARGS="seed=1 --out runs/a"
PYTHON ?= python$(file <.python-version)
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

$(BIN)/python:
	$(PYTHON) -m venv .venv

# With UV_TORCH_BACKEND=cpu, torch comes without its 3 GB of CUDA libraries.
$(READY): requirements.txt pyproject.toml | $(BIN)/python
	@$(BIN)/python -c 'import sys; (3, 12) <= sys.version_info < (3, 15) or sys.exit("Huddle needs Python 3.12 to 3.14. Delete .venv, and try: make PYTHON=python3.14")'
	$(BIN)/pip install --quiet $$(grep '^uv==' requirements.txt)
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements.txt -e .
	touch $@
