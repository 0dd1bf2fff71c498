#!/bin/sh
# Stands first on PATH under the names of several programs, and starts the real one so that it leaves a report.

program=${0##*/}
hooks=${0%/bin/*}

path=:$PATH:
while :; do
  case $path in
  *":$hooks/bin:"*) path=${path%%":$hooks/bin:"*}:${path#*":$hooks/bin:"} ;;
  *) break ;;
  esac
done
path=${path#:}
PATH=${path%:}

# A runner has started already, and this is one of its tests at work.
[ -n "${CREW_HOOKS-}" ] || exec "$program" "$@"

new_report() {
  mktemp "$hooks/reports/$1.XXXXXX"
}

# Adds --no-fail-fast, and cargo's JSON messages, which say which source file each test binary is made from.
cargo_test() {
  report=$(new_report cargo)
  pwd -P >"$report"
  filters=$(cat "$hooks/cargo-filters")
  no_fail_fast=--no-fail-fast messages=--message-format=json-render-diagnostics separator=--
  for argument; do
    case $argument in
    --no-fail-fast) no_fail_fast= ;;
    --message-format*) messages= ;;
    --exact) filters= ;;
    --) separator= ;;
    esac
  done
  is_extended=
  for argument; do
    shift
    case $argument in
    # These would print a dot in place of each name.
    -q | --quiet) ;;
    test | t)
      set -- "$@" "$argument"
      [ -n "$is_extended" ] || set -- "$@" ${no_fail_fast:+"$no_fail_fast"} ${messages:+"$messages"}
      is_extended=yes
      ;;
    *) set -- "$@" "$argument" ;;
    esac
  done
  set -f
  # shellcheck disable=SC2086 # A filter is one word.
  [ -z "$filters" ] || set -- "$@" $separator $filters
  unset CREW_HOOKS
  # The loop ends at a line of our own, since a process that a test leaves behind keeps the pipe open.
  {
    CARGO_TERM_QUIET=false cargo "$@" 2>&1
    printf '\ncrew-exit-%s %s\n' $$ $?
  } | {
    while IFS= read -r line; do
      case $line in
      "crew-exit-$$ "*) exit "${line#* }" ;;
      '{"reason":"'*) [ -n "$messages" ] || printf '%s\n' "$line" ;;
      *) printf '%s\n' "$line" ;;
      esac
      printf '%s\n' "$line" >&3
    done 3>>"$report"
    exit 1
  }
  exit
}

# Turns the events of `go test -json` back into the text that they hold, without the lines on tests that pass.
go_text() {
  sed -e '/^{"/!b' -e '/"Output":"/!d' -e 's/^.*"Output":"//' -e 's/"\(,"[A-Za-z]*":"[a-z-]*"\)*}$//' \
    -e '/^=== /d' -e '/^ *--- PASS/d' -e 's/\\n$//' -e "s/\\\\t/$(printf '\t')/g" \
    -e 's/\\u003c/</g' -e 's/\\u003e/>/g' -e 's/\\u0026/\&/g' -e 's/\\\(["\\]\)/\1/g'
}

go_test() {
  shift
  report=$(new_report go)
  unset CREW_HOOKS
  # Go names neither the folder of a package nor the file of a test.
  go list -m -f 'crew-module {{.Path}} {{.Dir}}' >"$report" 2>/dev/null
  find "$(pwd -P)" -name '*_test.go' -exec grep -E '^func (\(.*\) )?(Test|Fuzz|Example)' /dev/null {} + |
    sed 's/^/crew-source /' >>"$report"
  names=$(cat "$hooks/go-names")
  # A method of a suite runs under a test of another name.
  if [ -n "$names" ] && ! grep -Eq ":func \(.*\) ($names)\(" "$report"; then
    set -- "-run=^($names)\$" "$@"
  fi
  show=go_text
  case " $* " in *" -json "*) show='cat' ;; esac
  {
    go test -json -count=1 "$@" 2>&1
    echo $? >"$hooks/go-exit.$$"
  } | tee -a "$report" | "$show"
  exit "$(cat "$hooks/go-exit.$$")"
}

node_test() {
  node --test-reporter=tap --eval '' 2>/dev/null || exec node "$@"
  # With several reporters, each needs a destination.
  case " $* " in
  *" --test-reporter-destination"*) ;;
  *" --test-reporter"*) set -- --test-reporter-destination=stdout "$@" ;;
  *) set -- --test-reporter=spec --test-reporter-destination=stdout "$@" ;;
  esac
  unset CREW_HOOKS
  export CREW_NODE_TEST=yes
  exec node "--test-reporter=$hooks/node_reporter.cjs" --test-reporter-destination=stdout "$@"
}

# with_a_report_file RUNNER OPTION ARGUMENT...: for a runner that writes JUnit's format to the file that its last option names.
with_a_report_file() {
  echo "$1" >"$hooks/reports/started"
  option=$2
  shift 2
  unset CREW_HOOKS
  exec "$program" "$@" "$option" "$(new_report file)"
}

# The same for one that chooses the files' names itself. `folder` is where it has been told to put them.
with_a_report_folder() {
  echo "$program test" >"$hooks/reports/started"
  unset CREW_HOOKS
  "$program" "$@"
  status=$?
  find "$folder" \( -name '*.trx' -o -name '*.junit.xml' \) | sort | while IFS= read -r file; do
    cp "$file" "$(new_report file)"
  done
  exit "$status"
}

mix_test() {
  CREW_REPORT=$(new_report hook)
  export CREW_REPORT
  unset CREW_HOOKS
  echo "mix test" >"$hooks/reports/started"
  exec elixir -r "$hooks/crew_formatter.exs" -S mix "$@" --formatter ExUnit.CLIFormatter --formatter CrewFormatter
}

case "$program $* " in
"cargo test "* | "cargo t "* | "cargo "[+-]*" test "*) cargo_test "$@" ;;
"go test "*) go_test "$@" ;;
"node --test "* | "node -"*" --test "*) node_test "$@" ;;
"bun test "*) with_a_report_file "bun test" --reporter-outfile "$@" --reporter=junit ;;
"ctest "*) with_a_report_file ctest --output-junit "$@" ;;
"phpunit "* | "php "*"/phpunit "* | "php "*"/pest "*) with_a_report_file phpunit --log-junit "$@" ;;
"mix test "*) mix_test "$@" ;;
"meson test "*)
  folder=$(mktemp -d)
  with_a_report_folder "$@" --logbase "$folder/report"
  ;;
"dotnet test "*)
  # The newer test platform takes other options, and only from packages that a project need not have.
  if ! grep -qs Microsoft.Testing.Platform global.json; then
    folder=$(mktemp -d)
    shift
    with_a_report_folder test --logger trx --results-directory "$folder" "$@"
  fi
  ;;
py*)
  case " $program $* " in
  " pytest "* | *" -m pytest "*) echo pytest >"$hooks/reports/started" ;;
  *" -m unittest "*) echo unittest >"$hooks/reports/started" ;;
  esac
  case ${PYTHONPATH-} in
  "$hooks/python"*) ;;
  *) export PYTHONPATH="$hooks/python${PYTHONPATH:+:$PYTHONPATH}" ;;
  esac
  ;;
esac
exec "$program" "$@"
