//! The time that `forgecrew gate` takes for a diff of 10 MB with a secret at its end, with no other gate to run.

use forgecrew_testkit::project;

use std::fmt::Write as _;
use std::process::{Command, ExitCode};
use std::time::Instant;

const FILES: usize = 100;
const FILE_BYTES: usize = 100_000;
const MOST_SECONDS: f64 = 1.0;

fn main() -> ExitCode {
    let project = project::Project::new(project::SHELL);
    project.git(&["switch", "--create", "work"]);
    let mut files: Vec<_> = (0..FILES).map(|number| (format!("src/{number:03}.py"), source(number))).collect();
    files[FILES - 1].1 += &format!("token = 'ghp_{}'\n", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6");
    project.commit(&files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect::<Vec<_>>());

    let mut seconds = [(); 5].map(|()| {
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut gate = Command::new(env!("CARGO_BIN_EXE_forgecrew"));
        gate.env_clear().env("HOME", home.path()).current_dir(project.path());
        gate.args(["gate", "--base", "trunk", "--sandbox", "none", "--skip", "tests,proof"]);
        let (started, output) = (Instant::now(), gate.output().unwrap());
        assert!(String::from_utf8_lossy(&output.stdout).contains("GitHub token"), "{output:?}");
        started.elapsed().as_secs_f64()
    });
    seconds.sort_by(f64::total_cmp);
    println!("10 MB diff  median {:.2} s, slowest {:.2} s (at most {MOST_SECONDS})", seconds[2], seconds[4]);
    ExitCode::from(u8::from(seconds[2] > MOST_SECONDS))
}

/// Lines that differ, with words and digests that a scan has to look at twice.
fn source(file: usize) -> String {
    let mut text = String::new();
    while text.len() < FILE_BYTES {
        let seed = (file * FILE_BYTES + text.len()) as u128;
        let digest = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        writeln!(text, "def task_{seed}(key, token):\n    return fetch('https://example.test/{digest:032x}', key)")
            .unwrap();
    }
    text
}
