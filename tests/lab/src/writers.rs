//! Background writers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fastrand::Rng;
use mysql_async::Error;

use crate::{Database, PATIENCE, seeded, wait_for};

const DEADLOCK: u16 = 1213;

/// Sessions that each run one transaction after another, until dropped or for ten minutes.
pub struct Writers {
    threads: Vec<JoinHandle<()>>,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    begun: AtomicU64,
    committed: AtomicU64,
    stop: AtomicBool,
}

impl Writers {
    /// `script` makes a transaction's SQL, given a number that no other transaction has. Each
    /// writer rests for `pause` after each, which sets the load.
    pub fn start(
        database: &Database,
        writers: usize,
        pause: Duration,
        script: fn(&mut Rng, u64) -> String,
    ) -> Writers {
        let (progress, mut seeds, began) =
            (Arc::new(Progress::default()), seeded(), Instant::now());
        let spawn = |_| {
            let (mut session, mut random, progress) =
                (database.session(), seeds.fork(), progress.clone());
            thread::spawn(move || {
                while !progress.stop.load(Relaxed) && began.elapsed() < PATIENCE * 5 {
                    let sql = script(&mut random, progress.begun.fetch_add(1, Relaxed) + 1);
                    match session.try_run(&sql) {
                        Ok(()) => drop(progress.committed.fetch_add(1, Relaxed)),
                        Err(Error::Server(error)) if error.code == DEADLOCK => {}
                        Err(error) => panic!("{error}\nin: {sql}"),
                    }
                    thread::sleep(pause);
                }
            })
        };
        Writers {
            threads: (0..writers).map(spawn).collect(),
            progress,
        }
    }

    /// Waits until this many more transactions have committed.
    #[track_caller]
    pub fn wait_for_more(&self, transactions: u64) {
        let goal = self.progress.committed.load(Relaxed) + transactions;
        wait_for("the writers", || {
            self.progress.committed.load(Relaxed) >= goal
        });
    }
}

impl Drop for Writers {
    fn drop(&mut self) {
        self.progress.stop.store(true, Relaxed);
        let failed = self
            .threads
            .drain(..)
            .filter_map(|thread| thread.join().err())
            .count();
        assert!(failed == 0 || thread::panicking(), "a writer failed");
    }
}
