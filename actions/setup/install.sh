#!/bin/bash
# Puts forgecrew in a new folder: the given binary, a build of this very source, or a release whose SHA-256 is right.
# shellcheck source=actions/common.sh
. "${BASH_SOURCE[0]%/*}/../common.sh"

source_root=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
folder=$(new_folder)
program=$folder/bin/forgecrew
mkdir "$folder/bin"
download_advice="If there is no such release, set version to one that exists, or to source."

take_binary() {
  local given=$INPUT_BINARY
  [[ $given == /* ]] || given=$GITHUB_WORKSPACE/$given
  [[ -f $given && -x $given ]] || fail "The input binary names $given, which is no executable file."
  ln -s "$given" "$program"
}

# Not from the checkout, whose .cargo/config.toml and rust-toolchain.toml can name programs to run.
build() {
  command -v cargo >/dev/null || fail "version: source needs cargo and a C compiler. Install Rust in an earlier step."
  cd "$source_root"
  relay cargo install --locked --path . --root "$folder" --target-dir "$folder/target" ||
    fail "forgecrew could not be built. It needs Rust $(manifest rust-version) or later and a C compiler."
  rm -rf "$folder/target"
}

manifest() { sed -n "s/^$1 = \"\(.*\)\"$/\1/p" "$source_root/Cargo.toml" | head -n 1; }

# The folder comes first: within another composite action, the runner's context may name that one.
own_repository() {
  if [[ $source_root =~ /_actions/([^/]+/[^/]+)/ ]]; then echo "${BASH_REMATCH[1]}"; else echo "$ACTION_REPOSITORY"; fi
}

# fetch URL FILE
fetch() {
  local shown=$1
  [[ ! $1 =~ ^(https?://)[^/]*@(.*)$ ]] || shown=${BASH_REMATCH[1]}${BASH_REMATCH[2]}
  relay curl --fail --silent --show-error --globoff --location --proto-redir =https --retry 3 \
    --connect-timeout 30 --max-time 600 --output "$2" --url "$1" ||
    fail "$shown could not be downloaded. $download_advice"
}

download() {
  local version=${INPUT_VERSION:-$(manifest version)} url=${INPUT_DOWNLOAD_URL%/} wanted=${INPUT_CHECKSUM,,} archive found
  version=${version#v} archive=forgecrew-$(uname -m)-linux.tar.gz
  [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] ||
    fail "The input version takes a release's number, such as $(manifest version), or source. It is: $INPUT_VERSION"
  [[ $wanted =~ ^([0-9a-f]{64})?$ ]] || fail "The input checksum takes a SHA-256, as 64 hexadecimal digits."
  if [[ -z $url ]]; then
    [[ -n $(own_repository) ]] ||
      fail "This copy of the action has no repository to download from. Set binary, download-url, or version: source."
    url=$GITHUB_SERVER_URL/$(own_repository)/releases/download
    # No falling back by itself: on github.com, that name may be a stranger's.
    if [[ $GITHUB_SERVER_URL != https://github.com ]]; then
      download_advice="If the action comes from github.com, set download-url to https://github.com/$(own_repository)/releases/download. $download_advice"
    fi
  fi
  local loopback='^http://(127\.0\.0\.1|localhost)(:[0-9]+)?(/|$)'
  [[ $url == https://* || $url =~ $loopback || ($url == http://* && -n $wanted) ]] ||
    fail "The download's address must start with https://. With http://, set checksum, as SHA256SUMS could be forged."
  command -v curl >/dev/null || fail "The download needs curl. Install it in an earlier step, or set binary."

  if [[ -z $wanted ]]; then
    fetch "$url/v$version/SHA256SUMS" "$folder/SHA256SUMS"
    wanted=$(awk -v name="$archive" '$2 == name { print $1; exit }' "$folder/SHA256SUMS")
    [[ -n $wanted ]] || fail "Release v$version lists no $archive in its SHA256SUMS. Set version to source."
  fi
  fetch "$url/v$version/$archive" "$folder/$archive"
  found=$(sha256sum <"$folder/$archive") found=${found%% *}
  if [[ $found != "$wanted" ]]; then
    rm -rf "$folder"
    fail "$archive of v$version has the SHA-256 $found, and should have $wanted. It was deleted, and nothing in it ran."
  fi
  relay tar -xzf "$folder/$archive" --no-same-owner -C "$folder/bin" forgecrew || fail "$archive holds no forgecrew."
}

[[ $(uname -s) == Linux ]] || fail "forgecrew runs on Linux only."
if [[ -n $INPUT_CHECKSUM && (-n $INPUT_BINARY || $INPUT_VERSION == source) ]]; then
  fail "The input checksum is for a download, so it would not be checked with binary or with version: source."
fi
if [[ -n $INPUT_BINARY ]]; then
  take_binary
elif [[ $INPUT_VERSION == source ]]; then
  build
else
  download
fi

said=$("$program" --version 2>&1) || fail "forgecrew does not start on this machine: $said"
[[ $said =~ ^forgecrew\ ([0-9A-Za-z.+-]+)$ ]] || fail "The program is not forgecrew. Asked for its version, it says: $said"
echo "Using $said."
output version "${BASH_REMATCH[1]}"
output path "$program"
if [[ ${ADD_TO_PATH:-} ]]; then echo "$folder/bin" >>"$GITHUB_PATH"; fi
