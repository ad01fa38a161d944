//! Stops the program through wasmtime's guest debugging.
//!
//! wasmtime then stores every value that it computes, and leaves room before each instruction for a
//! call that it can patch in. So the program takes about four times as long.

use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use anyhow::{Context, Result};
use wasmtime::{
    AsContextMut, DebugEvent, DebugHandler, FrameHandle, Module, ModulePC, OptLevel, Trap,
    UpdateDeadline,
};
use wasmtime_wasi::p1::WasiP1Ctx;

use super::control::Control;
use super::{Paused, Probes};
use crate::image::Image;
use crate::machine::wasm::code::Calls;
use crate::machine::wasm::frame;
use crate::machine::wasm::host::{self, Loaded, StoreContext};
use crate::machine::{Place, Word};
use crate::run::Program;
use crate::world::Input;

pub(super) fn load(
    program: &Program,
    image: &Arc<Image>,
    input: Input,
    control: Control,
) -> Result<Loaded> {
    let mut config = host::debugged_config();
    config.guest_debug(true).cranelift_opt_level(OptLevel::None);
    let mut loaded = program.load(&config, image, input)?;
    let (module, store) = (loaded.module()?, &mut loaded.store);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|_| Ok(UpdateDeadline::Continue(1)));
    let calls = Calls::find(image)?;
    let mut code = Code { image: Arc::clone(image), calls, module, probes: Probes::default() };
    code.arm(&mut *store, Probes { everywhere: true, ..Probes::default() })?;
    store.set_debug_handler(Handler(Arc::new(Mutex::new((code, control)))));
    Ok(loaded)
}

#[derive(Clone)]
struct Handler(Arc<Mutex<(Code, Control)>>);

impl DebugHandler for Handler {
    type Data = WasiP1Ctx;

    fn handle(
        &self,
        store: StoreContext<'_>,
        event: DebugEvent<'_>,
    ) -> impl Future<Output = ()> + Send {
        let (code, control) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let goes_on = handle(store, code, control, &event).is_ok();
        // To stay pending ends the program.
        std::future::poll_fn(move |_| if goes_on { Poll::Ready(()) } else { Poll::Pending })
    }
}

fn handle(
    mut store: StoreContext<'_>,
    code: &mut Code,
    control: &mut Control,
    event: &DebugEvent,
) -> Result<()> {
    match *event {
        DebugEvent::Breakpoint => {
            let Some(frame) = frame::innermost(&mut store, &code.module) else { return Ok(()) };
            let Some(pc) = frame::pc(&mut store, &code.image, &frame) else { return Ok(()) };
            control.reached(&mut View { store, code, frames: vec![frame], walk: Walk::Begun }, pc)
        }
        DebugEvent::Trap(trap) => {
            let (frames, walk) = match trap {
                Trap::StackOverflow => {
                    (frame::overflowed_stack(&mut store, &code.module), Walk::Overflowed)
                }
                _ => (frame::stack(&mut store, &code.module), Walk::Done),
            };
            control.trapped(&mut View { store, code, frames, walk }, trap)
        }
        DebugEvent::EpochYield if control.is_interrupted() => {
            code.arm(store, Probes { everywhere: true, ..Probes::default() })
        }
        _ => Ok(()),
    }
}

/// The module, and how it is patched.
struct Code {
    image: Arc<Image>,
    calls: Calls,
    module: Module,
    probes: Probes,
}

impl Code {
    /// Each change of `everywhere` patches the whole module.
    fn arm(&mut self, mut store: impl AsContextMut, probes: Probes) -> Result<()> {
        let pc = |address: &u64| ModulePC::new((address + self.image.code_offset) as u32);
        let mut edit = store.as_context_mut().edit_breakpoints().context("not debugging")?;
        if self.probes.everywhere && !probes.everywhere {
            // In a component, the end of single steps switches off every breakpoint.
            for address in std::mem::take(&mut self.probes.addresses) {
                edit.remove_breakpoint(&self.module, pc(&address))?;
            }
        }
        edit.single_step(probes.everywhere)?;
        for address in self.probes.addresses.difference(&probes.addresses) {
            edit.remove_breakpoint(&self.module, pc(address))?;
        }
        for address in probes.addresses.difference(&self.probes.addresses) {
            edit.add_breakpoint(&self.module, pc(address))?;
        }
        self.probes = probes;
        Ok(())
    }
}

/// How much of the stack has been walked.
#[derive(PartialEq, Eq)]
enum Walk {
    /// The innermost frame, which is all that most probes need.
    Begun,
    Done,
    /// All but the frame that didn't fit. So even the innermost one is a caller.
    Overflowed,
}

struct View<'a> {
    store: StoreContext<'a>,
    code: &'a mut Code,
    frames: Vec<FrameHandle>,
    walk: Walk,
}

impl Paused for View<'_> {
    fn stack(&mut self) -> Vec<u64> {
        let Code { image, calls, module, .. } = &*self.code;
        if self.walk == Walk::Begun {
            (self.frames, self.walk) = (frame::stack(&mut self.store, module), Walk::Done);
        }
        let pcs = self.frames.iter().map_while(|frame| frame::pc(&mut self.store, image, frame));
        let settle = |(frame, pc)| match (frame, calls.return_address(pc)) {
            (0, back) if self.walk == Walk::Overflowed => {
                calls.iter().find(|call| call.end == back).map_or(back, |call| call.start)
            }
            (0, _) => pc,
            (_, back) => back,
        };
        pcs.enumerate().map(settle).collect()
    }

    fn read(&mut self, frame: usize, place: Place) -> Option<Word> {
        frame::read(&mut self.store, self.frames.get(frame)?, place)
    }

    fn operand(&mut self, depth: u32) -> Option<u64> {
        let height = self.frames.first()?.num_stacks(&mut self.store).ok()?;
        Some(self.read(0, Place::Operand(height.checked_sub(depth + 1)?))?.bits as u64)
    }

    fn memory(&mut self) -> &mut [u8] {
        let memory = self.frames.first().and_then(|frame| frame::memory(&mut self.store, frame));
        memory.map_or(&mut [], |memory| memory.data_mut(&mut self.store))
    }

    fn arm(&mut self, probes: Probes) -> Result<()> {
        self.code.arm(&mut self.store, probes)
    }
}
