### The sentences of templates/comments/replies.j2.

## refused

replies-words-are-kept = I have kept what you wrote beside that. The crew reads it when the work goes on, as after `/crew retry`.
replies-nothing-waits = Nothing is waiting for approval here.
replies-several-wait = Several cards are waiting here, so say which you mean: { $cards }.
replies-approving-takes-maintainer = Approving this takes a maintainer, so it is still waiting.
replies-approving-takes-write-access = Approving this takes write access, so it is still waiting.
replies-denying-takes-write-access = Denying this takes write access, so it is still waiting.
replies-other-card-waits = `{ $answered }` is not waiting. `{ $card }` is: please read its card before you answer.
replies-before-the-card = That came before the card for `{ $card }`, so it does not count. Please read the card and answer again.
replies-approval-needs-id = This action always needs an approval that names it: `/crew approve { $card }`.
replies-cannot-allow-always = This action cannot be allowed for good, so it is still waiting. `/crew approve { $card }` allows it once.

## help

replies-help-introduction = Mention me and say what you want, or start a line with a command. Most take write access.
replies-help-the-rest = The other commands, and the labels
replies-help-columns = | Command | What it does | Who may |
replies-help-anyone = anyone
replies-help-labels = A committer is anyone with write access. Only new comments count, not edits. The label `crew` starts a fix, and `crew:plan` a plan; `crew:approve` and `crew:deny` answer a card; `crew:hold` pauses the work.

## unknown

replies-unknown-command = I don't know the command { $word }.
replies-did-you-mean = Did you mean `/crew { $suggestion }`?
replies-help-lists-commands = `/crew help` lists them all.

## malformed

replies-malformed = I couldn't read that, so I did nothing. The form is { $usage }.

## not_allowed

replies-takes-owner = That takes an owner of this repository, so I did nothing.
replies-takes-maintainer = That takes a maintainer of this repository, so I did nothing.
replies-takes-write-access = That takes write access to this repository, so I did nothing.

## role_unseen

replies-role-unseen = I cannot see that you have a role in this project, so I did nothing. If you have one through a private group, GitLab hides that from me until I am a member of the group to which yours is invited.

## no_run

replies-no-run = The crew is not working on anything here. `/crew fix` starts a fix, and `/crew help` lists the other commands.

## busy

replies-busy-words-passed-on = The crew is already on it, and I have passed your words on.
replies-busy = The crew is already on it.
replies-how-to-follow-run = `/crew status` shows where it stands, and `/crew stop` stops it.

## nothing_to_retry

replies-nothing-to-retry = No fix or plan has stopped or failed here, so there is nothing to retry.

## too_many_runs

replies-too-many-runs = This thread has had { $limit } runs, which is the limit. Please open a new issue.

## stopped_elsewhere

replies-stopped-elsewhere = I am stopping the work in { $sign }{ $number }.

## passed_to_the_product_owner

replies-passed-to-the-product-owner = The product owner reads that, and answers in #{ $number }.

## nothing_to_stop

replies-nothing-to-stop = The crew is not working on anything here. What it has already pushed or merged stays as it is.

## closed

replies-closed = This is closed. Reopen it, then ask again.
replies-merged = This has been merged. For more work, open an issue and write `/crew fix` there.

## review_on_an_issue

replies-review-on-an-issue = There is no change here to review. `/crew review` works on a { $pull }.

## not_the_head

replies-not-the-head = `{ $commit }` is no longer the last commit of this { $pull }, so I did not run its checks again. `/crew review` checks the last one.

## edited

replies-edited = A command in an edited text does not count, as I cannot tell who wrote it. If you have added or changed it, please write it in a new comment.

## rules

replies-saved-rules = These commands were allowed for good in this repository. `/crew revoke RULE` takes one back.
replies-saved-rule = { $rule }, by { $login }
replies-no-saved-rules = No rules have been saved in this repository with `/crew approve ID always`.

## revoked

replies-revoked = { $rule } is no longer allowed without asking.

## no_such_rule

replies-no-such-rule = { $rule } is not a saved rule. `/crew rules` lists them.

## language

replies-language-of-thread = I write in { $tag } here, as set for this thread.
replies-language-of-person = I write in { $tag } here, in the runs that you start, as you have set for yourself.
replies-language-of-repository = I write in { $tag } here, as set for this repository.
replies-language-not-set = I write in { $tag } here, as no language is set.
replies-language-elsewhere = Elsewhere you get { $tag }.
replies-language-has-no-catalog = That goes for what the agents write; my own fixed texts stay in English.
replies-how-to-set-language = `/crew language TAG` sets the thread's and `/crew language me TAG` your own. `default` takes either back.

## language_offer

# $language is the language's name in English, or its tag where the name is not known.
replies-language-offer = { $login }, you have been writing in { $language }. `/crew language me { $tag }` has me answer you in it, and `/crew language { $tag }` switches this thread. I will not ask again.

## trouble

replies-trouble = I couldn't act on that. Please write it again once this is mended:

## attached

replies-attached = This was too long for a comment. [Read all of it]({ $url }).

## continued

replies-continued = This was too long for a comment. [Read the rest]({ $url }).

## rest

replies-rest-with-part = The rest of a long comment below, part { $number }
replies-rest = The rest of a long comment below

## too_long

replies-too-long = Even this is not all. The operator can read the whole with `forgecrew log`.

## To plain words

replies-understood = I take that as { $command }.
replies-not-for-outsiders = I act only for people with write access to this repository. If one of them asks me to, I read what the issue's author has written, and any other comment that they give a 👍.
replies-too-many-messages = I have read { $limit } messages in this thread, which is the limit. Commands still work: see `/crew help`.
replies-only-the-first = Only the first command of a comment counts. Please write the other in a comment of its own.

## autopilot and base

replies-autopilot-on = Autopilot is on here, so work that passes the gates is published with no card. Changes to CI or to the crew's settings still ask, and so does work on words from outside the team.
replies-card-still-waits = The card above still needs its answer.
replies-autopilot-off = Autopilot is off here, so a card asks before anything is published that no approval covers.
replies-no-run-for-autopilot = There is no fix or plan here to set that for. Start one, and then write it again.
replies-base-is-for-a-new-fix = I did nothing, as `base=` goes only with a `/crew fix` that starts new work on an issue. `/crew stop` ends work that is under way.
replies-no-such-base = There is no branch { $branch }, so I did nothing.
replies-still-reading = Not approved: I am still reading what { $login } has written, which may be an objection. Approve again, now or after my reply, and it counts at once.
replies-comment-is-cut = That is { $kilobytes } kB long, and an agent gets only { $most } kB of a comment, from its start and its end. If something in the middle matters, please write it again by itself.
replies-card-was-taken-back = Nothing is waiting for approval: the last card was taken back, as the work goes on. Please answer the next one.

replies-approved-before-the-answer = Not approved: that came before my reply to what { $login } wrote. If the reply changes nothing for you, approve again.
