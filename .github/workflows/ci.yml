name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.15"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # The live tests install llama-server and Node with the runner's conda.
      - name: Provide conda and tmux
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y tmux
          mkdir "$RUNNER_TEMP/bin"
          ln -s "$CONDA/bin/conda" "$RUNNER_TEMP/bin/conda"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - run: .ci/run
      - name: Run the slow tests
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: scripts/test -m slow

  quick-tests:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [windows-2025, macos-15]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # The lab installs Node with it, for Biome and the tests of pi's extension.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Provide tmux
        if: runner.os == 'macOS'
        run: brew install tmux
      - run: python scripts/test -m "not live"
