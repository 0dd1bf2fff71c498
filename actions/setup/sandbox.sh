#!/bin/bash
# Makes bubblewrap work on a runner that GitHub hosts. Any other machine is someone's to keep, and is left as it is.
# shellcheck source=actions/common.sh
. "${BASH_SOURCE[0]%/*}/../common.sh"

case $INPUT_SANDBOX in
  auto | bubblewrap) ;;
  docker | none) exit 0 ;;
  *) fail "The input sandbox takes auto, bubblewrap, docker or none. It is: $INPUT_SANDBOX" ;;
esac

works() { bwrap --unshare-all --unshare-user --ro-bind / / --proc /proc true; }

as_root() { if ((EUID == 0)); then "$@"; else sudo --non-interactive "$@"; fi; }

install_bubblewrap() {
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq bubblewrap
}

# Ubuntu 24.04 gives user namespaces only to programs with such a profile. The rule stays in force for all others.
allow_namespaces() {
  as_root apparmor_parser --replace <<'PROFILE'
abi <abi/4.0>,
profile forgecrew-bwrap /usr/bin/bwrap flags=(unconfined) {
  userns,
}
PROFILE
}

works 2>/dev/null && exit 0
if [[ ${RUNNER_ENVIRONMENT:-} == github-hosted ]]; then
  command -v bwrap >/dev/null || relay install_bubblewrap || true
  works 2>/dev/null || relay allow_namespaces || true
fi
said=$(works 2>&1) && exit 0

problem="bubblewrap does not work on this runner ($said). Install it, and allow it user namespaces."
[[ $INPUT_SANDBOX == auto ]] || fail "$problem"
annotate warning "$problem Until then, commands run in Docker or not at all."
