# Copy this to .github/workflows/, and put in your own suite, agent and config.
name: Agent gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  # tracegrade is not on PyPI. Give the path of a checkout, or your repository's URL and a commit.
  TRACEGRADE_SOURCE: git+https://example.com/OWNER/tracegrade.git@COMMIT

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "$TRACEGRADE_SOURCE" google-adk
      - name: Gate
        run: >-
          tracegrade gate examples/adk_agent/suite
          --agent examples.adk_agent.ask:ask
          --config examples/adk_agent/tracegrade.yaml
          --runs 3
          --json "$RUNNER_TEMP/gate/report.json"
          --junit "$RUNNER_TEMP/gate/junit.xml"
          --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: ${{ runner.temp }}/gate
