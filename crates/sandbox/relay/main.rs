//! Runs inside a sandbox that has no network. It opens a port on the sandbox's own loopback, hands that socket to
//! the proxy outside, and exits. It uses no C library, so it runs in any image.

#![no_std]
#![no_main]

use core::arch::asm;

use numbers::{BIND, EXIT, LISTEN, SENDMSG, SOCKET};

const PORT: u16 = 13128;
const BACKLOG: usize = 1024;

const AF_UNIX: usize = 1;
const AF_INET: usize = 2;
const SOCK_STREAM: usize = 1;
const SOCK_DGRAM: usize = 2;
const SOL_SOCKET: usize = 1;
const SCM_RIGHTS: usize = 1;
/// These are `CMSG_LEN` and `CMSG_SPACE` for one descriptor.
const CONTROL_LENGTH: usize = 20;
const CONTROL_SPACE: usize = 24;

const EXIT_CALL_FAILED: usize = 1;
const EXIT_PANICKED: usize = 2;

/// The numbers of Linux's system calls.
#[cfg(target_arch = "x86_64")]
mod numbers {
    pub const SOCKET: usize = 41;
    pub const BIND: usize = 49;
    pub const LISTEN: usize = 50;
    pub const SENDMSG: usize = 46;
    pub const EXIT: usize = 60;
}
#[cfg(target_arch = "aarch64")]
mod numbers {
    pub const SOCKET: usize = 198;
    pub const BIND: usize = 200;
    pub const LISTEN: usize = 201;
    pub const SENDMSG: usize = 211;
    pub const EXIT: usize = 93;
}

/// The proxy's socket as a `sockaddr_un`: `AF_UNIX` in two bytes, and then the path.
const PROXY: [u8; 26] = *b"\x01\0/sandbox/etc/proxy.sock\0";

/// 127.0.0.1 and the port, as a `sockaddr_in`.
static ADDRESS: [u8; 16] = [AF_INET as u8, 0, (PORT >> 8) as u8, PORT as u8, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];

// A program starts with its stack aligned otherwise than a function expects.
#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(".globl _start", "_start: call {}", sym main);
#[cfg(target_arch = "aarch64")]
core::arch::global_asm!(".globl _start", "_start: bl {}", sym main);

extern "C" fn main() -> ! {
    let listener = call(SOCKET, AF_INET, SOCK_STREAM, 0);
    call(BIND, listener, ADDRESS.as_ptr() as usize, ADDRESS.len());
    call(LISTEN, listener, BACKLOG, 0);

    // An `iovec`, a `cmsghdr` of SOL_SOCKET and SCM_RIGHTS with the socket, and the `msghdr` that holds both.
    let name = &PROXY;
    let data = [name.as_ptr() as usize, 1];
    let rights = [CONTROL_LENGTH, SOL_SOCKET | SCM_RIGHTS << 32, listener];
    let message =
        [name.as_ptr() as usize, name.len(), data.as_ptr() as usize, 1, rights.as_ptr() as usize, CONTROL_SPACE, 0];
    call(SENDMSG, call(SOCKET, AF_UNIX, SOCK_DGRAM, 0), message.as_ptr() as usize, 0);
    exit(0)
}

/// Exits if the call fails, as `bind` does where the port is open already.
fn call(number: usize, first: usize, second: usize, third: usize) -> usize {
    usize::try_from(system_call(number, first, second, third)).unwrap_or_else(|_| exit(EXIT_CALL_FAILED))
}

fn exit(code: usize) -> ! {
    loop {
        system_call(EXIT, code, 0, 0);
    }
}

fn system_call(number: usize, first: usize, second: usize, third: usize) -> isize {
    let result;
    // SAFETY: none of our calls writes to memory, and what they read outlives them.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inlateout("rax") number => result, in("rdi") first, in("rsi") second, in("rdx") third, out("rcx") _, out("r11") _);
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number, inlateout("x0") first => result, in("x1") second, in("x2") third);
    }
    result
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(EXIT_PANICKED)
}
