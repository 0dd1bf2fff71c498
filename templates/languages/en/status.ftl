### The sentences of templates/comments/status.j2.

# The messages from here to `status-opening-pull` are the $activity of `status-at-work`.
status-preparing = Reading the repository
status-setting-up = Installing dependencies
status-finding-commands = The setup engineer is finding out how the tests are run
status-testing-the-base = Running the tests before any change
status-answering = Reading the code to answer
status-looking-back = Looking back at earlier work
status-correcting = The { $agent } is correcting the change
status-developing = The { $agent } is working on it
status-installing-the-change = Installing the change's dependencies
status-testing = Testing the change
status-proving = Running the change's tests without the change
status-reviewing = The { $agent } is reading the change
status-scanning = Putting the change through the gates
status-pushing = Pushing the commit
status-opening-pull = Opening the { $pull }
status-merged = ✅ **The { $pull } is merged**, so the run has ended.
status-done = ✅ **Done.**
status-done-with-no-commit = ✅ **Answered below**, with no new commit.
status-answered = 💬 **Answered**, with no change.
status-ready-for-review = { $sign }{ $number } is ready for your review.
status-open-as-draft = { $sign }{ $number } is open as a draft. I will mark it ready when the repository's own checks have passed.
status-draft-of-unfinished-work = 📝 **{ $sign }{ $number } is a draft of the unfinished work.** `/crew fix` there has the developer go on.
status-has-files-already = ✅ **The repository has these files already.**
status-paused-by-budget = ⏸️ **Paused by a budget**, with its work kept. `/crew budget` shows the limits.
status-failed = ⛔ **Failed.**
status-stopped = ⛔ **Stopped.**
status-retry = `/crew retry` goes on from here.
status-on-hold = ⏸️ **On hold.** It goes on when the label `crew:hold` is taken off.
status-parked = 💤 **Parked**, with its sandbox freed.
status-parked-until-card-answered = It goes on when a { $role } answers `{ $card }`.
status-parked-until-question-answered = It goes on when someone answers the { $agent }'s question.
status-waiting-for-card = ⏸️ **Waiting for a { $role }** to approve or deny `{ $card }`.
status-waiting-for-answer = ⏸️ **Waiting for an answer** to the { $agent }'s question.
status-waiting-for-environment = ⏳ **Waiting for the environment**, to go on by itself.
status-waiting-for-broker = ⏳ **Waiting for the broker**, to go on by itself.
status-waiting-for-runner = ⏳ **Waiting for a runner**, to go on by itself.
status-waiting-for-job = ⏳ **Waiting for a CI job**, to go on by itself.
status-outage =
    { $minutes ->
        [one] ⏳ **Held up by an outage.** Trying again within { $minutes } minute.
       *[other] ⏳ **Held up by an outage.** Trying again within { $minutes } minutes.
    }
status-at-work = ⚙️ **{ $activity }.** `/crew stop` stops it.
status-fallback-stands-in = { $fallback } stands in for { $models }, which was down or refused.
status-runner = Runner: { $runner }.
status-from-plain-words = I take { $login }'s comment as `/crew fix`.
status-base-tests-pass = Tests: { $command }, which passes on { $base }.
status-base-tests-fail = Tests: { $command }, which already fails on { $base }.
status-base-tests-running = Tests: { $command }, which is running on { $base } meanwhile.
status-sent-back-by-gate = Sent back by `{ $check }` ({ $gate }): { $summary }
status-sent-back = Sent back by `{ $check }`: { $summary }
status-commit = Commit `{ $commit }`: { $size }.
status-evidence = The evidence on commit { $commit }
status-unread-comments =
    { $count ->
        [one] The developer has not read the last comment. `/crew fix` has it read that.
       *[other] The developer has not read the last { $count } comments. `/crew fix` has it read them.
    }
status-comment-by = a comment by { $login }
status-left-out-and-earlier = Left out, as they come from outside the team: { $comments } and { $count } earlier. To bring one in, give it a 👍 and then comment, or post its link.
status-left-out = Left out, as they come from outside the team: { $comments }. To bring one in, give it a 👍 and then comment, or post its link.

status-handed-in = ✅ **Done.** This reaches you with its epic's { $pull }; see #{ $plan }.
