//! WebAssembly in wasmtime, through its guest debugging.

pub mod access;
pub mod code;
pub mod frame;
pub mod host;
mod output;
mod puppet;
mod stopped;

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use anyhow::Result;
use wasmtime::{Config, DebugEvent, DebugHandler, Engine, OptLevel, RegallocAlgorithm};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;

use self::host::{Exit, Loaded, StoreContext};
pub(super) use self::puppet::Instance;
use self::stopped::{Paused, Stops};
use super::{Death, Ending, Observer, Plan, Then};
use crate::image::Image;

struct Debugger<O> {
    observer: O,
    stops: Option<Stops>,
    /// In epochs, which are seconds.
    patience: Option<u64>,
    /// What the observer last said.
    verdict: Result<Then>,
}

struct Handler<O>(Arc<Mutex<Debugger<O>>>);

impl<O> Clone for Handler<O> {
    fn clone(&self) -> Self {
        Handler(Arc::clone(&self.0))
    }
}

impl<O: Observer> DebugHandler for Handler<O> {
    type Data = WasiP1Ctx;

    fn handle(
        &self,
        mut store: StoreContext<'_>,
        event: DebugEvent<'_>,
    ) -> impl Future<Output = ()> + Send {
        let debugger = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let (DebugEvent::Breakpoint, Some(stops)) = (event, &mut debugger.stops) {
            if let Some(mut paused) = Paused::at_stop(&mut store, stops) {
                debugger.verdict = debugger.observer.stopped(&mut paused);
            }
            if let Some(seconds) = debugger.patience {
                store.set_epoch_deadline(seconds);
            }
        }
        let resume = matches!(debugger.verdict, Ok(Then::Resume));
        std::future::poll_fn(move |_| if resume { Poll::Ready(()) } else { Poll::Pending })
    }
}

pub(super) fn run<O: Observer>(
    image: &Arc<Image>,
    plan: &Plan,
    observer: O,
) -> Result<(O, Ending)> {
    let mut config = config();
    config.guest_debug(plan.has_stops()).epoch_interruption(plan.patience.is_some());
    let (mut loaded, streams) = load(&config, image, plan)?;

    let patience = plan.patience.map(|patience| patience.as_secs() + 1);
    let _clock = patience.map(|seconds| {
        loaded.store.set_epoch_deadline(seconds);
        count_seconds(loaded.store.engine().clone())
    });
    let stops = plan.has_stops().then(|| Stops::new(Arc::clone(image), &mut loaded, plan));
    let stops = stops.transpose()?;
    let debugger = Debugger { observer, stops, patience, verdict: Ok(Then::Resume) };
    let debugger = Arc::new(Mutex::new(debugger));
    if plan.has_stops() {
        loaded.store.set_debug_handler(Handler(Arc::clone(&debugger)));
    }

    let exit = until_pending(loaded.start());
    drop(loaded);
    let debugger = Arc::into_inner(debugger).expect("the handler went with the store");
    let debugger = debugger.into_inner().unwrap_or_else(PoisonError::into_inner);
    debugger.verdict?;
    let exit = exit.unwrap_or_else(|| Ok(Exit::Died(Death::of("killed"))))?;
    Ok((debugger.observer, streams.ending(exit)))
}

/// These runs are short, so compiling is most of their time.
fn config() -> Config {
    let mut config = host::config();
    config.cranelift_opt_level(OptLevel::None);
    config.cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    config
}

fn load(config: &Config, image: &Image, plan: &Plan) -> Result<(Loaded, Streams)> {
    let [output, errors] = [(); 2].map(|()| MemoryOutputPipe::new(usize::MAX));
    let mut wasi = host::wasi(&plan.world)?;
    wasi.stdout(output.clone()).stderr(errors.clone()).arg("program").args(&plan.arguments);
    Ok((Loaded::new(config, image, wasi)?, Streams { output, errors }))
}

/// What a program writes.
struct Streams {
    output: MemoryOutputPipe,
    errors: MemoryOutputPipe,
}

impl Streams {
    fn ending(&self, exit: Exit) -> Ending {
        let status = match exit {
            Exit::Status(status) => Ok(status),
            Exit::Returned(_) => Ok(0),
            Exit::Died(death) => Err(death),
        };
        let [output, errors] = [&self.output, &self.errors].map(|pipe| pipe.contents().to_vec());
        Ending { status, output, errors }
    }
}

/// Starts a new epoch every second, until the result is dropped.
fn count_seconds(engine: Engine) -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        while receiver.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
            engine.increment_epoch();
        }
    });
    sender
}

/// Runs `future` until it waits with no wish to be woken. WASI is synchronous here, so that happens
/// only when a handler wants the run ended, which dropping the future does. wasmtime itself yields as
/// it collects exceptions, but asks to go on.
pub fn until_pending<T>(future: impl Future<Output = T>) -> Option<T> {
    struct Woken(AtomicBool);

    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let woken = Arc::new(Woken(AtomicBool::new(true)));
    let (waker, mut future) = (Waker::from(Arc::clone(&woken)), pin!(future));
    while woken.0.swap(false, Ordering::Relaxed) {
        if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(result);
        }
    }
    None
}
