### The sentences of templates/comments/environment.j2.

## limits

# This and the next stand for $hosts in the two `environment-network-…` messages.
environment-public-hosts = public hosts
environment-no-host = no host
environment-network-for-every-command = **Network:** every command may reach { $hosts }, through the bot's proxy.
environment-network-for-setup = **Network:** none, but `setup` may reach { $hosts }, through the bot's proxy.
environment-services = **Services:** { $services }, started afresh for each sandbox.
environment-resources = **Resources:** { $cpus }, { $memory_mib } MiB of memory and { $processes } processes for each sandbox.
environment-resources-unlimited = **Resources:** not limited, as that takes an image.

## show

environment-title = This repository's environment
environment-mode-host = **Mode:** `{ $mode }`, on the bot's own machine.
environment-mode-container = **Mode:** `{ $mode }`, through the broker.
environment-mode-mounted = **Mode:** `{ $mode }`, through the broker, in the operator's folder.
environment-mode-runner = **Mode:** `{ $mode }`, on a runner.
environment-mode-no-longer-offered = ⚠️ This installation no longer offers it: it needs { $needs }.
environment-image-built = **Image:** built from { $dockerfile }.
environment-image-from-settings = **Image:** { $image }, from `.crew/config.toml`.
environment-image-from-devcontainer = **Image:** { $image }, from { $file }.
environment-image-from-operator = **Image:** { $image }, the operator's default.
environment-image-approved = **Image:** { $image }, proposed on a card and approved by { $login }.
environment-image-on-autopilot = **Image:** { $image }, proposed, and taken on autopilot.
environment-no-image = **Image:** none. Commands use the machine's toolchains, under bubblewrap.
environment-state-columns = | Recorded | Observed just now |
environment-not-provisioned = Not provisioned yet
environment-state-set-by = { $state } by { $login }
environment-containers-running =
    { $count ->
        [one] { $count } container running
       *[other] { $count } containers running
    }
environment-containers-not-running = { $count } not running
environment-setup-results-kept =
    { $count ->
        [one] { $count } result of `setup` kept
       *[other] { $count } results of `setup` kept
    }
environment-check-failed = ⚠️ Could not be checked.
environment-unchecked-no-runner = Not checked, as no runner is online
environment-unchecked-no-record = Not checked, as nothing is recorded
environment-stopped-hint = Runs wait until someone writes `/crew env start`.
environment-running-hint = Each run has sandboxes of its own while it works. `/crew env stop` holds them, and `/crew env discard` starts afresh.
environment-unprovisioned-hint = The next run provisions it, and so does `/crew env start`.
environment-how-to-convert = A maintainer can convert it with `/crew env mode MODE`, to { $modes }.

## done

environment-started-in-image-on-runner-with-setup = ✅ **The environment is running** in { $image } on { $runner }, with its dependencies installed.
environment-started-in-image-on-runner = ✅ **The environment is running** in { $image } on { $runner }.
environment-started-in-image-with-setup = ✅ **The environment is running** in { $image }, with its dependencies installed.
environment-started-in-image = ✅ **The environment is running** in { $image }.
environment-started-on-runner-with-setup = ✅ **The environment is running** on { $runner }, with its dependencies installed.
environment-started-on-runner = ✅ **The environment is running** on { $runner }.
environment-started-with-setup = ✅ **The environment is running**, with its dependencies installed.
environment-started = ✅ **The environment is running**.
environment-waiting-runs-go-on = Runs that waited for it go on.
environment-stopped = ⏹️ **The environment is stopped.** Runs keep their work, and wait until someone writes `/crew env start`.
environment-discarded = 🗑️ **The environment is discarded.** The next run builds it anew.
environment-converted = ✅ **This repository's mode is now `{ $mode }`.** Its saved rules and all runs' work are kept.
environment-runners-hint = `/crew runner` lists its runners.

## no_such_mode

environment-mode-not-offered = This installation does not offer `{ $mode }`: its operator would have to add { $needs } to `forgecrew.toml`.
environment-no-such-mode = There is no mode { $mode }.
environment-offered-modes = It offers { $modes }.

## same_mode

environment-same-mode = This repository's mode is `{ $mode }` already, so I did nothing.

## at_work

environment-at-work = I did not convert it, as an agent is at work here, in run `{ $run }`. Wait for that, or stop it in its thread.

## no_runners

environment-no-runners = This installation takes no runners. Its operator would have to add a `[runners]` table to `forgecrew.toml`.

## runners

environment-runner-columns = | Runner | Id | State | Offers | Paired by |
environment-runner-online = online
environment-runner-offline = offline
environment-paired-by-job = a CI job, for run `{ $run }`
environment-has-no-runner = This repository has no runner.
environment-how-to-add-runner = To add one, start `forgecrew runner --server URL` on its machine, and it shows what to write here.

## mode_hint

environment-mode-hint = Commands run on runners only after `/crew env mode runner`.

## granted

environment-runner-granted = ✅ The runner { $runner } (`{ $id }`; { $offers }) now serves this repository, for as long as { $login } is a maintainer here. It gets the code, and its word on the tests is trusted, so if it is not your machine, write `/crew runner remove { $id }`.

## withdrawn

environment-runner-withdrawn = The runner { $runner } no longer serves this repository.

## for_another

environment-runner-for-another-repository = That runner is meant for another repository. To pair it here, start it with { $option }.

## no_such_code

environment-no-such-code = No runner is waiting with that code. A code works once, and for ten minutes; the runner's terminal shows the current one.

## no_such_runner

environment-several-runners = Several runners have that name, so give the id of one: { $ids }.
environment-runner-not-yours = You have paired no runner { $runner }. Only the person who paired a runner can give it another repository.
environment-no-such-runner = No runner { $runner } serves this repository. `/crew runner` lists them.
