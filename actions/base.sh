#!/bin/bash
# Finds the commit that the change is meant for, and fetches what the checkout lacks. No other step gets the token.
# shellcheck source=actions/common.sh
. "${BASH_SOURCE[0]%/*}/common.sh"

has() { git rev-parse --verify --quiet "$1^{commit}" >/dev/null 2>&1; }

# The token goes to the workflow's own server only, and is in no argument and no file. The empty value clears the
# header that actions/checkout may have left, since GitHub refuses two.
fetch() (
  if [[ -n $INPUT_TOKEN ]]; then
    local key=http.$GITHUB_SERVER_URL/.extraheader n=${GIT_CONFIG_COUNT:-0} login
    login=$(printf 'x-access-token:%s' "$INPUT_TOKEN" | base64 -w 0)
    export "GIT_CONFIG_KEY_$n=$key" "GIT_CONFIG_VALUE_$n=" GIT_CONFIG_COUNT=$((n + 2))
    export "GIT_CONFIG_KEY_$((n + 1))=$key" "GIT_CONFIG_VALUE_$((n + 1))=Authorization: Basic $login"
  fi
  GIT_TERMINAL_PROMPT=0 relay git fetch --quiet --no-tags --no-recurse-submodules "$@"
)

take_branch() {
  local ref=refs/remotes/origin/$1
  [[ $remote == origin ]] || ref=refs/remotes/upstream/$1
  if $was_shallow || [[ $remote != origin ]] || ! has "$ref"; then
    fetch "$remote" "+refs/heads/$1:$ref" || fail "The branch $1 could not be fetched. $advice"
  fi
  # Short for the reports, unless a tag has that name too.
  base=$(git rev-parse --abbrev-ref=strict "$ref")
}

take_revision() {
  local unfit='^[-+]|[][:space:][:cntrl:]:*?\\[]'
  [[ ! $1 =~ $unfit ]] || fail "The input base takes a branch, a tag or a commit. It is: $1"
  if [[ $1 != HEAD ]] && git show-ref --verify --quiet "refs/remotes/origin/${1#origin/}"; then
    take_branch "${1#origin/}"
  elif has "$1"; then
    base=$1
  else
    fetch origin "${1#origin/}" || fail "The base $1 is not in the checkout, and could not be fetched. $advice"
    base=$(git rev-parse --verify 'FETCH_HEAD^{commit}')
  fi
}

enter_repository
remote=origin
advice="Check that it exists, and that the token can read the repository (permissions: contents: read)."

# A secret that one commit adds and the next removes shows only in the whole history of the change.
was_shallow=$(git rev-parse --is-shallow-repository)
if $was_shallow; then
  fetch --unshallow origin HEAD || fail "The checkout is shallow, and its history could not be fetched. \
Set fetch-depth: 0 for actions/checkout, or give a token that can read the repository."
fi

if [[ -n $INPUT_BASE ]]; then
  take_revision "$INPUT_BASE"
elif [[ -n $PULL_BASE ]]; then
  # On pull_request_target the default checkout is the base itself, which would pass whatever the change is.
  git merge-base --is-ancestor "$PULL_HEAD" HEAD 2>/dev/null || fail "The checkout does not hold the pull request's \
commit $PULL_HEAD, so there is nothing to check. Give actions/checkout that commit as its ref, or set base."
  # In a checkout of a fork, origin's branch of that name is the author's own.
  address=$(git config remote.origin.url || true) address=${address%.git}
  [[ ${address,,} == *[/:]"${GITHUB_REPOSITORY,,}" ]] || remote=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
  take_branch "$PULL_BASE"
elif [[ -n $QUEUE_BASE ]]; then
  take_revision "$QUEUE_BASE"
elif [[ $GITHUB_EVENT_NAME == push && $GITHUB_REF == "refs/heads/$DEFAULT_BRANCH" ]]; then
  [[ $PUSH_BEFORE =~ [^0] ]] || fail "This push made the branch, so there is no earlier commit to compare with. Set base."
  take_revision "$PUSH_BEFORE"
elif [[ -n $DEFAULT_BRANCH ]]; then
  # Not the branch's last push, whose settings and secrets have passed no gate.
  take_branch "$DEFAULT_BRANCH"
else
  fail "The event $GITHUB_EVENT_NAME names no branch to compare with. Set base."
fi
output base "$base"

if [[ ${WITH_RECEIPTS:-} ]]; then
  # A pattern, as there is no such ref before the first receipt.
  fetch "$remote" '+refs/notes/crew*:refs/notes/crew*' ||
    fail "The receipts could not be fetched. Give a token that can read the repository."
fi
