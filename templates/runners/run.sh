# shellcheck shell=sh
# The functions of the script around a test command. Their calls follow, written by crates/gates/src/runners/script.rs.

crew_folder=$PWD/.git/crew-hooks
crew_bundle=$PWD/.git/crew-tests
crew_root=$PWD

crew_clear() {
  rm -rf "$crew_folder" "$crew_bundle"
  mkdir -p "$crew_folder/bin" "$crew_folder/python" "$crew_folder/ruby" "$crew_folder/reports"
  pwd -P >"$crew_folder/reports/root"
}

crew_write() {
  printf '%s' "$2" >"$crew_folder/$1"
}

# A line of `wanted` is a file, a tab and a function, of which one may be empty.
crew_export_wanted() {
  crew_tab=$(printf '\t')
  CREW_TESTS=$(sed -e "s/$crew_tab\$//" -e "s/^.*$crew_tab//" "$crew_folder/wanted")
  export CREW_TESTS
}

crew_install_hooks() {
  for crew_program in bun cargo ctest dotnet go meson mix node php phpunit py.test pytest python python3; do
    if command -v "$crew_program" >/dev/null 2>&1; then
      # A link would take a process each.
      # shellcheck disable=SC2016
      printf '#!/bin/sh\n. "${0%%/bin/*}/shim.sh"\n' >"$crew_folder/bin/$crew_program"
    fi
  done
  chmod -R u+x "$crew_folder/bin"
  # For a Makefile that sets PYTHONPATH and calls a virtual environment's Python by its path.
  for crew_site in "$crew_root"/.venv/lib/python3*/site-packages "$crew_root"/venv/lib/python3*/site-packages; do
    if [ -w "$crew_site" ]; then
      cp "$crew_folder/crew_tests.pth" "$crew_site/"
    fi
  done
  export CREW_HOOKS="$crew_folder"
  export PATH="$crew_folder/bin:$PATH"
  export PYTHONPATH="$crew_folder/python${PYTHONPATH:+:$PYTHONPATH}"
  export NODE_OPTIONS="--require \"$crew_folder/node_hook.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}"
  export RUBYLIB="$crew_folder/ruby${RUBYLIB:+:$RUBYLIB}" RUBYOPT="-rcrew_hook${RUBYOPT:+ $RUBYOPT}"
}

crew_remove_hooks() {
  rm -f "$crew_root"/.venv/lib/python3*/site-packages/crew_tests.pth \
    "$crew_root"/venv/lib/python3*/site-packages/crew_tests.pth 2>/dev/null
}

crew_find() {
  find . \( -name .git -o -name node_modules \) -prune -o -type f "$@" 2>/dev/null
}

# The arguments are conditions for `find`. Files that are there already are dated back, which tells them from new ones
# however coarse the clock is.
crew_age_report_files() {
  crew_find \( "$@" \) -exec touch -t 200001010000 {} +
  touch -t 200001020000 "$crew_folder/long-ago"
}

# Gradle runs no test while its last report is still there.
crew_remove_report_files() {
  crew_find \( "$@" \) -exec rm -f {} +
}

crew_list_report_files() {
  crew_find \( "$@" \) -newer "$crew_folder/long-ago" -print | sort >"$crew_folder/files"
}

crew_pack_one() {
  printf '%s\000' "$1"
  tr -d '\000' <"$2"
  printf '\000'
}

crew_pack() {
  {
    for crew_file in "$crew_folder"/reports/*; do
      crew_pack_one "${crew_file##*/}" "$crew_file"
    done
    if [ -f "$crew_folder/files" ]; then
      while IFS= read -r crew_file; do
        crew_pack_one file "$crew_file"
      done <"$crew_folder/files"
    fi
  } | gzip >"$crew_bundle"
}
