//! How the result of `setup` reaches sites.

use super::*;

pub async fn setup_can_read_the_operators_certificates(mut bench: Bench) {
    let file = bench.dir.path().join("roots.pem");
    let block = |kind| format!("-----BEGIN {kind}-----\nb3VyIHJvb3Rz\n-----END {kind}-----\n");
    fs::write(&file, block("PRIVATE KEY") + &block("CERTIFICATE")).unwrap();
    bench.set_variable("SSL_CERT_FILE", file.display());

    let outcome = bench.set_up(&bench.setup(&[r#"grep -hB1 b3VyIHJvb3Rz "$SSL_CERT_FILE""#])).await;

    assert!(outcome.output.ends_with("\"\n-----BEGIN CERTIFICATE-----\nb3VyIHJvb3Rz\n"), "{outcome:?}");
}

pub async fn each_site_gets_its_own_copy(bench: Bench) {
    let setup = bench.setup(&[
        "mkdir -p deps ~/.local/bin && echo \"cat '$PWD/README'\" > ~/.local/bin/show && chmod +x ~/.local/bin/show",
        "echo 1 > deps/a && ln -s a deps/link && touch -t 200102030405 deps/a && chmod a-w deps && touch src/built",
        "echo changed > src/lib.py",
    ]);
    assert!(bench.set_up(&setup).await.succeeded());

    let work = bench.start("work", Some(&setup)).await;
    assert!(work.workspace().checkpoint().await.unwrap().is_none());
    assert_eq!(output(&work, "date -r deps/a +%Y; readlink deps/link; ls src").await, "2001\na\nbuilt\nlib.py\n");
    assert_eq!(output(&work, "echo edited > README; echo 2 > deps/a; show").await, "edited\n");

    let gate = bench.start("gate", Some(&setup)).await;
    assert_eq!(output(&gate, "show; cat deps/a src/lib.py").await, "hello\n1\nx = 1\n");
    bench.remove().await;
}

pub async fn a_failure_stops_setup_and_keeps_the_last_result(bench: Bench) {
    let good = bench.setup(&["echo $RANDOM$RANDOM > ~/stamp"]);
    let stamp = output(&bench.start("work", Some(&good)).await, "cat ~/stamp").await;
    let bad = bench.setup(&["printf one", "exit 3", "echo never"]);

    let outcome = bench.set_up(&bad).await;

    assert_eq!((outcome.exit, outcome.output.as_str()), (Exit::Code(3), "$ printf one\none\n$ exit 3\n"));
    let started = bench.sandboxes.start(&bench.place().await, "work", &bench.tree, Some(&bad)).await;
    assert!(matches!(started, Err(SandboxError::Setup(outcome)) if outcome.exit == Exit::Code(3)));
    assert_eq!(output(&bench.start("work", Some(&good)).await, "cat ~/stamp").await, stamp);
}

pub async fn a_missing_or_stale_result_is_made_again(mut bench: Bench) {
    let made = async |bench: &Bench, command| {
        output(&bench.start("work", Some(&bench.setup(&[command]))).await, "cat made").await
    };
    assert_eq!(made(&bench, "echo 1 > made").await, "1\n");
    assert_eq!(made(&bench, "cp README made").await, "hello\n");
    change_tree(&mut bench, "echo again > README").await;
    assert_eq!(made(&bench, "cp README made").await, "again\n");
}

pub async fn the_tree_wins_over_the_result(mut bench: Bench) {
    let outside = bench.dir.path().join("outside");
    fs::create_dir(&outside).unwrap();
    let setup = bench.setup(&["mkdir deps both; echo setup | tee src/built deps/a both/a both/b lock"]);
    let links = format!("rm -r src; ln -s '{0}' src; ln -s '{0}' deps", outside.display());
    change_tree(&mut bench, &format!("{links}; mkdir both; echo tree | tee both/a lock")).await;

    let site = bench.start("gate", Some(&setup)).await;

    assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
    assert_eq!(output(&site, "cat both/a both/b lock").await, "tree\nsetup\ntree\n");
    assert!(site.workspace().checkpoint().await.unwrap().is_none());
}

pub async fn a_result_is_shared_until_what_it_rests_on_changes(mut bench: Bench) {
    change_tree(&mut bench, "echo 'echo $RANDOM$RANDOM > ~/stamp' > install; echo 1 > poetry.lock").await;
    let (mut seen, mut runs) = (Vec::new(), 0);
    let mut is_new = async |bench: &mut Bench, command| {
        runs += 1;
        bench.run = RunId::new(format!("n{runs}"));
        let site = bench.start("work", Some(&bench.setup_trusting(&[command], &bench.tree))).await;
        seen.push(output(&site, "cat ~/stamp").await);
        site.stop().await;
        seen.iter().filter(|stamp| Some(*stamp) == seen.last()).count() == 1
    };

    assert!(is_new(&mut bench, "bash ./install").await);
    for (change, expected) in [("echo x >> README", false), ("echo 2 > poetry.lock", true), ("echo : >> install", true)]
    {
        change_tree(&mut bench, change).await;
        assert_eq!(is_new(&mut bench, "bash ./install").await, expected, "{change}");
    }
    assert!(is_new(&mut bench, "bash install").await);
    bench.stamp = "another image".into();
    assert!(is_new(&mut bench, "bash install").await);
    assert_eq!(bench.sandboxes.shared_shelf(&repo_key().segment(), None).unwrap().results().len(), 3);
}

pub async fn an_untrusted_tree_never_writes_the_shared_result(mut bench: Bench) {
    let (trusted, commands) = (bench.tree.clone(), ["cat READ* > ~/made"]);
    change_tree(&mut bench, "echo planted > README").await;
    let site = bench.start("work", Some(&bench.setup_trusting(&commands, &trusted))).await;
    assert_eq!(output(&site, "cat ~/made").await, "planted\n");

    (bench.tree, bench.run) = (trusted.clone(), RunId::new("r2"));
    let site = bench.start("work", Some(&bench.setup_trusting(&commands, &trusted))).await;
    assert_eq!(output(&site, "cat ~/made").await, "hello\n");
}

pub async fn a_swapped_workspace_is_not_kept(bench: Bench) {
    let outside = bench.dir.path().display();
    for swap in [format!("ln -s '{outside}' workspace"), format!("mkdir workspace; ln -s '{outside}' workspace/src")] {
        let setup = bench.setup(&[&format!("touch src/new; cd ..; mv workspace old; {swap}")]);
        let error = bench.sandboxes.set_up(&bench.place().await, &setup).await.unwrap_err();
        assert!(error.to_string().contains("replaced the workspace's folder"), "{error}");
    }
}

async fn change_tree(bench: &mut Bench, command: &str) {
    let site = bench.start("work", None).await;
    output(&site, command).await;
    let checkpoint = site.workspace().checkpoint().await.unwrap().unwrap();
    bench.mirror.import(&checkpoint.pack).unwrap();
    bench.tree = checkpoint.tree;
}

#[tokio::test]
#[ignore = "needs bubblewrap, and python3 with venv"]
async fn a_bare_pip_gets_a_private_python() {
    for environment in [Environment::None, Environment::Bubblewrap] {
        let bench = Bench::new(environment);
        let site = bench.start("work", Some(&bench.setup(&["pip --version"]))).await;
        output(&site, "pip --version | grep \"from $HOME/\"").await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn this_machines_rust_works_under_bubblewrap() {
    let bench = Bench::new(Environment::Bubblewrap);
    let setup = bench.setup(&["cargo init -q --lib --name small && cargo fetch"]);
    let site = bench.start("work", Some(&setup)).await;
    assert!(output(&site, "cargo test --offline --lib").await.contains("1 passed"));
}
