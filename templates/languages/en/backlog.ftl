### The sentences of templates/comments/backlog.j2.

backlog-acceptance-criteria = **Acceptance criteria**
backlog-rules = **Rules**
backlog-task-module = Module { $module }, for the story #{ $story }.
backlog-starts-after = It starts after { $tasks }.
backlog-infrastructure = The infra lead asks for this, once all tasks are merged:
backlog-foundation = The brief, rules, architecture and decisions go into { $folder }.
backlog-foundation-scaffold = With them come the scaffold and `.crew/config.toml`, so **no task starts until this is merged**.
backlog-documents-outdated = Decisions or threat models have come in since { $folder } was written.
backlog-story-of-epic = Story { $story } in “{ $epic }” of the plan in #{ $plan }.
backlog-story-of-plan = Story { $story } of the plan in #{ $plan }.
backlog-task-of-plan = Task { $task } of the plan in #{ $plan }.
backlog-part-of-plan = Part of the plan in #{ $plan }.
backlog-edit-or-close = Edit this to change what is built, or close it to drop it.
backlog-close-to-do-without = Close this to do without it.

backlog-epic = One { $pull } delivers these tasks, once they work together and the stories have been tried on the running product:
backlog-close-to-drop-the-epic = Closing this drops them all, built or not.
