### The sentences of templates/comments/parts.j2.

## size

parts-size =
    { $count ->
        [one] { $count } file, +{ $added } −{ $removed }
       *[other] { $count } files, +{ $added } −{ $removed }
    }

## files

parts-file-columns = | File | Added | Removed |
parts-and-more = and { $count } more

## gates

parts-check-passed = **`{ $check }` passed**
parts-check-failed = **`{ $check }` failed**
parts-check-did-not-finish = **`{ $check }` did not finish**
parts-secrets-only = (a scan for secrets only)
parts-has-security-concerns =
    { $count ->
        [one] The review has { $count } finding about security.
       *[other] The review has { $count } findings about security.
    }
parts-formatted-and-more = Formatted with the repository's formatter: { $paths } and more.
parts-formatted = Formatted with the repository's formatter: { $paths }.

## evidence

parts-waiver-accepted = { $login } accepted that.
parts-finding-in-commit = in commit `{ $commit }`:
parts-finding-allowed = (allowed: { $reason })
parts-how-to-allow-secret = If real, revoke it and rewrite the branch's history. If not, a maintainer can allow it by its id under `[gates.secrets]` in `.crew/config.toml`.
parts-how-to-allow-migration = If it is meant, a maintainer can allow it by its id under `[gates.migrations]` in `.crew/config.toml`.
parts-no-gate-applies = No gate applies.
parts-no-gate-has-run = No gate has run.
parts-security-concerns =
    { $count ->
        [one] ⚠️ The review has { $count } finding about security, which no scan covers:
       *[other] ⚠️ The review has { $count } findings about security, which no scan covers:
    }
parts-only-secrets-scanned = Only secrets were looked for. No scanner has read the code for flaws.

## outputs

parts-output-of-proof = Output of the tests without the change
parts-output-of-gate = Output of { $gate }

## review

parts-verdict-of-qa-lead = The QA lead's verdict
parts-verdict-of-reviewer = The reviewer's verdict
parts-test-plan = **Test plan**
parts-delegate-approved = **The { $agent }** approved:
parts-delegate-asked-for-changes = **The { $agent }** asked for changes:
parts-delegate-did-not-finish = **The { $agent }** did not finish.
parts-delegate-not-needed = **The { $agent }** was not needed.

## lines

parts-findings-on-commit = What the gates found on commit `{ $commit }`.
parts-suggestion = In place of this line:
parts-mended = ✅ No longer found on commit `{ $commit }`.

## receipt

parts-receipt-not-stored = ⚠️ Its receipt could not be stored.
parts-receipt-signed = It has a signed receipt, which `forgecrew verify` checks.

## unreviewed

parts-diff-too-long = ⚠️ The diff was too long to hand to the reviewer whole.
parts-unreviewed-and-more =
    { $count ->
        [one] It was not given { $count } file: { $paths } and more.
       *[other] It was not given { $count } files: { $paths } and more.
    }
parts-unreviewed =
    { $count ->
        [one] It was not given { $count } file: { $paths }.
       *[other] It was not given { $count } files: { $paths }.
    }

## diff

parts-diff = The diff
parts-diff-left-out = Too large to show: { $paths }. The operator can read it with `forgecrew log { $run } --json`.

## footer

parts-run = Run `{ $run }`
parts-origin = origin `{ $origin }`
parts-spent-of-budget = { $spent } of { $budget }

## For other templates

parts-test-output = Test output
parts-tests-waived = Its `crew/qa` check is red, as the tests fail with and without it.
parts-both-checks-passed = Both checks passed.

# This and `parts-and` stand between the items of a list.
parts-or = or
parts-and = and
