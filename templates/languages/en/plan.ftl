### The sentences of templates/comments/plan.j2.

## status

plan-title = Plan: { $name }
plan-step-need = Need
plan-step-backlog = Backlog
plan-step-architecture = Architecture
plan-step-environment = Environment
plan-step-execution-plan = Execution plan
plan-step-build = Build
plan-done =
    { $count ->
        [one] ✅ **Done**, with { $count } { $pull } merged.
       *[other] ✅ **Done**, with { $count } { $pull }s merged.
    }
plan-step-acceptance = Acceptance
plan-change-new-criterion = **New:** { $text }
plan-failed = ⛔ **Failed.**
plan-stopped = ⛔ **Stopped.**
plan-no-task-until-retry = No task starts until `/crew retry`.
plan-on-hold = ⏸️ **On hold.** No task starts until the label `crew:hold` is taken off.
plan-agent-at-work = ⚙️ **The { $agent } is at work.** `/crew stop` stops the plan.
plan-progress =
    { $wanted ->
        [one] ⚙️ **{ $merged } of { $wanted } { $pull } merged.** `/crew stop` stops the plan.
       *[other] ⚙️ **{ $merged } of { $wanted } { $pull }s merged.** `/crew stop` stops the plan.
    }
plan-waits-for-confirming = **A { $role }**, to confirm the need: `/crew approve { $card }`
plan-waits-for-promoting = **A { $role }**, to promote the stories: `/crew approve { $card }`
plan-waits-for-approving = **A { $role }**, to approve the execution plan: `/crew approve { $card }`
plan-waits-for-answer-to-other-agent = **A committer**, to answer the { $agent } with `/crew to { $name } …`: { $question }
plan-waits-for-answer = **A committer**, to answer the { $agent }: { $question }
plan-waits-for-lifting-hold = **A committer**, to lift the hold in { $issue }
plan-waits-for-merge = **Someone who may merge**, to review and merge { $sign }{ $number }
plan-waits-for-card-in-pull = **A { $role }**, to answer the card in { $sign }{ $number }
plan-waits-for-card-in-issue = **A { $role }**, to answer the card of { $issue }: `/crew approve { $card }`
plan-waits-for-answer-in-issue = **A committer**, to answer the question of { $issue }: { $question }
plan-waits-for-end-of-hold = **A committer**, to lift the hold in { $issue }
plan-waits-for-reopening = **A committer**, to reopen { $sign }{ $number }, or close { $issue }
plan-waits-for-retry-with-pull = **A committer**, to `/crew retry`, or close { $issue } and { $sign }{ $number }: { $reason }
plan-waits-for-retry = **A committer**, to `/crew retry`, or close { $issue }: { $reason }
plan-ask-for-another-scaffold = Or ask the dev lead here for another scaffold.
plan-waiting-for = **Waiting for**
plan-job-columns = | Work | Story | Module | State |
plan-job-queued = Queued
plan-job-held = ⏸️ On hold
plan-job-working = ⚙️ At work
plan-job-waiting = ⏸️ Waiting
plan-job-in-review = 👀 In review
plan-job-stopped = ⛔ Stopped
plan-job-blocked = ⛔ Blocked
plan-job-merged = ✅ Merged
plan-job-dropped = Dropped
plan-job-after = after { $jobs }
plan-stories = **Stories**
plan-story-closed = (closed)
plan-rules-tested = Rules: { $tested } of { $rules } have a test
plan-rule-columns = | Rule | Stories | Tasks | Tests |
plan-rule-test = { $test } in { $path }
plan-rule-not-yet-tested = not yet
plan-rule-has-no-test = none
plan-appsec-did-not-finish = ⚠️ The appsec engineer did not finish, and the plan goes on without it.
plan-where-comments-go = A comment goes to the { $agent }, and `/crew to AGENT` to another
plan-spent-with-planning = { $total } spent, { $on_planning } of it on planning
plan-spent = { $total } spent

## uncovered

plan-uncovered-rules = ⚠️ **Rules that are not shown to hold**
plan-uncovered-no-story = no open story
plan-uncovered-no-task = no task was built
plan-uncovered-no-test = no test of it has passed

## card

# Each `plan-action-…` is the $action of a heading such as `card-approval-needed`.
plan-action-confirm = confirm the need
plan-action-promote = promote the stories
plan-action-execute = carry out the plan
plan-card-plan-stopped = The plan has stopped.
plan-card-outdated = What this showed has changed since.
plan-developer-can-answer-or-label = **A { $role }** (anyone with write access) can answer with `/crew approve { $card }` or the label `crew:approve`.
plan-developer-can-answer = **A { $role }** (anyone with write access) can answer with `/crew approve { $card }`.
plan-maintainer-can-answer-or-label = **A { $role }** (anyone with maintain or admin access) can answer with `/crew approve { $card }` or the label `crew:approve`.
plan-maintainer-can-answer = **A { $role }** (anyone with maintain or admin access) can answer with `/crew approve { $card }`.
plan-how-to-change-or-deny = To have something changed, say so in a comment. `/crew deny { $card }` ends the plan.

## confirm

plan-brief-with-version = 💡 **The creative** understands **{ $title }** like this (version { $version }):
plan-brief = 💡 **The creative** understands **{ $title }** like this:
plan-rules = **Rules**

## promote

plan-backlog-corrected = 📋 **The product owner** has corrected the backlog.
plan-backlog =
    { $count ->
        [one] 📋 **The product owner** has { $count } story, covering every rule.
       *[other] 📋 **The product owner** has { $count } stories, covering every rule.
    }
plan-story-size =
    { $criteria } acceptance { $criteria ->
        [one] criterion
       *[other] criteria
    }, { $tasks ->
        [one] { $tasks } task
       *[other] { $tasks } tasks
    }
plan-story-taken-out = **{ $story } { $title }** is taken out, and its issue is closed.
plan-story-incomplete = { $story } { $title } is left out, as it lacks { $parts }.
plan-promoting-means = Approving gives each story an issue, and hands over to the architect. No code is written yet.

## execute

plan-execution-with-version = 🧭 **The dev lead** proposes (version { $version }): { $summary }
plan-execution = 🧭 **The dev lead** proposes: { $summary }
plan-task-columns = | Task | Story | Module | After |
plan-task-started = (started)
plan-task-details = What each task delivers
plan-story-not-buildable = ⚠️ **{ $story } cannot be built**, and is left out: { $why }
plan-question-still-open = ❓ The { $agent }'s question is still open: { $question }

# Each `plan-approving-…` is an item of the list that this opens.
plan-approving = Approving:
plan-approving-more-developers =
    { $count ->
        [one] lets **{ $count } developer** work at once (⚠️ more than the usual { $usual }), each task in an issue of its own.
       *[other] lets **{ $count } developers** work at once (⚠️ more than the usual { $usual }), each task in an issue of its own.
    }
plan-approving-developers =
    { $count ->
        [one] lets **{ $count } developer** work at once, each task in an issue of its own.
       *[other] lets **{ $count } developers** work at once, each task in an issue of its own.
    }
plan-autopilot-publishes = lets autopilot open each { $pull }, unless that changes CI. People merge.
plan-developers-ask = opens no { $pull } before a card, unless a maintainer writes `/crew autopilot on`. People merge.
plan-approving-higher-budget = allows **{ $budget } a task** (⚠️ more than the usual { $usual }), and as much for each other job, such as an acceptance or a repair: at most { $total }.
plan-approving-budget = allows **{ $budget } a task**, and as much for each other job, such as an acceptance or a repair: at most { $total }.
plan-approving-first-commit-and-documents = pushes an empty first commit to { $base }, and opens a { $pull } with the plan's documents in { $folder }, and another at the end if they have changed.
plan-approving-documents = opens a { $pull } with the plan's documents in { $folder }, and another at the end if they have changed.
plan-approving-scaffold-replaces-files = adds the scaffold below to it, in place of any files of the same names,
plan-approving-scaffold = adds the scaffold below to it,

# Each `plan-sets-test…` ends the sentence that a `plan-approving-scaffold…` begins.
plan-sets-test-setup-image-resources = and sets `test` to { $test } and `setup` to { $setup }, which runs **with network access**, in `.crew/config.toml`, with the infra lead's image and resources.
plan-sets-test-setup-resources = and sets `test` to { $test } and `setup` to { $setup }, which runs **with network access**, in `.crew/config.toml`, with the infra lead's resources.
plan-sets-test-setup = and sets `test` to { $test } and `setup` to { $setup }, which runs **with network access**, in `.crew/config.toml`.
plan-sets-test-image-resources = and sets `test` to { $test } in `.crew/config.toml`, with the infra lead's image and resources.
plan-sets-test-resources = and sets `test` to { $test } in `.crew/config.toml`, with the infra lead's resources.
plan-sets-test = and sets `test` to { $test } in `.crew/config.toml`.
plan-ci-may-run-scaffold = The repository's CI may run that code.
plan-approving-infrastructure = has the infra engineer propose its files last, so that it can try them on the finished code.
plan-scaffold =
    { $count ->
        [one] The scaffold: { $count } file
       *[other] The scaffold: { $count } files
    }
plan-empty-file = { $path } is empty.

## ending

plan-carried-out = ✅ **The plan has been carried out.**
plan-tally-with-dropped =
    { $merged ->
        [one] { $merged } { $pull }
       *[other] { $merged } { $pull }s
    } merged, { $dropped } dropped, and { $tested } of { $rules ->
        [one] { $rules } rule
       *[other] { $rules } rules
    } checked by a test.
plan-tally =
    { $merged ->
        [one] { $merged } { $pull }
       *[other] { $merged } { $pull }s
    } merged, and { $tested } of { $rules ->
        [one] { $rules } rule
       *[other] { $rules } rules
    } checked by a test.
plan-where-the-reasons-are = The rules and decisions are in { $folder }.
plan-close-when-satisfied = Say here what you would like changed, and this plan goes on. Close this issue when you are satisfied.
plan-ending-failed = ⛔ **The plan failed.**
plan-ending-stopped = ⛔ **The plan has stopped.**
plan-tasks-stopped-too = Its tasks are stopped too, and open { $pull }s stay open.
plan-words-not-answered = The planners have not answered what { $login } last wrote, and do so if the plan goes on.
plan-work-is-kept = All work is kept.
plan-retry-reopens = Add any hints in a comment, then `/crew retry` reopens the issue and goes on from here.
plan-retry = Add any hints in a comment, then `/crew retry` goes on from here.

## question

plan-how-to-answer-appsec = Nothing waits for this. Answer with `/crew to appsec …`, which is recorded as a decision.
plan-how-to-answer = Anyone with write access can answer in a comment, which is recorded as a decision.

## said

plan-agent-says = **The { $agent }:**

## architecture

plan-architecture-with-version = 🏛️ **The architect** (version { $version }): { $summary }
plan-architecture = 🏛️ **The architect**: { $summary }
plan-diagram = C4 diagram
plan-contracts =
    { $count ->
        [one] { $count } contract
       *[other] { $count } contracts
    }
plan-decisions =
    { $count ->
        [one] { $count } decision
       *[other] { $count } decisions
    }

## election

# $environment is `artifacts-environment`.
plan-election = 🧱 **The infra lead** elects { $environment }
plan-infrastructure-pull = What its { $pull } will add, once the tasks are merged

## threats

plan-threats-with-high-severity =
    { $count ->
        [one] 🛡️ **The appsec engineer** finds { $count } threat in the design, { $high } of high severity.
       *[other] 🛡️ **The appsec engineer** finds { $count } threats in the design, { $high } of high severity.
    }
plan-threats =
    { $count ->
        [one] 🛡️ **The appsec engineer** finds { $count } threat in the design.
       *[other] 🛡️ **The appsec engineer** finds { $count } threats in the design.
    }
plan-tasks-get-threats = Each task that starts from now on is given those of its story.
plan-threat-details = Threats and mitigations

## prototype

plan-prototype = 🎨 **The UX designer** has a prototype, **{ $title }**:
plan-link-opens-screen = “{ $label }” opens { $screen }
plan-how-to-open-prototype = To click through it, save this as <code>prototype.html</code>. It also comes with the plan's documents.

## rfcs

plan-rfcs = 🔬 **The staff engineer** advises the architect:

## corrected

plan-corrected = The crew has corrected this in its plan. Someone has edited the text above, so that stays as it is, and counts where the two differ. The crew's version:

## too_many_letters

plan-too-many-messages = The { $agent } reads at most { $limit } messages at once, so it has not been given this one by { $login }. Please send it again:

## on_a_pull

plan-on-a-pull = A plan starts from an issue. On a { $pull }, `/crew fix` goes on with the work.

## confidential

plan-confidential = This issue is confidential, and a plan's issues and documents would not be. Start it from an issue that everyone in the project may read.

## no_plan

plan-no-plan = No plan is under way here, so there is no agent to choose. `/crew plan` starts one.

## no_such_agent

plan-no-such-agent = I couldn't tell whom that is for. Write `/crew to AGENT text` with one of { $agents }. A developer is reached in its task's issue.

## in_a_plan

plan-task-not-started = This belongs to the plan in #{ $plan }, which starts the work when its turn comes. To change what is built, edit this issue; to drop it, close it.
plan-task-has-pull = This belongs to the plan in #{ $plan }, and its work is done. Ask for changes on its { $pull }, or in the plan's issue.
plan-task-stopped = This belongs to the plan in #{ $plan }, and its work so far is kept. Add any hints in a comment, then `/crew retry` goes on.

## Delivery by epic

plan-progress-of-tasks =
    { $wanted ->
        [one] ⚙️ **{ $built } of { $wanted } task built.** `/crew stop` stops the plan.
       *[other] ⚙️ **{ $built } of { $wanted } tasks built.** `/crew stop` stops the plan.
    }
plan-job-stacked = ✓ Built
plan-approving-epics =
    { $count ->
        [one] You get **one { $pull }**, with a commit a task, once a tester has tried the stories on the running product, up to { $walks } times.
       *[other] You get **{ $count } { $pull }s**, one an epic with a commit a task, each once a tester has tried its stories on the running product, up to { $walks } times.
    }
plan-approving-first-commit-and-documents-in-epic = pushes an empty first commit to { $base }, and begins the first { $pull } with the plan's documents in { $folder }.
plan-approving-documents-in-epic = begins the first { $pull } with the plan's documents in { $folder }.
plan-approving-egress = ⚠️ lets **every command of its tasks reach any host on the internet**, unless `hosts` in the settings limits that. The architect asks for it: { $why }
plan-egress-is-set = The scaffold sets `network = "egress"` for later work too.
plan-egress-ends-with-the-plan = Other work has it only if `[environment]` in `.crew/config.toml` has `network = "egress"`.
plan-uncovered-contradicted = an acceptance criterion of its story has failed
plan-rule-contradicted = ❌ a criterion has failed
plan-criteria-that-failed = ❌ **Criteria that failed when last tried**
plan-tester-at-work = ⚙️ **The acceptance tester is trying the product.** `/crew stop` stops the plan.
plan-approving-image = takes { $image } as the project's image.
plan-rule-test-in-part = partly, by { $test } in { $path }
plan-uncovered-partly = tested only in part
plan-tally-of-criteria = { $holding } of { $all } acceptance criteria hold.
plan-criteria-that-do-not-hold = ⚠️ **Criteria that were not seen to hold**
plan-how-to-run = **To run it:**

## change

plan-action-change = change the plan
plan-waits-for-approving-a-change = **A { $role }**, to approve the change: `/crew approve { $card }`
plan-how-to-refuse-a-change = To have it done another way, say so in a comment. `/crew deny { $card }` refuses the change, and the plan goes on as it was.
plan-change-words = { $login } wrote:
plan-change-intro = 🧭 **This is what changes:**
plan-change-new-rule = New rule **{ $rule }**: { $text }
plan-change-rule-gone = Rule **{ $rule }** is gone. It read: { $text }
plan-change-rule = Rule **{ $rule }** now reads: { $text } *Before: { $before }*
plan-change-story = Story **{ $story } { $title }**: { $text }
plan-change-taken-out = **{ $item } { $title }** is taken out.
plan-change-architecture = The architecture is version { $version }, shown above.
plan-change-task = Task **{ $task } { $title }**: { $text }
plan-change-same-terms = The budget stays at { $budget } a task.
