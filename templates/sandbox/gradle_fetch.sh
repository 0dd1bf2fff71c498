#!/bin/sh
# Fetches all that `gradle --offline test` needs, and compiles nothing but the build's own logic: gradle_fetch.sh gradle|./gradlew
set -eu

# shellcheck source=templates/sandbox/java_network.sh
. ~/.forgecrew/java_network.sh
# Gradle's notes on this checkout would make it take the tasks of a later one for done.
exec "$1" --no-daemon --project-cache-dir "$(mktemp -d)" --init-script ~/.forgecrew/fetch.gradle \
  -Dorg.gradle.configuration-cache=false forgecrewFetch
