//! Tells when every record sent before some moment has been acknowledged.
//!
//! Partitions acknowledge out of order, so the newest acknowledgement proves nothing about older
//! records. Records are therefore counted in two lanes by turns. A barrier closes the current
//! lane, and passes when that lane's acknowledged bytes equal its sent bytes. A record that
//! fails is never counted, so no barrier behind it ever passes.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tracing::warn;

const WARN_EVERY: Duration = Duration::from_secs(10);

/// The checkpoint's own records, which no barrier waits for.
pub const JOURNAL_LANE: usize = 2;

/// Bytes acknowledged so far.
#[derive(Default)]
pub struct Ledger {
    pub lanes: [Counter; 3],
    /// Both lanes of changes together.
    pub changes: Counter,
}

/// Has one waiter at a time.
#[derive(Default)]
pub struct Counter {
    value: AtomicU64,
    awaited: AtomicU64,
    reached: Notify,
}

/// Travels with a record in place of a pointer: its lane and its weight in bytes.
#[derive(Clone, Copy)]
pub struct Ticket(pub usize);

pub struct Barrier(Option<(Arc<Ledger>, usize, u64)>);

impl Ticket {
    pub fn new(lane: usize, bytes: usize) -> Self {
        Self(bytes << 2 | lane)
    }

    pub fn lane(self) -> usize {
        (self.0 & 3).min(JOURNAL_LANE)
    }
}

impl Ledger {
    pub fn acknowledge(&self, ticket: Ticket) {
        let bytes = (ticket.0 >> 2) as u64;
        self.lanes[ticket.lane()].add(bytes);
        if ticket.lane() != JOURNAL_LANE {
            self.changes.add(bytes);
        }
    }
}

impl Counter {
    pub fn get(&self) -> u64 {
        self.value.load(SeqCst)
    }

    fn add(&self, bytes: u64) {
        let before = self.value.fetch_add(bytes, SeqCst);
        if (before + 1..=before + bytes).contains(&self.awaited.load(SeqCst)) {
            self.reached.notify_one();
        }
    }

    /// The producer retries for ever, so a long wait is the only sign of an outage.
    pub async fn reach(&self, target: u64) {
        self.awaited.store(target, SeqCst);
        let began = Instant::now();
        while self.get() < target {
            if tokio::time::timeout(WARN_EVERY, self.reached.notified())
                .await
                .is_err()
            {
                warn!(
                    "Waiting {} s for Kafka to acknowledge. Nothing is lost meanwhile.",
                    began.elapsed().as_secs()
                );
            }
        }
    }
}

impl Barrier {
    pub const PASSED: Self = Self(None);

    pub(super) fn new(ledger: Arc<Ledger>, lane: usize, sent: u64) -> Self {
        Self(Some((ledger, lane, sent)))
    }

    pub async fn passed(self) {
        if let Some((ledger, lane, sent)) = self.0 {
            ledger.lanes[lane].reach(sent).await;
        }
    }
}
