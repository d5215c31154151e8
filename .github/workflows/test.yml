name: Test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, programs: bin }
          - { os: macos-latest, programs: bin }
          - { os: windows-latest, programs: Scripts }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Allow the user namespaces that Codex's sandbox needs
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run the README's test command
        shell: bash
        env:
          PROGRAMS: ${{ matrix.programs }}
        run: |
          unset CI # or the tests that need the hosts of .ci/hosts would fail, and not skip
          readme=$(grep -m1 '&& .venv/bin/pytest' README.md)
          eval "${readme//.venv\/bin/.venv/$PROGRAMS}"
