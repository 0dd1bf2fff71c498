# A job that runs the commands of one forgecrew run. docs/runners.md says how to set it up.
# It is all of the .gitlab-ci.yml on a protected branch of its own, which `job` under `[environment]` names:
#
#   include:
#     - remote: https://raw.githubusercontent.com/OWNER/forgecrew/v1/templates/gitlab-runner.yml
#   variables:
#     FORGECREW_SERVER: https://crew.example.com
#     FORGECREW_DOWNLOAD_URL: https://github.com/OWNER/forgecrew/releases/download

forgecrew-runner:
  image: buildpack-deps:bookworm
  rules:
    - if: $CI_PIPELINE_SOURCE == "api" && $FORGECREW_RUN
  id_tokens:
    FORGECREW_ID_TOKEN:
      aud: $FORGECREW_SERVER
  variables:
    GIT_STRATEGY: "none"
    FORGECREW_VERSION: "0.1.0"
    FORGECREW_SANDBOX: "bubblewrap"
  script:
    - |
      fail() { printf 'forgecrew: %s\n' "$1" >&2; exit 2; }
      folder=$(mktemp -d)
      program=${FORGECREW_BINARY:-$folder/forgecrew}
      [ -n "${FORGECREW_SERVER:-}" ] || fail "Set FORGECREW_SERVER to the bot's address."
    - |
      if [ -z "${FORGECREW_BINARY:-}" ]; then
        [ -n "${FORGECREW_DOWNLOAD_URL:-}" ] || fail "Set FORGECREW_DOWNLOAD_URL or FORGECREW_BINARY."
        release=${FORGECREW_DOWNLOAD_URL%/}/v${FORGECREW_VERSION#v}
        archive=forgecrew-$(uname -m)-linux.tar.gz
        wanted=$(printf %s "${FORGECREW_CHECKSUM:-}" | tr A-F a-f)
        download() {
          curl --fail --silent --show-error --globoff --location --proto-redir =https --retry 3 \
            --output "$folder/$1" --url "$release/$1" || fail "$1 of release $FORGECREW_VERSION could not be downloaded."
        }
        if [ -z "$wanted" ]; then
          printf %s "$release" | grep -Eq '^(https://|http://127\.0\.0\.1(:[0-9]+)?/)' ||
            fail "Without https, set FORGECREW_CHECKSUM, as SHA256SUMS could be forged."
          download SHA256SUMS
          wanted=$(awk -v name="$archive" '$2 == name { print $1; exit }' "$folder/SHA256SUMS")
        fi
        download "$archive"
        found=$(sha256sum <"$folder/$archive" | cut -d ' ' -f 1)
        [ "$found" = "$wanted" ] || fail "$archive has the SHA-256 $found, and should have ${wanted:-a line in SHA256SUMS}."
        tar -xzf "$folder/$archive" --no-same-owner -C "$folder" forgecrew
      fi
    - |
      if [ "$FORGECREW_SANDBOX" = bubblewrap ] && ! command -v bwrap >/dev/null; then
        { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq bubblewrap; } ||
          fail "bubblewrap could not be installed. Use an image that has it."
      fi
    - |
      printf '%s\n' "${FORGECREW_CONFIG:-}" >"$folder/forgecrew.toml"
      "$program" --config="$folder/forgecrew.toml" --data-dir="$folder" runner --server="$FORGECREW_SERVER" \
        --job="$FORGECREW_RUN" --sandbox="$FORGECREW_SANDBOX" --name=ci-job </dev/null
