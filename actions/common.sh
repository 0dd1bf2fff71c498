# shellcheck shell=bash
# Sourced by each script of the actions. Their inputs arrive in variables, and may be a stranger's text.
set -euo pipefail

# The runner obeys any line that starts with `::`, so a message is kept to the line of its own command.
annotate() {
  local text=${2//%/%25}
  text=${text//$'\r'/%0D} text=${text//$'\n'/%0A}
  printf '::%s title=forgecrew::%s\n' "$1" "${text//'##['/'## ['}"
}

fail() {
  annotate error "$1"
  exit 2
}

# Runs another program, and shows what it prints in a form that the runner takes for no command.
relay() { "$@" 2>&1 | tr '\r' '\n' | sed 's/^/| /; s/##\[/## [/g'; }

output() { printf '%s=%s\n' "$1" "$2" >>"$GITHUB_OUTPUT"; }

new_folder() { mktemp -d "$RUNNER_TEMP/forgecrew.XXXXXXXX"; }

# The change controls the programs in the checkout, and bubblewrap shows each folder on PATH to the tests. So a
# folder in or above the checkout has to go, and so has one above RUNNER_TEMP, where actions/checkout may keep a token.
leave_checkout_off_path() {
  local entries entry real kept=() checkout temp
  checkout=$(cd "$GITHUB_WORKSPACE" && pwd -P) temp=$(cd "$RUNNER_TEMP" && pwd -P)
  IFS=: read -ra entries <<<"$PATH"
  for entry in "${entries[@]}"; do
    [[ $entry == /* ]] || continue
    real=$(cd "$entry" 2>/dev/null && pwd -P) || continue
    real=${real%/}/
    [[ $real == "$checkout"/* || $checkout/ == "$real"* || $temp/ == "$real"* ]] || kept+=("$entry")
  done
  PATH=$(IFS=: && echo "${kept[*]}")
}

enter_repository() {
  local folder=${INPUT_WORKING_DIRECTORY:-.}
  [[ $folder == /* ]] || folder=$GITHUB_WORKSPACE/$folder
  cd "$folder" 2>/dev/null || fail "There is no folder $folder. Check the input working-directory."
  local said
  said=$(git rev-parse --verify 'HEAD^{commit}' 2>&1) ||
    fail "$folder holds no git checkout. Run actions/checkout first, on a machine that has git. git says: $said"
}

leave_checkout_off_path
