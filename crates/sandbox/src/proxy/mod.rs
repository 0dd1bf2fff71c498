//! The only way out of a sandbox. No sandbox has a network: `relay/main.rs` opens a port on its loopback and hands
//! the socket over, and the proxy serves that from outside.
//! Connections out of a virtual machine come to a Unix socket instead.

mod forward;
mod guard;
mod host_check;
mod registries;

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustix::fs::{Mode, OFlags};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::{TcpStream, UnixDatagram, UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::guard::Guard;
pub(crate) use self::registries::{Registries, RegistryProblem};
use crate::SandboxError;
use crate::host::Variables;
use forgecrew_plumbing::lock;

const RELAY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/relay"));
/// This must be the port that `relay/main.rs` opens.
const PORT: u16 = 13128;
pub(crate) const MAX_CONNECTIONS: usize = 128;
/// The socket, in the folder of a sandbox, that takes the connections which are carried out of a virtual machine.
const CONNECTIONS_SOCKET: &str = "connections.sock";
const MAX_REFUSALS_NAMED: usize = 10;

/// Dropping it ends all its connections.
pub(crate) struct Proxy {
    state: Arc<ProxyState>,
    _stop: DropGuard,
}

struct ProxyState {
    guard: Guard,
    registries: Registries,
    refusals: Mutex<BTreeSet<String>>,
    stop: CancellationToken,
}

impl Proxy {
    /// `etc` is the folder of a sandbox in which no command has run yet.
    pub(crate) fn start(etc: &Path, guard: Guard, registries: Registries) -> Result<Self, SandboxError> {
        if RELAY.is_empty() {
            return Err(SandboxError::Unavailable {
                problem: "On this system, a sandbox cannot be given a way to the network".into(),
                remedy: "Run forgecrew on Linux for x86-64 or Arm, or use an image that needs no `setup`.",
            });
        }
        let listen = || {
            fs::write(etc.join("relay"), RELAY)?;
            fs::set_permissions(etc.join("relay"), Permissions::from_mode(0o755))?;
            // A socket's path may have only about a hundred bytes.
            let folder = File::open(etc)?;
            let path_of = |name: &str| format!("/proc/self/fd/{}/{name}", folder.as_raw_fd());
            Ok((UnixDatagram::bind(path_of("proxy.sock"))?, UnixListener::bind(path_of(CONNECTIONS_SOCKET))?))
        };
        let (socket, connections) = listen().map_err(SandboxError::files("start the proxy in", etc))?;
        let guard = guard.allowing_private(registries.hosts());
        let state =
            Arc::new(ProxyState { guard, registries, refusals: Mutex::default(), stop: CancellationToken::new() });
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        state.spawn(serve(socket, state.clone(), slots.clone()));
        state.spawn(serve_carried_connections(connections, state.clone(), slots));
        Ok(Self { _stop: state.stop.clone().drop_guard(), state })
    }

    /// Returns the variables that lead programs to the proxy.
    pub(crate) fn variables(&self) -> Variables {
        let url = format!("http://127.0.0.1:{PORT}");
        let own_names = self.state.guard.own_names();
        let mut variables = Variables::new();
        for (name, value) in [("HTTP_PROXY", &url), ("HTTPS_PROXY", &url), ("NO_PROXY", &own_names)] {
            variables.insert(name.to_owned(), value.clone());
            variables.insert(name.to_lowercase(), value.clone());
        }
        let java_options = |scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PORT}");
        let java_options = ["http", "https"].map(java_options).join(" ");
        variables.insert("MAVEN_OPTS".into(), format!("-Duser.home={} {java_options}", crate::layout::HOME));
        variables.insert("GRADLE_OPTS".into(), java_options);
        variables.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        // From version 2 on, Yarn reads only its own.
        variables.extend(["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"].map(|name| (name.to_owned(), url.clone())));
        variables
    }

    /// Returns the certificate, as PEM, by which the proxy stands in for private registries. It is empty without any.
    pub(crate) fn authority(&self) -> &str {
        self.state.registries.authority()
    }

    pub(crate) fn registry_problem(&self) -> Option<RegistryProblem> {
        self.state.registries.problem()
    }

    /// Returns the refusals since the last call, since few programs show why a proxy refused them.
    pub(crate) fn take_refusals(&self) -> BTreeSet<String> {
        std::mem::take(&mut lock(&self.state.refusals))
    }
}

impl ProxyState {
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(work));
    }

    fn record_refusal(&self, refusal: &str) {
        let mut refusals = lock(&self.refusals);
        if refusals.len() < MAX_REFUSALS_NAMED {
            refusals.insert(refusal.into());
        }
    }
}

/// Connects to the proxy of the sandbox whose folder `etc` is. The proxy may be another process's.
pub(crate) async fn connect(etc: &Path) -> io::Result<UnixStream> {
    // Commands can write there, and a link could lead to any socket of the machine.
    let no_links = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::open(etc, no_links | OFlags::DIRECTORY, Mode::empty())?;
    let socket = rustix::fs::openat(&folder, CONNECTIONS_SOCKET, no_links, Mode::empty())?;
    UnixStream::connect(format!("/proc/self/fd/{}", socket.as_raw_fd())).await
}

async fn serve_carried_connections(listener: UnixListener, state: Arc<ProxyState>, slots: Arc<Semaphore>) {
    while let Ok(slot) = slots.clone().acquire_owned().await
        && let Ok((stream, _)) = listener.accept().await
    {
        state.spawn(forward::handle_connection(stream, state.clone(), slot));
    }
}

/// Serves each port that the relay hands over. A sandbox runs one command at a time, so only the newest matters.
async fn serve(socket: UnixDatagram, state: Arc<ProxyState>, slots: Arc<Semaphore>) {
    let blocking_turn = Arc::new(Semaphore::new(1));
    let mut _serving = None;
    loop {
        match socket.async_io(Interest::READABLE, || receive(&socket)).await {
            Ok(Some(port)) => {
                let accepting = accept_connections(port, state.clone(), slots.clone(), blocking_turn.clone());
                _serving = Some(AbortOnDropHandle::new(tokio::spawn(accepting)));
            }
            Ok(None) => {}
            Err(error) => return tracing::warn!(%error, "a sandbox has lost its proxy"),
        }
    }
}

/// Ends at the first error, since a command may have sent something that is no port.
async fn accept_connections(port: Port, state: Arc<ProxyState>, slots: Arc<Semaphore>, blocking_turn: Arc<Semaphore>) {
    loop {
        let Ok(slot) = slots.clone().acquire_owned().await else { return };
        let Ok(stream) = port.accept(&blocking_turn).await else { return };
        state.spawn(forward::handle_connection(stream, state.clone(), slot));
    }
}

/// A socket of which the sandbox may have kept a copy, and so can make it block.
struct Port(AsyncFd<Arc<TcpListener>>);

impl Port {
    /// `blocking_turn` has one permit, which keeps a sandbox to one blocked thread.
    async fn accept(&self, blocking_turn: &Arc<Semaphore>) -> io::Result<TcpStream> {
        loop {
            let mut ready = self.0.readable().await?;
            let listener = self.0.get_ref().clone();
            let turn = blocking_turn.clone().acquire_owned().await;
            let accept = move || {
                let accepted = listener.accept();
                drop(turn);
                accepted
            };
            match tokio::task::spawn_blocking(accept).await? {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => ready.clear_ready(),
                Err(error) => return Err(error),
                Ok((stream, _)) => return stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)),
            }
        }
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(self.0.get_ref(), rustix::net::Shutdown::Both);
    }
}

fn receive(socket: &UnixDatagram) -> io::Result<Option<Port>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    let Some(RecvAncillaryMessage::ScmRights(mut sockets)) = control.drain().next() else { return Ok(None) };
    let Some(listener) = sockets.next().map(TcpListener::from) else { return Ok(None) };
    if listener.set_nonblocking(true).is_err() {
        return Ok(None);
    }
    // SAFETY: the listener owns its descriptor, and closes it only when the last `Arc` is gone.
    let registered = unsafe { AsyncFd::register_with_interest(Arc::new(listener), Interest::READABLE) };
    Ok(registered.ok().map(Port))
}
