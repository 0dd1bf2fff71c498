# forgecrew's gates on each merge request. docs/action.md lists the variables.
#
#   include:
#     - remote: https://raw.githubusercontent.com/OWNER/forgecrew/v1/templates/gitlab-ci.yml
#   forgecrew:
#     image: python:3.12-bookworm
#     variables:
#       FORGECREW_DOWNLOAD_URL: https://github.com/OWNER/forgecrew/releases/download
#   workflow:
#     rules:
#       - if: $CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS
#         when: never
#       - when: always
#
# Do not leave out `workflow`, unless yours does the same. A merge goes by the merge request's pipeline alone, so jobs that
# run only in the branch's would no longer block it.

forgecrew:
  stage: test
  image: buildpack-deps:bookworm
  needs: []
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    FORGECREW_VERSION: "0.1.0"
    FORGECREW_SANDBOX: "bubblewrap"
  # A project's default one would run the change's code outside the sandbox.
  before_script: []
  script:
    - |
      fail() { printf 'forgecrew: %s\n' "$1" >&2; exit 2; }
      folder=$(mktemp -d)
      program=${FORGECREW_BINARY:-$folder/forgecrew}
      # The change may have put a file or a link there.
      rm -rf forgecrew-reports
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
      # The target's tip where it can be had: the settings are read there, and an author can choose an old fork point.
      base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-}
      if [ -z "$base" ] && [ "$CI_PROJECT_ID" = "$CI_MERGE_REQUEST_PROJECT_ID" ]; then
        base=refs/remotes/origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
        git fetch --quiet --no-tags origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:$base"
      fi
    - |
      printf '%s\n' "${FORGECREW_CONFIG:-}" >"$folder/forgecrew.toml"
      set -- --base="${base:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}" --sandbox="$FORGECREW_SANDBOX" --skip="${FORGECREW_SKIP:-}"
      [ -z "${FORGECREW_TEST:-}" ] || set -- "$@" --test="$FORGECREW_TEST"
      [ -z "${FORGECREW_MODEL:-}" ] || set -- "$@" --model="$FORGECREW_MODEL"
      [ -z "${FORGECREW_BUDGET:-}" ] || set -- "$@" --budget="$FORGECREW_BUDGET"
      "$program" --config="$folder/forgecrew.toml" --data-dir="$folder/data" gate "$@" \
        --description="$(printf '%s\n\n%s' "$CI_MERGE_REQUEST_TITLE" "${CI_MERGE_REQUEST_DESCRIPTION:-}")" \
        --json-file=forgecrew-reports/report.json --code-quality=forgecrew-reports/code-quality.json </dev/null
  artifacts:
    when: always
    paths:
      - forgecrew-reports/
    reports:
      codequality: forgecrew-reports/code-quality.json
