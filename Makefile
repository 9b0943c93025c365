PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: simulate soak bench bytecode test test-heavy quick lint generate demo e2e e2e-sandbox

# Runs the tests, including those against a real API server and the real Kueue, apart from the heavy ones.
# Those tests mostly wait, so there are more processes than cores.
test: bytecode
	$(BIN)/pytest --numprocesses 6 --dist worksteal -m "not heavy"

# Runs the tests that start a cluster of their own or a JVM, and the simulation with every fault.
test-heavy: bytecode
	$(BIN)/pytest --numprocesses 4 --dist worksteal -m heavy

# Runs the tests that need no cluster or JVM.
quick: $(READY)
	$(BIN)/pytest --quick --numprocesses logical --maxprocesses 6 --dist worksteal

# Shows jobs waiting for quota and sharing it. As root it runs real Spark, and otherwise simulated pods.
demo: $(READY)
	@$(BIN)/python -m e2e.demo

# Runs the chainsaw suites with real Spark. It needs root, or E2E=--existing to use the cluster in KUBECONFIG.
# Without E2E, it also runs `e2e-sandbox`.
e2e: $(READY) $(if $(E2E),,e2e-sandbox)
	$(BIN)/python -m e2e.chainsaw $(E2E)

# Runs the tests that need Airflow or a browser, against the sandbox.
e2e-sandbox: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/e2e

# Runs the benchmarks. `make bench ARGS=--help` lists the cases, and says how to compare another operator.
bench: bytecode
	$(BIN)/python -m e2e.bench run $(ARGS)

# Runs 5,000 applications through 30 minutes of faults.
# For a short run, use `make soak ARGS="--minutes 3 --applications 200"`.
soak: $(READY)
	$(BIN)/python -m e2e.chaos.soak $(ARGS)

# Runs the real reconciler against a simulated cluster with random faults, on virtual time.
FIRST ?= 0
COUNT ?= 100000
JOBS ?= 1
simulate: $(READY)
	$(BIN)/python -m tests.simulation --first $(FIRST) --count $(COUNT) --jobs $(JOBS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --python-executable "$$($(BIN)/python -m e2e.sandbox.tools airflow)/bin/python" \
		--follow-imports silent --cache-dir .mypy_cache/airflow spark_kueue/airflow/*.py
	$(BIN)/lint-imports

# Rewrites the generated files, such as the CRDs and the reference pages. Tests check that they are current.
generate: $(READY)
	$(BIN)/python -m deploy.generate
	$(BIN)/python -m docs.reference.generate

# Compiles the source, as pip does when it installs the package. The tests start it hundreds of times.
bytecode: $(READY)
	$(BIN)/python -m compileall -q spark_kueue controller models e2e/sandbox

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt \
		--editable '.[dev]'
	touch $@
