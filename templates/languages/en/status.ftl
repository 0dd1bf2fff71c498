### The sentences of templates/comments/status.j2.

# The messages from here to `status-opening-pull` are the $activity of `status-at-work`.
status-preparing = Reading the repository
status-setting-up = Installing dependencies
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
status-change-is-in-pull = The change is in { $sign }{ $number }.
status-paused-by-budget = ⏸️ **Paused by a budget** (origin `policy`), with its work kept. `/crew budget` shows the limits.
status-failed = ⛔ **Failed** (origin `{ $origin }`).
status-stopped = ⛔ **Stopped** (origin `{ $origin }`).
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
        [one] ⏳ **Held up by an outage** (origin `infra`). Trying again within { $minutes } minute.
       *[other] ⏳ **Held up by an outage** (origin `infra`). Trying again within { $minutes } minutes.
    }
status-at-work = ⚙️ **{ $activity }.** `/crew stop` stops it.
status-fallback-stands-in = { $fallback } stands in for { $models }, which was down or refused.
status-runner = Runner: { $runner }.
status-base-tests-pass = Tests: { $command }, which passes on { $base }.
status-base-tests-fail = Tests: { $command }, which already fails on { $base }.
status-base-tests-running = Tests: { $command }, which is running on { $base } meanwhile.
status-sent-back-by-gate = Sent back by `{ $check }` ({ $gate }): { $summary }
status-sent-back = Sent back by `{ $check }`: { $summary }
status-commit = Commit `{ $commit }`: { $size }.
status-unread-comments =
    { $count ->
        [one] The developer has not read the last { $count } comment. `/crew deny { $card } REASON` sends the work back with it.
       *[other] The developer has not read the last { $count } comments. `/crew deny { $card } REASON` sends the work back with them.
    }
status-comment-by = a comment by { $login }
status-left-out-and-earlier = Left out, as the agents read only people with write access: { $comments } and { $count } earlier. A developer can bring one in by posting its link.
status-left-out = Left out, as the agents read only people with write access: { $comments }. A developer can bring one in by posting its link.
