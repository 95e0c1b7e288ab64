# Every target makes .venv on first use. Pass Hydra overrides as ARGS: make train ARGS="seed=1".
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: train test lint install reproduce bench results transfer gpu bundle

train: $(READY)
	$(BIN)/python train.py model=mlp_128 $(ARGS)

test: lint
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

install: $(READY)

reproduce: $(READY)
	$(BIN)/python -m benchmarks.paper $(ARGS)

bench: $(READY)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[jax]'
	$(BIN)/python -m benchmarks.speed $(ARGS)

# The policies beside their baselines. ARGS="--data FOLDER" adds the public benchmark files.
results: $(READY)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[annealing]'
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.results $(ARGS)

transfer: $(READY)
	$(BIN)/python -m benchmarks.results --only transfer $(ARGS)

# The CUDA tests, and the fast paths' speed beside their targets.
gpu: $(READY)
	$(BIN)/python -m benchmarks.gpu $(ARGS)

# Rebuild the policies in openlm/bundled. SAT's main one is trained in five stages.
TRAIN := $(BIN)/python train.py logger=csv
bundle: $(READY)
	rm -rf outputs/bundle
	for task in openxor coloring maxcut shortest_path; do \
		seed=$$([ $$task = shortest_path ] && echo 2 || echo 0); \
		$(TRAIN) task=$$task seed=$$seed hydra.run.dir=outputs/bundle/$$task && \
		$(BIN)/python -m openlm.bundled outputs/bundle/$$task/checkpoints/last.ckpt || exit; \
	done
	$(TRAIN) task=sat hydra.run.dir=outputs/bundle/sat
	$(BIN)/python -m openlm.bundled outputs/bundle/sat/checkpoints/last.ckpt
	cp openlm/bundled/sat.ckpt openlm/bundled/sat_structured.ckpt
	for task in sat coloring; do \
		run=outputs/bundle/$${task}_table; \
		$(TRAIN) experiment=$${task}_table hydra.run.dir=$$run && \
		$(BIN)/python -m openlm.bundled $$run/checkpoints/last.ckpt $$task $${task}_table || exit; \
	done
	start=null; for stage in sat_1 sat_2 sat_3 sat_4 sat_5; do \
		$(TRAIN) experiment=$$stage init_from=$$start hydra.run.dir=outputs/bundle/$$stage || exit; \
		start=outputs/bundle/$$stage/checkpoints/last.ckpt; \
	done; $(BIN)/python -m openlm.bundled $$start sat

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c "import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else \
		'OpenLM needs Python 3.11 to 3.13: make PYTHON=python3.12')"
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt torch
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
