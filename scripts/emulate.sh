#!/usr/bin/env bash
# Runs the core's tests on two emulated processors: aarch64, and an x86-64 without AVX.
# Arguments go to `cargo test`. The default checks only that models have the frozen bits.
#
# Needs x86-64 Linux, Rust's aarch64-unknown-linux-gnu target, and Debian's qemu-user,
# gcc-aarch64-linux-gnu and libc6-dev-arm64-cross, or their like.
set -euo pipefail
cd "$(dirname "$0")/.."

[ $# -gt 0 ] || set -- --test frozen_bits -- --nocapture

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="qemu-x86_64 -cpu Nehalem"

cargo test --locked -p rfcv-core "$@"
cargo test --locked -p rfcv-core --target aarch64-unknown-linux-gnu "$@"
