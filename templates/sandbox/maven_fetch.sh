#!/bin/sh
# Fetches all that `mvn --offline test` needs: maven_fetch.sh mvn|./mvnw
#
# Maven finds out what it needs only on the way. So it goes the whole way, on a copy of the build files with one empty test in each
# module. No source is read, and so the result holds for any change that leaves the build files alone.
set -eu
maven=$1

# shellcheck source=templates/sandbox/java_network.sh
. ~/.forgecrew/java_network.sh
copy=$(mktemp -d)
git ls-files -z -- pom.xml '*/pom.xml' mvnw .mvn | xargs -0 cp --parents -t "$copy"
cd "$copy"
find . -name pom.xml | while IFS= read -r pom; do
  mkdir -p "${pom%/*}/src/test/java"
  echo 'public class EmptyTest {}' >"${pom%/*}/src/test/java/EmptyTest.java"
done

set -- --batch-mode --no-transfer-progress
if [ -n "$proxy" ]; then
  printf '<settings><proxies><proxy><host>%s</host><port>%s</port></proxy></proxies></settings>\n' \
    "$proxy_host" "$proxy_port" >proxy.xml
  set -- "$@" --global-settings proxy.xml
fi

"$maven" "$@" test >first-try.log 2>&1 && exit
# A plugin may have missed the sources. Then Maven has to work out the rest from the build files alone.
"$maven" "$@" dependency:go-offline >second-try.log 2>&1 || {
  cat first-try.log
  exit 1
}
"$maven" "$@" --fail-never compiler:testCompile surefire:test >/dev/null 2>&1
