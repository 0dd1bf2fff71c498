# Copy to .github/workflows/, and replace OWNER. Then make the check `receipts` required.
# It needs two repository variables: CREW_PUBLIC_KEY, as `forgecrew key` prints it, and CREW_BOT, the bot's name.
name: forgecrew receipts

on:
  pull_request:
  merge_group:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  receipts:
    name: receipts
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # A template cannot know a release's commit. To pin one, put it in place of v1.
      - uses: OWNER/forgecrew/actions/verify@v1 # zizmor: ignore[unpinned-uses]
        with:
          key: ${{ vars.CREW_PUBLIC_KEY }}
          author: ${{ vars.CREW_BOT }}
