### The sentences of templates/comments/follow.j2.

## causes

follow-asked-with-threads =
    { $count ->
        [one] Asked for by { $logins }, with { $count } thread on lines.
       *[other] Asked for by { $logins }, with { $count } threads on lines.
    }
follow-asked = Asked for by { $logins }.
follow-check-failed = The check { $check } failed on `{ $commit }`.
follow-conflicts-in-paths-and-more = It conflicts with { $base } in { $paths } and more, which is merged in.
follow-conflicts-in-paths = It conflicts with { $base } in { $paths }, which is merged in.
follow-conflicts = It conflicts with { $base }, which is merged in.
follow-behind = It was behind { $base }, which is merged in.
follow-branch-has-moved = Someone else has pushed to the branch, and this builds on it as they left it.

## result

follow-changed-nothing = 💬 **The developer changed nothing**, and says:
follow-changed-only-the-description = 💬 **The developer changed no code, and has written the description anew.** It says:
follow-pushed = ✅ **Pushed `{ $commit }`: { $title }** ({ $size }).
follow-pushed-a-merge = ✅ **Pushed `{ $commit }`: { $title }.**
follow-copied = ✅ **{ $sign }{ $number } has these commits, and one more: { $title }** ({ $size }).

## reply

follow-signature-with-commit = The crew's developer, with commit `{ $commit }`
follow-signature = The crew's developer

## inherited

follow-inherited-failures =
    { $count ->
        [one] ℹ️ { $checks } failed on `{ $commit }`, but fails on { $base } too, so I leave that alone.
       *[other] ℹ️ { $checks } failed on `{ $commit }`, but fail on { $base } too, so I leave that alone.
    }
follow-stays-a-draft = This stays a draft until all its checks pass, or you mark it ready.

## not_mended

follow-conflict-not-mended = ⏸️ This has a conflict, but the repository's automatic work is paused.
follow-checks-not-mended = ⏸️ This fails its checks, but the repository's automatic work is paused.
follow-how-to-mend = `/crew fix` mends it, and `/crew rearm` resumes that work.

## paused

follow-paused = ⏸️ **Automatic work in this repository is paused**, as three tasks in a row were blocked: { $runs }. Until someone writes `/crew rearm`, the crew mends no checks or conflicts, opens no promotions and has no model review a push, unless it is asked to.

## rearmed

follow-rearmed = ▶️ Automatic work in this repository goes on.
follow-not-paused = Automatic work is not paused in this repository.

## recall

follow-card-reminder = ⏰ The card `{ $card }` above is still waiting for a { $role }: `/crew approve { $card }` or `/crew deny { $card }`.
follow-question-reminder = ⏰ The { $agent }'s question above is still waiting for an answer.
follow-last-reminder = I won't ask again. The work is kept, and a late answer still counts.

## carried

follow-carried-after-rewrite = The history of { $base } has been rewritten since this work began, so the change was carried onto it as it is now, and has to pass the gates anew.
follow-carried-after-workflows-changed = The workflows of { $base } have changed since this work began, so the change was carried onto it as it is now, and has to pass the gates anew.

## erased

follow-erased = This card is withdrawn, as a secret has been erased from the change. A new one follows once that has passed the gates.

## hold_stays

follow-hold-stays = ⏸️ The hold stays, and I have put its label back: lifting it takes write access, which { $login } does not have.

## received

follow-next-in-line = The developer takes this up as soon as its present commit is done.
follow-offer-withdrawn = I have taken the card back, and the developer is working that in.
follow-after-the-card = The developer gets to that once the card above is answered.
follow-after-the-hold = The developer gets to that once the label `crew:hold` is taken off.
follow-at-its-next-step = The developer reads that before anything is published.
follow-on-it = The developer is on it.
follow-goes-on-in-pull = The work goes on in { $sign }{ $number }.
follow-has-a-pull = The fix for this is open as { $sign }{ $number }. To have it changed, write `/crew fix` and what to change. To start again, close it first.
follow-up-to-date = It has all of its target branch already.
follow-no-pull-to-update = There is no open { $pull } of mine here to update.

## nothing_to_publish

follow-nothing-to-publish = No fix has stopped here with changes that are unpublished.
follow-merged-before-it-was-done = ⚠️ **The { $pull } was merged before I had done what was last asked for.** To have that done, open an issue and write `/crew fix` there.
follow-comments-unread = I have not read the newest comments by { $logins }, which may be on lines of the change.
follow-card-without-its-commit = Withdrawn: the commit that this card showed has been dropped.
follow-stop-came-too-late = The stop by { $login } came too late: the work was done, and is in its { $pull }. Nothing is merged unless someone asks for that.
follow-replies-kept-back = The push was denied, so I have not posted the developer's replies on the lines. You can read them on the card. Write `/crew fix` to have those lines taken up again.
