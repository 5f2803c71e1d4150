//! Decides when batches that are not yet full are sent.
//!
//! While a partition has a request under way and a record that has waited past `linger.ms`,
//! librdkafka's broker thread spins: a fifth of all CPU time in a backlog, and more the slower the
//! broker is. So librdkafka is told to wait long, full batches leave by themselves, and the rest
//! are pushed out when capture has nothing more to add.

use std::time::Duration;

use tokio::time::Instant;

/// With this much unacknowledged, records come fast enough to fill batches.
const BUSY_BYTES: u64 = 256 << 10;
const BUSY_GAP: Duration = Duration::from_millis(20);

pub struct Pacer {
    /// The user's `linger.ms`: the least time between two pushes.
    linger: Duration,
    pushed_at: Instant,
    /// Bytes sent by the first push that is not yet acknowledged, and its time.
    awaited: (u64, Instant),
}

impl Pacer {
    pub fn new(linger: Duration) -> Self {
        let now = Instant::now();
        Self {
            linger,
            pushed_at: now,
            awaited: (0, now),
        }
    }

    /// When to push next, if at all.
    pub fn due(&self, sent: u64, acknowledged: u64) -> Option<Instant> {
        let (awaited, since) = self.awaited;
        let mut gap = self.linger;
        if sent - acknowledged > BUSY_BYTES {
            gap = gap.max(BUSY_GAP);
        }
        if acknowledged < awaited {
            gap = gap.max(patience(self.pushed_at - since));
        }
        (acknowledged < sent).then(|| self.pushed_at + gap)
    }

    pub fn pushed(&mut self, sent: u64, acknowledged: u64) {
        self.pushed_at = Instant::now();
        if acknowledged >= self.awaited.0 {
            self.awaited = (sent, self.pushed_at);
        }
    }
}

/// How long to leave a broker alone that has not answered for `silence`.
pub fn patience(silence: Duration) -> Duration {
    (silence / 2).clamp(Duration::from_millis(1), Duration::from_millis(100))
}
