# A tag vX.Y.Z that matches Cargo.toml becomes a release, with the files that actions/setup downloads.
name: Release

on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+*']

permissions: {}

concurrency:
  group: release

jobs:
  build:
    name: build on ${{ matrix.runner }}
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      # On Debian 12, so that the binary needs no newer glibc than the images that it is run in.
      - name: Build
        run: docker run --rm --volume "$PWD:/source" --workdir /source rust:1.95-bookworm cargo build --release --locked

      - name: Pack
        run: |
          if [[ $(target/release/forgecrew --version) != "forgecrew ${GITHUB_REF_NAME#v}" ]]; then
            echo "::error::The tag is not the version in Cargo.toml, which is the one that the action downloads."
            exit 1
          fi
          actions/package.sh target/release/forgecrew dist

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  publish:
    name: publish
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # for the release, and the action's tag
    env:
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          merge-multiple: true

      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          sha256sum forgecrew-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes --prerelease="$PRERELEASE" \
            forgecrew-*.tar.gz SHA256SUMS

      # Last, so that the tag never names a version that cannot be downloaded yet.
      - name: Move the action's tag
        if: ${{ !contains(github.ref_name, '-') }}
        env:
          GH_TOKEN: ${{ github.token }}
          # It counts changes to the action's inputs and outputs, not the program's versions.
          TAG: v1
        run: |
          gh api --method PATCH "repos/$GH_REPO/git/refs/tags/$TAG" --raw-field sha="$GITHUB_SHA" --field force=true ||
            gh api "repos/$GH_REPO/git/refs" --raw-field ref="refs/tags/$TAG" --raw-field sha="$GITHUB_SHA"
