name: CI

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    name: check
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      - name: Install micromamba, which fetches the programs that Debian lacks
        run: |
          "$CONDA/bin/conda" create --quiet --yes --prefix "$RUNNER_TEMP/conda" \
            --override-channels --channel conda-forge micromamba

      # .ci/run wants Debian, and starts a Docker daemon and bubblewrap of its own: hence --privileged.
      - name: Run .ci/run
        run: |
          sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
          docker run --rm --init --privileged --volume /var/lib/docker \
            --volume "$PWD:/source:ro" --volume "$RUNNER_TEMP/conda:/opt/conda:ro" rust:1.95-trixie bash -euc '
              ln -s /opt/conda/bin/micromamba /usr/local/bin/
              apt-get update -qq
              DEBIAN_FRONTEND=noninteractive apt-get install -qq docker.io docker-cli jq
              rustup component add clippy rustfmt
              cp -r /source /forgecrew
              /forgecrew/.ci/run'
