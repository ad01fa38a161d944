//! What `--stats` shows: the time of each step, and the counters that passes keep.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Totals over all functions and threads. It prints as a table.
#[derive(Debug, Default)]
pub struct Statistics(Mutex<Totals>);

#[derive(Debug, Default)]
struct Totals {
    /// In the order that each step first ended.
    times: Vec<(&'static str, Duration)>,
    counts: BTreeMap<&'static str, usize>,
}

impl Statistics {
    pub fn count(&self, name: &'static str, amount: usize) {
        *self.totals().counts.entry(name).or_default() += amount;
    }

    /// Does `work`, and times it as the step `name` if there are `statistics`.
    pub fn timed<R>(statistics: Option<&Self>, name: &'static str, work: impl FnOnce() -> R) -> R {
        let Some(statistics) = statistics else { return work() };
        let start = Instant::now();
        let result = work();
        let time = start.elapsed();
        let times = &mut statistics.totals().times;
        match times.iter_mut().find(|(step, _)| *step == name) {
            Some((_, total)) => *total += time,
            None => times.push((name, time)),
        }
        result
    }

    fn totals(&self) -> MutexGuard<'_, Totals> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let totals = self.totals();
        for (step, time) in &totals.times {
            writeln!(f, "{:>10.1} ms  {step}", time.as_secs_f64() * 1000.0)?;
        }
        totals.counts.iter().try_for_each(|(name, count)| writeln!(f, "{count:>10}     {name}"))
    }
}
