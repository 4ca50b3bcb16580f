# A thin front for CMake, which also works without it.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PYTHON ?= python3
TORCH ?= 2.16.0
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
BENCH_FLAGS ?=
PORT ?= 8000
ANSWERS ?=
CLASS ?=
DATA =

MAKEFLAGS += --no-print-directory
generate = cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)
# A user's path as one word for the shell. Not every shell expands the ~ of ANSWERS=~/answers.
path = '$(subst ','\'',$(if $(filter ~/%,$(firstword $1)),$(subst ~/,$(HOME)/,$1),$1))'
compile = cmake --build $(BUILD) --parallel $(JOBS)
sanitized = BUILD=$(BUILD)-sanitized CMAKE_FLAGS="-DCMAKE_CXX_COMPILER=clang++ -DVOXGRAD_WERROR=ON \
  -DVOXGRAD_SANITIZE=ON -DVOXGRAD_BUILD_EXAMPLES=OFF $(CMAKE_FLAGS)"

.PHONY: help deps bridges configure configure-lessons all demo walkthrough solution workshop grade pictures test bench install package lint format clean
.PHONY: wheel test-python test-wheel
.PHONY: playground test-playground
.PHONY: site test-explorer test-sanitized test-threads test-routes test-neon test-fresh fuzz

help:  ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F '|' '{ printf "make %-15s %s\n", $$1, $$2 }'

deps:  ## install the missing Debian packages of the library, voxseg and the tests
	@scripts/install-packages packages.txt voxseg/packages.txt tests/packages.txt

configure: deps
	@$(generate)

configure-lessons:
	@scripts/install-packages packages.txt
	@$(generate)

bridges:  ## install ITK and ONNX, and build voxseg and the libraries with DICOM, NRRD, MetaImage, TIFF and ONNX
	@scripts/install-packages bridges/packages.txt
	@$(MAKE) configure
	@$(compile) --target voxseg

all: configure  ## build everything
	@$(compile)

demo: configure-lessons  ## train a small network to tell balls from tubes
	@$(compile) --target toy_segmentation
	@$(BUILD)/bin/toy_segmentation

is_own_copy = $(and $(ANSWERS),$(filter walkthrough,$@))
walkthrough solution: configure-lessons
	@test -n "$(filter $(shell seq 14),$(N))" || { echo "Say which, from 1 to 14: make $@ N=3"; exit 2; }
	@$(if $(is_own_copy),JOBS=$(JOBS) scripts/build-answer $(BUILD) $(N) $(call path,$(ANSWERS)),$(compile) --target $@_$(N))
	@mkdir -p $(BUILD)/walkthroughs && $(if $(DATA),data=$$(cd $(call path,$(DATA)) && pwd) &&) \
	  cd $(BUILD)/walkthroughs && ../bin/$(if $(is_own_copy),answer,$@_$(N)) $(if $(DATA),"$$data")
walkthrough:  ## run a lesson of docs/walkthroughs, N=1 to 14; its pictures go to the build folder's walkthroughs/
solution:  ## run the solutions to that lesson's exercises

workshop:  ## check one step of your own framework, STEP=1 to 8; see docs/workshop.md
	@examples/workshop/run "$(STEP)" $(call path,$(or $(ANSWERS),my-workshop))

grade: configure-lessons  ## grade the answers in each student's folder of the folder CLASS; see docs/teaching.md
	@JOBS=$(JOBS) scripts/grade $(BUILD) $(call path,$(CLASS)) $(BUILD)/grades

pictures: configure  ## redraw docs/pictures, but for the playground's and the chart that make bench draws
	@scripts/install-packages docs/packages.txt
	@$(compile) --target walkthroughs animation_numbers transform_gallery
	@scripts/draw-pictures $(BUILD)

playground:  ## build the page on which a network trains in a browser, and serve it; needs micromamba, mamba or conda
	@scripts/build-playground $(BUILD) $(JOBS)
	@echo "Open http://localhost:$(PORT), and stop the server with Ctrl+C."
	@$(BUILD)/playground/tools/bin/python -m http.server --bind 127.0.0.1 --directory $(BUILD)/playground/html $(PORT)

site:  ## build the docs and the playground as a web site, with search and a reference from the headers
	@scripts/install-packages docs/site/packages.txt
	@scripts/build-playground $(BUILD) $(JOBS)
	@scripts/build-site $(BUILD)

test: all  ## run the tests
	@cd $(BUILD) && OMP_WAIT_POLICY=passive ctest --output-on-failure --parallel $(JOBS)

bench: configure  ## time voxgrad beside the peers that $(PYTHON) has, and redraw the README's chart
	@$(compile) --target benchmarks
	@$(PYTHON) bench/compare.py $(BUILD)/bin --chart docs/pictures/speed.svg $(BENCH_FLAGS)

install: all  ## install the library and voxseg under $(PREFIX)
	@cmake --install $(BUILD) --prefix $(PREFIX)

package: all  ## build a .deb in $(BUILD)
	@echo dpkg-dev file | scripts/install-packages -
	@cd $(BUILD) && cpack

wheel: deps  ## build a Python wheel in dist/ that needs no compiler and no system package
	@scripts/install-packages bridges/python/packages.txt
	@scripts/build-wheel $(PYTHON) $(BUILD)-python

test-python:  ## test the Python package beside PyTorch from PyPI; TORCH=2.9.1 picks a version
	@scripts/install-packages bridges/python/packages.txt
	@$(MAKE) configure
	@$(compile) --target voxseg
	@cmake --install $(BUILD) --prefix $(BUILD)-python/prefix >/dev/null
	@scripts/test-python $(PYTHON) $(BUILD)-python $(TORCH) . \
	  --config-settings build-dir="$(BUILD)-python/on-prefix-{wheel_tag}" \
	  --config-settings cmake.define.VOXGRAD_PREFIX="$(abspath $(BUILD)-python/prefix)"

test-wheel: wheel  ## the same for that wheel
	@scripts/test-python $(PYTHON) $(BUILD)-python $(TORCH) --no-index --find-links dist voxgrad

test-sanitized:  ## build with clang, and run the tests under AddressSanitizer and UBSan
	@scripts/install-packages .ci/packages.txt
	@$(MAKE) test $(sanitized)

test-explorer: configure  ## check docs/explorer.html against the library, in headless Chromium
	@scripts/install-packages tests/explorer/packages.txt
	@$(compile) --target explorer_cases
	@PYTHONPATH=tests/support /usr/bin/python3 tests/explorer/explorer_test.py $(BUILD)/bin/explorer_cases

test-playground: configure  ## check the playground against the library, in headless Chromium
	@scripts/install-packages tests/explorer/packages.txt
	@scripts/build-playground $(BUILD) $(JOBS)
	@PYTHONPATH=tests/support /usr/bin/python3 tests/playground/playground_test.py $(BUILD)

# LLVM's OpenMP tells ThreadSanitizer about its barriers through the tool Archer, which it loads by itself. The test of
# fork() is left out, since ThreadSanitizer does not support forking a process that has threads.
test-threads:  ## build with clang, and run the tests under ThreadSanitizer, on four threads
	@scripts/install-packages .ci/packages.txt
	@$(MAKE) all BUILD=$(BUILD)-threads CMAKE_FLAGS="-DCMAKE_CXX_COMPILER=clang++ -DVOXGRAD_SANITIZE=thread \
	  -DVOXGRAD_BUILD_EXAMPLES=OFF -DVOXGRAD_INSTALL=OFF -DVOXGRAD_MPI=OFF $(CMAKE_FLAGS)"
	@cd $(BUILD)-threads && OMP_NUM_THREADS=4 OMP_WAIT_POLICY=passive \
	  TSAN_OPTIONS="ignore_noninstrumented_modules=1 allocator_may_return_null=1" \
	  ctest --output-on-failure --parallel $(JOBS) --exclude-regex '[Ff]ork'

test-routes: deps  ## build a user's project from the last commit: by git URL, as a subfolder and on shared libraries
	@tests/user/routes git shared

test-neon: deps  ## cross-compile for Arm, and run the kernels' tests under qemu
	@scripts/test-neon $(BUILD)-neon

test-fresh:  ## as root: the README's commands and the .deb, each in a minimal Debian made by debootstrap
	@scripts/test-fresh $(BUILD)-fresh

fuzz:  ## run each file parser under libFuzzer for ten minutes
	@scripts/install-packages .ci/packages.txt bridges/packages.txt
	@$(MAKE) configure $(sanitized)
	@cmake --build $(BUILD)-sanitized --parallel $(JOBS) --target fuzz

# clang-tidy cannot read g++'s precompiled headers, so it gets a build folder of its own.
lint:  ## run clang-format, clang-tidy, ruff, mypy and ESLint
	@scripts/install-packages .ci/packages.txt bridges/packages.txt bridges/python/packages.txt
	@$(MAKE) configure BUILD=$(BUILD)-lint CMAKE_FLAGS="-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON $(CMAKE_FLAGS)"
	@scripts/lint $(BUILD)-lint

format:  ## apply clang-format
	@git ls-files '*.cpp' '*.hpp' | xargs clang-format -i

clean:  ## remove the build folders
	@rm -rf $(BUILD) $(addprefix $(BUILD)-,sanitized threads lint lint-python neon fresh python)
