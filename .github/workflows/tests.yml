name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # The tests read this repository's text files, which are UTF-8.
  PYTHONUTF8: "1"

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: astral-sh/setup-uv@v8.1.0
      - if: runner.os == 'Windows'
        run: choco install make --no-progress
      - run: make test
      - if: runner.os == 'Linux'
        run: make docs
      - if: runner.os == 'Linux'
        run: make test-slow
      - if: runner.os == 'Linux'
        run: make test-colab MARKS=colab

  container:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: astral-sh/setup-uv@v8.1.0
      - run: make .venv/installed-for-tests
      - run: .venv/bin/pytest tests/serving/test_container.py
        env:
          REQUIRE_DOCKER: "1"
