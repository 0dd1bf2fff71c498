//! Receipts: `key`, the note that a run leaves, and `verify` after what real git does to a commit.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use insta::assert_snapshot;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use regex::Regex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{mend, quick_fix};
use crate::support::bot::{Database, Output};
use crate::support::desk::Desk;
use crate::support::project::{Project, SHELL};
use crate::support::receipt::{note, statement, verify};
use crate::support::reply::{edit, report_done, run, write};
use crate::support::util::{holds, required, steady};

const BOT: &str = "--author=forgecrew <forgecrew@noreply.invalid>";

type Edit = fn(String) -> String;

/// A fix that has been published, on a branch above `trunk`.
struct Fixed {
    desk: Desk,
    commit: String,
    key: String,
}

impl Fixed {
    async fn new() -> Self {
        Self::by(Desk::new(quick_fix()).await).await
    }

    async fn by(desk: Desk) -> Self {
        let commit = desk.fix().await["commit"].as_str().unwrap().to_owned();
        Self { key: desk.bot.cli(&["key"]).await.stdout, commit, desk }
    }

    fn git(&self, arguments: &[&str]) -> String {
        self.desk.project.git(arguments).trim().into()
    }

    fn verify(&self, arguments: &[&str]) -> Output {
        verify(&self.desk.project, &[&["--key", &self.key], arguments].concat())
    }

    /// Of each commit, newest first.
    fn statuses(&self, arguments: &[&str]) -> Vec<String> {
        let report = self.verify(&[arguments, &["--json"]].concat()).last_json();
        report["commits"].as_array().unwrap().iter().map(|it| it["status"].as_str().unwrap().into()).collect()
    }

    fn note(&self) -> String {
        note(&self.desk.project, &self.commit)
    }

    fn set_note(&self, commit: &str, note: impl AsRef<[u8]>) {
        let file = self.desk.project.path().join(".git/note");
        fs::write(&file, note).unwrap();
        let blob = self.git(&["hash-object", "-w", file.to_str().unwrap()]);
        self.git(&["notes", "--ref=crew", "add", "--force", "-C", &blob, commit]);
    }

    /// As in a fresh clone, once the pull request's branch has been deleted.
    fn forget_the_original(&self) {
        self.git(&["branch", "-D", &self.desk.branches()[0]]);
        self.git(&["reflog", "expire", "--expire=now", "--all"]);
        self.git(&["gc", "--prune=now"]);
        assert!(!self.git(&["cat-file", "--batch-all-objects", "--batch-check"]).contains(&self.commit));
    }

    /// Changes a file in HEAD itself.
    fn amend(&self, path: &str, change: impl FnOnce(String) -> String) {
        let path = self.desk.project.path().join(path);
        fs::write(&path, change(fs::read_to_string(&path).unwrap_or_default())).unwrap();
        self.git(&["add", "--all"]);
        self.git(&["commit", "--amend", "--no-edit"]);
    }
}

/// Another installation, which signs whatever it is given.
struct Signer(Ed25519KeyPair);

impl Signer {
    fn new() -> Self {
        Self(Ed25519KeyPair::generate().unwrap())
    }

    fn der(&self) -> Vec<u8> {
        self.0.public_key().as_der().unwrap().as_ref().to_vec()
    }

    fn pem(&self) -> String {
        format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", BASE64_STANDARD.encode(self.der()))
    }

    fn sign(&self, statement: &Value) -> String {
        let (kind, body) = ("application/vnd.in-toto+json", statement.to_string());
        let signature = self.0.sign(format!("DSSEv1 {} {kind} {} {body}", kind.len(), body.len()).as_bytes());
        let signatures =
            json!([{ "keyid": hex::encode(Sha256::digest(self.der())), "sig": BASE64_STANDARD.encode(signature) }]);
        format!(r#"{{"payloadType":"{kind}","payload":"{}","signatures":{signatures}}}"#, BASE64_STANDARD.encode(body))
    }
}

fn shown(output: &Output, run: &str) -> String {
    let text = Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d|event \d+").unwrap().replace_all(&output.stdout, "…");
    steady(&text, run)
}

#[tokio::test]
async fn a_receipt_says_how_the_commit_came_to_be() {
    let token = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6");
    let desk = Desk::new([mend(), run(&format!("echo {token}")), report_done()]).await;
    desk.run(&[]).await;
    desk.answer("approve", &["--resume"]).await;
    assert_eq!(desk.project.git(&["for-each-ref", "refs/notes"]), "", "nothing is written before the approval");
    desk.answer("approve", &["--resume"]).await.says(0, &["Done"]);
    let (key, commit) = (desk.bot.cli(&["key"]).await.stdout, desk.branches().remove(0));
    let fixed = Fixed { desk, commit, key };

    let statement = statement(&fixed.note());
    let (predicate, events) = (&statement["predicate"], fixed.desk.bot.events("").await);
    let id = |name: &str| fixed.git(&["rev-parse", &format!("{}{name}", fixed.commit)]);
    assert_eq!(statement["subject"], json!([{ "digest": { "gitCommit": id(""), "gitTree": id("^{tree}") } }]));
    assert_eq!(predicate["change"]["base"]["gitCommit"], id("^"));
    assert_eq!(predicate["models"], json!([{ "name": "scripted/coder", "replies": 4 }]));
    assert_eq!(predicate["costMicros"], 4 * (1000 * 3 + 100 * 15));
    assert!(
        predicate["commands"].as_array().unwrap().contains(&json!({ "kind": "command", "command": "echo [redacted]" }))
    );
    let head = events.iter().find(|event| event["seq"] == predicate["log"]["seq"]).unwrap();
    assert_eq!((&head["hash"], &head["action"]["kind"]), (&predicate["log"]["hash"], &"publish".into()));
    assert!(!statement.to_string().contains(fixed.desk.repo()));
    let verified = fixed.verify(&[&fixed.commit, "--exact"]);
    assert_eq!(verified.code, Some(0));
    assert_snapshot!("exact", shown(&verified, &fixed.desk.bot.run_id().await));
    fixed.verify(&[]).says(1, &["no valid receipt", "Not verified"]);
}

#[tokio::test]
async fn a_reader_that_goes_away_does_not_turn_a_failure_into_a_pass() {
    let desk = Desk::new([]).await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut verify = desk.bot.command(&["verify", "--repo", desk.repo(), "--key", &Signer::new().pem()]);
    assert_eq!(verify.stdout(writer).status().await.unwrap().code(), Some(1));
}

#[tokio::test]
async fn a_change_whose_failing_tests_were_waived_gets_no_receipt() {
    let desk = Desk::new([edit("add.sh", "a - b", "a * b"), report_done(), report_done()]).await;
    desk.run(&["--autopilot"]).await.says(3, &["they fail without it too"]);

    desk.answer("approve", &["--resume"]).await.says(0, &["where the tests fail"]);

    assert_eq!(desk.project.git(&["for-each-ref", "refs/notes"]), "");
}

#[tokio::test]
async fn a_changed_byte_in_the_receipt_fails() {
    let fixed = Fixed::new().await;
    let note = fixed.note().into_bytes();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    // The two ends hold all that is not payload, and much of that the signature does not cover.
    let ends = (0..60).chain(note.len() - 200..note.len());
    let places: Vec<_> = ends.chain((0..60).map(|_| random.next_u32() as usize % note.len())).collect();

    for place in places {
        let mut changed = note.clone();
        changed[place] ^= 1 << (random.next_u32() % 8);
        fixed.set_note(&fixed.commit, &changed);
        let output = fixed.verify(&[&fixed.commit]);
        assert_eq!(output.code, Some(1), "byte {place} as {:#x}", changed[place]);
        holds(&output.stdout, &["! Line 1 of its note"]);
    }
    fixed.set_note(&fixed.commit, [note.trim_ascii_end(), b" "].concat());
    fixed.verify(&[&fixed.commit]).says(1, &["rewritten"]);
    fixed.set_note(&fixed.commit, &note);
    fixed.verify(&[&fixed.commit]).says(0, &["exactly this commit"]);
}

#[tokio::test]
async fn a_changed_byte_in_the_commit_fails() {
    let fixed = Fixed::new().await;
    let changes: [(&str, Edit); 5] = [
        ("add.sh", |text| text.replace("a + b", "a + a")),
        // git's patch id takes the next two for the same change.
        ("add.sh", |text| text.replace("a + b", "a +  b")),
        ("add.sh", |text| text.replace("b))\n", "b))\r\n")),
        ("add.sh", |text| text.trim_end().into()),
        ("empty", |_| String::new()),
    ];
    let moved = fixed.desk.project.commit(&[("other.txt", "x")]);
    for base in [&format!("{}^", fixed.commit), &moved] {
        let pick = || {
            fixed.git(&["reset", "--hard", base]);
            fixed.git(&["cherry-pick", &fixed.commit]);
        };
        pick();
        assert_eq!(fixed.verify(&[]).code, Some(0));
        for (path, change) in changes {
            pick();
            fixed.amend(path, change);
            fixed.set_note("HEAD", fixed.note());
            fixed.verify(&[]).says(1, &["no valid receipt", "the receipt of another commit"]);
            fixed.verify(&["--base", base]).says(1, &["1 of 1 commit"]);
        }
        pick();
        fs::set_permissions(fixed.desk.project.path().join("add.sh"), fs::Permissions::from_mode(0o755)).unwrap();
        fixed.amend("add.sh", |text| text);
        assert_eq!(fixed.verify(&[]).code, Some(1));
    }

    // A new message cannot be told from a squash, so it is never called exact.
    fixed.git(&["reset", "--hard", &fixed.commit]);
    fixed.git(&["commit", "--amend", "--message=Something else"]);
    fixed.verify(&["--exact"]).says(1, &["--exact accepts only that commit"]);
    fixed.verify(&[]).says(1, &["another message or author", "--allow-squash"]);
    let report = fixed.verify(&["--json", "--allow-squash"]).last_json();
    assert_eq!(report["commits"][0]["status"], "same_tree");
    assert_eq!(report["commits"][0]["not_proved"], json!(["message", "committer"]));
}

#[tokio::test]
async fn a_squash_is_followed_after_the_original_is_gone() {
    let fixed = Fixed::new().await;
    fixed.git(&["tag", "before"]);
    fixed.desk.project.commit(&[("other.txt", "x")]);
    fixed.git(&["merge", "--squash", &fixed.commit]);
    fixed.git(&["commit", "--message=Fix add (#2)\n\nCo-authored-by: forgecrew <forgecrew@noreply.invalid>"]);
    fixed.forget_the_original();

    assert_eq!(fixed.statuses(&["--base", "before"]), ["reworded", "not_required"]);
    let followed = fixed.verify(&["--base", "before", "--allow-squash"]);

    assert_eq!(followed.code, Some(0));
    assert_snapshot!("squashed", shown(&followed, &fixed.desk.bot.run_id().await));
    assert_eq!(fixed.verify(&["--base", "before", "--exact"]).code, Some(1));
    assert_eq!(fixed.statuses(&["--base", "before", "--all", "--allow-squash"]), ["same_change", "missing"]);
}

#[tokio::test]
async fn a_rebase_is_followed_over_edits_to_the_same_file_but_not_to_another_place_in_it() {
    let block = |value: &str| format!("1\n2\n3\n{value}\n4\n5\n6\n");
    let list = |top: &str, first, second| format!("{top}\n\n\nfirst\n{}second\n{}", block(first), block(second));
    let before = list("", "off", "off");
    let script = [mend().and(write("list", &list("", "on", "off"))), run("printf 'a\\0b' > image"), report_done()];
    let fixed = Fixed::by(Desk::with(&[SHELL, &[("list", &before)]].concat(), script).await).await;
    fixed.desk.project.commit(&[("list", &list("two\nmore\n", "off", "off"))]);
    fixed.git(&["rebase", "trunk", &fixed.commit]);
    fixed.forget_the_original();

    let report = fixed.verify(&["--json"]).last_json();
    assert_eq!((&report["verified"], &report["commits"][0]["status"]), (&true.into(), &"same_change".into()));
    assert_eq!(report["commits"][0]["not_proved"], json!(["base", "committer"]));

    let rebased = fixed.git(&["rev-parse", "HEAD"]);
    for (path, content) in [("list", list("two\nmore\n", "off", "on")), ("image", "a\0c".into())] {
        fixed.git(&["reset", "--hard", &rebased]);
        fixed.amend(path, |_| content);
        assert_eq!(fixed.statuses(&[]), ["missing"], "{path}");
    }
}

#[tokio::test]
async fn the_crews_change_under_another_name_does_not_pass_as_a_persons() {
    let fixed = Fixed::new().await;
    let base = fixed.desk.project.commit(&[("other.txt", "x")]);
    fixed.git(&["cherry-pick", "--no-commit", &fixed.commit]);
    fixed.git(&["commit", "--message=My own work"]);

    assert_eq!(fixed.statuses(&["--base", &base]), ["reworded"]);
}

#[tokio::test]
async fn a_merge_passes_only_if_it_adds_nothing() {
    let fixed = Fixed::new().await;
    let base = fixed.desk.project.commit(&[("other.txt", "x")]);
    fixed.git(&["merge", "--no-ff", "--no-edit", &fixed.commit]);
    let objects = fixed.git(&["count-objects"]);

    assert_eq!(fixed.statuses(&["--allow-squash"]), ["same_change"]);
    assert_eq!(fixed.statuses(&["--base", &base]), ["not_required", "exact"]);
    assert_eq!(fixed.statuses(&["--base", &base, "--all"]), ["merge", "exact"]);
    fixed.verify(&["--base", &base, "--all", "--exact"]).says(0, &["both sides pass the gates together"]);
    assert_eq!(fixed.git(&["count-objects"]), objects);

    fixed.amend("slipped-in", |_| "x".into());
    assert_eq!(fixed.statuses(&[]), ["missing"]);
    assert_eq!(fixed.statuses(&["--base", &base, "--all"]), ["missing", "exact"]);
}

#[tokio::test]
async fn no_bot_commit_without_a_receipt() {
    let fixed = Fixed::new().await;
    fixed.git(&["checkout", "--detach", &fixed.commit]);
    fixed.desk.project.commit(&[("mine.txt", "x")]);
    fixed.verify(&["--base", "trunk"]).says(0, &["Verified: 1 commit", "can lie about its author"]);
    fixed.verify(&["--base", "trunk", "--all"]).says(1, &["1 of 2 commits"]);
    fixed.verify(&["--base", "HEAD"]).says(0, &["has no commits"]);

    fixed.git(&["commit", "--amend", "--no-edit", "--author=Crew[bot] <1@example.test>"]);
    assert_eq!(fixed.statuses(&["--base", "trunk"]), ["not_required", "exact"]);
    assert_eq!(fixed.statuses(&["--base", "trunk", "--author", "c*[BOT]"]), ["missing", "exact"]);
    fixed.git(&["commit", "--amend", "--no-edit", BOT]);
    assert_eq!(fixed.statuses(&["--base", "trunk"]), ["missing", "exact"]);

    // Without the notes nothing says who the bot is, and that must not pass.
    fixed.git(&["update-ref", "-d", "refs/notes/crew"]);
    let remedy = "git fetch origin refs/notes/crew:refs/notes/crew";
    fixed.verify(&["--base", "trunk"]).says(1, &[remedy, "--author"]);
    fixed.verify(&["--base", "trunk", "--author", "forgecrew"]).says(1, &[remedy, "2 of 2 commits"]);
    fixed.verify(&["--base", "trunk", "--author", "nobody"]).says(0, &["no commit in trunk..HEAD is the bot's"]);
}

#[tokio::test]
async fn a_review_covers_its_commits_and_never_says_that_the_crew_wrote_them() {
    let mut fixed = Fixed::by(Desk::new([mend().and(write("new.txt", "x")), report_done()]).await).await;
    // A person makes the same change in two commits, and it is their last that has the receipt.
    fixed.git(&["checkout", "-b", "theirs"]);
    fixed.desk.project.commit(&[("new.txt", "x")]);
    let head = fixed.desk.project.commit(&[("add.sh", &fixed.desk.project.file(&fixed.commit, "add.sh"))]);
    let (mut review, signer) = (statement(&fixed.note()), Signer::new());
    review["subject"][0]["digest"]["gitCommit"] = head.as_str().into();
    (review["predicate"]["kind"], review["predicate"]["change"]["commits"]) = ("review".into(), 2.into());
    fixed.set_note(&head, signer.sign(&review));
    fixed.key = signer.pem();
    let all = ["--base", "trunk", "--all"];

    fixed.verify(&[]).says(0, &["The crew reviewed exactly this commit", "Who wrote it"]);
    assert_eq!(fixed.statuses(&all), ["exact", "part"]);
    assert_eq!(fixed.statuses(&["--base", "trunk", "--author", "Test"]), ["only_reviewed", "only_reviewed"]);
    fixed.verify(&[&fixed.commit, "--author", "forgecrew"]).says(1, &["only reviewed it"]);

    fixed.git(&["checkout", "trunk"]);
    fixed.desk.project.commit(&[("other.txt", "x")]);
    fixed.git(&["rebase", "trunk", "theirs"]);
    // That receipt was made from the fix's, and so has its message and author.
    assert_eq!(fixed.statuses(&[&all[..], &["--allow-squash"]].concat()), ["same_change", "part"]);
    assert_eq!(fixed.statuses(&["--base", "trunk^", "--all", "--allow-squash"]), ["same_change", "part", "missing"]);
    assert_eq!(fixed.statuses(&[&all[..], &["--exact"]].concat()), ["not_exact", "missing"]);
}

#[tokio::test]
async fn a_shallow_clone_is_named_as_the_cause() {
    let fixed = Fixed::new().await;
    fixed.desk.project.commit(&[("other.txt", "x")]);
    fixed.git(&["cherry-pick", &fixed.commit]);
    let clone = Project::new(&[]);
    let fetch = |depth: &str, refspec: &str| clone.git(&["fetch", depth, fixed.desk.repo(), refspec]);
    fetch("--depth=1", "refs/notes/crew:refs/notes/crew");
    fetch("--depth=1", "trunk:refs/remotes/origin/picked");
    fetch("--depth=1", &format!("{}:fix", fixed.desk.branches()[0]));
    let check = |arguments: &[&str]| verify(&clone, &[&["--key", &fixed.key], arguments].concat());

    check(&["fix"]).says(0, &["exactly this commit"]);
    check(&["picked"]).says(1, &["shallow clone lacks its parent", "--deepen=1"]);
    check(&["fix", "--base", "picked"]).says(2, &["shallow", "--unshallow"]);
    check(&["fix", "--base", "main"]).says(2, &["shallow", "`main`"]);

    fetch("--deepen=1", "trunk:refs/remotes/origin/picked");
    check(&["picked"]).says(0, &["Followed to"]);
}

#[tokio::test]
async fn what_is_no_receipt_is_named_and_never_counts() {
    let fixed = Fixed::new().await;
    let (receipt, commit) = (fixed.note(), fixed.commit.as_str());
    let foreign = Signer::new().sign(&statement(&receipt));
    for (note, words) in [
        (b"Looks good!\n\xff\0".to_vec(), "Line 2 of its note is not a DSSE envelope"),
        (format!("{{\"x\":{}", "[".repeat(100_000)).into(), "not a DSSE envelope"),
        ("x\n".repeat(100_000).into(), "100000 lines did not count"),
        (foreign.clone().into(), "which you did not give"),
        (format!("{receipt}{}", "\n".repeat(5 << 20)).into(), "too many for receipts"),
    ] {
        fixed.set_note(commit, note);
        let output = fixed.verify(&[commit]);
        output.says(1, &[words]);
        assert!(output.stdout.len() < 1000);
    }

    fixed.set_note(commit, format!("Looks good!\n\n{foreign}\n{receipt}"));
    fixed.verify(&[commit]).says(0, &["Line 1 of its note", "Line 3 of its note", "Verified"]);
    fixed.git(&["update-ref", "refs/notes/crew", &fixed.git(&["rev-parse", "HEAD:add.sh"])]);
    fixed.verify(&[commit]).says(2, &["refs/notes/crew holds no notes"]);
}

#[tokio::test]
async fn text_from_a_receipt_steers_no_terminal_and_no_runner() {
    let mut fixed = Fixed::new().await;
    let odd = "a\n::error::b\r::warning::c\u{2028}::d \u{1b}[2J\u{9b}2J\u{202e} ##[error]e";
    let (mut statement, signer) = (statement(&fixed.note()), Signer::new());
    for field in ["run", "title", "repository", "requester/login", "models/0/name", "gates/0/gate", "log/hash"] {
        *statement.pointer_mut(&format!("/predicate/{field}")).unwrap() = odd.into();
    }
    let unsigned = json!({ "payloadType": "", "payload": "", "signatures": [{ "keyid": odd, "sig": "" }] });
    fixed.set_note(&fixed.commit, format!("{}\n{unsigned}\n", signer.sign(&statement)));
    fixed.key = signer.pem();

    let (words, json) = (fixed.verify(&[&fixed.commit]), fixed.verify(&[&fixed.commit, "--json"]));

    for Output { code, stdout, .. } in [&words, &json] {
        assert_eq!(*code, Some(0));
        assert!(!stdout.contains(['\r', '\u{1b}', '\u{9b}', '\u{2028}', '\u{202e}']) && !stdout.contains("##["));
        assert!(stdout.lines().all(|line| !line.trim_start().starts_with("::")));
    }
    assert_eq!(json.last_json()["commits"][0]["receipt"]["statement"]["predicate"]["title"], odd);
}

#[tokio::test]
async fn keys_are_read_as_people_save_them() {
    let fixed = Fixed::new().await;
    let with = |content: &str| {
        fs::write(fixed.desk.project.path().join("crew.pub"), content).unwrap();
        verify(&fixed.desk.project, &[&fixed.commit, "--key", "crew.pub"])
    };
    let (key, other) = (&fixed.key, Signer::new().pem());
    for content in [
        format!("\u{feff}{}", key.replace('\n', "\r\n")),
        format!("# The crew's\n\n{}", key.replace('\n', "  \n\n")),
        key.replace('\n', " "),
        format!("{other}{key}"),
    ] {
        assert_eq!(with(&content).code, Some(0), "{content:?}");
    }

    with(&other).says(1, &["which you did not give"]);
    with("").says(2, &["crew.pub has no `-----BEGIN PUBLIC KEY-----` line"]);
    with(&key[..60]).says(2, &["cut short"]);
    with(&key.replace("MCowBQYDK2Vw", "MCowBQYDK2Vu")).says(2, &["not an Ed25519 key"]);
    with(&key.replace("PUBLIC", "PRIVATE")).says(2, &["holds a private key"]);
    fixed.verify(&["--key", "absent.pub"]).says(2, &["Cannot read the key file absent.pub"]);
    fixed.verify(&["nowhere"]).says(2, &["no branch, tag or commit `nowhere`"]);
    fixed.verify(&["--repo", "nowhere"]).says(2, &["no folder nowhere"]);
    verify(&fixed.desk.project, &[]).says(2, &["--key"]);
}

#[tokio::test]
async fn a_rotated_key_signs_from_then_on_and_a_lost_secret_key_publishes_nothing() {
    let mut fixed = Fixed::new().await;
    fs::remove_file(fixed.desk.bot.data_dir().join("secret.key")).unwrap();
    fixed.desk.run(&["--autopilot"]).await.says(1, &["signing key for receipts", "key --rotate"]);
    assert_eq!(fixed.desk.branches().len(), 1);

    let between = fixed.desk.bot.cli(&["key", "--rotate"]).await.stdout;
    let rotated = fixed.desk.bot.cli(&["key", "--rotate"]).await;
    holds(&rotated.stderr, &["keep it pinned", between.trim()]);
    let second = fixed.desk.resume(&[]).await.last_json()["commit"].as_str().unwrap().to_owned();

    let both = |commit: &str| fixed.verify(&[commit, "--exact", "--key", &rotated.stdout]).code;
    assert_eq!((both(&fixed.commit), both(&second)), (Some(0), Some(0)));
    fixed.key = between;
    assert_eq!(fixed.verify(&[&second]).code, Some(1));
}

async fn processes_that_race_make_one_key(database: Database) {
    let mut desk = Desk::new([]).await;
    desk.bot.use_database(database).await;
    let outputs = join_all((0..8).map(|_| desk.bot.cli(&["key"]))).await;
    let later = desk.bot.cli(&["key"]).await;
    assert!(outputs.iter().all(|output| (output.code, &output.stdout) == (Some(0), &later.stdout)));
    assert_eq!(later.stderr, "");
}

#[tokio::test]
async fn one_key_on_sqlite() {
    processes_that_race_make_one_key(Database::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn one_key_on_postgres() {
    processes_that_race_make_one_key(Database::Postgres).await;
}

#[tokio::test]
#[ignore = "needs Python with securesystemslib"]
async fn another_dsse_implementation_accepts_the_envelope() {
    const PROGRAM: &str = "
import hashlib, json, sys
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

public = load_pem_public_key(sys.argv[1].encode())
keyid = hashlib.sha256(public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()
envelope = Envelope.from_dict(json.loads(sys.argv[2]))
envelope.verify([SSlibKey.from_crypto(public, keyid)], 1)
print(json.loads(envelope.payload)['subject'][0]['digest']['gitCommit'])
";
    let fixed = Fixed::new().await;
    let check = |envelope: &str| {
        let mut python = Command::new(required("FORGECREW_TEST_PYTHON"));
        let output = python.args(["-c", PROGRAM, &fixed.key, envelope]).stdin(Stdio::null()).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    assert_eq!(check(&fixed.note()), [format!("{}\n", fixed.commit), String::new()]);

    let mut changed: Value = serde_json::from_str(&fixed.note()).unwrap();
    changed["payload"] =
        BASE64_STANDARD.encode(statement(&fixed.note()).to_string().replace("passed", "Passed")).into();
    holds(&check(&changed.to_string())[1], &["VerificationError"]);
}
