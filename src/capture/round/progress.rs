//! Shows how far a snapshot is: as a bar on a terminal, and else as log lines.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressStyle};
use tracing::info;

use crate::catalog::TableName;

const LOG_EVERY: Duration = Duration::from_secs(5);
const BAR: &str =
    "{bar:30} {human_pos} of about {human_len} rows, {per_sec:0}, {eta} left  {wide_msg}";

/// The bars of all connectors in the process.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub struct Progress {
    bar: ProgressBar,
    began: Instant,
    logged_at: Instant,
    /// Rows from before this run.
    earlier: u64,
}

impl Progress {
    pub fn start(tables: usize, earlier: u64, estimate: u64) -> Self {
        info!(
            "Snapshot: {tables} table(s) with about {} rows to read.",
            HumanCount(estimate.saturating_sub(earlier))
        );
        let style =
            ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = BARS.add(
            ProgressBar::new(estimate)
                .with_style(style)
                .with_position(earlier),
        );
        Self {
            bar,
            began: Instant::now(),
            logged_at: Instant::now(),
            earlier,
        }
    }

    pub fn advance(&mut self, table: &TableName, rows: u64) {
        let done = self.bar.position() + rows;
        let total = self.bar.length().unwrap_or(0).max(done);
        self.bar.set_length(total);
        self.bar
            .set_message(table.to_string().escape_debug().to_string());
        self.bar.set_position(done);
        if self.bar.is_hidden() && self.logged_at.elapsed() >= LOG_EVERY {
            self.logged_at = Instant::now();
            let left = Duration::from_secs((total - done) / self.rate().max(1));
            info!(
                "Snapshot: {} of about {} rows, {} rows/s, {} left, now at {table}.",
                HumanCount(done),
                HumanCount(total),
                HumanCount(self.rate()),
                HumanDuration(left)
            );
        }
    }

    pub fn finish(self) {
        self.bar.finish_and_clear();
        info!(
            "Snapshot complete: {} rows, {} rows/s.",
            HumanCount(self.bar.position()),
            HumanCount(self.rate())
        );
    }

    fn rate(&self) -> u64 {
        ((self.bar.position() - self.earlier) as f64 / self.began.elapsed().as_secs_f64()) as u64
    }
}
