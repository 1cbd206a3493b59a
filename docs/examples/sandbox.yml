# Call this from the workflow that builds Beacon, once it has uploaded `beacon` and `beacon-otelcol`
# for linux/amd64 as one artifact.
name: Sandbox

on:
  workflow_call:
    inputs:
      artifact:
        description: The artifact that holds both binaries
        type: string
        required: true

permissions:
  contents: read

jobs:
  sandbox:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: ${{ inputs.artifact }}
          path: beacon-build

      - id: sandbox
        uses: OWNER/beacon-sandbox@main
        with:
          beacon: beacon-build

      - if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: sandbox-results
          path: ${{ steps.sandbox.outputs.results }}
