#!/bin/bash
# Runs `forgecrew gate` on the checkout, with settings and a data folder that the change has no say in.
# shellcheck source=actions/common.sh
. "${BASH_SOURCE[0]%/*}/common.sh"

# From the event's file: a long body does not fit in a variable, nor in an argument unless it is cut.
description() {
  command -v jq >/dev/null || return 0
  jq --raw-output '.pull_request // empty | "\(.title // "")\n\n\(.body // "")"[:20000]' "$GITHUB_EVENT_PATH" | tr -d '\0'
}

enter_repository
[[ $INPUT_BUDGET =~ ^(\$?[0-9]*\.?[0-9]+)?$ ]] ||
  fail "The input budget takes an amount in dollars, such as 2.50. It is: $INPUT_BUDGET"

if [[ $INPUT_SANDBOX == none ]]; then
  [[ $GITHUB_EVENT_NAME != pull_request_target && $GITHUB_EVENT_NAME != workflow_run ]] ||
    fail "On $GITHUB_EVENT_NAME, sandbox: none would hand this repository's secrets to a fork's code. Choose a sandbox."
  if git config --get-regexp '^http\..*extraheader$' . >/dev/null ||
    git config --get-regexp '^core\.sshcommand$' ' -i ' >/dev/null ||
    git config --get-regexp '^remote\..*\.url$' '^https?://[^/]*@' >/dev/null; then
    fail "With sandbox: none, the tests could read the checkout's token. Set persist-credentials: false for actions/checkout."
  fi
fi

folder=$(new_folder)
printf '%s\n' "$INPUT_CONFIG" >"$folder/forgecrew.toml"

# With `=`, a value that starts with a dash is not taken for an option.
options=(--base="$BASE" --sandbox="$INPUT_SANDBOX" --description="$(description)")
[[ -z $INPUT_TEST ]] || options+=(--test="$INPUT_TEST")
[[ -z $INPUT_SKIP ]] || options+=(--skip="${INPUT_SKIP//$'\n'/,}")
[[ -z $INPUT_MODEL ]] || options+=(--model="$INPUT_MODEL")
[[ -z $INPUT_BUDGET ]] || options+=(--budget="$INPUT_BUDGET")

status=0
"$PROGRAM" --config="$folder/forgecrew.toml" --data-dir="$folder/data" gate --github "${options[@]}" \
  --json-file="$folder/report.json" --sarif="$folder/report.sarif" </dev/null || status=$?

[[ ! -s $folder/report.json ]] || output json-file "$folder/report.json"
[[ ! -s $folder/report.sarif ]] || output sarif-file "$folder/report.sarif"
((status != 2)) || fail "The gates did not start. The step's log says why."
exit "$status"
