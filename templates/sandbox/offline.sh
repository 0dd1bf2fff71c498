# shellcheck shell=sh
# Read before `build`, and before `setup` is replayed: package managers use only what `setup` has fetched.
export PIP_NO_INDEX=1 PIP_FIND_LINKS="$HOME/.cache/forgecrew/wheels"
export UV_OFFLINE=1 npm_config_offline=true CARGO_NET_OFFLINE=true GOPROXY=off
export COMPOSER_DISABLE_NETWORK=1 HEX_OFFLINE=1
