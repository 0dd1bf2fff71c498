### The sentences of templates/comments/pull.j2.

pull-what-changed = What changed
pull-how-it-was-tested = How it was tested
pull-rules = Rules
pull-rule-test = ✅ { $test } in { $path }
pull-rule-has-no-test = *No test of it has passed here.*
pull-who-decided = Who decided
pull-covered-by-plan = { $approver } approved the plan in #{ $plan }, which covers publishing this.
pull-planned-reviewed-approved = { $approver } approved the plan in #{ $plan }, forgecrew's agents wrote and reviewed it, and { $publisher } approved publishing it.
pull-planned-reviewed-autopilot = { $approver } approved the plan in #{ $plan }, forgecrew's agents wrote and reviewed it, and it was published on autopilot.
pull-planned-approved = { $approver } approved the plan in #{ $plan }, forgecrew's agents wrote it, and { $publisher } approved publishing it.
pull-planned-autopilot = { $approver } approved the plan in #{ $plan }, forgecrew's agents wrote it, and it was published on autopilot.
pull-asked-reviewed-approved = { $requester } asked for it, forgecrew's agents wrote and reviewed it, and { $publisher } approved publishing it.
pull-asked-reviewed-autopilot = { $requester } asked for it, forgecrew's agents wrote and reviewed it, and it was published on autopilot.
pull-asked-approved = { $requester } asked for it, forgecrew's agents wrote it, and { $publisher } approved publishing it.
pull-asked-autopilot = { $requester } asked for it, forgecrew's agents wrote it, and it was published on autopilot.
pull-sent-back =
    { $count ->
        [one] The gates sent it back once.
       *[other] The gates sent it back { $count } times.
    }
pull-cost =
    { $calls ->
        [one] It cost { $spent } in { $calls } model call.
       *[other] It cost { $spent } in { $calls } model calls.
    }

## summary

pull-has-commits-of = This has the commits of { $sign }{ $number }, and one more:
pull-later-commit = Then, in `{ $commit }`: **{ $title }**

pull-rule-test-in-part = Partly: { $test } in { $path }
