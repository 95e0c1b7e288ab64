# Every target makes .venv on first use. Pass Hydra overrides as ARGS: make train ARGS="seed=1".
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: train test lint install reproduce bench results routes programs transfer gpu bundle

train: $(READY)
	$(BIN)/python train.py model=mlp_128 $(ARGS)

# The tests start many processes, which would each compile the source if Python may not cache it.
test: lint
	$(BIN)/python -m compileall -q openlm benchmarks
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

# Routing beside its peers. ARGS="--data FOLDER --rl4co-python PYTHON" adds the files and RL4CO.
routes: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.routes $(ARGS)

# Mixed-integer programs beside four other solvers. ARGS="--data FOLDER" adds the public files.
programs: $(READY)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[mip-peers]'
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.programs $(ARGS)

transfer: $(READY)
	$(BIN)/python -m benchmarks.results --only transfer $(ARGS)

# The CUDA tests, and the fast paths' speed beside their targets.
gpu: $(READY)
	$(BIN)/python -m benchmarks.gpu $(ARGS)

# Rebuild the policies in openlm/bundled. Each comes from one command.
# $(call bundled,NAME,TASK,OVERRIDES) trains one, and saves it as NAME.ckpt for TASK.
bundled = $(BIN)/python train.py logger=csv $(3) $(ARGS) hydra.run.dir=outputs/bundle/$(1) && \
	$(BIN)/python -m openlm.bundled outputs/bundle/$(1)/checkpoints/last.ckpt $(2) $(1)
bundle: $(READY)
	rm -rf outputs/bundle
	$(call bundled,openxor,openxor,task=openxor)
	$(call bundled,shortest_path,shortest_path,task=shortest_path seed=2)
	$(call bundled,sat,sat,experiment=sat_table)
	$(call bundled,sat_structured,sat,experiment=sat_mlp)
	$(call bundled,coloring,coloring,task=coloring)
	$(call bundled,maxcut,maxcut,task=maxcut)
	$(call bundled,maxcut_weighted,maxcut,experiment=maxcut_weighted_table)
	$(call bundled,binary_program,binary_program,task=binary_program task.family=general task.train_work=100)
	$(call bundled,binary_program_covering,binary_program,task=binary_program task.family=covering task.train_work=100)
	$(BIN)/python -m openlm.bundled.choosing
	$(call bundled,tiles15,puzzle,experiment=tiles15)
	$(call bundled,tiles24,puzzle,experiment=tiles24)
	$(call bundled,cube3,puzzle,experiment=cube3)
	$(call bundled,cvrp,cvrp,experiment=cvrp_parts)
	$(call bundled,tsp,tsp,experiment=tsp_parts)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c "import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else \
		'OpenLM needs Python 3.11 to 3.13: make PYTHON=python3.12')"
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt torch
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
