### The sentences of templates/comments/summary.j2.

summary-title = forgecrew: the gates on `{ $commit }`
summary-needs-decision = ⏸️ **The { $agent } needs a decision.** Answer in the pull request's description, and run this again.
summary-could-not-run = ⛔ **Not all gates could run.**
summary-needs-approval = ⏸️ **A command waits for an approval that nobody can give here.**
