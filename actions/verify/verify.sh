#!/bin/bash
# Runs `forgecrew verify` on the commits of the change.
# shellcheck source=actions/common.sh
. "${BASH_SOURCE[0]%/*}/../common.sh"

# A misspelt `true` must not quietly turn a check off.
switch() {
  case ${2,,} in
    true) options+=("--$1") ;;
    false) ;;
    *) fail "The input $1 takes true or false. It is: $2" ;;
  esac
}

enter_repository
[[ $INPUT_KEY == *-----BEGIN* ]] ||
  fail "The input key takes the text that 'forgecrew key' prints. It takes no path, as the change could replace that file."

options=(--base="$BASE" --key="$INPUT_KEY")
while read -r author; do
  [[ -z $author ]] || options+=(--author="$author")
done <<<"$INPUT_AUTHOR"
switch all "$INPUT_ALL"
switch exact "$INPUT_EXACT"
switch allow-squash "$INPUT_ALLOW_SQUASH"

status=0
"$PROGRAM" verify "${options[@]}" || status=$?
case $status in
  0) output verified true ;;
  1) annotate error "The commits are not verified. The step's log says which, and why." ;;
  *) fail "The receipts could not be checked. The step's log says why." ;;
esac
exit "$status"
