//! `backup` and `restore` on the command line.

use std::fs;
use std::io::{Read, Write};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::quick_fix;
use crate::support::afar::Machine;
use crate::support::bot::Bot;
use crate::support::desk::Desk;
use crate::support::util::{free_port, http, required, unique, until};

/// A run that waits, a receipt key, and the path for a backup.
async fn at_a_card() -> (Desk, String) {
    let desk = Desk::new(quick_fix()).await;
    desk.run(&[]).await.says(3, &[]);
    desk.bot.cli(&["key"]).await.says(0, &[]);
    let file = desk.bot.config_file().with_file_name("crew.backup").display().to_string();
    (desk, file)
}

async fn public_key(bot: &Bot) -> String {
    bot.cli(&["key"]).await.stdout
}

#[tokio::test]
async fn unpublished_work_and_the_receipt_key_come_back() {
    let (mut desk, file) = at_a_card().await;
    let (key, master) =
        (public_key(&desk.bot).await, fs::read_to_string(desk.bot.data_dir().join("secret.key")).unwrap());

    desk.bot.cli(&["backup", &file]).await.says(0, &["Backed up", "which is not in it", "secret.key"]);
    assert!(!unpacked(&file).contains(master.trim()));
    let keyless = desk.bot.twin();
    keyless.cli(&["restore", &file]).await.says(2, &["does not open the signing key", "Nothing was restored"]);
    keyless.cli(&["restore", &file, "--without-credentials"]).await.says(0, &["Left out", "signing key"]);
    assert!(public_key(&keyless).await.contains("PUBLIC KEY"));
    desk.bot.cli(&["report"]).await.says(0, &["Last backup"]);

    desk.bot.cli(&["backup", &file, "--with-key"]).await.says(0, &[]);
    let new = desk.bot.twin();
    new.cli(&["restore", &file]).await.says(0, &["Restored the backup of", "into SQLite"]);
    let _old = std::mem::replace(&mut desk.bot, new);

    assert_eq!(public_key(&desk.bot).await, key);
    desk.answer("approve", &[]).await.says(0, &[]);
    desk.resume(&[]).await.says(0, &[]);
    assert!(desk.project.file(&desk.branches()[0], "add.sh").contains("a + b"));
    desk.bot.cli(&["restore", &file]).await.says(2, &["never overwrites"]);
}

fn unpacked(file: &str) -> String {
    let mut text = String::new();
    GzDecoder::new(fs::File::open(file).unwrap()).read_to_string(&mut text).unwrap();
    text
}

fn packed(text: &str) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

#[tokio::test]
async fn a_bad_backup_restores_nothing_and_says_why() {
    let (desk, file) = at_a_card().await;
    let new = desk.bot.twin();
    new.cli(&["backup", &file]).await.says(2, &["never been used"]);
    new.cli(&["restore", &file]).await.says(2, &["Cannot read"]);
    desk.bot.cli(&["backup", "no/such/folder"]).await.says(2, &["Cannot write no/such/folder"]);
    desk.bot.cli(&["backup", &file]).await.says(0, &[]);
    let (whole, text) = (fs::read(&file).unwrap(), unpacked(&file));

    for (bad, code, words) in [
        (whole[..whole.len() / 2].to_vec(), 1, "cut short"),
        (packed(&text.replace("waiting", "running")), 1, "its checksum is wrong"),
        (packed(text.trim_end().rsplit_once('\n').unwrap().0), 1, "its end is missing"),
        (packed(&text.replace(r#""columns":["log""#, r#""columns":["log) --""#)), 1, "out of place"),
        (packed(&text.replacen(r#""version":1"#, r#""version":2"#, 1)), 2, "a newer forgecrew"),
        (b"SQLite format 3".to_vec(), 2, "no backup of forgecrew"),
    ] {
        fs::write(&file, bad).unwrap();
        new.cli(&["restore", &file]).await.says(code, &[words]);
    }

    fs::write(&file, whole).unwrap();
    fs::copy(desk.bot.data_dir().join("secret.key"), new.data_dir().join("secret.key")).unwrap();
    new.cli(&["restore", &file]).await.says(0, &[]);
    assert_eq!(new.runs().await, desk.bot.runs().await);
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn slow_a_backup_goes_to_s3_and_back() {
    let ((mut desk, _), mut machine, secret) = (at_a_card().await, Machine::new(), format!("made-up-{}", unique()));
    let identity = serde_json::json!({ "name": "crew", "credentials": [{ "accessKey": "crew", "secretKey": secret }], "actions": ["Admin", "Read", "Write"] });
    fs::write(machine.path("s3.json"), serde_json::json!({ "identities": [identity] }).to_string()).unwrap();
    let ports = ["master", "volume", "filer", "s3"].map(|part| (part, free_port()));
    let mut weed = machine.command(&required("FORGECREW_TEST_WEED"));
    weed.args([
        "server",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-dir=.",
        "-s3",
        "-s3.config=s3.json",
        "-master.telemetry=false",
    ]);
    machine.start(weed.args(ports.map(|(part, port)| format!("-{part}.port={port}"))));
    let url = format!("http://127.0.0.1:{}", ports[3].1);
    let bucket = rusty_s3::Bucket::new(url.parse().unwrap(), rusty_s3::UrlStyle::Path, "backups", "us-east-1").unwrap();
    let create = rusty_s3::S3Action::sign(
        &bucket.create_bucket(&rusty_s3::Credentials::new("crew", &secret)),
        std::time::Duration::from_secs(600),
    );
    let created = async || http().put(create.clone()).send().await?.error_for_status();
    until("the bucket", async || created().await.map_err(|error| format!("{error}\n{}", machine.log()))).await;
    for (name, value) in
        [("AWS_ENDPOINT_URL", &*url), ("AWS_ACCESS_KEY_ID", "crew"), ("AWS_SECRET_ACCESS_KEY", &secret)]
    {
        desk.bot.env(name, value);
    }

    desk.bot.cli(&["backup", "s3://backups/night ly/crew"]).await.says(0, &["Backed up"]);

    let mut new = desk.bot.twin();
    new.cli(&["restore", "s3://backups/other"]).await.says(2, &["404", "NoSuchKey"]);
    new.cli(&["restore", "s3://backups/night ly/crew"]).await.says(0, &["Restored"]);
    assert_eq!(new.runs().await, desk.bot.runs().await);
    new.env("AWS_SECRET_ACCESS_KEY", "made-up-and-wrong");
    new.cli(&["backup", "s3://backups/crew"]).await.says(2, &["403", "SignatureDoesNotMatch"]);
}

#[tokio::test]
async fn completions_know_the_commands() {
    let desk = Desk::new(quick_fix()).await;
    for shell in ["bash", "zsh", "fish"] {
        desk.bot.cli(&["completions", shell]).await.says(0, &["restore", "with-key"]);
    }
}

#[tokio::test]
async fn a_backup_replaces_only_a_backup_and_never_loses_the_key_that_one_holds() {
    let desk = Desk::new(quick_fix()).await;
    desk.bot.cli(&["redact", "some secret text"]).await.says(2, &["has never been used"]);
    desk.fix().await;
    let [key, file] = ["secret.key", "../copy.gz"].map(|name| desk.bot.data_dir().join(name).display().to_string());
    let before = std::fs::read(&key).unwrap();

    desk.bot.cli(&["backup", &key]).await.says(2, &["is no backup"]);
    desk.bot.cli(&["backup", &file]).await.says(0, &[]);
    desk.bot.cli(&["backup", &file, "--with-key"]).await.says(0, &[]);
    desk.bot.cli(&["backup", &file]).await.says(2, &["holds the master key"]);

    assert_eq!(std::fs::read(&key).unwrap(), before);
}
