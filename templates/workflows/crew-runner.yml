# Copy to .github/workflows/, and replace OWNER. It needs the repository variable CREW_SERVER, the bot's address.
# The bot starts it for each run once `.crew/config.toml` has `job = "crew-runner.yml"` under `[environment]`.
name: forgecrew runner
run-name: forgecrew run ${{ inputs.run }}

on:
  workflow_dispatch:
    inputs:
      run:
        description: The run to serve.
        required: true

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ inputs.run }}

jobs:
  runner:
    name: runner
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      id-token: write # It proves the job to the bot, which sends the code.
    steps:
      # A template cannot know a release's commit. To pin one, put it in place of v1.
      - uses: OWNER/forgecrew/actions/runner@v1 # zizmor: ignore[unpinned-uses]
        with:
          server: ${{ vars.CREW_SERVER }}
          run: ${{ inputs.run }}
