#!/bin/sh
# Prints TAP, so that each check has a name.
count=0 failed=0

check() {
    count=$((count + 1))
    got=$(sh duration.sh "$1" 2>&1)
    if [ "$got" = "$2" ]; then
        echo "ok $count - $1 is $2 seconds"
    else
        echo "not ok $count - $1 is $2 seconds"
        echo "# It gave: $got"
        failed=1
    fi
}

check 0:45 45
check 2:30 150

echo "1..$count"
exit $failed
