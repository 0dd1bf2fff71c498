### The sentences of templates/comments/commands.j2.

commands-search-began = I cannot tell from this repository's files how it is tested, so the setup engineer is reading its CI and trying commands. A card will show what it finds.
commands-trial = The setup engineer is looking for the commands that test this repository, and wants to try these in the sandbox:
commands-trial-unsandboxed = The setup engineer is looking for the commands that test this repository, and wants to try these **outside any sandbox**:
commands-trial-has-network = The `setup` runs **with network access**. Approving also gives the network to the `setup` of its later trials in this run. It reads the repository and the team's comments, and nothing that others have written.
commands-offer = The setup engineer has found these commands, written as `.crew/config.toml` would have them:
commands-tests-pass = In a fresh checkout of { $base }, { $count ->
    [one] { $count } test passes.
   *[other] { $count } tests pass.
}
commands-names-no-tests = In a fresh checkout of { $base }, the command succeeds. It names no tests, so only its exit code will count.
commands-tests-fail = ⚠️ Tests that fail there already: { $count }, such as { $names }.
commands-breaking-is-noticed = With { $file } broken on purpose, the result turns red.
commands-used-from-now-on = If you approve, all runs use them until the settings name commands. `/crew init` proposes them as that file.
commands-need-network = Some tests seem to need the network, which they do not get. This in `.crew/config.toml` gives it to them:
commands-need-service = Some tests seem to need { $service }, which does not run here. This in `.crew/config.toml` starts it, under Docker:
commands-adopted = ✅ The commands are in use. Write `/crew init` again to go on with setting the repository up.
commands-init-again = `/crew init` now sets the repository up without a test command.
commands-none-found = The setup engineer found no way to run the tests, and `crew/qa` cannot pass without them. It says:
commands-give-one = If you know the command, give it with `--test`, or set `test` in `.crew/config.toml`.
commands-set-one = If you know the command, set `test` in `.crew/config.toml`.
commands-nothing-to-find = No commands are looked for while the committed `.crew/config.toml` names some, or a manifest is broken.
commands-in-use = Commands: those that the setup engineer found and { $login } approved, unless the settings name some. The tests are run with { $command }.

commands-its-own-words = It says:
commands-tests-not-run = ⚠️ Tests that are skipped or deselected: { $count }.
