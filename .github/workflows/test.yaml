name: test

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:  # The release workflow runs this one first.

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make lint

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # The upgrade test installs the last release from the history.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Keep the pinned tools between runs, since Kueue takes minutes to compile
        uses: actions/cache@v4
        with:
          # The last release is left out, because its virtual environment links to this runner's Python.
          path: |
            ~/.cache/spark-kueue/tools/*
            !~/.cache/spark-kueue/tools/release-*
          key: tools-${{ hashFiles('e2e/sandbox/tools.py') }}
      - run: make test
      - run: make test-heavy
