#!/bin/sh
failed=0

check() {
    got=$(sh duration.sh "$1" 2>&1)
    if [ "$got" = "$2" ]; then
        echo "ok: $1"
    else
        echo "FAILED: $1 gave '$got', not $2"
        failed=1
    fi
}

check 0:45 45
check 2:30 150

exit $failed
