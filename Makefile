PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
SWEEP := $(BIN)/pytest -m sweep

.PHONY: demo test lint cases catalog bench lock sweep-catalog sweep-random sweep-fuzz \
	sweep-mutants sweep-import sweep-corpus sweep-models sweep-hooks sweep-edits

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY) ## Generate every spec in specs/ and verify it on TensorFlow.
	$(BIN)/keras-codegen generate
	$(BIN)/keras-codegen verify --backend tensorflow

test: lint ## Everything that CI runs.
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/black --check --quiet --diff .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/keras-codegen check

cases: $(READY) ## Refresh the committed output of the test cases.
	UPDATE_CASES=1 $(BIN)/pytest --quiet tests/spec/test_cases.py tests/program/test_mistakes.py
	UPDATE_CASES=1 $(BIN)/pytest --quiet tests/render/test_cases.py -k committed
	$(BIN)/keras-codegen generate

catalog: $(READY) ## Write the catalog from the installed Keras.
	$(BIN)/python -m codegen.catalog.update
	$(BIN)/python -m codegen.catalog.measure

bench: $(READY) ## Time the product beside its peers; BENCH='--help' lists the options.
	$(BIN)/python -m benchmarks $(BENCH)

lock: $(READY) ## Pin what is installed, but for one package whose version follows Python's.
	$(BIN)/python -m pip freeze --exclude-editable --exclude backports.strenum > constraints.txt

sweep-catalog: $(READY) ## Every layer alone, and many more drawn arguments.
	$(SWEEP) tests/catalog

sweep-random: $(READY) ## 1,000 random specs.
	$(SWEEP) --numprocesses 2 tests/render/test_random_specs.py

sweep-edits: $(READY) ## Weights saved from 400 random specs, loaded after an edit.
	$(BIN)/pytest -m 'sweep or not sweep' tests/templates/test_random_edits.py

sweep-fuzz: $(READY) ## Damaged specs and expressions.
	$(SWEEP) tests/spec tests/program

sweep-import: $(READY) ## Every model of keras.applications, and every spec's round trip.
	$(BIN)/pytest -m 'sweep or not sweep' tests/importer/test_applications.py tests/importer/test_keras_3.py

sweep-corpus: $(READY) ## The model files in CORPUS=folder, which has a manifest.tsv.
	KERAS_CODEGEN_CORPUS='$(CORPUS)' $(SWEEP) tests/importer/test_corpus.py

sweep-mutants: $(READY) ## How many kinds of damage `verify` catches.
	$(SWEEP) -s tests/verify

sweep-models: $(READY) ## Training and export of every small spec.
	$(SWEEP) tests/models

sweep-hooks: $(READY) ## The verify hook in an environment that pre-commit installs, and more signals.
	$(SWEEP) tests/project
