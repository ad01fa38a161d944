//! Ctrl-C, `SIGTERM` and `SIGHUP`: varloc ends its child, removes its folders, and dies of the signal.
//!
//! A thread waits for those signals from the moment that there is something to tidy up.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use shared_child::SharedChild;

/// What a signal would leave behind. Anything here may have gone already.
pub struct Leftovers {
    pub child: Option<Arc<SharedChild>>,
    pub folders: Vec<PathBuf>,
}

static LEFTOVERS: Mutex<Leftovers> = Mutex::new(Leftovers { child: None, folders: Vec::new() });

/// Makes signals wait until the result is dropped, so that a thing is made and listed in one step.
pub fn hold_off() -> MutexGuard<'static, Leftovers> {
    #[cfg(unix)]
    unix::watch();
    end_if_signalled();
    leftovers()
}

/// Acts on a signal that has come, in case the waiting thread has not yet done so.
pub fn end_if_signalled() {
    #[cfg(unix)]
    unix::end_if_signalled();
}

fn leftovers() -> MutexGuard<'static, Leftovers> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
mod unix {
    use std::ffi::c_int;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::sync::{Arc, LazyLock, Once};
    use std::{fs, io, process, thread};

    use shared_child::unix::SharedChildExt;
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;
    use signal_hook::{flag, low_level};

    /// The number of the signal that has come, or 0.
    static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

    pub fn watch() {
        static ONCE: Once = Once::new();
        // Without the thread, a signal keeps its usual effect, and the work is still worth doing.
        ONCE.call_once(|| drop(start_watching()));
    }

    fn start_watching() -> io::Result<()> {
        let ignored = ignored_signals()?;
        let mut signals = Signals::new::<_, c_int>([])?;
        let handle = signals.handle();
        thread::Builder::new().spawn(move || signals.forever().next().map(|signal| end(signal)))?;
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            if ignored & (1 << (signal - 1)) == 0 {
                handle.add_signal(signal)?;
                flag::register_usize(signal, Arc::clone(&SIGNAL), signal as usize)?;
            }
        }
        Ok(())
    }

    /// A bit for each signal that must stay ignored, as under `nohup`. Only Linux tells this to safe code.
    fn ignored_signals() -> io::Result<u128> {
        let status = fs::read_to_string("/proc/self/status")?;
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        u128::from_str_radix(mask.unwrap_or_default().trim(), 16).map_err(io::Error::other)
    }

    pub fn end_if_signalled() {
        match SIGNAL.load(Ordering::SeqCst) {
            0 => {}
            signal => end(signal as c_int),
        }
    }

    fn end(signal: c_int) -> ! {
        // The lock is never released, so no other thread makes anything more.
        let leftovers = super::leftovers();
        if let Some(child) = &leftovers.child {
            // The child may have files of its own to remove, and may still be writing in our folders.
            let _ = child.send_signal(signal).and_then(|()| child.wait());
        }
        for folder in &leftovers.folders {
            let _ = fs::remove_dir_all(folder);
        }
        let _ = low_level::emulate_default_handler(signal);
        process::exit(128 + signal)
    }
}
