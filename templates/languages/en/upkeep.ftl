### The sentences of templates/comments/upkeep.j2.

## not_merged

upkeep-not-merged = Nothing was merged.
upkeep-merge-it-there = Write `/crew merge` in { $pulls }, where the commit and its checks are shown.
upkeep-not-merged-no-pull = `/crew merge` works on a { $pull }.
upkeep-not-merged-draft = This is still a draft.
upkeep-not-merged-conflict = This conflicts with { $target }. Resolve that first; on a branch that is not a permanent one, `/crew fix` does.
upkeep-not-merged-rewritten = { $target } has been rewritten, and this would bring back commits that it has dropped. Rebase this branch without them.
upkeep-not-merged-keeps-moving = { $target } moved each time that the gates had judged the result. Ask again when it is quiet, or use a merge queue.
upkeep-not-merged-objected-to = What { $login } has written may be an objection. If that is settled, ask again.
upkeep-not-merged-busy = The crew is still at work here. Ask again when it has ended.
upkeep-not-merged-gates-not-passed = The gates have not passed `{ $commit }`, which is the last commit here. `/crew review` runs them.
upkeep-not-merged-gates-running = The gates have not passed `{ $commit }`, which is the last commit here. Ask again when they have ended.
upkeep-not-merged-unapproved = This repository wants an approving review of `{ $commit }` by someone who did not ask for the work.
upkeep-not-merged-wrong-branch = Under gitflow, this cannot go into { $target }.
upkeep-not-merged-needs-merge-commit = Between two permanent branches, only a merge commit keeps their history together.
upkeep-not-merged-moved = The { $pull } has changed since that was asked for, and the request was for `{ $commit }` into { $target }.
upkeep-not-merged-not-allowed = The rules of { $target } do not let { $login } merge.

## merged

upkeep-queued = ⏳ **`{ $commit }` is in the queue** for { $target }, for { $login }.
upkeep-merged = ✅ **Merged `{ $commit }`** into { $target }, for { $login }.
upkeep-merged-but-still-open = The forge was cut off after it had moved the branch, and still shows this as open. Close it.

## hindrance

upkeep-hindrance-failing-check = The check { $check } has not passed.
upkeep-hindrance-pending-check = The check { $check } has not ended.
upkeep-hindrance-changes-requested = { $login } has asked for changes, and has not approved since.
upkeep-hindrance-review-not-run = No model has reviewed this commit. `/crew review` has one do so.
upkeep-hindrance-held = This is on hold.
upkeep-hindrance-issue-held = Its issue, #{ $issue }, is on hold.
upkeep-hindrance-stacked-on-pulls = It is stacked on open work, { $pulls }.
upkeep-hindrance-stacked = It is stacked on open work.
upkeep-hindrance-stack-unchecked = All of that would go into { $target } with it, unchecked.

## hindered

upkeep-hindered = Nothing was merged, as this has come up since it was asked for:
upkeep-ask-again = `/crew merge` asks again.

## judging_the_result

upkeep-judging-the-result = ⏳ { $target } has moved since the gates ran, so they first judge what would come of this merge.

## result_fails

upkeep-result-fails = Nothing was merged. `{ $commit }` has passed the gates, but not together with what { $target } has gained since:
upkeep-how-to-mend-result = Merge { $target } into this branch, and mend that there.

## not_gitflow

upkeep-not-gitflow = That needs `branch_policy = "gitflow"` in `.crew/config.toml`. `/crew init` then makes its branches.

## no_such_stage

upkeep-no-such-stage = Work is promoted into { $branches }.

## hotfix_on_a_pull

upkeep-hotfix-on-a-pull = A hotfix starts from an issue. `/crew fix` works on this { $pull }.

## proposed

upkeep-pull-promotes = { $sign }{ $number } promotes { $source } to { $target }.
upkeep-pull-merges-back = { $sign }{ $number } merges { $source } back into { $target }.
upkeep-nothing-to-promote = { $target } has all that { $source } has, so there is nothing to promote.
upkeep-nothing-to-merge-back = { $target } has all that { $source } has, so there is nothing to merge back.

## proposal

upkeep-this-promotes = This promotes { $source } to { $target }, for { $login }.
upkeep-this-merges-back = This merges { $source } back into { $target }, for { $login }.
upkeep-use-a-merge-commit = Use a **merge commit**, as `/crew merge` does: a squash or a rebase would part the two branches' histories.

## squashed

upkeep-squashed = ⚠️ This was not merged with a merge commit, so { $target } lacks the history of { $source }, and the next { $pull } between them will show these changes again. Merge that one with `/crew merge`.

## step

upkeep-step-repository = Create the private repository { $repository }
upkeep-step-first-commit = Start { $default_branch } with a commit that has no files
upkeep-step-labels = Add the labels { $labels }
upkeep-step-branch = Create the branch { $branch } from { $default_branch }
upkeep-step-protection = Protect { $branch }, so that it changes only by { $pull }
upkeep-step-branch-with-files = Create the branch { $branch } with { $files }
upkeep-step-pull-with-files = Open a { $pull } with { $files }

## plan

upkeep-branch-policy = With the branch policy `{ $policy }`:
upkeep-protection-stays = Protection that is there already stays as it is.

## adopted

upkeep-do-the-rest-by-hand = Do the rest by hand, or give the bot the right and run `init` again.

## nothing_to_adopt

upkeep-nothing-to-adopt = This repository is set up, so there is nothing to do.

## cannot_adopt

upkeep-cannot-adopt = Nothing was planned.

## other_policy

upkeep-other-policy = `.crew/config.toml` names another `branch_policy`. Change it there, and run `init` again.

## init_pull

upkeep-init-pull = The files that `init` planned, approved by { $login }. The crew reads its settings from this branch once this is merged.

## waiting_for_checks

upkeep-waiting-for-checks = ⏳ I will merge `{ $commit }` when its checks have passed. A new push, or `/crew stop`, cancels that.
upkeep-not-merged-still-reading = I am still reading a comment that may be an objection. Ask again once I have dealt with it.
