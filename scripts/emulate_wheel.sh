#!/usr/bin/env bash
# Builds another platform's wheel, installs it in that platform's Python, and runs pytest there.
#
# Usage: scripts/emulate_wheel.sh aarch64|windows [pytest's arguments]
#
# Needs x86-64 Linux, maturin, and micromamba, which fetches the Python from conda-forge. Also:
#   aarch64  Rust's aarch64-unknown-linux-gnu target, zig, qemu-user 10 (7.2 crashes after a fork),
#            and Debian's libc6-arm64-cross and libstdc++6-arm64-cross, or their like
#   windows  Rust's x86_64-pc-windows-gnu target, MinGW-w64 and Wine 10
set -euo pipefail
cd "$(dirname "$0")/.."

platform=${1:?name a platform: aarch64 or windows}
shift
folder=$(realpath -m "${CARGO_TARGET_DIR:-target}/emulated/$platform")

fetch_python() {
    [ -d "$folder/python" ] || micromamba create --quiet --yes --prefix "$folder/python" \
        --platform "$1" --channel conda-forge "python=$(cat .python-version)" pip
}

case $platform in
aarch64)
    fetch_python linux-aarch64
    build=(--target aarch64-unknown-linux-gnu --zig --compatibility manylinux2014)
    # On QEMU's default processor, NumPy's matrix products come out wrong.
    qemu="$(command -v qemu-aarch64) -cpu neoverse-n1"
    # Python takes this launcher for sys.executable, so its subprocesses are emulated too.
    python=("$folder/python/bin/emulated")
    cat >"${python[0]}" <<END
#!/bin/sh
exec $qemu -L /usr/aarch64-linux-gnu -0 "\$0" "$folder/python/bin/python" "\$@"
END
    chmod +x "${python[0]}"
    # QEMU ignores the limit on address space that these tests set.
    set -- --deselect tests/models/test_memory.py \
        --deselect tests/models/test_running.py::test_a_job_too_large_for_memory "$@"
    ;;
windows)
    fetch_python win-64
    build=(--target x86_64-pc-windows-gnu)
    python=(wine "$folder/python/python.exe")
    export WINEPREFIX=$folder/wine WINEDEBUG=-all
    # Wine's own C runtime lacks functions that NumPy calls. This Python comes with Microsoft's.
    export WINEDLLOVERRIDES=ucrtbase=n,b
    ;;
*)
    echo "unknown platform '$platform': use aarch64 or windows" >&2
    exit 2
    ;;
esac

rm -rf "$folder/dist"
maturin build --release --locked "${build[@]}" --out "$folder/dist"
wheel=$(echo "$folder"/dist/*.whl)

install=("${python[@]}" -m pip install --quiet --no-compile --only-binary=:all:)
"${install[@]}" --force-reinstall --no-deps "$wheel"
"${install[@]}" --group test "$wheel"
"${python[@]}" -m pytest "$@"
