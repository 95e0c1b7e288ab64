# Every target makes .venv on first use. Pass Hydra overrides as ARGS: make train ARGS="seed=1".
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: train test lint install reproduce bench gpu bundle

train: $(READY)
	$(BIN)/python train.py model=mlp_128 $(ARGS)

test: lint
	$(BIN)/pytest -n 2 $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(READY)

reproduce: $(READY)
	$(BIN)/python -m benchmarks.paper $(ARGS)

bench: $(READY)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[jax]'
	$(BIN)/python -m benchmarks.speed $(ARGS)

# The CUDA tests and benchmarks.
gpu: $(READY)
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'no CUDA device')"
	$(BIN)/pytest -m cuda
	$(BIN)/python -m benchmarks.speed --device cuda $(ARGS)

# Rebuild the policies in openlm/bundled.
bundle: $(READY)
	rm -rf outputs/bundle
	for task in openxor sat; do \
		$(BIN)/python train.py task=$$task logger=csv hydra.run.dir=outputs/bundle/$$task && \
		$(BIN)/python -m openlm.bundled outputs/bundle/$$task/checkpoints/last.ckpt || exit; \
	done

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c "import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else \
		'OpenLM needs Python 3.11 to 3.13: make PYTHON=python3.12')"
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt torch
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
