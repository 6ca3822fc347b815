PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
DEMO := build/demo
DEMO_SPECS := specs/cnn.yaml specs/siamese.yaml specs/vae.yaml
SWEEP := $(BIN)/pytest -m sweep
OLD_KERAS := build/old-keras
DRAW := KERAS_BACKEND=tensorflow TF_ENABLE_ONEDNN_OPTS=0 $(BIN)/python -m tests.importer.old_versions.draw

# Other releases of Keras, and PyTorch, go in folders of their own, for PYTHONPATH.
KERAS := $(VENV)/keras
TORCH := $(VENV)/torch
HUB := $(VENV)/keras-hub
TOO_OLD := 3.9.2
OLDEST := 3.10.0
# The first version of each supported release before the one in constraints.txt.
OLDER := $(OLDEST) 3.11.0 3.12.0 3.13.0 3.14.0 3.15.0
installed = $(patsubst %,$(KERAS)/%/.installed,$(1))
on_keras = PYTHONPATH="$(abspath $(KERAS))/$(1)" EXPECTED_KERAS=$(1)
# The tests that say most about a release of Keras, or a backend.
CORE := $(BIN)/pytest --quiet --numprocesses 2 tests/templates tests/render/test_traps.py tests/releases
VERIFY_SMALL := $(SWEEP) --quiet tests/releases/test_verify.py

.PHONY: test-oldest test-jax test-torch sweep-releases
.PHONY: demo examples test lint cases catalog bench lock sweep-catalog sweep-random sweep-fuzz \
	sweep-oracle sweep-mutants sweep-import sweep-old-keras sweep-corpus sweep-models sweep-hooks sweep-edits \
	sweep-micro sweep-diff sweep-keras-hub

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(KERAS)/%/.installed: | $(READY)
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target $(@D) keras==$*
	touch $@

$(TORCH)/.installed: | $(READY)
	$(BIN)/python -m pip install --quiet --upgrade --constraint constraints.txt --target $(@D) torch==2.13.0
	touch $@

# KerasHub 0.32 does not import on Keras 3.16.
$(HUB)/.installed: | $(READY)
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target $(@D) keras==3.15.1 keras-hub==0.32.0
	$(BIN)/python -m pip install --quiet --upgrade --constraint constraints.txt --target $(@D)/needs \
		kagglehub==1.0.4 regex sentencepiece tokenizers
	touch $@

$(DEMO)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[jax]'
	touch $@

demo: $(DEMO)/.installed ## Generate, describe and verify three small models.
	$(DEMO)/bin/keras-codegen generate $(DEMO_SPECS)
	$(DEMO)/bin/keras-codegen summary specs/cnn.yaml
	$(DEMO)/bin/keras-codegen verify --backend jax $(DEMO_SPECS)

examples: $(READY) ## Generate every spec in specs/ and verify it on TensorFlow.
	$(BIN)/keras-codegen generate
	$(BIN)/keras-codegen verify --backend tensorflow

test: lint $(call installed,$(TOO_OLD)) ## Everything that CI runs.
	$(BIN)/python -m compileall -q codegen # Hundreds of tests start a process that imports it.
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile
	$(MAKE) test-oldest

test-oldest: $(READY) $(call installed,$(OLDEST)) ## The core of the tests on the oldest Keras.
	$(call on_keras,$(OLDEST)) $(CORE)

test-jax: $(READY) ## The core of the tests, and `verify` of the small specs, on JAX.
	KERAS_BACKEND=jax $(CORE)
	KERAS_BACKEND=jax $(VERIFY_SMALL)

test-torch: $(READY) $(TORCH)/.installed ## The same on PyTorch.
	KERAS_BACKEND=torch PYTHONPATH="$(abspath $(TORCH))" $(CORE)
	KERAS_BACKEND=torch PYTHONPATH="$(abspath $(TORCH))" $(VERIFY_SMALL)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/black --check --quiet --diff .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/keras-codegen check

cases: $(READY) ## Refresh the committed output of the test cases.
	UPDATE_CASES=1 $(BIN)/pytest --quiet tests/spec/test_cases.py tests/program/test_mistakes.py
	UPDATE_CASES=1 $(BIN)/pytest --quiet tests/render/test_cases.py -k committed
	UPDATE_CASES=1 $(BIN)/pytest --quiet tests/importer/tracing/test_common_kinds.py
	$(BIN)/keras-codegen generate

catalog: $(READY) $(call installed,$(OLDER)) ## Write the catalog from the installed Keras and older ones.
	$(BIN)/python -m codegen.catalog.update
	$(BIN)/python -m codegen.catalog.measure
	$(BIN)/python -m codegen.catalog.history $(addprefix $(KERAS)/,$(OLDER))

bench: $(READY) ## Time the product beside its peers; BENCH='--help' lists the options.
	$(BIN)/python -m benchmarks $(BENCH)

lock: $(READY) ## Pin what is installed, but for one package whose version follows Python's.
	$(BIN)/python -m pip freeze --exclude-editable --exclude backports.strenum > constraints.txt

sweep-catalog: $(READY) ## Every layer alone, and many more drawn arguments.
	$(SWEEP) tests/catalog

sweep-releases: export KERAS_RECORDS := $(abspath $(KERAS))/records
sweep-releases: $(READY) $(call installed,$(OLDER)) ## The same outputs on every release of Keras.
	rm -rf $(KERAS)/records
	$(SWEEP) --quiet --numprocesses 2 tests/releases/test_same_outputs.py
	for release in $(OLDER); do \
		$(call on_keras,$$release) $(SWEEP) --quiet --numprocesses 2 \
			tests/releases/test_same_outputs.py || exit 1; \
	done
	$(call on_keras,$(OLDEST)) $(VERIFY_SMALL)

sweep-random: $(READY) ## 1,000 random specs.
	$(SWEEP) --numprocesses 2 tests/render/test_random_specs.py

sweep-edits: $(READY) ## Weights saved from 400 random specs, loaded after an edit.
	$(BIN)/pytest -m 'sweep or not sweep' tests/templates/test_random_edits.py

sweep-oracle: $(READY) ## 2,000 random specs, held to the interpreter.
	$(SWEEP) --numprocesses 2 tests/oracle

sweep-fuzz: $(READY) ## Damaged specs and expressions.
	$(SWEEP) tests/spec tests/program

sweep-import: $(READY) ## Every model of keras.applications, and every spec's round trip.
	$(BIN)/pytest -m 'sweep or not sweep' tests/importer/test_applications.py tests/importer/test_keras_3.py \
		tests/importer/tracing/test_round_trip.py tests/importer/tracing/test_random_code.py

sweep-keras-hub: $(HUB)/.installed ## KerasHub's BERT, ViT, GPT-2 and Llama, imported by tracing.
	PYTHONPATH="$(abspath $(HUB)):$(abspath $(HUB))/needs" $(SWEEP) tests/importer/tracing/test_keras_hub.py

sweep-old-keras: $(READY) ## 300 random models, saved by tf-keras and by Keras 3.10.
	rm -rf $(OLD_KERAS)
	$(BIN)/python -m pip install --quiet --no-deps --target $(OLD_KERAS)/3.10 keras==3.10.0
	TF_USE_LEGACY_KERAS=1 $(DRAW) tf_keras $(OLD_KERAS)/models 150
	PYTHONPATH=$(OLD_KERAS)/3.10 $(DRAW) keras $(OLD_KERAS)/models 150
	KERAS_CODEGEN_DRAWN=$(OLD_KERAS)/models $(SWEEP) tests/importer/old_versions

sweep-corpus: $(READY) ## The model files in CORPUS=folder, which has a manifest.tsv.
	KERAS_CODEGEN_CORPUS='$(CORPUS)' $(SWEEP) tests/importer/test_corpus.py

sweep-mutants: $(READY) ## How many kinds of damage `verify` catches.
	$(SWEEP) -s tests/verify

sweep-models: $(READY) ## Training and export of every small spec.
	$(SWEEP) tests/models

sweep-micro: $(READY) ## The LiteRT Micro estimates against the converter, on random models.
	$(SWEEP) -s tests/micro

sweep-diff: $(READY) ## Holds `diff` to `copy_weights` on random edits.
	$(BIN)/pytest -m 'sweep or not sweep' tests/diff/test_random_edits.py

sweep-hooks: $(READY) ## The verify hook in an environment that pre-commit installs, and more signals.
	$(SWEEP) tests/project
