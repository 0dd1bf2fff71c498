### The sentences of templates/comments/ending.j2.

ending-answer = From the code at `{ $commit }`:
ending-gates-on-queued-commit = The gates on the merge queue's commit `{ $commit }`:
ending-gates-on-commit = The gates on `{ $commit }`:
ending-has-files-already = ✅ The repository has these files already.
ending-draft-of-unfinished-work = 📝 **{ $sign }{ $number } is a draft of the unfinished work.** `/crew fix` there has the developer go on.
ending-open-as-draft = ✅ **{ $sign }{ $number } is open as a draft.** I will mark it ready when the repository's own checks have passed.
ending-ready-for-review = ✅ **{ $sign }{ $number } is ready for your review.**
ending-merging-is-up-to-you = Merging is up to you.
ending-paused = **The run is paused** (origin `{ $origin }`).
ending-failed = **The run failed** (origin `{ $origin }`).
ending-stopped = **The run has stopped** (origin `{ $origin }`).
ending-see-environment = `/crew env` shows where things stand.
ending-work-is-kept = The work is kept.
ending-retry-once-reopened = Once it is reopened, `/crew retry` goes on from here.
ending-retry-reopens = `/crew retry` reopens the issue and goes on from here.
ending-retry-with-budget = The work so far is kept. Once there is room in the budget, `/crew retry` goes on too.
ending-publish-offers-draft = `/crew publish` offers it as a draft.
ending-ask-again = You can ask again with `/crew ask`.
ending-checks-failed = The checks that could not run have failed.
ending-checks-failed-review-again = The checks that could not run have failed. `/crew review` tries again.
ending-retry-with-hints = The work so far is kept. Add any hints in a comment, then `/crew retry` goes on from here.
ending-retry = `/crew retry` tries again.
