# Short ways to drive CMake. Those marked * first install the Debian or Ubuntu packages that are missing.
#
#   make            build/tomolith and the libraries
#   make setup    * only install what the build needs
#   make demo     * simulate a scan and reconstruct it
#   make test     * every test; test-c and test-python are its two halves
#   make test-gpu * every check that needs a GPU, side by side
#   make examples * run the Python examples
#   make wheel    * the self-contained Python wheel, in build-wheel/dist
#   make sanitize * the tests of the library and the command under the sanitizers, without CUDA
#   make races    * independent contexts on several threads under ThreadSanitizer, without CUDA
#   make fuzz     * fuzz each parser, or those in FUZZ_TARGETS, for FUZZ_SECONDS of CPU time
#   make interface  record what is new in the public interface, after "make test"
#   make docs     * the manual as a site, in build/site
#   make lint     * the formatters' checks and the analysers
#   make format   * rewrite the sources in the project's layout
#   make install    into PREFIX
#   make clean
#
# Python packages go into build/venv, unless PYTHON names an interpreter that has them already.

BUILD ?= build
PREFIX ?= /usr/local
VENV ?= $(BUILD)/venv
PYTHON ?= $(abspath $(VENV))/bin/python
REQUIREMENTS ?= tests/requirements.txt
PYTEST_FLAGS ?=
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?=

MAKEFLAGS += --no-print-directory
DEMO = $(BUILD)/demo
comma = ,

# The generator is only a default, which a folder that is already configured ignores.
configure = $(if $(shell command -v ninja),CMAKE_GENERATOR=Ninja) \
	cmake -B $(BUILD) --log-level=NOTICE $(1) $(CMAKE_FLAGS) || \
	{ echo '"make setup" installs what the build needs.' >&2; exit 1; }
compile = cmake --build $(BUILD) --parallel $(JOBS)
packages = $(if $(filter file,$(origin PYTHON)),scripts/venv $(VENV) --no-compile --requirement $(REQUIREMENTS))
python = PYTHONPATH=$(abspath python) TOMOLITH=$(abspath $(BUILD))/tomolith \
	TOMOLITH_LIBRARY=$(abspath $(BUILD))/libtomolith.so $(PYTHON)

.PHONY: all setup demo docs packages test-build test test-c test-python test-gpu examples interface wheel sanitize \
	races fuzz lint format install clean
.NOTPARALLEL:

all:
	@$(call configure)
	@$(compile)

setup:
	@scripts/setup build

demo: setup all
	@mkdir -p $(DEMO)
	$(BUILD)/tomolith phantom shepp-logan --as counts --size 192 -o $(DEMO)/scan --force --quiet
	$(BUILD)/tomolith reconstruct $(DEMO)/scan/scan.toml -o $(DEMO)/volume.tif --preview $(DEMO)/volume.png --force

packages:
	@scripts/setup build test
	@$(packages)

test-build:
	@scripts/setup build test
	@$(call configure,-DTOMOLITH_TESTS=ON)
	@$(compile)

test: test-c test-python

test-c: test-build
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel $(JOBS)
	@awk -f scripts/skipped.awk $(BUILD)/Testing/Temporary/LastTest.log

# Status 5 says that PYTEST_FLAGS left no such test.
test-python: packages test-build
	$(python) -m pytest -m alone $(PYTEST_FLAGS) || test $$? = 5
	$(python) -m pytest --numprocesses $(JOBS) --dist worksteal -m "not alone" $(PYTEST_FLAGS)

test-gpu: REQUIREMENTS = tests/requirements-all.txt
test-gpu: packages test-build
	@$(MAKE) test-build BUILD=$(BUILD)-75 CMAKE_FLAGS="$(CMAKE_FLAGS) -DCMAKE_CUDA_ARCHITECTURES=75-virtual"
	$(PYTHON) scripts/gpu_checks.py $(BUILD)

examples: REQUIREMENTS = tests/requirements-all.txt
examples: packages all
	@rm -rf $(BUILD)/examples && mkdir $(BUILD)/examples
	@cd $(BUILD)/examples && for example in $(abspath $(wildcard examples/*.py)); do \
		echo "$$example" && $(python) "$$example" || exit; done

interface:
	$(python) -m pytest tests/interface --record
	$(python) docs/tools/flags.py $(BUILD)/tomolith >docs/reference/flags.md

wheel:
	@scripts/setup build wheel
	@JOBS=$(JOBS) CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) CMAKE_ARGS="$(CMAKE_FLAGS)" scripts/wheel $(BUILD)-wheel

sanitize:
	@$(MAKE) test BUILD=$(BUILD)-sanitize VENV=$(VENV) PYTEST_FLAGS=tests/cli \
		CMAKE_FLAGS="$(CMAKE_FLAGS) -DTOMOLITH_CUDA=OFF -DTOMOLITH_SANITIZE=address,undefined"

# ThreadSanitizer before GCC 14 cannot start where addresses are as random as newer kernels make them.
races: override BUILD := $(BUILD)-races
races:
	@scripts/setup build test
	@$(call configure,-DTOMOLITH_TESTS=ON -DTOMOLITH_CUDA=OFF -DTOMOLITH_COMMAND=OFF -DTOMOLITH_SANITIZE=thread \
		-DCMAKE_C_FLAGS_RELEASE=-O1 -DCMAKE_CXX_FLAGS_RELEASE=-O1)
	@$(compile) --target test_threads
	$$(setarch -R true 2>/dev/null && echo setarch -R) $(BUILD)/tests/robustness/test_threads cpu

fuzz: override BUILD := $(BUILD)-fuzz
fuzz:
	@scripts/setup build test fuzz
	@export CC=clang CXX=clang++ && $(call configure,-DTOMOLITH_TESTS=ON -DTOMOLITH_FUZZ=ON -DTOMOLITH_CUDA=OFF \
		-DTOMOLITH_SANITIZE=address$(comma)undefined -DCMAKE_BUILD_TYPE=None)
	@$(compile) --target fuzz
	@tests/fuzz/run $(BUILD)/tests/fuzz/fuzz $(BUILD)/corpus $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint: REQUIREMENTS = tests/requirements-all.txt
lint: packages
	@scripts/setup lint
	@$(call configure,-DTOMOLITH_TESTS=ON)
	@$(compile) --target tomolith_command
	@PYTHON=$(PYTHON) scripts/lint check $(BUILD)

docs:
	@scripts/setup docs
	@scripts/venv $(BUILD)/docs-venv --no-compile --requirement docs/tools/requirements.txt
	$(BUILD)/docs-venv/bin/mkdocs build --strict --site-dir $(abspath $(BUILD))/site
	$(BUILD)/docs-venv/bin/python docs/tools/search.py $(BUILD)/site

format:
	@scripts/setup lint
	@scripts/lint format $(BUILD)

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

clean:
	rm -rf $(BUILD) $(BUILD)-75 $(BUILD)-sanitize $(BUILD)-races $(BUILD)-fuzz $(BUILD)-wheel
