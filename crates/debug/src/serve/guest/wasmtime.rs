//! The program, in wasmtime on a thread of its own.
//!
//! wasmtime lends out a stopped program only inside its debug handler. So the handler reports the
//! stop, and then answers requests until it is told to go on.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use anyhow::{Context, Result};
use wasmtime::{
    AsContextMut, DebugEvent, DebugHandler, Engine, FrameHandle, Module, ModulePC, OptLevel, Trap,
    UpdateDeadline,
};
use wasmtime_wasi::p1::WasiP1Ctx;

use super::{Cause, Guest, Stop, Until};
use crate::image::Image;
use crate::machine::wasm::code::Calls;
use crate::machine::wasm::frame;
use crate::machine::wasm::host::{self, StoreContext};
use crate::machine::{Place, Unmapped, Word};
use crate::run::Program;
use crate::serve::Event;
use crate::world::Input;

/// Looks at the stopped program, whose frames are given innermost first.
type Inspection = Box<dyn FnOnce(&mut StoreContext<'_>, &[FrameHandle]) + Send>;

enum Request {
    Inspect(Inspection),
    Resume(Until),
}

/// The other threads' handle on the program.
pub struct Wasmtime {
    requests: Sender<Request>,
    engine: Engine,
    interrupted: Arc<AtomicBool>,
}

impl Wasmtime {
    /// Compiles and starts the program, which stops before its first instruction.
    pub fn start(
        program: Program,
        image: Arc<Image>,
        input: Input,
        events: Sender<Event>,
    ) -> Result<Wasmtime> {
        let mut config = host::config();
        config.guest_debug(true).epoch_interruption(true).cranelift_opt_level(OptLevel::None);
        let mut loaded = program.load(&config, &image, input)?;
        let (module, store) = (loaded.module()?, &mut loaded.store);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::Continue(1)));

        let (sender, requests) = mpsc::channel();
        let engine = store.engine().clone();
        let guest = Wasmtime { requests: sender, engine, interrupted: Arc::default() };
        let mut control = Control {
            calls: Calls::find(&image)?,
            image: Arc::clone(&image),
            module,
            until: Until::default(),
            requests,
            events: events.clone(),
            interrupted: Arc::clone(&guest.interrupted),
        };
        control.arm(&mut *store, Until { anywhere: true, ..Until::default() })?;
        store.set_debug_handler(Handler(Arc::new(Mutex::new(control))));
        std::thread::spawn(move || {
            events.send(Event::Ended(program.run(&mut loaded, &image))).ok()
        });
        Ok(guest)
    }

    fn inspect<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut StoreContext<'_>, &[FrameHandle]) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        let request = Request::Inspect(Box::new(move |store, frames| {
            let _ = reply.send(question(store, frames));
        }));
        self.requests.send(request).ok()?;
        answer.recv().ok()?
    }
}

impl Guest for Wasmtime {
    fn resume(&self, until: Until) {
        // If the program has ended, an event says so.
        let _ = self.requests.send(Request::Resume(until));
    }

    /// Stops the program at its next loop or call, or once its call to WASI has returned.
    fn interrupt(&self) {
        self.interrupted.store(true, Ordering::SeqCst);
        self.engine.increment_epoch();
    }

    fn forget_interrupt(&self) {
        self.interrupted.store(false, Ordering::SeqCst);
    }

    fn read(&self, frame: usize, place: Place) -> Option<Word> {
        self.inspect(move |store, frames| frame::read(store, frames.get(frame)?, place))
    }

    fn read_memory(&self, address: usize, length: usize) -> Option<Vec<u8>> {
        self.inspect(move |store, frames| {
            let rest = frame::memory(&mut *store, &frames[0])?.data(&*store).get(address..)?;
            Some(rest[..length.min(rest.len())].to_vec())
        })
    }

    fn write_memory(&self, address: usize, bytes: Vec<u8>) -> Result<(), Unmapped> {
        let written = self.inspect(move |store, frames| {
            frame::memory(&mut *store, &frames[0])?.write(store, address, &bytes).ok()
        });
        written.ok_or(Unmapped)
    }
}

/// The program's thread's side of a [`Wasmtime`].
struct Control {
    image: Arc<Image>,
    calls: Calls,
    module: Module,
    until: Until,
    requests: Receiver<Request>,
    events: Sender<Event>,
    interrupted: Arc<AtomicBool>,
}

#[derive(Clone)]
struct Handler(Arc<Mutex<Control>>);

impl DebugHandler for Handler {
    type Data = WasiP1Ctx;

    fn handle(
        &self,
        mut store: StoreContext<'_>,
        event: DebugEvent<'_>,
    ) -> impl Future<Output = ()> + Send {
        let mut control = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let goes_on = control.handle(&mut store, &event).is_ok();
        // To stay pending ends the program.
        std::future::poll_fn(move |_| if goes_on { Poll::Ready(()) } else { Poll::Pending })
    }
}

impl Control {
    /// Fails once nobody serves the program.
    fn handle(&mut self, store: &mut StoreContext<'_>, event: &DebugEvent) -> Result<()> {
        let interrupted = self.interrupted.load(Ordering::SeqCst);
        let cause = match event {
            DebugEvent::Breakpoint => None,
            DebugEvent::Trap(trap) => Some(Cause::Trap(*trap)),
            DebugEvent::Exception(_) if self.until.on_throw => Some(Cause::Throw),
            // An epoch ends between two instructions' stops, where no location is promised.
            DebugEvent::EpochYield if interrupted => {
                return self.arm(store, Until { anywhere: true, ..Until::default() });
            }
            _ => return Ok(()),
        };
        let frames = match event {
            DebugEvent::Trap(Trap::StackOverflow) => frame::overflowed_stack(store, &self.module),
            DebugEvent::Breakpoint if frame::innermost(store, &self.module).is_none() => {
                return Ok(());
            }
            _ => frame::stack(store, &self.module),
        };
        let stack: Vec<u64> =
            frames.iter().map_while(|frame| frame::pc(&mut *store, &self.image, frame)).collect();
        let cause = match (cause, stack.first()) {
            (Some(cause), Some(_)) => cause,
            (None, Some(_)) if interrupted => Cause::Interrupt,
            (None, Some(_)) if self.until.anywhere => Cause::Step,
            (None, Some(pc)) if self.until.addresses.contains(pc) => Cause::Breakpoint,
            // wasmtime moves a breakpoint on an unreachable instruction to the next reachable one.
            _ => return Ok(()),
        };

        let stack = self.settle(cause, stack);
        self.events.send(Event::Stopped(Stop { cause, stack })).ok().context("not served")?;
        loop {
            match self.requests.recv()? {
                Request::Inspect(answer) => answer(store, &frames),
                Request::Resume(until) => return self.arm(store, until),
            }
        }
    }

    /// Turns the pcs that wasmtime gives into those of a [`Stop`].
    fn settle(&self, cause: Cause, mut stack: Vec<u64>) -> Vec<u64> {
        for pc in &mut stack[1..] {
            *pc = self.calls.return_address(*pc);
        }
        if let Cause::Trap(Trap::StackOverflow) = cause {
            // Even the innermost frame is a caller.
            let back = self.calls.return_address(stack[0]);
            stack[0] =
                self.calls.iter().find(|call| call.end == back).map_or(back, |call| call.start);
        }
        stack
    }

    fn arm(&mut self, mut store: impl AsContextMut, until: Until) -> Result<()> {
        let pc = |address: &u64| ModulePC::new((address + self.image.code_offset) as u32);
        let mut edit = store.as_context_mut().edit_breakpoints().context("not debugging")?;
        if self.until.anywhere && !until.anywhere {
            // In a component, the end of single steps switches off every breakpoint.
            for address in std::mem::take(&mut self.until.addresses) {
                edit.remove_breakpoint(&self.module, pc(&address))?;
            }
        }
        edit.single_step(until.anywhere)?;
        for address in self.until.addresses.difference(&until.addresses) {
            edit.remove_breakpoint(&self.module, pc(address))?;
        }
        for address in until.addresses.difference(&self.until.addresses) {
            edit.add_breakpoint(&self.module, pc(address))?;
        }
        self.until = until;
        Ok(())
    }
}
