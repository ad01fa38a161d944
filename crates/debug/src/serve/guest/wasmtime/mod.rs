//! The program, in wasmtime on a thread of its own.
//!
//! There are two ways to stop it. Each calls [`control`] at the instructions that have a *probe*, and
//! lends it the program as a [`Paused`].
//!
//! | Module | Job |
//! |---|---|
//! | [`instrumented`] | runs a copy of the module that can stop itself, at nearly full speed |
//! | [`patched`] | uses wasmtime's guest debugging, which is slower, but takes components too |
//! | [`control`] | decides which probes are stops, and answers requests until it is told to go on |
//! | [`watch`], [`throws`] | the probes for watchpoints and for exceptions |
//! | [`handlers`] | says whether a frame would catch an exception |

mod control;
mod handlers;
mod instrumented;
mod patched;
mod throws;
mod watch;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};

use anyhow::{Context, Result};
use wasmtime::Engine;

use self::control::{Control, Request};
use self::instrumented::Instrumented;
use super::{Guest, Until};
use crate::dwarf::DebugInfo;
use crate::image::Image;
use crate::machine::{Place, Unmapped, Word};
use crate::run::Program;
use crate::serve::Event;
use crate::world::Input;

/// The instructions before which [`Control`] is called.
#[derive(Default)]
struct Probes {
    addresses: BTreeSet<u64>,
    everywhere: bool,
}

/// The program, before an instruction or after a trap.
trait Paused {
    /// As in a [`Stop`](super::Stop), but empty if the module has no frame.
    fn stack(&mut self) -> Vec<u64>;

    /// What a place holds in a frame.
    fn read(&mut self, frame: usize, place: Place) -> Option<Word>;

    /// An operand of the next instruction, which accesses memory. The topmost has depth 0.
    fn operand(&mut self, depth: u32) -> Option<u64>;

    /// The first memory, or nothing.
    fn memory(&mut self) -> &mut [u8];

    /// Replaces the probes. At the start they are everywhere.
    fn arm(&mut self, probes: Probes) -> Result<()>;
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
        info: Arc<DebugInfo>,
        input: Input,
        events: Sender<Event>,
    ) -> Result<Wasmtime> {
        let (sender, requests) = mpsc::channel();
        let interrupted = Arc::<AtomicBool>::default();
        let instrumented = Instrumented::new(&image, &info).context("invalid module")?;
        let control = Control::new(
            Arc::clone(&image),
            info,
            requests,
            events.clone(),
            Arc::clone(&interrupted),
        )?;
        let mut loaded = match instrumented {
            Some(instrumented) => instrumented.load(&program, input, control)?,
            None => patched::load(&program, &image, input, control)?,
        };
        let engine = loaded.store.engine().clone();
        std::thread::spawn(move || {
            events.send(Event::Ended(program.run(&mut loaded, &image))).ok()
        });
        Ok(Wasmtime { requests: sender, engine, interrupted })
    }

    fn inspect<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut dyn Paused) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        let request = Request::Inspect(Box::new(move |program| {
            let _ = reply.send(question(program));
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

    fn can_watch(&self) -> bool {
        true
    }

    fn read(&self, frame: usize, place: Place) -> Option<Word> {
        self.inspect(move |program| program.read(frame, place))
    }

    fn read_memory(&self, address: usize, length: usize) -> Option<Vec<u8>> {
        self.inspect(move |program| {
            let rest = program.memory().get(address..)?;
            Some(rest[..length.min(rest.len())].to_vec())
        })
    }

    fn write_memory(&self, address: usize, bytes: Vec<u8>) -> Result<(), Unmapped> {
        let written = self.inspect(move |program| {
            let old = program.memory().get_mut(address..)?.get_mut(..bytes.len());
            old.map(|old| old.copy_from_slice(&bytes))
        });
        written.ok_or(Unmapped)
    }
}
