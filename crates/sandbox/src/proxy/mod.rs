//! The only way out of a sandbox. No sandbox has a network: `relay/main.rs` opens a port on its loopback and hands
//! the socket over, and the proxy serves that from outside.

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
use std::sync::{Arc, Mutex, PoisonError};

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::{TcpStream, UnixDatagram};
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

pub use self::guard::Guard;
pub use self::registries::{Registries, Trouble};
use super::SandboxError;
use super::host::Variables;

const RELAY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/relay"));
/// As in the relay.
const PORT: u16 = 13128;
const MOST_CONNECTIONS: usize = 128;
const MOST_REFUSALS_NAMED: usize = 10;

/// Dropping it ends all its connections.
pub struct Proxy {
    shared: Arc<Shared>,
    _stop: DropGuard,
}

struct Shared {
    guard: Guard,
    registries: Registries,
    refusals: Mutex<BTreeSet<String>>,
    stop: CancellationToken,
}

impl Proxy {
    /// `etc` is the site's, in which no command has run yet.
    pub fn start(etc: &Path, guard: Guard, registries: Registries) -> Result<Self, SandboxError> {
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
            UnixDatagram::bind(format!("/proc/self/fd/{}/proxy.sock", folder.as_raw_fd()))
        };
        let socket = listen().map_err(SandboxError::files("start the proxy in", etc))?;
        let guard = guard.admitting(registries.hosts());
        let shared = Arc::new(Shared { guard, registries, refusals: Mutex::default(), stop: CancellationToken::new() });
        shared.spawn(serve(socket, shared.clone()));
        Ok(Self { _stop: shared.stop.clone().drop_guard(), shared })
    }

    /// What leads programs to it.
    pub fn variables(&self) -> Variables {
        let (url, own) = (format!("http://127.0.0.1:{PORT}"), self.shared.guard.own_names());
        let java = ["http", "https"].map(|it| format!("-D{it}.proxyHost=127.0.0.1 -D{it}.proxyPort={PORT}")).join(" ");
        let usual = [("HTTP_PROXY", &url), ("HTTPS_PROXY", &url), ("NO_PROXY", &own)].into_iter();
        let usual =
            usual.flat_map(|(name, value)| [name.to_owned(), name.to_lowercase()].map(|it| (it, value.clone())));
        let others = [("GRADLE_OPTS", &*java), ("MAVEN_OPTS", &java), ("NODE_USE_ENV_PROXY", "1")];
        usual.chain(others.map(|(name, value)| (name.into(), value.into()))).collect()
    }

    /// The certificate, as PEM, by which it stands in for private registries. Empty if it does for none.
    pub fn authority(&self) -> &str {
        self.shared.registries.authority()
    }

    pub fn trouble(&self) -> Option<Trouble> {
        self.shared.registries.trouble()
    }

    /// Those since the last call. Few programs show why a proxy refused them.
    pub fn refusals(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.shared.refusals.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Shared {
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(work));
    }

    fn note(&self, refusal: &str) {
        let mut refusals = self.refusals.lock().unwrap_or_else(PoisonError::into_inner);
        if refusals.len() < MOST_REFUSALS_NAMED {
            refusals.insert(refusal.into());
        }
    }
}

/// A site runs one command at a time, so only the newest port matters.
async fn serve(socket: UnixDatagram, shared: Arc<Shared>) {
    let (slots, turn) = (Arc::new(Semaphore::new(MOST_CONNECTIONS)), Arc::new(Semaphore::new(1)));
    let mut _serving = None;
    loop {
        match socket.async_io(Interest::READABLE, || receive(&socket)).await {
            Ok(Some(port)) => {
                let (shared, slots, turn) = (shared.clone(), slots.clone(), turn.clone());
                _serving = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                    // A command may have sent something that is no port.
                    while let (Ok(slot), Ok(stream)) = (slots.clone().acquire_owned().await, port.accept(&turn).await) {
                        shared.spawn(forward::attend(stream, shared.clone(), slot));
                    }
                })));
            }
            Ok(None) => {}
            Err(error) => return tracing::warn!(%error, "a sandbox has lost its proxy"),
        }
    }
}

/// A socket of which the sandbox may have kept a copy, and so can make it block.
struct Port(AsyncFd<Arc<TcpListener>>);

impl Port {
    /// `turn` keeps a site to one blocked thread.
    async fn accept(&self, turn: &Arc<Semaphore>) -> io::Result<TcpStream> {
        loop {
            let mut ready = self.0.readable().await?;
            let (port, turn) = (self.0.get_ref().clone(), turn.clone().acquire_owned().await);
            match tokio::task::spawn_blocking(move || (port.accept(), turn).0).await? {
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
    let port = sockets.next().map(TcpListener::from).filter(|port| port.set_nonblocking(true).is_ok());
    // SAFETY: the listener owns its descriptor, and closes it only when the last `Arc` is gone.
    Ok(port
        .and_then(|port| unsafe { AsyncFd::register_with_interest(Arc::new(port), Interest::READABLE) }.ok())
        .map(Port))
}
