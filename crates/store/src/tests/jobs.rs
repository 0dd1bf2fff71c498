//! Deliveries and the outbox.

use futures_util::FutureExt;

use super::*;
use forgecrew_domain::write::{Post, Write};

on_both!(
    a_threads_writes_keep_their_order_and_hold_up_no_other,
    only_an_untried_comment_is_replaced,
    progress_waits_to_be_replaced_and_holds_up_nothing,
    an_event_is_new_once,
    deliveries_that_come_together_are_stored_once_and_in_order,
    repositories_take_turns,
    only_what_is_old_and_harmless_is_pruned
);

fn comment(key: &str, text: &str) -> Write {
    Write::comment(key.into(), text.into(), None)
}

async fn write(store: &Store, issue: u64, writes: &[Write]) {
    let mut tx = store.begin().await.unwrap();
    tx.write(&address(issue), writes).await.unwrap();
    tx.commit().await.unwrap();
}

async fn take(store: &Store, expected: Option<Write>) -> Option<Job> {
    let job = store.claim_job(Queue::Outbox, FORGE).await.unwrap();
    assert_eq!(job.as_ref().map(|job| job.payload().unwrap()), expected);
    job
}

async fn fail(store: &Store, job: &Job, wait: Option<Duration>) -> Result<()> {
    let mut tx = store.begin().await?;
    tx.fail(job, &format!("refused {KNOWN_SECRET}"), wait).await?;
    tx.commit().await
}

async fn a_threads_writes_keep_their_order_and_hold_up_no_other(database: TestDatabase) {
    let store = database.open().await;
    write(&store, 1, &[comment("a", ""), comment("b", "")]).await;
    write(&store, 2, &[comment("c", "")]).await;

    let first = take(&store, Some(comment("a", ""))).await.unwrap();
    take(&store, Some(comment("c", ""))).await;
    take(&store, None).await;

    fail(&store, &first, Some(Duration::ZERO)).await.unwrap();
    let again = take(&store, Some(comment("a", ""))).await.unwrap();
    assert_eq!(again.attempts, 2);
    assert!(matches!(store.begin().await.unwrap().finish(&first).await, Err(StoreError::LeaseLost)));

    fail(&store, &again, None).await.unwrap();
    take(&store, Some(comment("b", ""))).await;
    assert_eq!(store.abandoned_jobs().await.unwrap(), ["refused [redacted]"]);
}

async fn only_an_untried_comment_is_replaced(database: TestDatabase) {
    let store = database.open().await;
    write(&store, 1, &[comment("status", "1"), comment("status", "2")]).await;
    let job = take(&store, Some(comment("status", "2"))).await.unwrap();

    write(&store, 1, &[comment("status", "3")]).await;
    let mut tx = store.begin().await.unwrap();
    tx.finish(&job).await.unwrap();
    tx.commit().await.unwrap();

    take(&store, Some(comment("status", "3"))).await;
}

async fn progress_waits_to_be_replaced_and_holds_up_nothing(database: TestDatabase) {
    let store = database.open().await;
    let progress =
        |text: &str| Write::Comment(Post { key: "status".into(), text: text.into(), notify: None, can_wait: true });
    let mut tx = store.begin().await.unwrap();
    tx.write_or_hold(&address(1), &[progress("1"), comment("reply", ""), progress("2")], Duration::MAX).await.unwrap();
    tx.commit().await.unwrap();
    let reply = take(&store, Some(comment("reply", ""))).await.unwrap();
    fail(&store, &reply, None).await.unwrap();
    take(&store, None).await;

    write(&store, 1, &[comment("status", "waiting"), progress("3")]).await;

    take(&store, Some(progress("3"))).await;
}

async fn an_event_is_new_once(database: TestDatabase) {
    let stores = [database.open().await, database.open().await];
    let offer = async |store: &Store, commits| {
        let mut tx = store.begin().await.unwrap();
        let is_new = tx.is_new(FORGE, "comment/1").await.unwrap();
        if commits {
            tx.commit().await.unwrap();
        }
        is_new
    };

    assert!(offer(&stores[0], false).await);
    let (one, other) = tokio::join!(offer(&stores[0], true), offer(&stores[1], true));
    assert!(one != other);
}

async fn delivered(store: &Store) -> Vec<String> {
    let mut payloads = Vec::new();
    while let Some(job) = store.claim_job(Queue::Deliveries, FORGE).await.unwrap() {
        payloads.push(job.payload().unwrap());
        let mut tx = store.begin().await.unwrap();
        tx.finish(&job).await.unwrap();
        tx.commit().await.unwrap();
    }
    payloads
}

async fn deliveries_that_come_together_are_stored_once_and_in_order(database: TestDatabase) {
    let store = database.open().await;
    let texts: Vec<_> = (0..20).rev().map(|number| format!("{number} \0 '\\\" é")).collect();
    let offer = |number: usize| {
        store.take_in(vec![Delivery {
            from: address(1),
            key: (20 - number).to_string(),
            is_fleeting: false,
            event: &texts[number],
        }])
    };
    let mut first = Box::pin(offer(0));
    let mut others = Box::pin(futures_util::future::try_join_all((0..20).chain(0..5).map(offer)));
    // The caller that was to write for all hangs up.
    assert!((&mut first).now_or_never().is_none() && (&mut others).now_or_never().is_none());
    drop(first);
    others.await.unwrap();
    assert_eq!(delivered(&store).await, texts);
}

async fn repositories_take_turns(database: TestDatabase) {
    let store = database.open().await;
    let quiet = Address { repo: RepoKey { forge: FORGE.into(), id: RepoId::new(2) }, thread: ThreadId::Issue(1) };
    for issue in 0..Job::LANES as u64 {
        write(&store, issue, &[Write::Close]).await;
        new_run(&store, &[]).await;
    }
    let theirs = RunSummary { run: RunId::new("theirs"), repo: quiet.repo.clone(), ..new_run(&store, &[]).await };
    let mut tx = store.begin().await.unwrap();
    tx.create_run::<Event>(&theirs, &outline(), &[]).await.unwrap();
    tx.write(&quiet, &[Write::Close]).await.unwrap();
    tx.commit().await.unwrap();
    execute(&store, "UPDATE runs SET due = id").await;

    // There is one worker, which ends its first run before it claims the next.
    let first = store.claim(Which::Forge(FORGE)).await.unwrap().unwrap();
    execute(&store, "UPDATE runs SET holder = NULL, due = NULL WHERE holder IS NOT NULL").await;
    assert_ne!(*first.run(), theirs.run);
    assert_eq!(*store.claim(Which::Forge(FORGE)).await.unwrap().unwrap().run(), theirs.run);

    let mut served = Vec::new();
    while let Some(job) = store.claim_job(Queue::Outbox, FORGE).await.unwrap() {
        served.push(job.address == quiet);
    }
    assert_eq!(served, [false, false, false, false, false, false, true]);
}

async fn only_what_is_old_and_harmless_is_pruned(database: TestDatabase) {
    let store = database.open().await;
    let see = async || {
        let mut new = Vec::new();
        for (key, is_fleeting) in [("comment", false), ("check", true)] {
            store
                .take_in(vec![Delivery { from: address(1), key: key.into(), is_fleeting, event: &key }])
                .await
                .unwrap();
            new.push(delivered(&store).await == [key]);
        }
        <[bool; 2]>::try_from(new).unwrap()
    };
    see().await;
    write(&store, 1, &[Write::Close, Write::Close]).await;
    fail(&store, &take(&store, Some(Write::Close)).await.unwrap(), None).await.unwrap();

    store.prune().await.unwrap();
    assert_eq!((see().await, store.abandoned_jobs().await.unwrap().len()), ([false, false], 1));

    execute(&store, "UPDATE jobs SET stored = 0; UPDATE seen SET fleeting = fleeting - 2678400000").await;
    store.prune().await.unwrap();
    assert_eq!((see().await, store.abandoned_jobs().await.unwrap().len()), ([false, true], 0));
    take(&store, Some(Write::Close)).await;
}
