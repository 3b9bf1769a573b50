name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      # Pods need user namespaces, some tests mount a tmpfs, and something must reap the background processes.
      options: --privileged --init
    steps:
      - name: Install what .ci/run counts on
        run: |
          apt-get update -qq
          DEBIAN_FRONTEND=noninteractive apt-get install -qq -y bzip2 ca-certificates curl git procps python3 python3-venv
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Lint, try the installs, and run every test
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Lint, with the types that the standard library has on macOS
        run: make lint
      - name: Run the tests that need neither Linux nor another server, and say why the others are skipped
        run: make test
