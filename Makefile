# Every target does its own set-up in .venv. All it needs is Python 3.14+ and Rust.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
WHEEL_TARGETS ?= $(foreach libc,gnu musl,x86_64-unknown-linux-$(libc) aarch64-unknown-linux-$(libc))

export VIRTUAL_ENV := $(abspath $(VENV))
export PATH := $(BIN):$(PATH)
export PYO3_PYTHON := $(BIN)/python
unexport CONDA_PREFIX

.PHONY: demo develop test lint test-rust test-python test-wheel test-emulated
.PHONY: test-aarch64 test-windows bench wheels licenses format clean
.NOTPARALLEL:

demo: develop
	"$(BIN)/python" examples/demo.py

# Builds the extension and installs the checkout, editable.
develop: $(VENV)/.build
	"$(BIN)/maturin" develop --release --locked

test: lint test-rust test-python test-wheel

# The fuzz target is a workspace of its own. A copy of the lock file lets it share our dependencies.
lint: develop $(VENV)/.lint $(VENV)/.test
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cp Cargo.lock rust/fuzz/Cargo.lock
	cargo fmt --check --manifest-path rust/fuzz/Cargo.toml
	cargo clippy --manifest-path rust/fuzz/Cargo.toml --target-dir target --no-default-features -- -D warnings
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache
	"$(BIN)/python" -m mypy.stubtest rfcv._core --allowlist scripts/stubtest-allowlist.txt

test-rust:
	cargo test --locked -p rfcv-core

# Also runs the docstrings' examples, the code in the README and docs/, and examples/.
test-python: develop $(VENV)/.test
	"$(BIN)/python" -m pytest --numprocesses=2 $(ARGS)

test-wheel: $(VENV)/.build
	"$(BIN)/python" scripts/licenses.py --check
	rm -rf target/test-wheel
	"$(BIN)/maturin" build --release --locked --out target/test-wheel
	"$(BIN)/python" scripts/check_install.py target/test-wheel/*.whl

test-emulated:
	scripts/emulate.sh $(ARGS)

test-aarch64 test-windows: test-%: $(VENV)/.wheels
	scripts/emulate_wheel.sh $* $(ARGS)

bench: develop $(VENV)/.bench
	"$(BIN)/python" benches/run.py $(ARGS)

wheels: $(VENV)/.wheels
	for target in $(WHEEL_TARGETS); do \
		case $$target in *-musl) tag=musllinux_1_2;; *) tag=manylinux2014;; esac; \
		"$(BIN)/maturin" build --release --locked --zig --compatibility $$tag \
			--target $$target --out dist || exit; \
	done
	"$(BIN)/maturin" sdist --out dist

licenses: $(VENV)/.pip
	"$(BIN)/python" scripts/licenses.py

format: $(VENV)/.lint
	"$(BIN)/ruff" check --select I --fix .
	"$(BIN)/ruff" format .
	cargo fmt --all

clean:
	rm -rf "$(VENV)" dist target python/rfcv/_core.*.so python/rfcv/_core.pyd

# pip reads dependency groups from 25.1 on.
$(VENV)/.pip:
	$(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet "pip>=25.1"
	touch $@

# One stamp for each dependency group in pyproject.toml.
$(addprefix $(VENV)/.,build wheels lint test bench): $(VENV)/.%: pyproject.toml $(VENV)/.pip
	"$(BIN)/python" -m pip install --quiet --no-compile --group $*
	touch $@
