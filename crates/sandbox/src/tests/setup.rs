//! How the result of `setup` reaches sandboxes.

use super::*;

pub(crate) async fn setup_can_read_the_operators_certificates(mut fixture: Fixture) {
    let file = fixture.dir.path().join("roots.pem");
    let block = |kind| format!("-----BEGIN {kind}-----\nb3VyIHJvb3Rz\n-----END {kind}-----\n");
    fs::write(&file, block("PRIVATE KEY") + &block("CERTIFICATE")).unwrap();
    fixture.set_variable("SSL_CERT_FILE", file.display());

    let outcome = fixture.set_up(&fixture.setup(&[r#"grep -hB1 b3VyIHJvb3Rz "$SSL_CERT_FILE""#])).await;

    assert!(outcome.output.ends_with("\"\n-----BEGIN CERTIFICATE-----\nb3VyIHJvb3Rz\n"), "{outcome:?}");
}

pub(crate) async fn each_sandbox_gets_its_own_copy(fixture: Fixture) {
    let setup = fixture.setup(&[
        "mkdir -p deps ~/.local/bin && echo \"cat '$PWD/README'\" > ~/.local/bin/show && chmod +x ~/.local/bin/show",
        "echo 1 > deps/a && ln -s a deps/link && touch -t 200102030405 deps/a && chmod a-w deps && touch src/built",
        "echo changed > src/lib.py",
    ]);
    assert!(fixture.set_up(&setup).await.succeeded());

    let work = fixture.start("work", Some(&setup)).await;
    assert!(work.workspace().checkpoint().await.unwrap().is_none());
    assert_eq!(output(&work, "date -r deps/a +%Y; readlink deps/link; ls src").await, "2001\na\nbuilt\nlib.py\n");
    assert_eq!(output(&work, "echo edited > README; echo 2 > deps/a; show").await, "edited\n");

    let gate = fixture.start("gate", Some(&setup)).await;
    assert_eq!(output(&gate, "show; cat deps/a src/lib.py").await, "hello\n1\nx = 1\n");
    fixture.remove().await;
}

pub(crate) async fn a_failure_stops_setup_and_keeps_the_last_result(fixture: Fixture) {
    let good = fixture.setup(&["echo $RANDOM$RANDOM > ~/stamp"]);
    let stamp = output(&fixture.start("work", Some(&good)).await, "cat ~/stamp").await;
    let bad = fixture.setup(&["printf one", "exit 3", "echo never"]);

    let outcome = fixture.set_up(&bad).await;

    assert_eq!((outcome.exit, outcome.output.as_str()), (Exit::Code(3), "$ printf one\none\n$ exit 3\n"));
    let started = fixture.sandboxes.start(&fixture.target().await, "work", &fixture.tree, Some(&bad)).await;
    assert!(matches!(started, Err(SandboxError::Setup(outcome)) if outcome.exit == Exit::Code(3)));
    assert_eq!(output(&fixture.start("work", Some(&good)).await, "cat ~/stamp").await, stamp);
}

pub(crate) async fn a_missing_or_stale_result_is_made_again(mut fixture: Fixture) {
    let made = async |fixture: &Fixture, command| {
        output(&fixture.start("work", Some(&fixture.setup(&[command]))).await, "cat made").await
    };
    assert_eq!(made(&fixture, "echo 1 > made").await, "1\n");
    assert_eq!(made(&fixture, "cp README made").await, "hello\n");
    change_tree(&mut fixture, "echo again > README").await;
    assert_eq!(made(&fixture, "cp README made").await, "again\n");
}

pub(crate) async fn the_tree_wins_over_the_result(mut fixture: Fixture) {
    let outside = fixture.dir.path().join("outside");
    fs::create_dir(&outside).unwrap();
    let setup = fixture.setup(&["mkdir deps both; echo setup | tee src/built deps/a both/a both/b lock"]);
    let links = format!("rm -r src; ln -s '{0}' src; ln -s '{0}' deps", outside.display());
    change_tree(&mut fixture, &format!("{links}; mkdir both; echo tree | tee both/a lock")).await;

    let sandbox = fixture.start("gate", Some(&setup)).await;

    assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
    assert_eq!(output(&sandbox, "cat both/a both/b lock").await, "tree\nsetup\ntree\n");
    assert!(sandbox.workspace().checkpoint().await.unwrap().is_none());
}

pub(crate) async fn a_result_is_shared_until_what_it_rests_on_changes(mut fixture: Fixture) {
    change_tree(&mut fixture, "echo 'echo $RANDOM$RANDOM > ~/stamp' > install; echo 1 > poetry.lock").await;
    let mut seen = Vec::new();
    let mut runs = 0;
    let mut is_new = async |fixture: &mut Fixture, command| {
        runs += 1;
        fixture.run = RunId::new(format!("n{runs}"));
        let sandbox = fixture.start("work", Some(&fixture.setup_trusting(&[command], &fixture.tree))).await;
        seen.push(output(&sandbox, "cat ~/stamp").await);
        sandbox.stop().await;
        seen.iter().filter(|stamp| Some(*stamp) == seen.last()).count() == 1
    };

    assert!(is_new(&mut fixture, "bash ./install").await);
    for (change, expected) in [("echo x >> README", false), ("echo 2 > poetry.lock", true), ("echo : >> install", true)]
    {
        change_tree(&mut fixture, change).await;
        assert_eq!(is_new(&mut fixture, "bash ./install").await, expected, "{change}");
    }
    assert!(is_new(&mut fixture, "bash install").await);
    fixture.stamp = "another image".into();
    assert!(is_new(&mut fixture, "bash install").await);
    assert_eq!(fixture.sandboxes.shared_setup_cache(&repo_key().segment(), None).unwrap().results().len(), 3);
}

pub(crate) async fn an_untrusted_tree_never_writes_the_shared_result(mut fixture: Fixture) {
    let trusted = fixture.tree.clone();
    let commands = ["cat READ* > ~/made"];
    change_tree(&mut fixture, "echo planted > README").await;
    let sandbox = fixture.start("work", Some(&fixture.setup_trusting(&commands, &trusted))).await;
    assert_eq!(output(&sandbox, "cat ~/made").await, "planted\n");

    fixture.tree = trusted.clone();
    fixture.run = RunId::new("r2");
    let sandbox = fixture.start("work", Some(&fixture.setup_trusting(&commands, &trusted))).await;
    assert_eq!(output(&sandbox, "cat ~/made").await, "hello\n");
}

pub(crate) async fn a_swapped_workspace_is_not_kept(fixture: Fixture) {
    let outside = fixture.dir.path().display();
    for swap in [format!("ln -s '{outside}' workspace"), format!("mkdir workspace; ln -s '{outside}' workspace/src")] {
        let setup = fixture.setup(&[&format!("touch src/new; cd ..; mv workspace old; {swap}")]);
        let error = fixture.sandboxes.set_up(&fixture.target().await, &setup).await.unwrap_err();
        assert!(error.to_string().contains("replaced the workspace's folder"), "{error}");
    }
}

async fn change_tree(fixture: &mut Fixture, command: &str) {
    let sandbox = fixture.start("work", None).await;
    output(&sandbox, command).await;
    let checkpoint = sandbox.workspace().checkpoint().await.unwrap().unwrap();
    fixture.mirror.import(&checkpoint.pack).unwrap();
    fixture.tree = checkpoint.tree;
}

#[tokio::test]
#[ignore = "needs bubblewrap, and python3 with venv"]
async fn a_bare_pip_gets_a_private_python() {
    for environment in [Environment::None, Environment::Bubblewrap] {
        let fixture = Fixture::new(environment);
        let sandbox = fixture.start("work", Some(&fixture.setup(&["pip --version"]))).await;
        output(&sandbox, "pip --version | grep \"from $HOME/\"").await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn this_machines_rust_works_under_bubblewrap() {
    let fixture = Fixture::new(Environment::Bubblewrap);
    let setup = fixture.setup(&["cargo init -q --lib --name small && cargo fetch"]);
    let sandbox = fixture.start("work", Some(&setup)).await;
    assert!(output(&sandbox, "cargo test --offline --lib").await.contains("1 passed"));
}
