//! One contract for every kind of sandbox, shown from inside it.

mod broker;
mod commands;
mod isolation;
mod network;
mod remote;
mod services;
mod setup;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::{OnceCell, oneshot};

use super::*;
use crate::executor::docker::engine;
use forgecrew_config::SandboxKind;
use forgecrew_domain::action::{Action, CommandOutcome, Exit};
use forgecrew_domain::environment::{Network, Source};
use forgecrew_domain::ids::{RepoId, RepoKey, RunId, TreeId};
use forgecrew_domain::people::Role;
use forgecrew_domain::policy::{self, Context, Decision, Permit};
use forgecrew_domain::settings::{Limits, Rules};
use forgecrew_git::Remote;

/// Only a failing test waits this long.
const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Makes a test of each named function for each kind.
macro_rules! contract {
    ($kind:ident, $environment:expr, $needs:meta, [$($module:ident::$test:ident),*]) => {
        mod $kind {
            use super::*;
            $(
                #[tokio::test]
                #[$needs]
                async fn $test() {
                    $module::$test(Fixture::new($environment)).await;
                }
            )*
        }
    };
    (all: [$($all:tt)*], isolating: [$($isolating:tt)*], limiting: [$($limiting:tt)*]) => {
        contract!(with_none, Environment::None, cfg(unix), [$($all)*]);
        contract!(in_bubblewrap, Environment::Bubblewrap, ignore = "needs bubblewrap", [$($all)*, $($isolating)*]);
        contract!(on_a_runner, on_runner(None), ignore = "needs bubblewrap", [$($all)*, $($isolating)*]);
        contract!(in_docker, docker(), ignore = "needs Docker", [$($all)*, $($isolating)*, $($limiting)*]);
        contract!(by_the_broker, brokered(), ignore = "needs Docker", [$($all)*, $($isolating)*, $($limiting)*]);
        contract!(
            in_a_runners_docker,
            on_runner(Some(image())),
            ignore = "needs Docker",
            [$($isolating)*, $($limiting)*]
        );
    };
}

contract!(
    all: [
        commands::outcomes_are_reported,
        commands::output_is_clipped,
        commands::files_last_and_are_shared_with_the_workspace,
        commands::a_time_out_kills_all_children,
        commands::a_dropped_call_kills_all_children,
        commands::a_background_child_ends_with_its_command,
        commands::commands_die_with_the_bot,
        commands::a_server_lasts_until_it_is_replaced_or_a_command_times_out,
        commands::sandboxes_are_replaced_and_removed,
        isolation::the_bots_variables_are_hidden,
        services::a_repositorys_variables_reach_its_commands_as_they_are,
        setup::setup_can_read_the_operators_certificates,
        setup::each_sandbox_gets_its_own_copy,
        setup::a_failure_stops_setup_and_keeps_the_last_result,
        setup::a_missing_or_stale_result_is_made_again,
        setup::the_tree_wins_over_the_result
    ],
    isolating: [
        commands::a_daemon_dies_too,
        network::commands_have_none,
        network::setup_and_egress_have_only_the_proxy,
        setup::a_result_is_shared_until_what_it_rests_on_changes,
        setup::an_untrusted_tree_never_writes_the_shared_result,
        isolation::other_files_are_hidden,
        isolation::commands_have_no_privileges
    ],
    limiting: [
        isolation::memory_and_processes_are_limited,
        setup::a_swapped_workspace_is_not_kept,
        services::each_sandbox_has_its_own_and_they_have_no_way_out
    ]
);

fn image() -> String {
    std::env::var("FORGECREW_TEST_IMAGE").expect("FORGECREW_TEST_IMAGE names an image")
}

fn docker() -> Environment {
    Environment::Docker { image: image() }
}

fn brokered() -> Environment {
    Environment::Broker { image: image(), root: Root::Managed }
}

fn on_runner(image: Option<String>) -> Environment {
    Environment::Runner { image, labels: Vec::new(), job: None }
}

fn repo_key() -> RepoKey {
    RepoKey { forge: "work".into(), id: RepoId::new(1) }
}

/// One run on a small repository.
struct Fixture {
    dir: TempDir,
    sandboxes: Sandboxes,
    run: RunId,
    environment: Environment,
    mirror: Mirror,
    base: CommitId,
    tree: TreeId,
    limits: Limits,
    confinement: Confinement,
    stamp: String,
    /// The broker or the runner, started with the settings as they are when it is first needed.
    remote: OnceCell<remote::RemoteSide>,
}

impl Fixture {
    fn new(environment: Environment) -> Self {
        // Not in /tmp, which every sandbox replaces: that would hide these files by accident.
        let dir = tempfile::tempdir_in("/var/tmp").unwrap();
        let origin = dir.path().join("origin");
        forgecrew_git::init_with(&origin, &[("README", b"hello\n"), ("src/lib.py", b"x = 1\n")]).unwrap();
        let mirror = Mirror::open(&dir.path().join("data/mirror")).unwrap();
        let base = mirror.fetch(&Remote { url: origin.display().to_string(), login: None }, "HEAD").unwrap();
        Self {
            sandboxes: Sandboxes::new(dir.path().join("data/sites"), SandboxConfig::default()),
            run: RunId::new("r1"),
            tree: mirror.tree_of(&base).unwrap(),
            limits: Limits::default(),
            confinement: Confinement::default(),
            stamp: String::new(),
            remote: OnceCell::new(),
            dir,
            environment,
            mirror,
            base,
        }
    }

    async fn target(&self) -> SandboxTarget {
        let spec = SandboxSpec {
            run: self.run.segment(),
            repo: repo_key().segment(),
            environment: Some(self.environment.clone()),
            confinement: self.confinement.clone(),
            stamp: self.stamp.clone(),
            base: self.base.clone(),
            command_seconds: self.limits.command_seconds,
            output_bytes: self.limits.output_bytes,
        };
        let link = self.remote.get_or_init(|| remote::RemoteSide::start(self)).await.link.clone();
        SandboxTarget {
            spec,
            mirror: self.mirror.clone(),
            link: link.map(|link| runner::Link { run: self.run.clone(), ..link }),
        }
    }

    async fn start(&self, name: &str, setup: Option<&Setup>) -> SandboxedWorkspace {
        self.sandboxes.start(&self.target().await, name, &self.tree, setup).await.unwrap()
    }

    /// Makes a `setup` on a tree that is not trusted, so that its result is the run's own.
    fn setup(&self, commands: &[&str]) -> Setup {
        self.setup_trusting(commands, &TreeId::new("another"))
    }

    fn setup_trusting(&self, commands: &[&str], trusted: &TreeId) -> Setup {
        let commands = commands.iter().map(|&command| command.into()).collect();
        let action = Action::Setup { commands, build: Vec::new(), tree: self.tree.clone(), requested: None };
        Setup::new(&permit(action), &self.base, trusted).unwrap()
    }

    async fn set_up(&self, setup: &Setup) -> CommandOutcome {
        self.sandboxes.set_up(&self.target().await, setup).await.unwrap().expect("an earlier result was used")
    }

    fn workspace(&self, name: &str) -> PathBuf {
        self.sandboxes.root.join(format!("{}-{name}/workspace", self.run))
    }

    fn set_variable(&mut self, name: &str, value: impl ToString) {
        self.sandboxes.host.0.insert(name.into(), value.to_string());
    }

    async fn remove(&self) {
        match self.target().await.link {
            Some(link) => link.clear().await.unwrap(),
            None => self.sandboxes.clear(self.run.as_str(), Some(&self.environment)).await.unwrap(),
        }
    }
}

/// A test's runtime ends before the tasks that would remove its containers.
impl Drop for Fixture {
    fn drop(&mut self) {
        let has_containers = self.environment.image().is_some();
        let root = self.sandboxes.root.clone();
        let remove =
            async move { engine::remove_all(&engine::connect().await?, &[root], repo_key().segment().as_str()).await };
        if has_containers {
            std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(remove)).join().unwrap().unwrap();
        }
    }
}

fn permit(action: Action) -> Permit {
    let context = Context {
        role: Role::Maintainer,
        rules: &Rules::default(),
        saved: &[],
        sandboxed: true,
        autopilot: true,
        viewers_task: false,
        workspace: "/workspace",
        links_out: &[],
        imported: &[],
        approved_by: Some(Role::Maintainer),
    };
    match policy::decide(&action, &context) {
        Decision::Allow { permit, .. } => permit,
        other => panic!("{action:?} was not allowed: {other:?}"),
    }
}

async fn exec(sandbox: &SandboxedWorkspace, command: &str) -> CommandOutcome {
    sandbox
        .exec(&permit(Action::Command { command: command.into(), seconds: None, keeps_running: false }), 32 * 1024)
        .await
        .unwrap()
}

/// Returns the output of a command that must succeed.
async fn output(sandbox: &SandboxedWorkspace, command: &str) -> String {
    let outcome = exec(sandbox, command).await;
    assert!(outcome.succeeded(), "{command}: {outcome:?}");
    outcome.output.to_string()
}

/// Watches a named pipe, `alive`, which processes hold open for writing: it ends when all are dead.
struct Pulse {
    started: oneshot::Receiver<()>,
    ended: mpsc::Receiver<()>,
}

impl Pulse {
    async fn of(fixture: &Fixture, sandbox: &SandboxedWorkspace) -> Self {
        output(sandbox, "rm -f alive; mkfifo alive").await;
        Self::at(fixture.workspace("work").join("alive"))
    }

    fn at(path: PathBuf) -> Self {
        let (start, started) = oneshot::channel();
        let (end, ended) = mpsc::channel();
        std::thread::spawn(move || {
            let mut pipe = File::open(path).unwrap();
            pipe.read_exact(&mut [0]).unwrap();
            start.send(()).ok();
            pipe.read_to_end(&mut Vec::new()).unwrap();
            end.send(()).ok();
        });
        Self { started, ended }
    }

    /// Waits for the first byte.
    async fn started(&mut self) {
        tokio::time::timeout(TEST_TIMEOUT, &mut self.started).await.expect("nothing started").unwrap();
    }

    async fn ended(self) {
        let ended = tokio::task::spawn_blocking(move || self.ended.recv_timeout(TEST_TIMEOUT));
        ended.await.unwrap().expect("a process lives on");
    }
}

#[tokio::test]
async fn a_sandbox_with_no_environment_executes_nothing() {
    let fixture = Fixture::new(Environment::None);
    let mut target = fixture.target().await;
    target.spec.environment = None;
    let sandbox = fixture.sandboxes.start(&target, "work", &fixture.tree, None).await.unwrap();

    assert_eq!(sandbox.workspace().list().await.unwrap(), ["README", "src/lib.py"]);
    let result = sandbox
        .exec(&permit(Action::Command { command: "true".into(), seconds: None, keeps_running: false }), 100)
        .await;
    assert!(matches!(result, Err(SandboxError::Misuse(_))));
}

#[tokio::test]
async fn no_silent_fallback_when_bubblewrap_is_missing_or_broken() {
    use std::os::unix::fs::symlink;

    let mut fixture = Fixture::new(Environment::None);
    let bin = fixture.dir.path().join("bin");
    let fails = fixture.sandboxes.host.find("false").unwrap();
    fs::create_dir(&bin).unwrap();
    fixture.set_variable("PATH", bin.display());
    let check = async |expected: &str| {
        let error =
            fixture.sandboxes.choose(Mode::Host, SandboxKind::Bubblewrap, &Wanted::default()).await.unwrap_err();
        assert!(error.to_string().contains(expected) && !error.is_transient(), "{error}");
    };

    check("install the `bubblewrap` package").await;
    symlink(fails, bin.join("bwrap")).unwrap();
    check("It needs user namespaces").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap, Docker and FORGECREW_TEST_IMAGE"]
async fn auto_prefers_a_set_image_then_bubblewrap_then_a_proposed_image() {
    use forgecrew_domain::failure::Diagnosis;

    let mut fixture = Fixture::new(Environment::None);
    let image = image();
    let auto = async |fixture: &Fixture, set: Option<&String>, proposed: Option<&String>| {
        let wanted = Wanted {
            image: set.cloned(),
            fallback: proposed.map(|it| (it.clone(), Source::Proposed)),
            ..Wanted::default()
        };
        fixture.sandboxes.choose(Mode::Host, SandboxKind::Auto, &wanted).await.map(|(environment, _)| environment)
    };

    assert_eq!(auto(&fixture, Some(&image), None).await.unwrap(), docker());
    assert_eq!(auto(&fixture, None, Some(&image)).await.unwrap(), Environment::Bubblewrap);
    assert!(matches!(fixture.sandboxes.diagnose().await[..], [Diagnosis::Good(_), Diagnosis::Warning { .. }, ..]));

    fixture.set_variable("PATH", fixture.dir.path().display().to_string());
    assert_eq!(auto(&fixture, None, Some(&image)).await.unwrap(), docker());
    assert!(matches!(auto(&fixture, None, None).await, Err(SandboxError::NoSandbox { .. })));
    assert!(matches!(fixture.sandboxes.diagnose().await[..], [Diagnosis::Warning { .. }, Diagnosis::Good(_), ..]));

    fixture.sandboxes.config.image = Some(image.clone());
    assert_eq!(auto(&fixture, None, None).await.unwrap(), docker());
}
