# Short commands for CMake and the scripts in ci/, which also install the toolchain.
# `make help` lists the targets.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/temper
TOOLCHAIN := $(CACHE)/env-$(shell sha256sum environment.yml | cut -c1-12)
BINDINGS_TOOLS := $(CACHE)/bindings-$(shell sha256sum bindings/environment.yml | cut -c1-12)
ADAPTER_TOOLS := $(CACHE)/adapters-$(shell sha256sum adapters/environment.yml | cut -c1-12)
TORCH := $(CACHE)/torch/bin/python
EXPORTERS := $(CACHE)/torch/.exporters
CLIENTS := $(CACHE)/torch/.clients
OPENVINO := $(CACHE)/openvino
# clang-tidy 22 skips system headers, and so is five times as fast as the toolchain's version 21.
TIDY_VERSION := 22.1
TIDY := $(CACHE)/clang-tidy-$(TIDY_VERSION)
# The installer needs the system's Python, since the toolchain's has no pip.
WITHOUT_TOOLCHAIN := PATH="$$(echo "$$PATH" | sed 's|$(CACHE)/[^:]*:||g')"
INSTALL_PACKAGES := $(WITHOUT_TOOLCHAIN) python3 ci/hosts/install_packages.py
BUILD := python ci/hosts/build.py
# Names the files that mark these builds as having the bindings. Only two builds can have them.
WITH_BINDINGS = $(patsubst %,build/%/CMakeFiles/bindings.stamp,$(filter release asan,$(1)))
# Marks the release build as having the adapters for HTTP, gRPC and tables.
WITH_ADAPTERS := build/release/CMakeFiles/adapters.stamp
NODE_TESTS = $(firstword $(wildcard $(TOOLCHAIN)/lib/python3*/site-packages/onnx/backend/test/data/node))

export PATH := $(TOOLCHAIN)/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/ci
export CMAKE_PREFIX_PATH := $(TOOLCHAIN)
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
export TEMPER_BINDINGS_PACKAGES := $(BINDINGS_TOOLS)/lib/python3.11/site-packages
export TEMPER_TIDY_CACHE := $(TIDY)/verdicts
export TEMPER_CLANG_TIDY := $(TIDY)/bin/clang-tidy

BUILDS ?= release asan tsan
TESTS ?=
BENCHMARKS ?= cnn engine memory
PREFIX ?= $(HOME)/.local
PYTHON ?= python3
ARGS ?=

.NOTPARALLEL:
.PHONY: all release asan tsan fast debug harness fuzz test scenarios gate coverage bench determinism sweep
.PHONY: fashion-mnist training-bench openvino-bench overhead-bench explore-bench install package scoreboard aim-bench mutants
.PHONY: gpu-bundle pretrained shapes-bench models-bench operators-bench planted lint format toolchain prefix node-tests clean help
.PHONY: serve-bench fine-tuning bindings wheel-tools bindings-bench install-c wheel wheel-environment

all: $(call WITH_BINDINGS,$(BUILDS)) $(BUILDS) fast ## Build everything

release asan tsan fast debug: %: build/%/build.ninja ## Make one build, or only TARGETS in it; debug is for gdb
	@$(BUILD) $@ $(TARGETS)

release: $(WITH_ADAPTERS)

harness: $(patsubst %,build/%/build.ninja,release asan tsan fast) ## Build what campaigns need, and no tests
	@$(BUILD) release temper temper_probe temper_gtest
	@$(BUILD) asan fuzz_targets temper_probe temper_gtest $(if $(wildcard $(call WITH_BINDINGS,asan)),binding_fuzzers)
	@$(BUILD) tsan fuzz_targets temper_probe temper_gtest
	@$(BUILD) fast fuzz_targets temper_probe temper_gtest

fuzz: build/asan/build.ninja ## Fuzz for a minute; ARGS="--time 10m"
	@$(BUILD) asan temper fuzz_targets temper_probe
	@build/asan/bin/temper fuzz --onnx-tests "$(NODE_TESTS)" $(ARGS)

bindings: $(call WITH_BINDINGS,release asan) ## Build the C library, the Python package and their fuzz targets
	@$(BUILD) release bindings temper
	@$(BUILD) asan binding_fuzzers

wheel: ## Build a self-contained wheel into build/dist; PYTHON=python3.12 says for which Python
	$(WITHOUT_TOOLCHAIN) PYTHONPATH= "$(PYTHON)" -m pip wheel --no-deps --wheel-dir build/dist .

install-c: $(call WITH_BINDINGS,release) ## Install the C library and its header; PREFIX=DIR says where
	@$(BUILD) release temper_c
	cmake --install build/release --component c --prefix "$(PREFIX)"

test: $(call WITH_BINDINGS,$(BUILDS)) $(BUILDS) $(if $(filter release,$(BUILDS)),fast) ## Run the tests; BUILDS=asan TESTS=Conv runs some
	set -e; for build in $(BUILDS); do \
	  ctest --test-dir build/$$build --parallel --progress --output-on-failure --no-tests=error \
	    $(if $(TESTS),-R '$(TESTS)',-C Batches -LE batched); \
	done

scenarios: all ## Run the quick scenarios; ARGS="nightly/test_*.py" or ARGS=slow.test_gates runs others
	cd tests/scenarios && python -m unittest --verbose $(or $(ARGS),test_*.py)

install: $(WITH_ADAPTERS) harness ## Install the command, the libraries and the CMake package; PREFIX=DIR says where
	cmake --install build/release --prefix "$(PREFIX)"

package: $(WITH_ADAPTERS) harness ## Pack the installation into an archive in build/
	cpack --config build/release/CPackConfig.cmake -B build

gate: harness ## Fail on findings that a change adds; ARGS=main names the base commit
	rm -rf build/gate
	status=0; build/release/bin/temper gate --dir build/gate/campaign $(ARGS) || status=$$?; \
	  build/release/bin/temper report --dir build/gate/campaign; exit $$status

gpu-bundle: release asan ## Pack the GPU tests, fuzzers and benchmarks for another machine
	ci/hosts/gpu/bundle.sh

coverage: build/coverage/build.ninja ## Report the code that a corpus covers; ARGS=DIR names the campaign
	@$(BUILD) coverage fuzz_targets
	ci/gates/coverage.sh $(ARGS)

bench: release ## Run the benchmarks; BENCHMARKS=engine runs one
	set -e; for name in $(BENCHMARKS); do build/release/bin/$${name}_benchmark $(ARGS); done

openvino-bench: release | $(OPENVINO)/.complete ## Time the nine CNNs against ONNX Runtime and OpenVINO
	build/release/bin/cnn_benchmark "$(OPENVINO)/bin/python" benchmarks/openvino_runs.py $(ARGS)

overhead-bench: $(patsubst %,build/%/build.ninja,release asan tsan) ## Measure the cost of the sanitizers and the seams
	set -e; for build in release asan tsan; do $(BUILD) $$build overhead_benchmark; done
	python benchmarks/overheads.py

explore-bench: build/release/build.ninja ## Measure `temper explore` on twelve flaky programs
	@$(BUILD) release temper flaky
	python benchmarks/explore_benchmark.py build/release/bin $(ARGS)

pretrained: release | $(TORCH) ## Download MiniLM and ResNet-50, and compare with ONNX Runtime on them
	benchmarks/pretrained.sh "$(CACHE)" $(ARGS)

shapes-bench: release | $(EXPORTERS) ## Time decoding, changing lengths and loops against ONNX Runtime
	"$(TORCH)" tests/support/tools/export_models.py "$(CACHE)/models" distilgpt2 smollm2 minilm
	python benchmarks/shapes.py build/release/bin/shapes_benchmark "$(CACHE)/models" $(ARGS)

models-bench: release | $(EXPORTERS) ## Fetch or export every real model, and time it against ONNX Runtime
	"$(TORCH)" tests/support/tools/export_models.py "$(CACHE)/models"
	build/release/bin/models_benchmark "$(CACHE)/models" $(ARGS)

operators-bench: release ## Time each operator alone against ONNX Runtime; ARGS="Add TopK" times some
	build/release/bin/operators_benchmark benchmarks/operators.txt $(ARGS)

bindings-bench: $(call WITH_BINDINGS,release) | $(EXPORTERS) ## Time calls from Python against ONNX Runtime, on one and two threads
	@$(BUILD) release temper_native
	PYTHONPATH=build/release/python "$(TORCH)" benchmarks/python_calls.py $(ARGS)

serve-bench: release | $(EXPORTERS) $(CLIENTS) ## Measure batching, overload and a stop of `temper serve` on MiniLM
	"$(TORCH)" tests/support/tools/export_models.py "$(CACHE)/models" minilm
	"$(TORCH)" benchmarks/serving.py build/release/bin/temper "$(CACHE)/models/minilm.onnx" $(ARGS)

fine-tuning: release | $(EXPORTERS) $(CLIENTS) ## Fine-tune a MiniLM classifier from Parquet
	"$(TORCH)" benchmarks/fine_tuning.py build/release/bin/temper $(ARGS)

training-bench: release | $(TORCH) ## Time a training step of ResNet-50 against PyTorch
	build/release/bin/training_benchmark "$(TORCH)" benchmarks/pytorch_steps.py $(ARGS)

fashion-mnist: release ## Train on Debian's dataset-fashion-mnist; ARGS=DIR names another copy
	build/release/bin/fashion_mnist $(or $(ARGS),/usr/share/datasets/fashion-mnist)

determinism: asan ## Show that generated workloads replay exactly
	python ci/gates/determinism.py $(ARGS)

sweep: asan ## Make every call through a seam fail in turn, in each regression case; ARGS=--help
	python ci/gates/sweep.py $(ARGS)

planted: all ## Show that each regression case fails with its planted defect; ARGS=--help
	python ci/defects/planted.py $(or $(ARGS),replay)

scoreboard: harness ## Fuzz each planted defect from an empty corpus; ARGS=--help
	python ci/defects/scoreboard.py $(ARGS)

aim-bench: build/release/build.ninja build/fast/build.ninja ## Time `temper fuzz --since` on planted defects; ARGS=--help
	@$(BUILD) release temper
	@$(BUILD) fast fuzz_targets
	python ci/defects/aiming.py $(ARGS)

mutants: harness ## Fuzz mechanical mutants of the runtime; ARGS=--help
	python ci/defects/mutants.py $(ARGS)

lint: $(call WITH_BINDINGS,release asan) release asan | $(TIDY)/.complete ## Check formatting, layers, patches and clang-tidy
	ci/lint/lint.sh

format: toolchain ## Format the sources
	git ls-files -z --cached --others --exclude-standard '*.cc' '*.h' | xargs -0 clang-format -i
	ruff format bindings ci fuzz repro tests benchmarks

toolchain: $(TOOLCHAIN)/.complete ## Install the compiler and libraries into the user's cache

wheel-tools: $(BINDINGS_TOOLS)/.complete $(ADAPTER_TOOLS)/.complete

# bindings/packaging/wheel_backend.py reads these lines.
wheel-environment:
	@printf '%s\n' "$$PATH" "$$CMAKE_PREFIX_PATH" "$$CCACHE_SLOPPINESS" "$(BINDINGS_TOOLS)" "$(ADAPTER_TOOLS)"

prefix: ## Print the toolchain's folder
	@echo "$(TOOLCHAIN)"

node-tests: toolchain ## Print the folder of ONNX's node tests
	@echo "$(NODE_TESTS)"

clean: ## Remove the builds
	rm -rf build

help: ## List these targets
	@sed -nE 's/^([a-z -]+):.*## (.*)/\1\t\2/p' Makefile | expand -t 26

$(TOOLCHAIN)/.complete:
	@rm -rf "$(TOOLCHAIN)"
	@$(INSTALL_PACKAGES) "$(TOOLCHAIN)" --file environment.yml
	@touch "$@"

$(BINDINGS_TOOLS)/.complete:
	@rm -rf "$(BINDINGS_TOOLS)"
	@$(INSTALL_PACKAGES) "$(BINDINGS_TOOLS)" --file bindings/environment.yml
	@touch "$@"

$(ADAPTER_TOOLS)/.complete:
	@rm -rf "$(ADAPTER_TOOLS)"
	@$(INSTALL_PACKAGES) "$(ADAPTER_TOOLS)" --file adapters/environment.yml
	@touch "$@"

$(TIDY)/.complete:
	@rm -rf "$(TIDY)"
	@$(INSTALL_PACKAGES) "$(TIDY)" clang-tools=$(TIDY_VERSION) clang-$(basename $(TIDY_VERSION))
	@touch "$@"

$(TORCH):
	@rm -rf "$(CACHE)/torch"
	@$(INSTALL_PACKAGES) "$(CACHE)/torch" pytorch-cpu torchvision timm onnx

$(EXPORTERS): | $(TORCH)
	"$(TORCH)" -m pip install --quiet optimum-onnx==0.1.0 onnxruntime onnxscript
	touch "$@"

$(CLIENTS): | $(TORCH)
	"$(TORCH)" -m pip install --quiet 'tritonclient[http]' pyarrow
	touch "$@"

# --no-deps leaves out openvino-telemetry, which sends usage statistics.
$(OPENVINO)/.complete: | toolchain
	python -m venv --clear "$(OPENVINO)"
	"$(OPENVINO)/bin/pip" install --quiet --no-deps openvino numpy
	touch "$@"

# A new toolchain needs a fresh configuration.
build/%/build.ninja: $(TOOLCHAIN)/.complete CMakePresets.json
	@echo "Configuring $*"
	@cmake --preset $* --fresh --log-level=NOTICE >/dev/null

# From then on the build has the bindings, until a fresh configuration removes them and this file.
$(call WITH_BINDINGS,release asan): build/%/CMakeFiles/bindings.stamp: \
    $(TOOLCHAIN)/.complete CMakePresets.json $(BINDINGS_TOOLS)/.complete | build/%/build.ninja
	@echo "Adding the bindings to $*"
	@cmake build/$* -DTEMPER_BINDINGS_TOOLS="$(BINDINGS_TOOLS)" -U nanobind_DIR --log-level=NOTICE >/dev/null
	@touch "$@"

$(WITH_ADAPTERS): $(TOOLCHAIN)/.complete CMakePresets.json $(ADAPTER_TOOLS)/.complete | build/release/build.ninja
	@echo "Adding the adapters to release"
	@cmake build/release -DTEMPER_ADAPTER_TOOLS="$(ADAPTER_TOOLS)" --log-level=NOTICE >/dev/null
	@touch "$@"
