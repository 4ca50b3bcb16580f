# A thin front for CMake, which also works without it.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PYTHON ?= python3
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
BENCH_FLAGS ?=

MAKEFLAGS += --no-print-directory
compile = cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: help deps configure all demo test bench install lint format clean

help:  ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F '|' '{ printf "make %-13s %s\n", $$1, $$2 }'

deps:  ## install the missing packages of packages.txt
	@scripts/install-packages packages.txt

configure: deps
	@cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)

all: configure  ## build everything
	@$(compile)

demo: configure  ## train a small network to tell balls from tubes
	@$(compile) --target toy_segmentation
	@$(BUILD)/bin/toy_segmentation

test: all  ## run the tests
	@cd $(BUILD) && OMP_WAIT_POLICY=passive ctest --output-on-failure --parallel $(JOBS)

bench: configure  ## time voxgrad beside the PyTorch of $(PYTHON), and redraw the README's chart
	@$(compile) --target measure
	@$(PYTHON) bench/compare.py $(BUILD)/bin/measure --chart docs/pictures/speed.svg $(BENCH_FLAGS)

install: all  ## install the library and voxseg under $(PREFIX)
	@cmake --install $(BUILD) --prefix $(PREFIX)

lint: configure  ## run clang-format, clang-tidy, ruff and mypy
	@scripts/install-packages .ci/packages.txt
	@scripts/lint $(BUILD)

format:  ## apply clang-format
	@git ls-files '*.cpp' '*.hpp' | xargs clang-format -i

clean:  ## remove the build folder
	@rm -rf $(BUILD)
