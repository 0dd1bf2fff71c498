//! The chain, erasing, and what earlier releases stored.

use serde_json::Map;
use sqlx::query;

use super::*;
use forgecrew_crew::Run;

on_both!(
    any_text_comes_back_as_it_was_but_for_our_own_secrets,
    every_kind_of_tampering_is_found,
    erased_text_is_gone_and_the_chain_verifies,
    the_rows_of_each_schema_survive_migration_and_backup,
    a_newer_schema_is_refused,
    credentials_open_only_with_their_key,
);

/// Rows for each schema, as `{"table": ..., "row": ...}` lines, so that each migration runs on a filled database.
/// The first has rows of `tests/released/5835b97`, with only the columns of the first schema.
const SAMPLES: [&str; migrate::MIGRATIONS.len()] = [
    include_str!("../../../../migrations/samples/0001_start.jsonl"),
    include_str!("../../../../migrations/samples/0002_runners.jsonl"),
    include_str!("../../../../migrations/samples/0003_follow.jsonl"),
    include_str!("../../../../migrations/samples/0004_spend.jsonl"),
    include_str!("../../../../migrations/samples/0005_knowledge.jsonl"),
    include_str!("../../../../migrations/samples/0006_operations.jsonl"),
];

/// These tables are not backed up, since they are made again from the others.
const DERIVED_TABLES: [&str; 8] = ["shelves", "sources", "chunks", "terms", "sketches", "vectors", "nodes", "edges"];
/// These tables are not backed up, since a restored installation has no use for their rows.
const TRANSIENT_TABLES: [&str; 4] = ["migrations", "calls", "profile_pages", "sessions"];

async fn any_text_comes_back_as_it_was_but_for_our_own_secrets(database: TestDatabase) {
    let store = database.open().await;
    let texts = ["", "nul \0 in it", "'); DROP TABLE events; --", r#"{"$blob": "x"}"#, "größe 🦀\r\n"].map(event_with);
    let run = new_run(&store, &[&texts[..], &[event_with(&format!("<{KNOWN_SECRET}>"))]].concat()).await.run;

    let events: Vec<Event> = database.open().await.events(&LogId::run(&run)).await.unwrap();

    assert_eq!(events, [&texts[..], &[event_with("<[redacted]>")]].concat());
    assert_eq!(store.verify(&LogId::run(&run)).await.unwrap(), Ok(6));
}

async fn every_kind_of_tampering_is_found(database: TestDatabase) {
    let store = database.open().await;
    for (change, seq, fault) in [
        ("UPDATE events SET body = replace(body, 'null', '1')", 2, "event 2 has been changed"),
        ("DELETE FROM events", 2, "event 2 is missing"),
        ("DELETE FROM events", 3, "it should end at event 3, and does not"),
        ("UPDATE blobs SET content = salt", 1, "the text of event 1 has been changed"),
        ("DELETE FROM blobs", 3, "the text of event 3 has been changed"),
    ] {
        let log = LogId::run(&new_run(&store, &["a", "b", "c"].map(event_with)).await.run);
        execute(&store, &format!("{change} WHERE log = '{log}' AND seq = {seq}")).await;
        assert_eq!(store.verify(&log).await.unwrap(), Err(fault.into()));
    }

    let one = new_run(&store, &[event_with("a")]).await.run;
    let other = new_run(&store, &[event_with("b")]).await.run;
    let swap = format!("(body, hash) = (SELECT body, hash FROM events WHERE log = 'run/{other}')");
    execute(&store, &format!("UPDATE events SET {swap} WHERE log = 'run/{one}'")).await;
    assert_eq!(
        store.verify(&LogId::run(&one)).await.unwrap(),
        Err("event 1 does not follow from the one before".into())
    );
}

async fn erased_text_is_gone_and_the_chain_verifies(database: TestDatabase) {
    let store = database.open().await;
    let log = LogId::run(&new_run(&store, &["first-secret, second-secret", "clean"].map(event_with)).await.run);
    let mut tx = store.begin().await.unwrap();
    tx.enqueue(Queue::Outbox, &address(1), "", &event_with("first-secret")).await.unwrap();
    tx.commit().await.unwrap();

    assert_eq!(store.redact("first-secret").await.unwrap().texts, 2);
    assert_eq!(store.redact("second-secret").await.unwrap().logs, std::slice::from_ref(&log));

    assert_eq!(store.events::<Event>(&log).await.unwrap(), ["[redacted], [redacted]", "clean"].map(event_with));
    let job = store.claim_job(Queue::Outbox, FORGE).await.unwrap().unwrap();
    assert_eq!(job.payload::<Event>().unwrap(), event_with("[redacted]"));
    assert_eq!(store.verify(&log).await.unwrap(), Ok(2));
    assert_eq!(store.verify(&LogId::installation()).await.unwrap(), Ok(2));
}

async fn the_rows_of_each_schema_survive_migration_and_backup(database: TestDatabase) {
    let store = database.open().await;
    // Opening has applied every migration, so the database is emptied first.
    let tables = backup::TABLES.iter().map(|(name, _)| *name);
    for table in tables.chain(["chunk_words"]).chain(DERIVED_TABLES).chain(TRANSIENT_TABLES) {
        execute(&store, &format!("DROP TABLE IF EXISTS {table}")).await;
    }

    for (applied, sample) in (1..).zip(SAMPLES) {
        store.migrate(&migrate::MIGRATIONS[..applied]).await.unwrap();
        for line in sample.lines() {
            let line: Value = serde_json::from_str(line).unwrap();
            insert(&store, line["table"].as_str().unwrap(), line["row"].as_object().unwrap()).await;
        }

        let mut backup = Vec::new();
        store.back_up(&mut backup, Vec::new()).await.unwrap();
        let elsewhere = TestDatabase::sqlite();
        let copy =
            Store::open_as_it_is(elsewhere.folder.path(), None, Scrubber::new([]), Duration::ZERO).await.unwrap();
        copy.restore(&mut backup.as_slice(), &SecretKey::new(None, "".as_ref()), true).await.unwrap();
        let runs = copy.runs().await.unwrap();
        assert!(runs.len() > 1);
        // The column is from the last migration, so the restore has brought the schema up to date.
        assert_eq!(count_rows(&copy, "runs WHERE name IS NULL").await, runs.len());
        for summary in runs {
            let log = LogId::run(&summary.run);
            assert_eq!(copy.events::<Event>(&log).await.unwrap(), store.events::<Event>(&log).await.unwrap());
        }
    }

    for log in store.logs().await.unwrap() {
        assert!(store.verify(&log).await.unwrap().is_ok(), "{log}");
    }
    let runs = store.runs().await.unwrap();
    assert!(runs.iter().any(|run| run.status == RunStatus::Waiting) && runs.iter().any(|run| run.pull.is_some()));
    for summary in runs {
        let run = Run::fold(store.events(&LogId::run(&summary.run)).await.unwrap()).unwrap();
        assert_eq!(run.summary(), summary);
    }
    assert_eq!(store.catalog().await.unwrap()[0].offer.as_ref().unwrap().figures.context_tokens, Some(8192));
    assert_eq!(count_rows(&store, "unmetered").await, store.runs().await.unwrap().len());
}

async fn count_rows(store: &Store, from: &str) -> usize {
    query(AssertSqlSafe(format!("SELECT 1 FROM {from}"))).fetch_all(&store.reader).await.unwrap().len()
}

/// Bytes are written `{"utf8": ...}` or `{"hex": ...}`.
async fn insert(store: &Store, table: &str, row: &Map<String, Value>) {
    let columns = row.keys().cloned().collect::<Vec<_>>().join(", ");
    let parameters = (1..=row.len()).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ");
    let insert = query(AssertSqlSafe(format!("INSERT INTO {table} ({columns}) VALUES ({parameters})")));
    let insert = row.values().fold(insert, |insert, value| match value {
        Value::String(text) => insert.bind(text.clone()),
        Value::Number(number) => insert.bind(number.as_i64().unwrap()),
        bytes => match bytes["utf8"].as_str() {
            Some(text) => insert.bind(text.as_bytes().to_vec()),
            None => insert.bind(hex::decode(bytes["hex"].as_str().unwrap()).unwrap()),
        },
    });
    insert.execute(&store.writer).await.unwrap();
}

async fn a_newer_schema_is_refused(database: TestDatabase) {
    let (store, _) = tokio::join!(database.open(), database.open());
    execute(&store, "INSERT INTO migrations (version) VALUES (1000)").await;
    assert!(matches!(database.open_with(Duration::ZERO).await, Err(StoreError::Newer(_))));
}

async fn credentials_open_only_with_their_key(database: TestDatabase) {
    let store = database.open().await;
    let key = |given: Option<&str>| SecretKey::new(given.map(Into::into), database.folder.path());
    store.seal(Credential::Forge("a"), &"in the file's key", &key(None)).await.unwrap();
    store.seal(Credential::Forge("b"), &"in the given key", &key(Some("given"))).await.unwrap();
    assert!(store.seal(Credential::Forge("a"), &"another", &key(None)).await.is_err());

    let open = async |name, given| {
        store.unseal::<String>(Credential::Forge(name), &key(given)).await.map_err(|error| error.to_string())
    };
    assert_eq!(open("a", None).await, Ok(Some("in the file's key".into())));
    assert_eq!(open("b", Some("given\r\n")).await, Ok(Some("in the given key".into())));
    assert_eq!(open("c", None).await, Ok(None));
    assert!(open("b", None).await.is_err_and(|error| error.contains("FORGECREW_SECRET_KEY")));
    execute(&store, "UPDATE credentials SET name = 'forge/c' WHERE name = 'forge/a'").await;
    assert!(open("c", None).await.is_err(), "what was sealed for one forge opens for another");
}

#[tokio::test]
async fn a_table_is_backed_up_unless_it_can_be_done_without() {
    let database = TestDatabase::sqlite();
    let select = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'chunk_words%' ORDER BY 1";
    let all: Vec<String> = sqlx::query_scalar(select).fetch_all(&database.open().await.reader).await.unwrap();
    let backed_up = backup::TABLES.iter().map(|(name, _)| *name);
    let mut known: Vec<_> =
        backed_up.chain(DERIVED_TABLES).chain(TRANSIENT_TABLES).chain(["sqlite_sequence"]).collect();
    known.sort();
    assert_eq!(all, known);
}
