name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - run: .ci/run
      - run: make test-backends
      - name: The REST and gRPC contract, on TF Serving's official image
        env:
          CNNKIT_ENGINES: docker
        run: |
          docker pull tensorflow/serving:2.20.0
          .venv/bin/pytest -q tests/serving/test_contract.py
