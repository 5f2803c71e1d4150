//! Sets of numbers that mostly come in runs.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// Inclusive runs, in order, with a gap between any two.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Intervals(Vec<(u64, u64)>);

impl Intervals {
    pub fn insert(&mut self, run: RangeInclusive<u64>) {
        let (first, last) = run.into_inner();
        let from = self.0.partition_point(|r| r.1.saturating_add(1) < first);
        let to = self.0.partition_point(|r| r.0 <= last.saturating_add(1));
        match self.0.get_mut(from..to) {
            Some([only]) => *only = (only.0.min(first), only.1.max(last)),
            Some([low, .., high]) => {
                *low = (low.0.min(first), high.1.max(last));
                self.0.drain(from + 1..to);
            }
            _ => self.0.insert(from, (first, last)),
        }
    }

    pub fn contains(&self, number: u64) -> bool {
        let at = self.0.partition_point(|run| run.1 < number);
        self.0.get(at).is_some_and(|run| run.0 <= number)
    }

    pub fn runs(&self) -> impl Iterator<Item = RangeInclusive<u64>> {
        self.0.iter().map(|&(first, last)| first..=last)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn holds_what_a_plain_set_holds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut intervals, mut plain) = (Intervals::default(), BTreeSet::new());
            for _ in 0..12 {
                let first = random.u64(0..60);
                let run = first..=first + random.u64(0..6);
                intervals.insert(run.clone());
                plain.extend(run);
            }
            assert!(intervals.runs().flatten().eq(plain.iter().copied()));
            assert!((0..70).all(|n| intervals.contains(n) == plain.contains(&n)));
            assert!(intervals.0.windows(2).all(|pair| pair[0].1 + 1 < pair[1].0));
        }
    }
}
