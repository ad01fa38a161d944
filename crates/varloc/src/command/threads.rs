//! The threads on which a command compiles: as many of those wanted as the system allows.

use std::num::NonZeroUsize;
use std::sync::mpsc;
use std::{io, thread};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// Room for deeply nested types and scopes. Only the pages that are used cost any memory.
const STACK_BYTES: usize = 64 << 20;
const MOST_THREADS: usize = 256;
/// The least input that is worth a thread. Each has a heap of its own to fill, and spins when idle.
const BYTES_PER_THREAD: usize = 128 << 10;

/// How many threads suit `input`: at most one for each processor.
pub fn suiting(input: &[u8]) -> NonZeroUsize {
    suiting_size(input.len())
}

/// As [`suiting`], for inputs that have so many `bytes` in all.
pub fn suiting_size(bytes: usize) -> NonZeroUsize {
    let useful = NonZeroUsize::MIN.saturating_add(bytes / BYTES_PER_THREAD);
    thread::available_parallelism().map_or(NonZeroUsize::MIN, |processors| processors.min(useful))
}

/// Does `work` in a pool of at most `jobs` threads.
pub fn run<R: Send>(jobs: NonZeroUsize, work: impl FnOnce() -> R + Send) -> R {
    // A pool fails as a whole if one of its threads does, so they start first and join it later.
    let start = |_| {
        let (sender, receiver) = mpsc::channel();
        let thread = thread::Builder::new().stack_size(STACK_BYTES);
        Some((sender, thread.spawn(move || receiver.recv().map(ThreadBuilder::run)).ok()?))
    };
    let threads: Vec<_> = (0..jobs.get().min(most_threads())).map_while(start).collect();
    if threads.is_empty() {
        return run_alone(work);
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads.len()).spawn_handler(|worker| {
        threads[worker.index()].0.send(worker).map_err(|_| io::ErrorKind::BrokenPipe.into())
    });
    let result = pool.build().expect("each thread is waiting").install(work);
    // They count against the same limit as the next process does.
    threads.into_iter().for_each(|(_, thread)| drop(thread.join()));
    result
}

fn run_alone<R>(work: impl FnOnce() -> R) -> R {
    // This fails only if it has been done before.
    let _ = ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global();
    work()
}

/// Under a limit on address space, stacks get an eighth of it. The C library takes as much again for
/// the threads' heaps, and the compilation needs the rest.
fn most_threads() -> usize {
    let limits = cfg_select! {
        unix => [rlimit::Resource::AS, rlimit::Resource::DATA].map(|it| it.get_soft().ok()),
        _ => [None::<u64>],
    };
    let threads = limits.into_iter().flatten().map(|bytes| bytes / 8 / STACK_BYTES as u64);
    threads.fold(MOST_THREADS as u64, u64::min) as usize
}
