### The sentences of templates/comments/check.j2.

check-running = The gates are running.
check-unfinished = The work is unfinished, and has not been through these gates.
check-could-not-run = Not all of its gates could run, so it has not passed.
