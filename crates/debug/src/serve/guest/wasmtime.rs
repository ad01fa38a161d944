//! The program, in wasmtime on a thread of its own.
//!
//! wasmtime lends out a stopped program only inside its debug handler. So the handler reports the
//! stop, and then answers requests until it is told to go on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::Poll;

use anyhow::{Context, Result};
use wasmtime::{
    AsContextMut, DebugEvent, DebugHandler, Engine, FrameHandle, Module, ModulePC, OptLevel, Store,
    StoreContextMut, Trap, UpdateDeadline,
};
use wasmtime_wasi::p1::WasiP1Ctx;

use super::{Cause, Guest, Stop, Until};
use crate::image::Image;
use crate::machine::wasm::code::Calls;
use crate::machine::wasm::{frame, host};
use crate::machine::{Place, Unmapped, Word};
use crate::run::Program;
use crate::serve::Event;

/// Looks at the stopped program, whose frames are given innermost first.
type Inspection = Box<dyn FnOnce(&mut StoreContextMut<'_, Data>, &[FrameHandle]) + Send>;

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
        has_input: bool,
        events: Sender<Event>,
    ) -> Result<Wasmtime> {
        let mut config = host::config();
        config.guest_debug(true).epoch_interruption(true).cranelift_opt_level(OptLevel::None);
        let module = host::compile(&config, &image.bytes)?;
        let linker = host::linker(&module, |data: &mut Data| &mut data.wasi)?;
        let mut wasi = program.wasi();
        if has_input {
            wasi.inherit_stdin();
        }
        let mut store = Store::new(module.engine(), Data { wasi: wasi.build_p1(), control: None });
        store.set_debug_handler(Handler);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::Continue(1)));

        let (sender, requests) = mpsc::channel();
        let engine = module.engine().clone();
        let guest = Wasmtime { requests: sender, engine, interrupted: Arc::default() };
        let mut control = Control {
            calls: Calls::find(&image)?,
            image,
            module: module.clone(),
            until: Until::default(),
            requests,
            events: events.clone(),
            interrupted: Arc::clone(&guest.interrupted),
        };
        control.arm(&mut store, Until { anywhere: true, ..Until::default() })?;
        store.data_mut().control = Some(control);
        std::thread::spawn(move || {
            events.send(Event::Ended(program.run(&module, linker, &mut store))).ok()
        });
        Ok(guest)
    }

    fn inspect<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut StoreContextMut<'_, Data>, &[FrameHandle]) -> Option<T>
        + Send
        + 'static,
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

struct Data {
    wasi: WasiP1Ctx,
    /// Taken out during a stop, since it borrows the store.
    control: Option<Control>,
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
struct Handler;

impl DebugHandler for Handler {
    type Data = Data;

    fn handle(
        &self,
        mut store: StoreContextMut<'_, Data>,
        event: DebugEvent<'_>,
    ) -> impl Future<Output = ()> + Send {
        let mut control = store.data_mut().control.take().expect("stops don't nest");
        let goes_on = control.handle(&mut store, &event).is_ok();
        store.data_mut().control = Some(control);
        // To stay pending ends the program.
        std::future::poll_fn(move |_| if goes_on { Poll::Ready(()) } else { Poll::Pending })
    }
}

impl Control {
    /// Fails once nobody serves the program.
    fn handle(&mut self, store: &mut StoreContextMut<'_, Data>, event: &DebugEvent) -> Result<()> {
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
        let mut innermost = store.debug_exit_frames().next();
        if let DebugEvent::Trap(Trap::StackOverflow) = event {
            // The frame that didn't fit is only half made, and can't be read.
            innermost = innermost.and_then(|frame| frame.parent(&mut *store).ok()?);
        }
        let frames: Vec<FrameHandle> =
            std::iter::successors(innermost, |frame| frame.parent(&mut *store).ok()?).collect();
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
        for address in self.until.addresses.difference(&until.addresses) {
            edit.remove_breakpoint(&self.module, pc(address))?;
        }
        for address in until.addresses.difference(&self.until.addresses) {
            edit.add_breakpoint(&self.module, pc(address))?;
        }
        edit.single_step(until.anywhere)?;
        self.until = until;
        Ok(())
    }
}
