//! The proxy, from inside a sandbox. All that it is asked for are this test's own listeners.

use axum::extract::Request;

use super::remote::serve;
use super::*;

/// Prints what a URL gives through the proxy, which it must use even for loopback.
const FETCH: &str = r#"python3 - "$@" <<'END'
import http.client, os, sys
proxy = http.client.HTTPConnection(os.environ["https_proxy"].removeprefix("http://"))
way, target = sys.argv[1:]
if way == "tunnel":
    proxy.set_tunnel(target)
try:
    proxy.request("GET", "/page" if way == "tunnel" else f"http://{target}/page")
    answer = proxy.getresponse()
    print(answer.status, answer.read().decode().split(",")[0])
except OSError as error:
    print(error)
END"#;

async fn listener() -> String {
    let echo = async |request: Request| format!("got {}", request.uri());
    serve(axum::Router::new().fallback(echo)).await.replace("http://", "")
}

fn fetch(way: &str, target: &str) -> String {
    format!("set -- {way} {target}; {FETCH}")
}

async fn is_cut_off(sandbox: &SandboxedWorkspace, target: &str) {
    assert!(exec(sandbox, &format!("echo > /dev/tcp/{}", target.replace(':', "/"))).await.output.contains("refused"));
    assert_eq!(exec(sandbox, "tail -n +2 /proc/net/route | grep -v ^lo").await.output.as_str(), "");
}

pub(crate) async fn commands_have_none(mut fixture: Fixture) {
    let listed = listener().await;
    fixture.sandboxes.config.private_hosts = vec![listed.parse().unwrap()];
    let sandbox = fixture.start("work", Some(&fixture.setup(&["true"]))).await;

    is_cut_off(&sandbox, &listed).await;
    is_cut_off(&sandbox, "127.0.0.1:13128").await;
    assert_eq!(output(&sandbox, "env | grep -i proxy; find /sandbox -type s").await, "");
}

pub(crate) async fn setup_and_egress_have_only_the_proxy(mut fixture: Fixture) {
    let [listed, unlisted, unwanted] = [listener().await, listener().await, listener().await];
    fixture.sandboxes.config.private_hosts = [&listed, &unwanted].map(|it| it.parse().unwrap()).into();
    fixture.confinement.hosts = Some([&listed, &unlisted].map(|it| it.parse().unwrap()).into());
    fixture.confinement.network = Network::Egress;

    let in_setup = fixture.set_up(&fixture.setup(&[&fetch("plain", &listed), &fetch("tunnel", &listed)])).await;
    assert_eq!(in_setup.output.matches("\n200 got /page\n").count(), 2, "{in_setup:?}");

    let sandbox = fixture.start("work", None).await;
    is_cut_off(&sandbox, &listed).await;
    assert_eq!(output(&sandbox, &fetch("tunnel", &listed)).await, "200 got /page\n");
    assert_eq!(
        output(&sandbox, &fetch("tunnel", &unlisted)).await,
        format!(
            "Tunnel connection failed: 403 Forbidden\n[forgecrew's proxy: {unlisted} was refused, as its address is \
             private, and not in `private_hosts` under `[sandbox]` in forgecrew.toml.]\n"
        )
    );
    let refused = output(&sandbox, &fetch("plain", &unwanted)).await;
    assert!(refused.starts_with("403 ") && refused.contains("`hosts` under `[environment]`"), "{refused}");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_machines_own_proxy_is_used_and_its_login_stays_outside() {
    let echo = async |request: Request| format!("{} {:?}", request.uri(), request.headers()["proxy-authorization"]);
    let upstream = serve(axum::Router::new().fallback(echo)).await.replace("//", "//me:word@");
    let mut fixture = Fixture::new(Environment::Bubblewrap);
    fixture.sandboxes.host.0.retain(|name, _| !name.to_lowercase().ends_with("_proxy"));
    fixture.set_variable("http_proxy", upstream);
    fixture.sandboxes.config.private_hosts = vec!["127.0.0.2".parse().unwrap()];

    let outcome = fixture.set_up(&fixture.setup(&[&fetch("plain", "127.0.0.2:9"), "env"])).await;

    assert!(outcome.output.contains("200 http://127.0.0.2:9/page \"Basic bWU6d29yZA==\""), "{outcome:?}");
    assert!(!outcome.output.contains("word"), "{outcome:?}");
}

/// The test has one thread, on which a blocked `accept` would stop everything.
#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_port_that_the_sandbox_makes_blocking_holds_nothing_up() {
    let fixture = Fixture::new(Environment::Bubblewrap);
    let script = r#"python3 -c '
import socket, time
port, line = socket.create_server(("127.0.0.1", 0)), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
line.connect("/sandbox/etc/proxy.sock")
socket.send_fds(line, [b"x"], [port.fileno()])
time.sleep(0.3)
port.setblocking(True)
caller = socket.create_connection(port.getsockname())
caller.sendall(b"CONNECT 127.0.0.1:9 HTTP/1.1\r\n\r\n")
print(caller.recv(12))'"#;

    let outcome = fixture.set_up(&fixture.setup(&[script])).await;

    assert!(outcome.output.contains("b'HTTP/1.1 403'"), "{outcome:?}");
}

fn in_a_virtual_machine() -> Fixture {
    let mut fixture = Fixture::new(docker());
    fixture.set_variable("FORGECREW_ENGINE_IN_VM", 1);
    fixture
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn an_engine_in_a_virtual_machine_has_the_same_proxy() {
    setup_and_egress_have_only_the_proxy(in_a_virtual_machine()).await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn large_bodies_cross_to_a_virtual_machine_side_by_side_with_no_socket_handed_over() {
    let echo = async |request: Request| axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap();
    let target = serve(axum::Router::new().fallback(echo)).await.replace("http://", "");
    let mut fixture = in_a_virtual_machine();
    fixture.sandboxes.config.private_hosts = vec![target.parse().unwrap()];
    let script = format!(
        r#"python3 -c '
import concurrent.futures, http.client, os
def comes_back(_):
    sent = os.urandom(3_000_000)
    proxy = http.client.HTTPConnection("127.0.0.1:13128")
    proxy.set_tunnel("{target}")
    proxy.request("POST", "/", sent)
    return proxy.getresponse().read() == sent
print("whole:", sum(concurrent.futures.ThreadPoolExecutor(6).map(comes_back, range(6))))'"#
    );

    let outcome = fixture.set_up(&fixture.setup(&["rm /sandbox/etc/proxy.sock", &script])).await;

    assert!(outcome.output.contains("whole: 6"), "{outcome:?}");
}
