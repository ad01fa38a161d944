//! WebAssembly in wasmtime, through its guest debugging.

pub mod code;
pub mod frame;
pub mod host;
mod puppet;
mod stopped;

use std::marker::PhantomData;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use anyhow::Result;
use wasmtime::{
    Config, DebugEvent, DebugHandler, Engine, Linker, Module, OptLevel, RegallocAlgorithm, Store,
    StoreContextMut, Trap,
};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;

pub(super) use self::puppet::Instance;
use self::stopped::{Paused, Stops};
use super::{ENDLESS, Ending, Observer, Plan, Then};
use crate::image::Image;

struct Guest<O> {
    wasi: WasiP1Ctx,
    /// Taken out during a stop, since the observer borrows the store.
    debugger: Option<Box<Debugger<O>>>,
}

struct Debugger<O> {
    observer: O,
    stops: Stops,
    /// In epochs, which are seconds.
    patience: Option<u64>,
    /// What the observer last said.
    verdict: Result<Then>,
}

struct Handler<O>(PhantomData<fn(O)>);

impl<O> Clone for Handler<O> {
    fn clone(&self) -> Self {
        Handler(PhantomData)
    }
}

impl<O: Observer> DebugHandler for Handler<O> {
    type Data = Guest<O>;

    fn handle(
        &self,
        mut store: StoreContextMut<'_, Guest<O>>,
        event: DebugEvent<'_>,
    ) -> impl Future<Output = ()> + Send {
        let mut resume = true;
        if matches!(event, DebugEvent::Breakpoint)
            && let Some(mut debugger) = store.data_mut().debugger.take()
        {
            if let Some(mut paused) = Paused::at_stop(&mut store, &mut debugger.stops) {
                debugger.verdict = debugger.observer.stopped(&mut paused);
                resume = matches!(debugger.verdict, Ok(Then::Resume));
            }
            if let Some(seconds) = debugger.patience {
                store.set_epoch_deadline(seconds);
            }
            store.data_mut().debugger = Some(debugger);
        }
        std::future::poll_fn(move |_| if resume { Poll::Ready(()) } else { Poll::Pending })
    }
}

pub(super) fn run<O: Observer>(
    image: &Arc<Image>,
    plan: &Plan,
    observer: O,
) -> Result<(O, Ending)> {
    let debugging = plan.has_stops();
    let mut config = config();
    config.guest_debug(debugging).epoch_interruption(plan.patience.is_some());
    let module = host::compile(&config, &image.bytes)?;

    let (streams, wasi) = Streams::new(plan);
    let mut store = Store::new(module.engine(), Guest { wasi, debugger: None });
    let mut linker = host::linker(&module, |guest: &mut Guest<O>| &mut guest.wasi)?;
    host::supply_imports(&mut linker, &mut store, &module)?;

    let mut stops = Stops::new(Arc::clone(image), module.clone());
    if debugging {
        store.set_debug_handler(Handler(PhantomData));
        stops.insert(&mut store, plan)?;
    }
    let patience = plan.patience.map(|patience| patience.as_secs() + 1);
    let _clock = patience.map(|seconds| {
        store.set_epoch_deadline(seconds);
        count_seconds(module.engine().clone())
    });
    let debugger = Debugger { observer, stops, patience, verdict: Ok(Then::Resume) };
    store.data_mut().debugger = Some(Box::new(debugger));

    let result = until_pending(start(&linker, &mut store, &module));
    let debugger = store.into_data().debugger.expect("every stop puts the debugger back");
    debugger.verdict?;
    Ok((debugger.observer, streams.ending(result.map_or_else(|| Err("killed".into()), status))))
}

/// These runs are short, so compiling is most of their time.
fn config() -> Config {
    let mut config = host::config();
    config.cranelift_opt_level(OptLevel::None);
    config.cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    config
}

async fn start<T: Send>(
    linker: &Linker<T>,
    store: &mut Store<T>,
    module: &Module,
) -> wasmtime::Result<()> {
    let instance = linker.instantiate_async(&mut *store, module).await?;
    instance.get_typed_func::<(), ()>(&mut *store, "_start")?.call_async(store, ()).await
}

fn status(result: wasmtime::Result<()>) -> Result<u8, String> {
    match result {
        Ok(()) => Ok(0),
        Err(error) if error.downcast_ref() == Some(&Trap::Interrupt) => Err(ENDLESS.to_owned()),
        Err(error) => host::exit_status(error).map_err(|trap| trap.to_string()),
    }
}

/// What a program writes.
struct Streams {
    output: MemoryOutputPipe,
    errors: MemoryOutputPipe,
}

impl Streams {
    fn new(plan: &Plan) -> (Streams, WasiP1Ctx) {
        let [output, errors] = [(); 2].map(|()| MemoryOutputPipe::new(usize::MAX));
        let mut wasi = WasiCtxBuilder::new();
        wasi.stdout(output.clone()).stderr(errors.clone()).arg("program").args(&plan.arguments);
        wasi.envs(&plan.environment);
        (Streams { output, errors }, wasi.build_p1())
    }

    fn ending(&self, status: Result<u8, String>) -> Ending {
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
