//! A wasm program at a stop, and the set of instructions that it stops at.

use std::sync::Arc;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use wasmtime::{AsContextMut, FrameHandle, Module, ModulePC};

use super::code::{self, Calls};
use super::frame;
use super::host::{Loaded, StoreContext};
use crate::image::Image;
use crate::machine::{Frame, Instruction, Place, Plan, Stopped, Unmapped, Word};

/// Tracing is a breakpoint on every instruction: wasmtime's single-step switch would patch the
/// whole module each time it is thrown.
pub(super) struct Stops {
    image: Arc<Image>,
    module: Module,
    at: FxHashMap<u64, Instruction>,
    calls: Calls,
}

impl Stops {
    pub(super) fn new(image: Arc<Image>, loaded: &mut Loaded, plan: &Plan) -> Result<Stops> {
        let (module, calls) = (loaded.module()?, Calls::find(&image)?);
        let mut stops = Stops { image, module, at: FxHashMap::default(), calls };
        stops.insert(&mut loaded.store, plan)?;
        Ok(stops)
    }

    fn insert(&mut self, mut store: impl AsContextMut, plan: &Plan) -> Result<()> {
        for &entry in &plan.traced {
            let all = code::instructions(&self.image, entry)?;
            self.at.extend(all.into_iter().map(|instruction| (instruction.pc, instruction)));
        }
        let mut all: Vec<Instruction> = Vec::new();
        for &pc in &plan.breakpoints {
            if !all.first().zip(all.last()).is_some_and(|(a, z)| (a.pc..z.next).contains(&pc)) {
                all = code::instructions(&self.image, pc)?;
            }
            self.at.extend(all.get(all.partition_point(|i| i.pc < pc)).map(|i| (i.pc, *i)));
        }
        let mut edit = store.as_context_mut().edit_breakpoints().context("not debugging")?;
        for &pc in self.at.keys() {
            edit.add_breakpoint(&self.module, self.module_pc(pc))?;
        }
        Ok(())
    }

    fn module_pc(&self, pc: u64) -> ModulePC {
        ModulePC::new((pc + self.image.code_offset) as u32)
    }
}

pub(super) struct Paused<'a, 'store> {
    store: &'a mut StoreContext<'store>,
    stops: &'a mut Stops,
    instruction: Instruction,
    /// Only the innermost, until a caller or a depth is asked for.
    frames: Vec<FrameHandle>,
    walked: bool,
}

impl<'a, 'store> Paused<'a, 'store> {
    /// `None` if nobody asked for this stop: wasmtime moves a breakpoint on an unreachable
    /// instruction to the next reachable one.
    pub(super) fn at_stop(
        store: &'a mut StoreContext<'store>,
        stops: &'a mut Stops,
    ) -> Option<Self> {
        let innermost = frame::innermost(store, &stops.module)?;
        let instruction = *stops.at.get(&frame::pc(&mut *store, &stops.image, &innermost)?)?;
        Some(Paused { store, stops, instruction, frames: vec![innermost], walked: false })
    }

    fn remove_stops(&mut self, addresses: impl IntoIterator<Item = u64>) -> Result<()> {
        let mut edit = self.store.as_context_mut().edit_breakpoints().context("not debugging")?;
        for pc in addresses {
            if self.stops.at.remove(&pc).is_some() {
                edit.remove_breakpoint(&self.stops.module, self.stops.module_pc(pc))?;
            }
        }
        Ok(())
    }

    fn walk(&mut self) {
        if !std::mem::replace(&mut self.walked, true) {
            self.frames = frame::stack(self.store, &self.stops.module);
        }
    }
}

impl Stopped for Paused<'_, '_> {
    fn instruction(&mut self) -> Instruction {
        self.instruction
    }

    fn frame(&mut self, frame: usize) -> Option<Frame> {
        self.walk();
        let pc = frame::pc(&mut *self.store, &self.stops.image, self.frames.get(frame)?)?;
        let pc = if frame == 0 { pc } else { self.stops.calls.return_address(pc) };
        Some(Frame { pc, depth: (self.frames.len() - frame) as u64 })
    }

    fn read(&mut self, frame: usize, place: Place) -> Option<Word> {
        if frame > 0 {
            self.walk();
        }
        frame::read(&mut *self.store, self.frames.get(frame)?, place)
    }

    fn canonical_frame_address(&mut self, _: usize) -> Option<u64> {
        None
    }

    fn memory(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), Unmapped> {
        let memory = frame::memory(&mut *self.store, &self.frames[0]).ok_or(Unmapped)?;
        let address = usize::try_from(address).or(Err(Unmapped))?;
        memory.read(&*self.store, address, buffer).or(Err(Unmapped))
    }

    fn untrace(&mut self, entry: u64) -> Result<()> {
        let all = code::instructions(&self.stops.image, entry)?;
        self.remove_stops(all.iter().map(|instruction| instruction.pc))
    }

    fn mute(&mut self) -> Result<()> {
        self.remove_stops([self.instruction.pc])
    }
}
