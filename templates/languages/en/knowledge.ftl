### The sentences of templates/comments/knowledge.j2.

## hits

knowledge-nothing-found = Nothing was found in the documents or in past threads.
knowledge-words-only-no-model = This went by words alone, as no embedding model is set.
knowledge-words-only-unfinished = This went by words alone, as the vectors are still being made.
knowledge-words-only-model-failed = This went by words alone, as the embedding model could not be used.
knowledge-how-to-vote = `/crew vote { $hit } up`, or `down`, records whether a hit was of use.

## long_query

knowledge-long-query = A query has at most { $limit } bytes.

## voted

knowledge-voted = Your vote on `{ $hit }` is recorded.

## no_such_hit

knowledge-no-such-hit = No search of this repository had a hit `{ $hit }`.

## sources

knowledge-sources = From the index

## twins

knowledge-twin-in-this-plan = ⚠️ **{ $item }** is close to { $other } of this plan.
knowledge-twin-in-earlier-plan-with-issue = ⚠️ **{ $item }** is close to { $other } of an earlier plan (#{ $number }): { $text }
knowledge-twin-in-earlier-plan = ⚠️ **{ $item }** is close to { $other } of an earlier plan: { $text }

## why

knowledge-changed-by-pull = **{ $sign }{ $number } { $title }** changed { $path }, and was merged on { $date }.
knowledge-changed-on-branch = **{ $title }** changed { $path } on the branch { $branch }, on { $date }.
knowledge-never-changed = No merged work of the crew has changed { $path }. `git log` shows what people did.
knowledge-earlier-changes = Earlier changes, not shown: { $count }.

## reason

knowledge-asked-with-words = { $login } asked for it on { $date }: { $text }
knowledge-asked = { $login } asked for it on { $date }.
knowledge-answered = { $login } answered on { $date }: { $text }
knowledge-sent-back-with-reason = { $login } sent it back on { $date }: { $text }
knowledge-sent-back = { $login } sent it back on { $date }.
knowledge-approved-brief = { $login } approved the brief on { $date }.
knowledge-approved-stories = { $login } approved the stories on { $date }.
knowledge-approved-plan = { $login } approved the plan on { $date }.
knowledge-approved-change = { $login } approved a change to the plan on { $date }.
knowledge-approved-publishing = { $login } approved publishing it on { $date }.
knowledge-kind-task = Task
knowledge-kind-story = Story
knowledge-kind-rule = Rule
knowledge-kind-module = Module
knowledge-kind-plan = Plan

knowledge-changed-rule = **{ $rule }** is as it is since { $date }, after { $login } wrote: “{ $words }”
knowledge-rule-before = Until then it read: { $text }
