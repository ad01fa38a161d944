//! What `--stats` shows: the time of each step, the counters that passes keep, and how available
//! variables are.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use cranelift_entity::SecondaryMap;
use varloc_source::ScopeId;

/// Totals over all functions and threads. It prints as a table.
#[derive(Debug, Default)]
pub struct Statistics {
    totals: Mutex<Totals>,
    /// How many variables each scope of the module declares.
    pub(crate) variable_counts: OnceLock<SecondaryMap<ScopeId, usize>>,
}

/// Whether a variable has a location at some address, and if not, why.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    Located,
    EntryValue,
    #[default]
    NotComputed,
    Popped,
    Overwritten,
    DestroyedByCall,
    LostOnAnotherPath,
    NoFrame,
    PartlyInIr,
    NotInIr,
}

impl Availability {
    pub const ALL: [(Availability, &str); 10] = [
        (Self::Located, "located"),
        (Self::EntryValue, "located if the caller knows it"),
        (Self::NotComputed, "lost: not computed yet, or at all"),
        (Self::Popped, "lost: popped from the operand stack"),
        (Self::Overwritten, "lost: overwritten"),
        (Self::DestroyedByCall, "lost: destroyed by a call"),
        (Self::LostOnAnotherPath, "lost: not in one place on every path"),
        (Self::NoFrame, "lost: in a frame that is not there"),
        (Self::PartlyInIr, "the IR has only some pieces"),
        (Self::NotInIr, "the IR has no value"),
    ];
}

#[derive(Debug, Default)]
struct Totals {
    /// In the order that each step first ended.
    times: Vec<(&'static str, Duration)>,
    counts: BTreeMap<&'static str, usize>,
    /// Variables times bytes of their scopes, by [`Availability`].
    availability: [u64; Availability::ALL.len()],
}

impl Statistics {
    pub fn count(&self, name: &'static str, amount: usize) {
        *self.totals().counts.entry(name).or_default() += amount;
    }

    pub fn add_availability(&self, amounts: [u64; Availability::ALL.len()]) {
        self.totals()
            .availability
            .iter_mut()
            .zip(amounts)
            .for_each(|(total, amount)| *total += amount);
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
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let totals = self.totals();
        for (step, time) in &totals.times {
            writeln!(f, "{:>10.1} ms  {step}", time.as_secs_f64() * 1000.0)?;
        }
        for (name, count) in &totals.counts {
            writeln!(f, "{count:>10}     {name}")?;
        }
        let sum = |amounts: &[u64]| amounts.iter().sum::<u64>() as f64;
        let whole = sum(&totals.availability);
        if whole == 0.0 {
            return Ok(());
        }
        let in_ir = sum(&totals.availability[..Availability::PartlyInIr as usize]);
        writeln!(
            f,
            "{:>10.1} %   of variables' scopes has a value in the IR",
            100.0 * in_ir / whole
        )?;
        for ((_, meaning), &amount) in Availability::ALL.iter().zip(&totals.availability) {
            writeln!(f, "{:>10.1} %     {meaning}", 100.0 * amount as f64 / whole)?;
        }
        Ok(())
    }
}
