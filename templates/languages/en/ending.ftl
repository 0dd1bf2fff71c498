### The sentences of templates/comments/ending.j2.

ending-answer = From the code at `{ $commit }`:
ending-not-a-bug = 💬 **This does not look like a bug.**
ending-already-fixed = 💬 **This is already fixed on { $base }.**
ending-needs-more = 💬 **This needs more from the reporter.**
ending-goes-on-with-answer = I will go on when { $login } replies here.
ending-close-or-retry = Closing it is up to you. If I am wrong, write `/crew retry` and say why.
ending-gates-on-queued-commit = The gates on the merge queue's commit `{ $commit }`:
ending-gates-on-commit = The gates on `{ $commit }`:
ending-paused = **The run is paused.**
ending-failed = **The run failed.**
ending-stopped = **The run has stopped.**
ending-merge-called-off = **The merge is called off.**
ending-not-begun = I have not begun what was asked for meanwhile. It waits for `/crew retry`.
ending-not-read = **I have not dealt with that message.**
ending-see-environment = `/crew env` shows where things stand.
ending-work-is-kept = The work is kept.
ending-retry-once-reopened = Once it is reopened, `/crew retry` goes on from here.
ending-retry-reopens = `/crew retry` reopens the issue and goes on from here.
ending-retry-with-budget = The work so far is kept. Once there is room in the budget, `/crew retry` goes on too.
ending-publish-offers-draft = `/crew publish` offers it as a draft.
ending-ask-again = You can ask again with `/crew ask`.
ending-use-a-command = If it was for me, please write it again, or use a command from `/crew help`.
ending-checks-failed = The checks that could not run have failed.
ending-checks-failed-review-again = The checks that could not run have failed. `/crew review` tries again.
ending-retry-with-hints = The work so far is kept. `/crew retry`, with any hint after it, goes on from here.
ending-retry = `/crew retry` tries again.
