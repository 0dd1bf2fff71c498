### The sentences of templates/reasons.j2.

## stopped

reasons-stopped = { $login } stopped it.

## died

reasons-died = forgecrew was killed { $count } times in a row at the same step. Its operator should look at its log, and at the machine's memory and disk.

## outage

reasons-outage =
    { $count ->
        [one] Gave up after { $count } try.
       *[other] Gave up after { $count } tries.
    }

## stalled

reasons-stalled =
    { $minutes ->
        [one] Gave up after { $minutes } minute without a sandbox.
       *[other] Gave up after { $minutes } minutes without a sandbox.
    }

## obstacle

reasons-obstacle-stopped = { $login } has stopped this repository's environment. `/crew env start` starts it again.
reasons-obstacle-job-started-again = The CI job `{ $workflow }` has not connected, though it was started { $count } times. Look at its log.
reasons-obstacle-job = The CI job `{ $workflow }` has not connected yet.
reasons-obstacle-no-runner-online = No runner is online that has `{ $needs }`. `/crew runner` lists this repository's.
reasons-obstacle-no-runner = This repository has no runner. Start `forgecrew runner` on a machine, and it tells a maintainer how to pair it.

## scope

# Each `reasons-scope-…` is the $budget of other messages, here and in spend.ftl.
reasons-scope-task = this task's budget
reasons-scope-run = the whole run's budget
reasons-scope-area-day = today's { $area } budget
reasons-scope-area-month = this month's { $area } budget
reasons-scope-repository-day = the repository's budget for today
reasons-scope-repository-month = the repository's budget for this month
reasons-scope-installation-day = the installation's budget for today
reasons-scope-installation-month = the installation's budget for this month

## budget

reasons-budget-of-task-used-up = The budget of { $limit } is used up: the next model call could cost { $needed }, and { $left } is left.
reasons-budget-kept-for-review = Of that, { $amount } is kept for the review.
reasons-budget-too-little-left = Too little is left of { $budget } for the next model call.
reasons-budget-only-left = Of { $budget }, { $limit }, only { $left } is left, and the next model call could cost { $needed }.
reasons-budget-raise-by-operator = The operator sets it under `[budgets]` in forgecrew.toml.
reasons-budget-raise-by-option = Raise it with `--budget`.
reasons-budget-raise-by-commit = Raise it in `.crew/config.toml`, and commit that.
reasons-budget-raise-and-go-on = A maintainer can raise it with `/crew budget USD`, and the work then goes on.
reasons-budget-raise-for-area = A maintainer can raise it with `/crew budget { $area } { $period } USD`.
reasons-budget-raise-for-period = A maintainer can raise it with `/crew budget { $period } USD`.
reasons-budget-raise-in-settings = Raise it with `budget_usd` or `[budgets]` in `.crew/config.toml`.

## iterations

reasons-iterations = The { $agent } was stopped unfinished at its cap of { $limit } model calls. Going on gives it as many again.

## idle

reasons-idle-short-of-money = { $model } replied three times in a row without finishing: the budget had left it only short replies. Raise the budget, or lower `effort`.
reasons-idle-cut-off = { $model } replied three times in a row without finishing: it was cut off at its output limit. Raise `max_output_tokens`, or use another model.
reasons-idle-no-tool-call = { $model } replied three times in a row without calling a tool. Use a model that is good at tool calling.

## loop

reasons-loop = The { $agent } kept making the same call with the same result. A stronger model than { $model }, or a hint in a comment, may help.

## overflow

reasons-overflow = The { $agent }'s task does not fit the context of { $model }, even with its history cut. Check that `context_tokens` is no more than the server really allows, or use a model with a larger context.

## gave_up

reasons-gave-up = The { $agent } could not finish:

## corrections

reasons-corrections =
    { $count ->
        [one] `{ $check }` rejected the work { $count } time, so nothing was published. The last time:
       *[other] `{ $check }` rejected the work { $count } times, so nothing was published. The last time:
    }

## gate_error

reasons-gate-error = { $summary } A gate that could not run has not passed, so nothing was published.

## rounds

reasons-checks-still-fail =
    `{ $checks }` still { $count ->
        [one] fails
       *[other] fail
    } after { $limit ->
        [one] { $limit } correction
       *[other] { $limit } corrections
    }, which is the most that the crew makes unasked.
reasons-conflicts-again =
    { $limit ->
        [one] It conflicts again after { $limit } merge of its target branch, which is the most that the crew makes unasked.
       *[other] It conflicts again after { $limit } merges of its target branch, which is the most that the crew makes unasked.
    }

## closed

# $thread is "issue", "pull request" or "merge request", and $state is "closed" or "merged".
reasons-closed = The { $thread } was { $state }.

## unfinished

reasons-unfinished = This work is unfinished, and has not passed the gates.

## has_secrets

reasons-has-secrets = The work cannot be published as it is.

## superseded

reasons-superseded = A newer commit has been pushed.

## asked_again

reasons-asked-again = The merge has been asked for again.

## dropped_commit

reasons-dropped-commit = `{ $target }` has dropped the commit `{ $commit }`, which this branch still holds and a merge would bring back. Rebase the branch without it, or close this and start anew.

## repository_archived

reasons-repository-archived = The repository is archived. Unarchive it for the crew to go on.

## thread_locked

reasons-thread-locked = The thread is locked. Unlock it for the crew to go on.

## thread_gone

reasons-thread-gone = The thread has been deleted or moved, or the bot can no longer see it.

## bug

reasons-bug = The run's log does not fit its next step, which is a bug in forgecrew.

## setup

reasons-setup-failed = The `setup` commands failed.
reasons-setup-timed-out = The `setup` commands timed out.
reasons-setup-out-of-memory = The `setup` commands ran out of memory.
reasons-setup-out-of-disk-space = The `setup` commands filled the disk.
reasons-setup-too-many-processes = The `setup` commands started too many processes.
reasons-mend-setup = Mend them, or set `setup` in `.crew/config.toml`.

## no_runner

reasons-test-runner-missing = The tests cannot start, as `{ $program }` is not installed where commands run. No change could pass until it is.

## setup_reused

reasons-setup-reused = An earlier result was used, as the image, the commands and the files that they read are the same.

## denied

# Each `reasons-action-…` is the $action of `reasons-denied-by-person` or `reasons-denied-by-policy`.
reasons-action-setup = running `setup`
reasons-action-test = running the tests
reasons-action-format = running the formatter
reasons-action-waive-tests = going on with failing tests
reasons-action-publish = publishing the change
reasons-action-attest = signing a receipt
reasons-action-adopt-image = the proposed image
reasons-action-adopt-commands = the commands that the setup engineer found
reasons-action-chore = that
reasons-action-mark-ready = ending the draft
reasons-action-confirm = the brief
reasons-action-promote = the backlog
reasons-action-execute = the plan
reasons-denied-by-person = { $login } did not approve { $action }.
reasons-denied-by-policy = The policy forbids { $action }.
reasons-another-image = To use another, set `image` in `.crew/config.toml`.

## scaffold

reasons-scaffold = It is the scaffold of a plan that a maintainer has approved.

## undelivered

reasons-missing-stories = Still missing from the { $agent }: a complete story for { $rules }.
reasons-missing-threat-models = Still missing from the { $agent }: a threat model for { $stories }.

# Each `reasons-artifact-…` is the $artifact of `reasons-missing-artifact` or `reasons-missing-update`.
reasons-artifact-brief = the brief and its rules
reasons-artifact-backlog = the backlog
reasons-artifact-architecture = the architecture
reasons-artifact-image = the elected image
reasons-artifact-execution-plan = the execution plan
reasons-missing-artifact = Still missing from the { $agent }: { $artifact }.
reasons-missing-update = Still missing from the { $agent }: { $artifact }, brought up to date.
reasons-last-call-refused = Its last call was refused:

## gave_no_answer

reasons-gave-no-answer = I could not finish this.
reasons-write-again = To have me go on, write to me again.

## jobs_blocked

reasons-job-blocked = { $job } is blocked (run { $run }): { $reason }
reasons-rest-is-done = All that does not depend on it has been done.

## not_integrated

reasons-not-integrated = `{ $branch }` conflicts with `{ $trunk }` in { $paths }. Merge it there yourself, and go on with the run.

## learning_budget

reasons-learning-budget = The next call could cost { $needed }, and only { $left } is left. Raise `{ $agent }_usd` under `[learning]` in `.crew/config.toml`.
reasons-remedy-install = `{ $program }` is not installed. Where the bot runs, `{ $command }` installs it; or name an `image` that has it.
reasons-remedy-another-version = The project needs another version of { $program }. Where the bot runs, `{ $command }` installs it; or name an `image` that has it.
reasons-remedy-lock-file = The lock file is out of date. Run `{ $command }`, and commit it.
reasons-scope-owner-day = the budget of { $owner } for today
reasons-scope-owner-month = the budget of { $owner } for this month
