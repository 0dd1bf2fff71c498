//! Stores deliveries. Those that come while one transaction is on its way to the disk share the next.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use sqlx::{query, query_as};
use tokio::sync::oneshot;
use tokio::sync::oneshot::error::TryRecvError;

use super::{Address, Queue, Result, Store, Tx, TxPriority, json_rows, to_column};
use forgecrew_plumbing::lock;

pub struct Delivery<'a, T> {
    pub from: Address,
    /// Two reports of one event have the same key.
    pub key: String,
    /// A fleeting event could do no harm if it came again, so its key need not be kept for ever.
    pub is_fleeting: bool,
    pub event: &'a T,
}

/// A delivery's forge, key, whether it is fleeting, repository, thread and payload. The queries rely on this order.
type DeliveryRow = [String; 6];

#[derive(Default)]
pub(crate) struct Intake {
    waiting: Mutex<Vec<WaitingCaller>>,
    /// The caller that holds this lock writes for all who wait.
    turn: tokio::sync::Mutex<()>,
}

struct WaitingCaller {
    rows: Arc<[DeliveryRow]>,
    stored: oneshot::Sender<()>,
}

impl Store {
    /// Queues the deliveries that have not been seen before. Once this returns, they are on disk.
    pub async fn take_in<T: Serialize>(&self, deliveries: Vec<Delivery<'_, T>>) -> Result<()> {
        let rows: Arc<[DeliveryRow]> = deliveries.into_iter().map(|delivery| self.delivery_row(delivery)).collect();
        loop {
            let (stored, mut is_stored) = oneshot::channel();
            lock(&self.intake.waiting).push(WaitingCaller { rows: rows.clone(), stored });
            // A closed channel means that the caller who took the rows along failed or was dropped, so they wait again.
            tokio::select! {
                biased;
                outcome = &mut is_stored => if outcome.is_ok() { return Ok(()) },
                _turn = self.intake.turn.lock() => match is_stored.try_recv() {
                    Ok(()) => return Ok(()),
                    Err(TryRecvError::Closed) => {}
                    Err(TryRecvError::Empty) => return self.store_waiting_deliveries().await,
                },
            }
        }
    }

    #[cfg(feature = "testing")]
    pub fn is_taking_in(&self) -> bool {
        self.intake.turn.try_lock().is_err()
    }

    fn delivery_row<T: Serialize>(&self, delivery: Delivery<'_, T>) -> DeliveryRow {
        let Delivery { from: Address { repo, thread }, key, is_fleeting, event } = delivery;
        let payload = self.scrubbed_value(event).to_string();
        [repo.forge, key, is_fleeting.to_string(), repo.id.to_string(), to_column(thread), payload]
    }

    async fn store_waiting_deliveries(&self) -> Result<()> {
        let mut tx = self.begin_as(TxPriority::Delivery).await?;
        let callers = std::mem::take(&mut *lock(&self.intake.waiting));
        tx.queue_new(callers.iter().flat_map(|caller| caller.rows.iter()).collect()).await?;
        tx.commit().await?;
        for caller in callers {
            // A caller that has gone needs no answer.
            caller.stored.send(()).ok();
        }
        Ok(())
    }
}

impl Tx<'_> {
    async fn queue_new(&mut self, mut rows: Vec<&DeliveryRow>) -> Result<()> {
        let dialect = self.store.dialect;
        // The keys are inserted in sorted order, or two replicas could deadlock.
        let mark_as_seen = "INSERT INTO seen (forge, key, fleeting)
            SELECT value ->> 0, value ->> 1, CASE WHEN value ->> 2 = $1 THEN {now} END FROM {rows} WHERE true ORDER BY 1, 2
            ON CONFLICT DO NOTHING RETURNING forge, key";
        let keys = json_rows(rows.iter().map(|row| &row[..3]));
        let new: Vec<(String, String)> =
            query_as(dialect.sql(mark_as_seen)).bind("true").bind(keys).fetch_all(&mut *self.sql).await?;
        let mut new: HashSet<_> = new.iter().map(|(forge, key)| (forge, key)).collect();
        rows.retain(|[forge, key, ..]| new.remove(&(forge, key)));

        let enqueue = "INSERT INTO jobs (queue, forge, key, repo, thread, payload, due, stored)
            SELECT $1, value ->> 0, value ->> 1, value ->> 3, value ->> 4, {row_payload}, {now}, {now} FROM {rows}";
        query(dialect.sql(enqueue))
            .bind(to_column(Queue::Deliveries))
            .bind(json_rows(rows))
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }
}
