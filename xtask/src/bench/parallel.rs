//! Gives each target a core of its own.

use std::thread;

use anyhow::Result;

/// Does `work` on all the items at once, if there is a core for each. The results are in order.
pub(super) fn side_by_side<T: Send, R: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if thread::available_parallelism()?.get() < items.len() {
        return items.into_iter().map(work).collect();
    }
    thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().expect("the work does not panic")).collect()
    })
}
