//! Randomness from the system.

use std::time::Duration;

pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// Makes an id of up to 32 lower-case letters and digits, without those that are easily misread.
pub fn id(length: usize) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    bytes::<32>().iter().take(length).map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

/// Picks a time between half of `longest` and all of it, so that callers who failed together do not retry together.
pub fn jitter(longest: Duration) -> Duration {
    longest.mul_f64(0.5 + f64::from(bytes::<1>()[0]) / 510.0)
}
