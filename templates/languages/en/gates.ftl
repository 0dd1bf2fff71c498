### The sentences of templates/gates.j2.

## no_change

gates-no-change = The developer reported the task done, but no file has changed.
gates-merged-with-no-conflict = The target branch had moved on. It merged with no conflict, and nothing else was changed.

## no_files

gates-no-migrations = No SQL migration has changed.
gates-no-files = No file that it looks at has changed.

## no_behaviour

gates-no-behaviour = The change is a plan's documents, scaffold or infrastructure, which no test shows.

## as_given

gates-as-given = These are a plan's own files, as its approval covered them.

## trials

gates-trials-worked = Of the run instructions, these were tried in the sandbox, and worked:
gates-nothing-else-tried = Nothing else was tried.
gates-nothing-tried = None of the run instructions was tried.

## queued

gates-queued = It is not repeated on a merge queue's commit.

## right_branch

gates-route-work = It is work for `{ $target }`.
gates-route-promotion = It is a promotion to `{ $target }`.
gates-route-hotfix = It is a hotfix for `{ $target }`.
gates-route-merge-back = It merges back into `{ $target }`.

## wrong_branch

gates-wrong-branch = Under gitflow, this cannot go into `{ $target }`. Work goes to `dev`, and from there to `qa` and `{ $default_branch }`; only a `hotfix/` branch goes straight to `{ $default_branch }`. Change its target, and write `/crew review`.

## markers

gates-conflict-markers =
    { $count ->
        [one] { $paths } still has conflict markers.
       *[other] { $paths } still have conflict markers.
    }

## approval

gates-commit-approved = { $login } approved this commit.
gates-waiting-for-approval = Waiting for an approving review by someone other than whoever asked for this work.

## skipped

gates-skipped = It did not run, as it was skipped.

## objection_stands

gates-objection-stands = An earlier review's objection stands, as no model has read this commit. `/crew review` has one do so.

## unasked

gates-unasked = It did not run: a model reads this change only when someone with write access asks, with `/crew review`.

## no_model

gates-no-model = The review did not run, as no model is configured.

## no_test_command

gates-no-test-command = No test command was found.
gates-give-or-set-test = Give one with `--test`, or set `test` in `.crew/config.toml`.
gates-set-test = Set `test` in `.crew/config.toml`.

## needs_tests

gates-needs-tests = It did not run, as the tests have to pass first.

## needs_dependencies

gates-needs-dependencies = It did not run, as the dependencies have to be installed first.

## not_installed

gates-linter-not-installed = It did not run, as the repository's linter is not installed where commands run. If `setup` was to install it, its output in the run's log says why it did not.
gates-not-installed = It did not run, as { $gate } is not installed where commands run.

## missing

gates-program-missing = `{ $gate }` could not run: its program is not installed where commands run (exit code 127).
gates-install-gate-in-image = Install it in the image or with `setup`, or set `mode = "off"` under `[gates.{ $gate }]`.
gates-install-gate-on-path = Install it on `PATH` or with `setup`, or set `mode = "off"` under `[gates.{ $gate }]`.

## crashed

gates-crashed-timed-out =
    { $seconds ->
        [one] `{ $gate }` gave no verdict: it
            timed out after { $seconds } second.
       *[other] `{ $gate }` gave no verdict: it
            timed out after { $seconds } seconds.
    }
gates-crashed-out-of-memory =
    `{ $gate }` gave no verdict: it
    ran out of memory.
gates-crashed-out-of-disk-space =
    `{ $gate }` gave no verdict: it
    filled the disk.
gates-crashed-too-many-processes =
    `{ $gate }` gave no verdict: it
    started too many processes.
gates-crashed-exit-code =
    `{ $gate }` gave no verdict: it
    failed with exit code { $code }.

## malformed

gates-malformed = `{ $gate }` gave no verdict, as its output is not valid SARIF: { $error }.

## too_many_files

gates-too-many-files =
    { $count ->
        [one] `{ $gate }` could not run: the names of { $count } file do not fit in a command. Split the change.
       *[other] `{ $gate }` could not run: the names of { $count } files do not fit in a command. Split the change.
    }

## denied

gates-denied = `{ $gate }` was not allowed to run.

## denial

gates-denied-by = { $login } did not approve it.

## command_failed

gates-script-failed = Its command failed with exit code { $code }.
gates-command-failed = `{ $command }` failed with exit code { $code }.

## clean

gates-no-secrets-in-commits =
    { $count ->
        [one] No secrets in { $count } commit.
       *[other] No secrets in { $count } commits.
    }
gates-no-secrets = No secrets in the change.
gates-no-destructive-statements = No statement destroys data.
gates-no-new-findings = No new findings.
gates-script-passed = Its command passed.
gates-command-passed = `{ $command }` passed.

## found

gates-secrets-found =
    { $count ->
        [one] The change holds what looks like a secret.
       *[other] The change holds what looks like { $count } secrets.
    }
gates-new-findings =
    { $count ->
        [one] { $count } new finding.
       *[other] { $count } new findings.
    }

## rest

gates-findings-allowed =
    { $count ->
        [one] The settings allow { $count } finding.
       *[other] The settings allow { $count } findings.
    }
gates-findings-inherited =
    { $count ->
        [one] { $count } finding that the base has too does not count.
       *[other] { $count } findings that the base has too do not count.
    }
gates-shallow-clone = The clone is shallow, so not all of the change's commits were scanned: fetch its whole history.

## no_tests

gates-no-tests = `{ $command }` ran no tests, and zero tests are no pass.

## ending

# Each `gates-ended-…` follows the name of a command, and is the $how_it_ended of other messages.
gates-ended-timed-out = timed out
gates-ended-out-of-memory = ran out of memory
gates-ended-out-of-disk-space = filled the disk
gates-ended-too-many-processes = started too many processes
gates-ended-with-exit-code = failed with exit code { $code }

## tests_failed

gates-tests-failed-or-more =
    { $count ->
        [one] { $count } test or more failed: { $tests }.
       *[other] { $count } tests or more failed: { $tests }.
    }
gates-tests-failed =
    { $count ->
        [one] { $count } test failed: { $tests }.
       *[other] { $count } tests failed: { $tests }.
    }
gates-base-fails-too = It fails without the change too, in a way that cannot be compared test by test.
gates-failures-inherited =
    { $count ->
        [one] Not counted: { $count } failure that the base has too.
       *[other] Not counted: { $count } failures that the base has too.
    }

## no_new_failures

gates-no-new-failures =
    No new failures in { $tests ->
        [one] { $tests } test
       *[other] { $tests } tests
    }. Not counted: { $inherited ->
        [one] { $inherited } failure
       *[other] { $inherited } failures
    } that the base has too.
gates-further-steps-not-run = If `{ $command }` has steps after the runner that failed, they did not run.

## inherited_failure

gates-inherited-failure = `{ $test }` fails without the change too.

## no_report

gates-no-report = `{ $command }` exited with 0, but its runner did not report every test. Something ended it early, or kept it from starting.
gates-report-expected = It has to write a report to `{ $paths }`, as `test_report` says.

## silent_runner

gates-silent-runner = The runner wrote no report, on the base either, so nothing shows that a test ran. Name its report with `test_report` in `.crew/config.toml`.

## build_failed

gates-build-failed = The build { $how_it_ended }, so no test ran.

## install_failed

gates-install-failed = The dependencies that the change names could not be installed: `setup` { $how_it_ended }.

## no_runner

gates-test-runner-missing = `{ $command }` could not start, as `{ $program }` is not installed where commands run. That is a fault of the environment, and not of the change.
gates-install-runner-in-image = Install it in the image or with `setup`, or set another `test` in `.crew/config.toml`.
gates-install-runner-on-path = Install it on `PATH` or with `setup`, or set another `test` in `.crew/config.toml`.

## incomplete_checkout

gates-incomplete-checkout = The tests fail with and without the change, in a checkout that lacks `{ $path }`. That is no fault of the change.

## tests_missing

gates-tests-missing = No test failed, but some that ran on the base did not run, and the diff does not show why.

## bases_way_fails

gates-bases-way-fails = The change alters how the tests are run, and they pass only that way: with { $paths } as on the base, they do not.

## decision

gates-decision-accepted = { $login } accepted that.
gates-decision-by-review = If that is meant, `/crew review` lets a person accept it.
gates-decision-needs-person = Only a person can accept that.

## lost_test

gates-test-has-fewer-cases = `{ $test }` runs with fewer cases than on the base.
gates-test-now-skipped = `{ $test }` ran on the base, and is now skipped.
gates-test-deleted = `{ $test }` ran on the base, and is deleted.
gates-test-did-not-run = `{ $test }` ran on the base, and did not run on the change.

## ignored_file

gates-ignored-file = Git ignores this new file, so it is not in the commit, and the change may need it.

## tests_passed

gates-tests-passed-with-count =
    { $count ->
        [one] `{ $command }` passed ({ $count } test) in a fresh checkout.
       *[other] `{ $command }` passed ({ $count } tests) in a fresh checkout.
    }
gates-tests-passed = `{ $command }` passed in a fresh checkout.

## projects_passed

gates-projects-passed = Passed in a fresh checkout: { $suites }.
gates-projects-untouched = Not run, as the change does not touch them: { $projects }.

## unread

gates-only-exit-code = Only the exit code says so. To have each test checked, print TAP, or name a report with `test_report` in `.crew/config.toml`.

## suites

gates-suite-unchanged = (unchanged since it passed)
gates-suite-test-count =
    { $count ->
        [one] ({ $count } test)
       *[other] ({ $count } tests)
    }

## tests_flaky

gates-tests-flaky = Flaky: { $commands } failed, and then passed in another fresh checkout.

## untested_project

gates-untested-project = No test command is for this file, so nothing is known to have tried its change.

## flaky_test

gates-flaky-test = `{ $test }` failed once and then passed, on the same files.

## format_failed

gates-format-failed = The formatter `{ $command }` failed, so the change may not be formatted.

## steers_tests

gates-steers-tests-and-passes = This changes how the tests are run. They pass the base's way too.
gates-steers-tests = This changes how the tests are run.

## proved

gates-proved =
    { $count ->
        [one] { $count } test fails without the change and passes with it, three times each: { $tests }.
       *[other] { $count } tests fail without the change and pass with it, three times each: { $tests }.
    }

## mended

gates-mended = No new test shows the change, but what failed before passes now: { $tests }.

## new_code

gates-new-code-in-tests = The tests use code that the base does not have, so they cannot be tried on it ({ $tests }).
gates-new-code = The tests use code that the base does not have, so they cannot be tried on it.

## weak

gates-weak-names-no-tests = Weak evidence: the test command fails without the change, but names no tests, so it may only have failed to build. For a proof, print TAP, or name a report with `test_report` in `.crew/config.toml`.
gates-weak-not-installed = Weak evidence: the old code could not be tried with the change's dependencies, as `setup` builds it and needs the network. Move that part to `build` in `.crew/config.toml`.
gates-weak-ended-early = Weak evidence: without the change, the test command { $how_it_ended }, before any test had reported a failure.

## vacuous

gates-vacuous = Nothing is proved: the tests, as they are now, pass without the change too.

## untested

gates-untested = Nothing is proved: no test has changed, and none that failed before passes now.

## unsteady

gates-unsteady = Nothing is proved: { $tests } did not fail without the change and pass with it each of three times.

## not_tried

gates-not-tried = Nothing is proved: the new and changed tests are skipped, or are not run by the test command ({ $tests }).

## only_tests

gates-only-tests = Only tests have changed, so there is no code to prove.

## only_data

gates-only-data = No source has changed, only data or settings, so there is no code to prove.

## only_comments

gates-only-comments = Only comments have changed, so there is nothing to prove.

## only_documents

gates-only-documents = Neither code nor tests have changed.

## excused

gates-excused = { $summary } The reviewer says why no test can fail first: { $excuse }

## idle_test

gates-idle-test = `{ $test }` passes without the change, so it proves nothing about it.

## approved

gates-qa-lead-approved = The QA lead approved.
gates-reviewer-approved = The reviewer approved.
gates-delegate-did-not-finish = The { $agent } did not finish.

## changes_requested

gates-qa-lead-asks-for-changes = The QA lead asks for changes.
gates-reviewer-asks-for-changes = The reviewer asks for changes.

## dispensed_small

gates-dispensed-small = The change is small, and touches nothing that bears on performance or security.

## dispensed_no_concern

gates-dispensed-no-concern = Neither the changed lines nor the QA lead raise a concern about performance or security.

## account

gates-finding-optional = (optional)

## remark

gates-secret-in-commit = This looks like a secret: { $secret }, in commit { $commit }.
gates-secret = This looks like a secret: { $secret }.
gates-revoke-secret = Revoke it, and take it out of the branch's history.

## new_dependencies

gates-new-dependencies = The change touches { $paths }, so its tests may need other dependencies than the base's.

## check

gates-check-running = Running
gates-check-unfinished = The work is unfinished, and has not been through these gates
gates-check-could-not-run = Could not run: { $reason }
gates-check-security-concerns =
    { $count ->
        [one] Warning: the review has { $count } finding about security. The scans passed
       *[other] Warning: the review has { $count } findings about security. The scans passed
    }
gates-outcome-passed = Passed
gates-outcome-warned = Warnings
gates-outcome-error = Could not run
gates-outcome-not-run = Not run
gates-check-no-gate-applies = No gate applies
gates-check-covers-only-secrets = It covers secrets only, and no flaws in the code
gates-unnoticed = Nothing was shown to be tested: `{ $command }` names no tests, and succeeds as well with nonsense in { $paths }. Set `test` in `.crew/config.toml` to a command that runs that code.
gates-partly-untested = No suite is for this part of the change: { $paths }.

## A plan's epic

gates-one-by-one =
    { $count ->
        [one] The one commit that called for it has passed it.
       *[other] Each of the { $count } commits that called for it has passed it.
    }
gates-first-warning = But: { $warning }
gates-no-criteria = No story is finished by this work.
gates-criteria =
    { $holding ->
        [0] None of the { $all } was seen to hold.
       *[other] { $holding } of { $all } hold, each with an end-to-end test that has passed on this commit.
    }
gates-criterion-failed = { $id } failed when the product was used.
gates-criterion-unproved = { $id } was reported as passed, but the test named for it was not seen to pass on this commit, or its screenshot is missing.
gates-criterion-no-browser = { $id } was not tried, because the sandbox has no browser that starts. Try it yourself; later epics need Chromium there.
gates-criterion-not-tried = { $id } could not be tried.
gates-not-only-tests = The acceptance tester may change only tests and screenshots, and has changed { $paths }.

gates-new-tests-in-no-test-file = Nothing is proved: the report has new tests, but no changed file is known to hold tests, so they could not be run on the old code. `paths` under `[gates.proof]` names such files.

gates-some-with-new-code = On { $count } of them it could prove nothing, as their tests use code that was not there before.
