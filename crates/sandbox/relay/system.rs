//! Linux's system calls, made with no C library.

use core::arch::asm;

const EXIT_CALL_FAILED: usize = 1;
const EXIT_PANICKED: usize = 2;

#[cfg(target_arch = "x86_64")]
pub mod numbers {
    pub const ACCEPT: usize = 43;
    pub const BIND: usize = 49;
    pub const CLONE: usize = 56;
    pub const CLOSE: usize = 3;
    pub const CONNECT: usize = 42;
    pub const EXIT: usize = 60;
    pub const KILL: usize = 62;
    pub const LISTEN: usize = 50;
    pub const READ: usize = 0;
    pub const RECVMSG: usize = 47;
    pub const SENDMSG: usize = 46;
    pub const SETSOCKOPT: usize = 54;
    pub const SHUTDOWN: usize = 48;
    pub const SOCKET: usize = 41;
    pub const WRITE: usize = 1;
}
#[cfg(target_arch = "aarch64")]
pub mod numbers {
    pub const ACCEPT: usize = 202;
    pub const BIND: usize = 200;
    pub const CLONE: usize = 220;
    pub const CLOSE: usize = 57;
    pub const CONNECT: usize = 203;
    pub const EXIT: usize = 93;
    pub const KILL: usize = 129;
    pub const LISTEN: usize = 201;
    pub const READ: usize = 63;
    pub const RECVMSG: usize = 212;
    pub const SENDMSG: usize = 211;
    pub const SETSOCKOPT: usize = 208;
    pub const SHUTDOWN: usize = 210;
    pub const SOCKET: usize = 198;
    pub const WRITE: usize = 64;
}

/// Exits if the call fails.
pub fn call<const COUNT: usize>(number: usize, arguments: [usize; COUNT]) -> usize {
    try_call(number, arguments).unwrap_or_else(|| exit(EXIT_CALL_FAILED))
}

/// The arguments that are not given are zero.
pub fn try_call<const COUNT: usize>(number: usize, arguments: [usize; COUNT]) -> Option<usize> {
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(0);
    let result: isize;
    // SAFETY: each caller passes only addresses that are valid for what the call reads and writes, for
    // as long as it lasts.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2), in("r10") argument(3), in("r8") argument(4),
            out("rcx") _, out("r11") _,
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") argument(0) => result,
            in("x1") argument(1), in("x2") argument(2), in("x3") argument(3), in("x4") argument(4),
        );
    }
    usize::try_from(result).ok()
}

pub fn exit(code: usize) -> ! {
    loop {
        try_call(numbers::EXIT, [code]);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(EXIT_PANICKED)
}
