//! Stores deliveries. Those that come while one transaction is on its way to the disk share the next.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use sqlx::{query, query_as};
use tokio::sync::oneshot;

use super::{Address, Queue, Result, Store, TxPriority, word};

pub struct Delivery<'a, T> {
    pub from: Address,
    /// Equal for two reports of one event.
    pub key: String,
    /// It could do no harm if it came again, and so need not be known for ever.
    pub is_fleeting: bool,
    pub event: &'a T,
}

/// Forge, key, whether it is fleeting, repository, thread and payload.
type Row = [String; 6];

#[derive(Default)]
pub(crate) struct Intake {
    waiting: Mutex<Vec<Waiting>>,
    /// Whoever has it writes for all who wait.
    turn: tokio::sync::Mutex<()>,
}

struct Waiting {
    rows: Arc<[Row]>,
    stored: oneshot::Sender<()>,
}

impl Store {
    /// Queues those that have not been here before. Once this returns, they are on disk.
    pub async fn take_in<T: Serialize>(&self, deliveries: Vec<Delivery<'_, T>>) -> Result<()> {
        let row = |Delivery { from: Address { repo, thread }, key, is_fleeting, event }: Delivery<T>| {
            [
                repo.forge,
                key,
                is_fleeting.to_string(),
                repo.id.to_string(),
                word(thread),
                self.scrubbed_value(event).to_string(),
            ]
        };
        let rows: Arc<[Row]> = deliveries.into_iter().map(row).collect();
        let waiting = || self.intake.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let (stored, mut is_stored) = oneshot::channel();
            waiting().push(Waiting { rows: rows.clone(), stored });
            tokio::select! {
                biased;
                // An error means that whoever took them along has failed, or has been dropped.
                outcome = &mut is_stored => if outcome.is_ok() { return Ok(()) },
                _turn = self.intake.turn.lock() => match is_stored.try_recv() {
                    Ok(()) => return Ok(()),
                    Err(oneshot::error::TryRecvError::Closed) => {}
                    Err(oneshot::error::TryRecvError::Empty) => {
                        let mut tx = self.begin_as(TxPriority::Delivery).await?;
                        let all = std::mem::take(&mut *waiting());
                        tx.queue_new(all.iter().flat_map(|it| it.rows.iter()).collect()).await?;
                        tx.commit().await?;
                        all.into_iter().for_each(|it| it.stored.send(()).unwrap_or_default());
                        return Ok(());
                    }
                },
            }
        }
    }
}

impl super::Tx<'_> {
    async fn queue_new(&mut self, mut rows: Vec<&Row>) -> Result<()> {
        let dialect = self.store.dialect;
        // In one order, or two replicas could deadlock.
        let see = "INSERT INTO seen (forge, key, fleeting)
            SELECT value ->> 0, value ->> 1, CASE WHEN value ->> 2 = $1 THEN {now} END FROM {rows} WHERE true ORDER BY 1, 2
            ON CONFLICT DO NOTHING RETURNING forge, key";
        let keys = serde_json::to_string(&rows.iter().map(|row| &row[..3]).collect::<Vec<_>>())?;
        let new: Vec<(String, String)> =
            query_as(dialect.sql(see)).bind("true").bind(keys).fetch_all(&mut *self.sql).await?;
        let mut new: HashSet<_> = new.iter().map(|(forge, key)| (forge, key)).collect();
        rows.retain(|[forge, key, ..]| new.remove(&(forge, key)));

        let enqueue = "INSERT INTO jobs (queue, forge, key, repo, thread, payload, due, stored)
            SELECT $1, value ->> 0, value ->> 1, value ->> 3, value ->> 4, {row_payload}, {now}, {now} FROM {rows}";
        query(dialect.sql(enqueue))
            .bind(word(Queue::Deliveries))
            .bind(serde_json::to_string(&rows)?)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }
}
