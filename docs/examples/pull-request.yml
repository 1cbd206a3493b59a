# Compares each pull request with its merge base, and publishes the report as the job's summary.
name: Sandbox

on: pull_request

permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6

      - uses: actions/setup-go@v6
        with:
          go-version-file: cli/beacon/go.mod

      - id: sandbox
        uses: OWNER/beacon-sandbox@main
        with:
          beacon: .
          collector-build-command: YOUR COMMAND THAT BUILDS THE COLLECTOR

      - if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: sandbox-results
          path: ${{ steps.sandbox.outputs.results }}
