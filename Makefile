# Each target fetches what it needs into build/. None needs root.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
DEPS := build/deps
VENV := build/venv
CXX_FILES = $(shell find examples python src tests -name '*.cc' -o -name '*.cu' -o -name '*.h')
# Left to itself, clang takes the system's standard library, which may be older than our compiler's.
USE_GCC_LIBRARY = --gcc-install-dir=$(dir $(shell $(CXX) -print-libgcc-file-name))

.PHONY: all demo test test-long test-sanitizers test-slurm test-neon fuzz lint format bench wheel gpu-kit clean
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all: build/CMakeCache.txt
	@cmake --build build --parallel $(JOBS)

demo: all
	build/dqn train pong --stop-at-score 18
	build/dqn watch runs/pong-fast --seconds 30 --out runs/pong.gif
	build/dqn report runs/pong-fast --score final --out runs/pong.html

test: test-programs $(VENV)/.tests build/browser/.done
	$(VENV)/bin/pytest -q

test-long: test-programs $(VENV)/.tests
	$(VENV)/bin/pytest -q -m long

test-sanitizers: test-asan test-tsan

.PHONY: test-programs test-asan test-tsan
test-programs: all
	@cmake --build build --parallel $(JOBS) --target test_programs

# The thread sanitizer is 20 times slower, so it gets only the C++ tests and the package's.
# It cannot follow a fork, or the threads that ONNX Runtime starts when it is imported.
TESTS_tsan := tests/python/test_unit.py
SKIP_tsan := -k 'not another_process' --ignore=tests/python/test_shipping.py
test-asan test-tsan: test-%: all $(VENV)/.tests build/browser/.done
	cmake --preset $*
	cmake --build build/$* --parallel $(JOBS) --target all test_programs
	DQN_BUILD=build/$* $(VENV)/bin/pytest -q -m 'not long and not in_python' $(TESTS_$*)
	DQN_BUILD=build/$* PYTHONPATH=$(CURDIR)/build/$*/python ASAN_OPTIONS=detect_leaks=0 \
	  LD_PRELOAD="$$($(CXX) -print-file-name=lib$*.so) libstdc++.so.6" \
	  $(VENV)/bin/python -m pytest -q --capture=sys -m in_python $(SKIP_$*)

# Needs Debian's packages, and qemu-system-x86_64.
test-slurm: all
	tests/slurm/run.sh build

# Needs Debian's g++-aarch64-linux-gnu and qemu-user.
test-neon: test-programs
	tests/neon/run.sh build

# Needs clang 22 and its sanitizer run-time libraries.
fuzz: $(DEPS)/.ale $(VENV)/.package
	cmake --preset fuzz -DCMAKE_CXX_FLAGS=$(USE_GCC_LIBRARY)
	cmake --build build/fuzz --parallel $(JOBS) --target fuzz_parsers
	tests/fuzz/run.sh build/fuzz

lint: build/CMakeCache.txt $(VENV)/.lint
	@$(VENV)/bin/clang-format --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy
	@echo $(filter %.cc,$(CXX_FILES)) | xargs -n 1 -P $(JOBS) $(VENV)/bin/clang-tidy --quiet -p build \
	  --extra-arg=$(USE_GCC_LIBRARY)

format: $(VENV)/.lint
	@$(VENV)/bin/clang-format -i $(CXX_FILES)
	$(VENV)/bin/ruff format .

bench: all $(VENV)/.bench
	$(VENV)/bin/python bench/against_sb3.py

# For this Python and this system. It holds no CUDA module.
wheel: $(DEPS)/.ale $(VENV)/.package
	$(VENV)/bin/pip wheel --no-deps --wheel-dir build/wheel -C cmake.define.DQN_CUDA=OFF .

# All that bench/gpu.py needs on a machine with no network, apart from CUDA itself.
gpu-kit: all
	mkdir -p build/gpu-kit
	cp build/dqn build/libdqn_cuda.so $(DEPS)/share/ale/roms/pong.bin \
	  $$(ldd build/dqn | grep -oE '/[^ ]*/($(DEPS)/|libstdc|libgcc_s)[^ ]*') build/gpu-kit

clean:
	rm -rf build

build/CMakeCache.txt: $(DEPS)/.ale $(VENV)/.package
	cmake --preset release --log-level=WARNING
	@touch $@

$(DEPS)/.libraries: scripts/fetch_libraries.sh
	@$< $(DEPS)
	@touch $@

$(DEPS)/.ale: scripts/build_ale.sh | $(DEPS)/.libraries
	@$< $(DEPS)
	@touch $@

build/browser/.done: scripts/fetch_browser.sh | $(VENV)/.tests
	@$< build/browser $(VENV)/bin/python
	@touch $@

$(VENV)/bin/pip:
	python3 -m venv $(VENV)

$(VENV)/.package: pyproject.toml scripts/link_package.py | $(VENV)/bin/pip
	$(VENV)/bin/python scripts/link_package.py build/python
	@touch $@

$(VENV)/.%: requirements/%.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet -r $<
	@touch $@
