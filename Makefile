export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/bin:$(PATH)
BIN := .venv/bin
READY := .venv/.ready
TOOLS := .tools/.ready

.PHONY: help setup demo test test-slow test-challenges test-cluster chaos bench freeze images small-model lint format protos pin

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

setup: ## Install Proctor into .venv, and the system programs that it needs
	@scripts/setup.sh

demo: $(READY) ## Score two stored programs on todolist-easy; needs no key
	$(BIN)/proctor run todolist-easy --agent reference:tidy --agent reference:tangled

# Many tests wait, so there are more workers than cores.
test: $(READY) $(TOOLS) ## Run the tests
	$(BIN)/pytest -m "not (slow or challenges or cluster or container or chaos or small_model)" --numprocesses 4 --dist worksteal

test-slow: $(READY) $(TOOLS) ## Run the longest tests
	$(BIN)/pytest -m "(slow or chaos) and not (cluster or container or challenges)" --numprocesses 3 --maxschedchunk 1

# These keep every core busy, so they run apart from the tests that have short time limits.
test-challenges: $(READY) ## Prove the web challenges, Create React App and the install from git
	$(BIN)/pytest -m challenges --numprocesses 3 --maxschedchunk 1

test-cluster: $(READY) $(TOOLS) ## Build the images, and test them in Podman and on a new Kubernetes cluster
	scripts/cluster/test.sh

chaos: $(READY) $(TOOLS) ## Inject faults during runs of all kinds; takes FAULTS (100) and SEED
	CHAOS_FAULTS=$(or $(FAULTS),100) CHAOS_SEED=$(or $(SEED),1) $(BIN)/pytest -s -m chaos

bench: $(READY) ## Measure Proctor beside its peers; takes PARTS, such as PARTS=peers
	[ -x .tools/peers/bin/python ] || env uv venv --quiet --python $(BIN)/python .tools/peers
	env uv pip install --quiet --compile-bytecode --python .tools/peers -r tests/perf/peers/requirements.txt
	$(BIN)/python -m compileall -q services sandbox
	$(BIN)/python -m tests.perf.bench $(PARTS)

freeze: $(READY) $(TOOLS) ## Record the API and the store's format, which later versions must honour
	.tools/bin/buf build protos --exclude-source-info --output protos/released.binpb
	$(BIN)/python -m tests.compatibility.make_samples

images: ## Build both images; takes REGISTRY, TAG, BASE, BUILDER and PUSH=yes
	scripts/images.sh

small-model: $(READY) ## Test all three wire formats on a real small model, on this machine's CPU
	scripts/small-model.sh $(BIN)/pytest -m small_model tests/models/test_small_model.py

lint: $(READY) $(TOOLS) ## Check style, types, imports, protos and stubs
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	.tools/bin/buf lint protos
	.tools/bin/buf format --diff --exit-code protos
	.tools/bin/buf breaking protos --against protos/released.binpb
	scripts/protos.sh --check

format: $(READY) $(TOOLS) ## Format the code and the protos
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	.tools/bin/buf format --write protos

protos: $(READY) ## Rewrite the generated stubs and the API reference
	scripts/protos.sh

pin: $(READY) ## Rewrite the pinned versions after a change of dependencies
	env uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o constraints.txt
	for file in tests/frameworks/requirements/*.in; do env uv pip compile $$file --universal \
		--python-version 3.11 --no-header --no-annotate --quiet -o $${file%.in}.txt; done

$(READY): pyproject.toml constraints.txt scripts/setup.sh
	@scripts/setup.sh

$(TOOLS): scripts/dev-tools.sh | $(READY)
	@scripts/dev-tools.sh
