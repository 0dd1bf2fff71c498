//! Runs inside a sandbox that has no network, and joins a port on the sandbox's own loopback to the proxy outside.
//! It uses no C library, so it runs in any image.
//!
//! | Arguments | What it does |
//! | --- | --- |
//! | none | Opens the port, hands that socket to the proxy, and exits |
//! | `listen` | Opens the port and prints a byte. Then it prints another for each connection, and gives that to the next `carry` |
//! | `carry` | Takes one connection from `listen`, and joins it to its own standard input and output |
//!
//! The last two are for a sandbox on another kernel than the proxy's, since no socket can be handed across that.

#![no_std]
#![no_main]

mod system;

use system::numbers::{
    ACCEPT, BIND, CLONE, CLOSE, CONNECT, KILL, LISTEN, READ, RECVMSG, SENDMSG, SETSOCKOPT, SHUTDOWN, SOCKET, WRITE,
};
use system::{call, exit, try_call};

const PORT: u16 = 13128;
const BACKLOG: usize = 1024;

const AF_UNIX: usize = 1;
const AF_INET: usize = 2;
const SOCK_STREAM: usize = 1;
const SOCK_DGRAM: usize = 2;
const SOL_SOCKET: usize = 1;
const SO_REUSEADDR: usize = 2;
const SCM_RIGHTS: usize = 1;
const SHUT_WR: usize = 1;
const SIGKILL: usize = 9;
const SIGCHLD: usize = 17;
const STANDARD_INPUT: usize = 0;
const STANDARD_OUTPUT: usize = 1;
/// These are `CMSG_LEN` and `CMSG_SPACE` for one descriptor.
const CONTROL_LENGTH: usize = 20;
const CONTROL_SPACE: usize = 24;

/// The proxy's socket as a `sockaddr_un`: `AF_UNIX` in two bytes, and then the path.
static PROXY: [u8; 26] = *b"\x01\0/sandbox/etc/proxy.sock\0";
/// Where `carry` finds `listen`. The name is an abstract one, which has no file.
static MEETING_POINT: [u8; 18] = *b"\x01\0\0forgecrew-relay";

/// 127.0.0.1 and the port, as a `sockaddr_in`.
static ADDRESS: [u8; 16] = [AF_INET as u8, 0, (PORT >> 8) as u8, PORT as u8, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];
static ONE: i32 = 1;

const BUFFER_BYTES: usize = 1 << 16;
static mut BUFFER: [u8; BUFFER_BYTES] = [0; BUFFER_BYTES];

// A program starts with its stack aligned otherwise than a function expects, and with its arguments on it.
#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(".globl _start", "_start: mov rdi, rsp", "call {}", sym main);
#[cfg(target_arch = "aarch64")]
core::arch::global_asm!(".globl _start", "_start: mov x0, sp", "bl {}", sym main);

extern "C" fn main(stack: *const *const u8) -> ! {
    // SAFETY: the kernel has put the number of arguments there, and then their addresses, of which the last is null.
    let first_letter = unsafe { (*stack.add(2)).as_ref() };
    match first_letter {
        Some(b'l') => listen(),
        Some(_) => carry(),
        None => {
            let port = open_the_port();
            send(call(SOCKET, [AF_UNIX, SOCK_DGRAM]), &PROXY, port);
            exit(0)
        }
    }
}

/// Exits where the port is open already.
fn open_the_port() -> usize {
    let port = call(SOCKET, [AF_INET, SOCK_STREAM]);
    call(SETSOCKOPT, [port, SOL_SOCKET, SO_REUSEADDR, &raw const ONE as usize, size_of::<i32>()]);
    call(BIND, [port, ADDRESS.as_ptr() as usize, ADDRESS.len()]);
    call(LISTEN, [port, BACKLOG]);
    port
}

fn listen() -> ! {
    let port = open_the_port();
    let meeting_point = call(SOCKET, [AF_UNIX, SOCK_STREAM]);
    call(BIND, [meeting_point, MEETING_POINT.as_ptr() as usize, MEETING_POINT.len()]);
    call(LISTEN, [meeting_point, BACKLOG]);
    print_a_byte();
    loop {
        let connection = call(ACCEPT, [port]);
        print_a_byte();
        let carrier = call(ACCEPT, [meeting_point]);
        send(carrier, &[], connection);
        call(CLOSE, [carrier]);
        call(CLOSE, [connection]);
    }
}

fn print_a_byte() {
    call(WRITE, [STANDARD_OUTPUT, b".".as_ptr() as usize, 1]);
}

/// Each direction has a process of its own, so that neither waits for the other.
fn carry() -> ! {
    let meeting_point = call(SOCKET, [AF_UNIX, SOCK_STREAM]);
    call(CONNECT, [meeting_point, MEETING_POINT.as_ptr() as usize, MEETING_POINT.len()]);
    let connection = receive(meeting_point);
    let child = call(CLONE, [SIGCHLD]);
    if child == 0 {
        copy(STANDARD_INPUT, connection);
        call(SHUTDOWN, [connection, SHUT_WR]);
    } else {
        copy(connection, STANDARD_OUTPUT);
        call(KILL, [child, SIGKILL]);
    }
    exit(0)
}

/// Returns at the end of the input, or when either side fails.
fn copy(from: usize, to: usize) {
    let buffer = &raw mut BUFFER as usize;
    while let Some(length @ 1..) = try_call(READ, [from, buffer, BUFFER_BYTES]) {
        let mut written = 0;
        while written < length {
            let Some(more) = try_call(WRITE, [to, buffer + written, length - written]) else { return };
            written += more;
        }
    }
}

/// Sends a descriptor over a Unix socket. `address` is empty if that is connected.
fn send(socket: usize, address: &[u8], descriptor: usize) {
    // An `iovec`, a `cmsghdr` of SOL_SOCKET and SCM_RIGHTS with the descriptor, and the `msghdr` that holds both.
    let data = [&raw const ONE as usize, 1];
    let rights = [CONTROL_LENGTH, SOL_SOCKET | SCM_RIGHTS << 32, descriptor];
    let name = if address.is_empty() { 0 } else { address.as_ptr() as usize };
    let message = [name, address.len(), data.as_ptr() as usize, 1, rights.as_ptr() as usize, CONTROL_SPACE, 0];
    call(SENDMSG, [socket, message.as_ptr() as usize]);
}

fn receive(socket: usize) -> usize {
    let data = [&raw mut BUFFER as usize, 1];
    let mut rights = [0_usize; 3];
    let mut message = [0, 0, data.as_ptr() as usize, 1, rights.as_mut_ptr() as usize, CONTROL_SPACE, 0];
    call(RECVMSG, [socket, message.as_mut_ptr() as usize]);
    rights[2]
}
