### Phrases that reach the templates from the code, in English. The filters `translated` and `titled` find a phrase here
### by its text, which has to be the same as in the code, and then take the message of that id in the reader's language.

## What `/crew help` says of each command. "pull request" is replaced with what the forge calls one.

phrases-command-fix = Work on this issue and open a tested pull request. Once there is work, change it.
phrases-command-plan = Take this idea through a brief, a backlog and an architecture to tested pull requests.
phrases-command-to = In a plan, speak to another agent than the active one.
phrases-command-ask = Answer from the code, and change nothing.
phrases-command-review = Run both gates on this pull request, and post them as checks.
phrases-command-approve = Allow a waiting action. With `always`, allow such commands in this repository from now on.
phrases-command-deny = Refuse a waiting action. The agent is told the reason.
phrases-command-stop = Stop the work in this thread.
phrases-command-retry = Try again after a stop or a failure.
phrases-command-publish = Offer the work of a fix that has stopped as a draft.
phrases-command-merge = Merge the commit that passed the gates. A protected branch takes a maintainer, and so does `when green`.
phrases-command-update = Merge the target branch into the crew's pull request, and run the gates again.
phrases-command-autopilot = Let the fix or plan in this thread publish with no card, or have it ask again.
phrases-command-hotfix = Under gitflow, a fix for the default branch.
phrases-command-promote = Under gitflow, open the pull request into the next branch.
phrases-command-init = Plan labels, settings, branches and protection, for a maintainer to approve.
phrases-command-rearm = Resume automatic work, which three blocked tasks in a row pause.
phrases-command-status = Show where the work stands and what it has cost.
phrases-command-budget = Show the budgets and your own use. With an amount, a maintainer raises one, and paused work goes on.
phrases-command-model = Show each agent's model, and why. A maintainer can name another for the run in this thread.
phrases-command-language = Show or set the language of this thread, such as `pt-BR`. With `me`, set your own.
phrases-command-search = Search the repository's documents and past threads.
phrases-command-vote = Say whether a hit of a search was of use.
phrases-command-why = Show the pull requests, stories, rules and decisions behind a file or a folder.
phrases-command-reflect = Have the psychologist look at what went wrong in the last run here.
phrases-command-accept = Make one of the psychologist's hypotheses a lesson for later runs.
phrases-command-dismiss = Dismiss a hypothesis, or take a lesson back.
phrases-command-lessons = List the lessons that agents are given.
phrases-command-learn = Look across recent runs, and propose a change to an agent's instructions.
phrases-command-profile = Opt in to a private profile of your skills, see it, or erase it.
phrases-command-rules = List the rules that `approve always` has saved.
phrases-command-revoke = Remove a saved rule.
phrases-command-env = Show or change what commands run in. `discard` and `mode` take a maintainer.
phrases-command-runner = List this repository's runners. Changing them takes a maintainer.
phrases-command-help = Show this list.

## The agents' titles

phrases-agent-creative = creative
phrases-agent-product-owner = product owner
phrases-agent-architect = architect
phrases-agent-infra = infra lead
phrases-agent-infra-engineer = infra engineer
phrases-agent-dev-lead = dev lead
phrases-agent-developer = developer
phrases-agent-qa-lead = QA lead
phrases-agent-reviewer = reviewer
phrases-agent-auditor = performance and security reviewer
phrases-agent-acceptance-tester = acceptance tester
phrases-agent-appsec = appsec engineer
phrases-agent-ux-designer = UX designer
phrases-agent-staff-engineer = staff engineer
phrases-agent-setup-engineer = setup engineer
phrases-agent-guide = guide
phrases-agent-psychologist = psychologist
phrases-agent-anamnesis = anamnesis agent

## People's roles. Someone with write access is a committer, as the developer is an agent.

phrases-role-committer = committer
phrases-role-maintainer = maintainer
phrases-role-owner = owner

## The severity of a threat

phrases-severity-low = low
phrases-severity-medium = medium
phrases-severity-high = high

## The state of a repository's environment

phrases-environment-provisioning = provisioning
phrases-environment-running = running
phrases-environment-stopped = stopped
phrases-environment-failed = failed
phrases-environment-removed = removed

## What a story may lack

phrases-story-lacks-text = the story itself
phrases-story-lacks-rules = rules
phrases-story-lacks-criteria = acceptance criteria
phrases-story-lacks-tasks = tasks

## Why the policy asks for an approval

phrases-policy-unknown-command = There is no sandbox, and what this command does is known only when it runs.
phrases-policy-no-image = The repository names no image, so a person decides what its code runs in.
phrases-policy-merge = Only a person decides what is merged.
phrases-policy-setup = Setup has network access, and would run on files that no person has approved.
phrases-policy-outside-tool = It acts outside the sandbox, and the operator has not allowed it for good.
phrases-policy-confirm = All later work rests on this, so a person confirms it.
phrases-policy-promote = A person decides which stories are ready.
phrases-policy-persons-branch = The branch is a person's, so each push to it is approved.
phrases-policy-others-commits = This brings someone else's commits to a branch of the repository.
phrases-policy-asked-to-wait = Something that was said here may mean that this should wait, so a person decides.
phrases-policy-unfinished = The work has not passed the gates.
phrases-policy-confidential = The issue is confidential, so autopilot does not publish its fix.
phrases-policy-viewers-task = Someone without write access wrote this task or a part of it, so autopilot does not publish it.
phrases-policy-autopilot-off = Autopilot is off, so a person decides what is published.
phrases-policy-unasked-round = This work began with no person asking for it, and it changes files that no card has shown.
phrases-policy-adopt-commands = These commands would judge every later change, so a maintainer decides.
phrases-policy-trial-unsandboxed = There is no sandbox, and an agent has written these commands.
phrases-policy-trial-network = Setup has network access, and an agent has written its commands.
phrases-policy-overrule = Only a maintainer can overrule what stands against a merge.
phrases-policy-discard-environment = Discarding a repository's environment always needs a maintainer's approval.
phrases-policy-set-up-repository = Changing a repository's set-up always needs a maintainer's approval.
phrases-policy-execute = It sets a budget and the number of developers, which always takes a maintainer.
phrases-policy-instruction = A change to an agent's instructions always needs a maintainer's approval.
phrases-policy-waive-tests = The tests cannot vouch for this change, so only a person can accept it.
