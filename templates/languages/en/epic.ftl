### The sentences of templates/comments/epic.j2.

epic-test = Test: { $test } in { $path }
epic-screenshot = Screenshot
epic-changed-since-the-walk = The code has changed since the tester used it. Its tests have run again.
epic-then = Then: **{ $title }**
epic-criteria-that-hold = Acceptance: { $holding } of { $all } criteria hold
epic-part-of-plan = This delivers an epic of the plan in #{ $plan }. Each commit has passed the gates on top of those before it.
epic-how-to-run = How to run it
epic-criteria = Acceptance criteria
epic-for-the-job = For **{ $title }** (#{ $issue }):
