### The sentences of templates/comments/learning.j2.

## ending

learning-stopped = ⛔ **The look back has stopped.**
learning-close-look = 🔍 **The psychologist** took a close look at the run.
learning-quick-look = 🔍 **The psychologist** took a quick look at the run.
learning-advice = **Advice for the { $agent }:** { $advice }
learning-cited-event = Event { $number }: { $line }
learning-how-to-judge = A maintainer can put the advice into later prompts with `/crew accept { $hypothesis }`, or set it aside with `/crew dismiss { $hypothesis }`.
learning-nothing-found = The psychologist found nothing in the run that an agent could have done better.
learning-nothing-went-wrong = The run was never sent back, stuck or stopped, so no model was called.
learning-proposal-declined = The proposal was declined, and will not be made again.
learning-nothing-to-propose = Anamnesis has nothing to propose.
learning-nothing-new = There is nothing new to learn from, so no model was called. That takes corrections, loops, cancellations or approvals in two runs, on which no earlier proposal rests.

## proposal

learning-proposal = One more line for { $file }, which the { $agent } reads at the start of every run:

## card

learning-card-withdrawn = Withdrawn: propose an instruction
learning-card-approved = ✅ Approved by { $login }: propose an instruction
learning-card-denied = 🚫 Denied by { $login }: propose an instruction
learning-card-approval-needed = Approval needed: propose an instruction
learning-card-how-to-answer = `/crew approve { $card }` opens a { $pull } with it, and nothing changes until that is merged. After `/crew deny { $card }`, it is not proposed again.

## pull

learning-pull = Proposed by anamnesis, and approved by { $login }. You can edit the line before you merge it. If you close this, it is not proposed again. `/crew review` gives it the crew's checks.

## opened

learning-instruction-on-branch = The new instruction is on the branch { $branch }. It counts once that is merged.
learning-instruction-in-pull = ✅ **{ $sign }{ $number } has the new instruction.** It counts once that is merged.

## nothing_finished

learning-nothing-finished = No fix, plan or review has ended here yet.

## confidential

learning-confidential = This thread is confidential, and what is learnt from it would reach other threads.

## under_way

learning-under-way = Run `{ $run }` is at that already.

## no_such_hypothesis

learning-no-such-hypothesis = This repository has no hypothesis { $hypothesis }.

## judged

learning-accepted = From the next run on, the { $agent } is told: { $advice }
learning-dismissed = `{ $hypothesis }` is dismissed, and no agent is told of it.

## lessons

learning-lesson = `{ $hypothesis }`, for the { $agent }, accepted by { $login }: { $advice }
learning-no-lessons = No lesson has been accepted.
learning-open-hypothesis = `{ $hypothesis }`, for the { $agent }, **not yet accepted**: { $advice }

## profile

learning-profile-started = You have opted in. From now on your profile counts the changes that you decide on, by skill. To see it, open `/profile` on the forgecrew server. `/crew profile erase` ends it.
learning-profile-erased = There is no profile of you now, and nothing to restore one from.
learning-profile-shown = Reload the page that gave you this code. It shows your profile for { $minutes } minutes. If someone else gave you the code, `/crew profile erase` shuts them out.
learning-profile-is-private = A profile is never shown in a thread. To see yours, open `/profile` on the forgecrew server.
learning-no-profile = You have no profile. `/crew profile on` starts one: a count of the changes that you decide on, by skill, which only you can see.
