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

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      # A fixed release, so that new lints cannot fail unchanged code.
      - run: rustup toolchain install 1.100 --profile default && rustup default 1.100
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
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - uses: Swatinem/rust-cache@v2
      - run: python -m pip install --group wheels --group test
      - run: cargo test --locked -p rfcv-core
      - run: maturin build --release --locked ${{ matrix.flags }} --out dist
      - run: python scripts/check_install.py dist/*.whl
      - run: python -m pip install dist/*.whl && python -m pytest
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: python -m pip install --upgrade pip && python -m pip install --group build
      - run: maturin sdist --out dist
      - run: python -m pip install dist/*.tar.gz --group test
      - run: python -m pytest
      - uses: actions/upload-artifact@v4
        with:
          name: dist-source
          path: dist

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [check, wheel, sdist]
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - name: Check that the tag names this version
        run: test -f "dist/rfcv-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: pypa/gh-action-pypi-publish@release/v1
