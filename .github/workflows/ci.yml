name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade tests run past releases
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade tests run past releases
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - run: make test-all ARGS="--numprocesses 0 -m clusters"
        env:
          ACTUATOR_TEST_PROVIDER: kind
