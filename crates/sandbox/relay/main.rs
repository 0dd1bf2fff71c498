//! Runs inside a sandbox that has no network. It opens a port on the sandbox's own loopback, hands that socket to
//! the proxy outside, and exits. It uses no C library, so it runs in any image.

#![no_std]
#![no_main]

use core::arch::asm;

const PORT: u16 = 13128;
const PROXY: [u8; 26] = *b"\x01\0/sandbox/etc/proxy.sock\0";

#[cfg(target_arch = "x86_64")]
const CALLS: [usize; 5] = [41, 49, 50, 46, 60];
#[cfg(target_arch = "aarch64")]
const CALLS: [usize; 5] = [198, 200, 201, 211, 93];
const SOCKET: usize = CALLS[0];
const BIND: usize = CALLS[1];
const LISTEN: usize = CALLS[2];
const SENDMSG: usize = CALLS[3];
const EXIT: usize = CALLS[4];

/// 127.0.0.1 and the port, as a `sockaddr_in`.
static ADDRESS: [u8; 16] = [2, 0, (PORT >> 8) as u8, PORT as u8, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];

// A program starts with its stack aligned otherwise than a function expects.
#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(".globl _start", "_start: call {}", sym main);
#[cfg(target_arch = "aarch64")]
core::arch::global_asm!(".globl _start", "_start: bl {}", sym main);

extern "C" fn main() -> ! {
    let [af_unix, af_inet, stream, datagram] = [1, 2, 1, 2];
    let listener = call(SOCKET, af_inet, stream, 0);
    call(BIND, listener, ADDRESS.as_ptr() as usize, ADDRESS.len());
    call(LISTEN, listener, 1024, 0);

    // An `iovec`, a `cmsghdr` of SOL_SOCKET and SCM_RIGHTS with the socket, and the `msghdr` that holds both.
    let name = &PROXY;
    let data = [name.as_ptr() as usize, 1];
    let rights = [20, 1 | 1 << 32, listener];
    let message = [name.as_ptr() as usize, name.len(), data.as_ptr() as usize, 1, rights.as_ptr() as usize, 24, 0];
    call(SENDMSG, call(SOCKET, af_unix, datagram, 0), message.as_ptr() as usize, 0);
    exit(0)
}

/// Exits if the call fails, as `bind` does where the port is open already.
fn call(number: usize, first: usize, second: usize, third: usize) -> usize {
    usize::try_from(system_call(number, first, second, third)).unwrap_or_else(|_| exit(1))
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
    exit(2)
}
