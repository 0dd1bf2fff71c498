//! Leases and inboxes.

use futures_util::future::join_all;

use super::*;
use forgecrew_domain::run::Input;

impl Store {
    async fn commit(&self, lease: &Lease, batch: Batch<Event>, summary: &RunSummary, release: Release) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.store_batch(lease, batch, summary, release).await?;
        tx.commit().await
    }
}

on_both!(
    each_run_has_one_holder,
    an_expired_lease_can_commit_nothing,
    a_dead_holders_run_is_free_at_once_and_a_live_ones_is_not,
    mail_is_never_slept_through,
    a_child_is_listed_before_its_first_step,
);

async fn claim(store: &Store) -> Option<Lease> {
    store.claim(Which::Forge(FORGE)).await.unwrap()
}

async fn send(store: &Store, run: &RunId) {
    let mut tx = store.begin().await.unwrap();
    tx.send(run, &Input::Stop { by: "dev".into() }).await.unwrap();
    tx.commit().await.unwrap();
}

async fn each_run_has_one_holder(database: TestDatabase) {
    let stores = [database.open().await, database.open().await, database.open().await];
    let mut runs = Vec::new();
    for _ in 0..12 {
        runs.push(new_run(&stores[0], &[event_with("start")]).await.run);
    }

    let leases = join_all(stores.iter().cycle().take(24).map(claim)).await;

    let mut held: Vec<_> = leases.iter().flatten().map(|lease| lease.run().clone()).collect();
    held.sort();
    runs.sort();
    assert_eq!(held, runs);
}

async fn an_expired_lease_can_commit_nothing(database: TestDatabase) {
    let slow = database.open_with(Duration::ZERO).await.unwrap();
    let other = database.open().await;
    let summary = new_run(&slow, &[event_with("start")]).await;
    let old = claim(&slow).await.unwrap();
    let new = claim(&other).await.unwrap();
    assert!(new.is_orphaned() && !old.is_orphaned());

    let batch = |text| Batch { events: vec![event_with(text)], packs: vec![text.into()], ..Batch::default() };
    assert!(matches!(slow.commit(&old, batch("old"), &summary, Release::Keep).await, Err(StoreError::LeaseLost)));
    assert!(matches!(slow.renew(&old).await, Err(StoreError::LeaseLost)));
    other.commit(&new, batch("new"), &summary, Release::UntilMail).await.unwrap();
    assert!(matches!(other.commit(&new, batch("late"), &summary, Release::Keep).await, Err(StoreError::LeaseLost)));

    assert_eq!(other.events::<Event>(&LogId::run(&summary.run)).await.unwrap(), ["start", "new"].map(event_with));
    assert_eq!(other.packs(&summary.run).await.unwrap(), [b"new"]);
}

async fn a_dead_holders_run_is_free_at_once_and_a_live_ones_is_not(database: TestDatabase) {
    let first = database.open().await;
    let second = database.open().await;
    new_run(&first, &[event_with("start")]).await;
    claim(&first).await.unwrap();

    second.reap().await.unwrap();
    assert!(claim(&second).await.is_none());

    drop(first);
    second.reap().await.unwrap();
    assert!(claim(&second).await.unwrap().is_orphaned());
}

async fn mail_is_never_slept_through(database: TestDatabase) {
    let worker = database.open().await;
    let web = database.open().await;
    let summary = new_run(&worker, &[event_with("start")]).await;
    for _ in 0..30 {
        let lease = claim(&worker).await.expect("the run sleeps although it has mail");
        let read = worker.inbox(&summary.run).await.unwrap().iter().map(|mail| mail.id).collect();
        let going_to_wait = worker.commit(&lease, Batch { read, ..Batch::default() }, &summary, Release::UntilMail);
        tokio::join!(going_to_wait, send(&web, &summary.run)).0.unwrap();
        assert_eq!(worker.inbox(&summary.run).await.unwrap().len(), 1);
    }

    let lease = claim(&worker).await.unwrap();
    let read = vec![worker.inbox(&summary.run).await.unwrap()[0].id];
    worker.commit(&lease, Batch { read, ..Batch::default() }, &summary, Release::UntilMail).await.unwrap();
    assert!(claim(&worker).await.is_none());
}

async fn a_child_is_listed_before_its_first_step(database: TestDatabase) {
    let store = database.open().await;
    let plan = new_run(&store, &[event_with("start")]).await;
    let lease = claim(&store).await.unwrap();
    let child = RunSummary { run: RunId::new("child"), ..plan.clone() };

    let batch = Batch { children: vec![(child.clone(), outline(), vec![event_with("start")])], ..Batch::default() };
    store.commit(&lease, batch, &plan, Release::Keep).await.unwrap();

    let visibility = Visibility::Only(vec![plan.repo.to_string()]);
    let listed = store.listed(&visibility, &Filter::default(), 10).await.unwrap();
    let listed: Vec<_> = listed.iter().map(|run| (&run.summary, run.name.as_str())).collect();
    assert_eq!(listed, [(&child, "owner/app"), (&plan, "owner/app")]);
}
