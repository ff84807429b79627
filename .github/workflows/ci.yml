name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # A fixed release, so that new lints cannot fail unchanged code.
  RUSTUP_TOOLCHAIN: "1.100"

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - uses: Swatinem/rust-cache@v2
      - run: make test

  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, flags: --zig --compatibility manylinux2014 }
          - { os: ubuntu-24.04-arm, flags: --zig --compatibility manylinux2014 }
          - { os: macos-latest, flags: "" }
          - { os: windows-latest, flags: "" }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - run: python -m pip install --group wheels --group test
      - run: cargo test --locked -p rfcv-core
      - run: maturin build --release --locked ${{ matrix.flags }} --out dist
      - run: python scripts/check_install.py dist/*.whl
      - run: python -m pip install dist/*.whl && python -m pytest
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.os }}
          path: dist

  musl:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - uses: Swatinem/rust-cache@v2
      - run: python -m pip install --group wheels
      - run: cargo test --locked -p rfcv-core --target "$TARGET"
      - run: maturin build --release --locked --zig --compatibility musllinux_1_2 --target "$TARGET" --out dist
      # Some of the tests' dependencies have no musl wheels, so only the README's example runs.
      - run: >
          docker run --rm --volume "$PWD:/rfcv:ro" --workdir /rfcv "python:$(cat .python-version)-alpine"
          python scripts/check_install.py dist/*.whl
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.target }}
          path: dist

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: python -m pip install --upgrade pip && python -m pip install --group build
      - run: maturin sdist --out dist
      - run: python -m pip install dist/*.tar.gz --group test
      - run: python -m pytest
      - uses: actions/upload-artifact@v7
        with:
          name: dist-source
          path: dist

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [check, wheel, musl, sdist]
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - name: Check that the tag names this version
        run: test -f "dist/rfcv-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: pypa/gh-action-pypi-publish@release/v1
