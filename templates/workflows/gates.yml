# Copy to .github/workflows/, and replace OWNER. Then make the check `gates` required.
name: forgecrew gates

on:
  pull_request:
  merge_group:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gates:
    name: gates
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # Set up your language here: the tests see the toolchains that are on PATH.

      # A template cannot know a release's commit. To pin one, put it in place of v1.
      - uses: OWNER/forgecrew@v1 # zizmor: ignore[unpinned-uses]
        env:
          # Optional. Without a key, as for a fork, the review is reported as not run.
          # An environment would not guard it, as every branch's pull request has to get in.
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # zizmor: ignore[secrets-outside-env]
