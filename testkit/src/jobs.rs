//! Runs independent checks on every core, and reports all that fail.

use std::fmt::Display;

use anyhow::{Result, ensure};
use rayon::prelude::*;

/// Runs `job` on every item, printing each failure as it happens. The results are in the items' order.
pub fn run_all<T: Display + Sync, R: Send>(
    items: &[T],
    job: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    ensure!(!items.is_empty(), "nothing is selected");
    // A pool of our own keeps what a test prints with that test.
    let pool = rayon::ThreadPoolBuilder::new().build()?;
    let attempt = |item: &T| {
        job(item).inspect_err(|error| eprintln!("FAILED {item}: {}\n", report(error))).ok()
    };
    let results: Vec<_> = pool.install(|| items.par_iter().with_max_len(1).map(attempt).collect());
    let failed: Vec<_> = items
        .iter()
        .zip(&results)
        .filter(|(_, result)| result.is_none())
        .map(|(item, _)| item.to_string())
        .collect();
    ensure!(
        failed.is_empty(),
        "{} of {} failed:\n  {}",
        failed.len(),
        items.len(),
        failed.join("\n  ")
    );
    Ok(results.into_iter().flatten().collect())
}

/// An error and its causes, the root cause first.
pub fn report(error: &anyhow::Error) -> String {
    error
        .chain()
        .rev()
        .map(|cause| cause.to_string().trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Requires two texts to be equal, and otherwise shows where they part.
pub(crate) fn ensure_same_text(expected: &str, actual: &str) -> Result<()> {
    let (mut expected, mut actual) = (expected.split('\n'), actual.split('\n'));
    for line in 1.. {
        let (expected, actual) = (expected.next(), actual.next());
        let show = |line: Option<&str>| line.unwrap_or("(the end)").to_owned();
        ensure!(
            expected == actual,
            "line {line} differs\n  expected: {}\n  actual:   {}",
            show(expected),
            show(actual)
        );
        if expected.is_none() {
            break;
        }
    }
    Ok(())
}
