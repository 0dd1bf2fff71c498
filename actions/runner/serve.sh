#!/bin/bash
# Gets the job's OIDC token, for this server alone, and serves one run with it.
# shellcheck source=actions/common.sh
. "${BASH_SOURCE[0]%/*}/../common.sh"

server=${INPUT_SERVER%/}
[[ -n $server && -n $INPUT_RUN ]] || fail "The inputs server and run are both needed."
[[ -n ${ACTIONS_ID_TOKEN_REQUEST_URL:-} ]] ||
  fail "This job cannot prove itself to the server. Give it the permission id-token: write."

# The header comes on standard input, where no other process can read it.
answer=$(curl --fail --silent --show-error --globoff --retry 3 --max-time 60 --get --header @- \
  --data-urlencode "audience=$server" --url "$ACTIONS_ID_TOKEN_REQUEST_URL" \
  <<<"Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN") || fail "GitHub gave this job no OIDC token."
[[ $answer =~ \"value\":\ *\"([A-Za-z0-9._-]+)\" ]] || fail "GitHub's answer holds no OIDC token."
export FORGECREW_ID_TOKEN=${BASH_REMATCH[1]}

folder=$(new_folder)
printf '%s\n' "$INPUT_CONFIG" >"$folder/forgecrew.toml"
relay "$PROGRAM" --config="$folder/forgecrew.toml" --data-dir="$folder" runner --server="$server" --job="$INPUT_RUN" \
  --sandbox="$INPUT_SANDBOX" --name=ci-job </dev/null || fail "The runner ended with an error, which is shown above."
