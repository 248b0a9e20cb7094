# Short ways to drive CMake. Those marked * first install the Debian or Ubuntu packages that are missing.
#
#   make            build/tomolith and the libraries
#   make setup    * only install what the build needs
#   make demo     * simulate a scan and reconstruct it
#   make test     * every test
#   make sanitize * the tests under the address and undefined-behaviour sanitizers, without CUDA
#   make lint     * the formatters' checks and the analysers
#   make format   * rewrite the sources in the project's layout
#   make install    into PREFIX
#   make clean

BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

MAKEFLAGS += --no-print-directory
DEMO = $(BUILD)/demo

# The generator is only a default, which a folder that is already configured ignores.
configure = $(if $(shell command -v ninja),CMAKE_GENERATOR=Ninja) \
	cmake -B $(BUILD) --log-level=NOTICE $(1) $(CMAKE_FLAGS) || \
	{ echo '"make setup" installs what the build needs.' >&2; exit 1; }
compile = cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: all setup demo test sanitize lint format install clean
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

test:
	@scripts/setup build test
	@$(call configure,-DTOMOLITH_TESTS=ON)
	@$(compile)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel $(JOBS)
	@awk -f scripts/skipped.awk $(BUILD)/Testing/Temporary/LastTest.log
	TOMOLITH=$(abspath $(BUILD))/tomolith $(PYTHON) -m pytest

sanitize:
	@$(MAKE) test BUILD=$(BUILD)-sanitize \
		CMAKE_FLAGS="$(CMAKE_FLAGS) -DTOMOLITH_CUDA=OFF -DTOMOLITH_SANITIZE=address,undefined"

lint:
	@scripts/setup build test lint
	@$(call configure,-DTOMOLITH_TESTS=ON)
	@PYTHON=$(PYTHON) scripts/lint check $(BUILD)

format:
	@scripts/setup lint
	@PYTHON=$(PYTHON) scripts/lint format $(BUILD)

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize
