//! What a repository adds around its commands.

use bollard::models::ContainerCreateBody;
use bollard::query_parameters::ListContainersOptions;

use super::*;
use forgecrew_domain::environment::Service;

pub(crate) async fn a_repositorys_variables_reach_its_commands_as_they_are(mut fixture: Fixture) {
    const VALUE: &str = "it's $HOME `id`\n;";
    fixture.confinement.variables.insert("ODD".into(), VALUE.into());
    let setup = fixture.setup(&[r#"printf %s "$ODD" > seen"#]);
    let sandbox = fixture.start("work", Some(&setup)).await;
    assert_eq!(output(&sandbox, r#"cat seen; printf %s "$ODD""#).await, VALUE.repeat(2));
}

pub(crate) async fn each_sandbox_has_its_own_and_they_have_no_way_out(mut fixture: Fixture) {
    const START: &str = "mkdir /srv/s && cd /srv/s && echo $WORD $(ls /sandbox 2>/dev/null) > facts && \
                         grep -o '[^ ]*:' /proc/net/dev >> facts && \
                         cat /proc/sys/kernel/random/uuid > id && sleep 1 && exec python3 -m http.server 80";
    fixture.confinement.services.push(Service {
        name: "web".parse().unwrap(),
        image: image(),
        env: [("WORD".into(), "hello".into())].into(),
        command: ["sh", "-c", START].map(Into::into).into(),
        port: Some(80),
        ready: Some("test -f /srv/s/id".into()),
        ready_seconds: 60,
    });
    let get = |url: &str| {
        format!("python3 -c 'import urllib.request as r; print(r.urlopen(\"{url}\").read().decode(), end=\"\")'")
    };

    let work = fixture.start("work", None).await;
    let gate = fixture.start("gate", None).await;

    assert_eq!(output(&work, &get("http://web/facts")).await, "hello\nlo:\n");
    let id = output(&work, &get("http://localhost/id")).await;
    assert_ne!(output(&gate, &get("http://localhost/id")).await, id);
    assert_eq!(output(&work, &get("http://localhost/id")).await, id, "it did not outlast a command");
    work.stop().await;
    gate.stop().await;
    let left =
        engine::list(&engine::connect().await.unwrap(), std::slice::from_ref(&fixture.sandboxes.root), None).await;
    assert_eq!(left.unwrap(), []);
}

/// This happens when a service fails to start: its containers are dropped, and then its sandbox is cleared.
#[tokio::test]
#[ignore = "needs Docker"]
async fn each_of_two_removals_ends_only_when_the_container_is_gone() {
    let docker = engine::connect().await.unwrap();
    let cmd = Some(["sleep", "99"].map(String::from).into());
    let body = ContainerCreateBody { image: Some(image()), cmd, network_disabled: Some(true), ..Default::default() };
    let id = docker.create_container(None, body).await.unwrap().id;
    docker.start_container(&id, None).await.unwrap();
    let is_left = async || {
        engine::remove(&docker, &id).await.unwrap();
        docker
            .list_containers(Some(ListContainersOptions { all: true, ..Default::default() }))
            .await
            .unwrap()
            .iter()
            .any(|it| it.id.as_ref() == Some(&id))
    };
    assert_eq!(tokio::join!(is_left(), is_left()), (false, false));
}
