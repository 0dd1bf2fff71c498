#!/bin/sh
# Usage: duration.sh MM:SS
# Prints a duration in seconds.
set -eu

minutes=${1%:*}
seconds=${1#*:}
echo $((minutes * 60 + seconds))
