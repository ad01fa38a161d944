//! The host's side of the instrumented copy.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use wasmtime::{
    AsContextMut, Caller, Extern, FrameInfo, Func, Global, Instance, Memory, Module, Ref, Table,
    Trap, UpdateDeadline, Val, WasmBacktrace,
};
use wasmtime_wasi::p1::WasiP1Ctx;

use super::plan::Operand;
use super::shadow::{RUNNING, Slot};
use super::{Instrumented, module, slow};
use crate::bits;
use crate::machine::wasm::frame;
use crate::machine::wasm::host::{Loaded, Store, StoreContext, Supervisor};
use crate::machine::{DeadFrame, Place, Word};
use crate::serve::guest::wasmtime::control::Control;
use crate::serve::guest::wasmtime::{Paused, Probes};

/// Slow paths are compiled this many at a time, or more if a store would have too many instances.
const MIN_BATCH: u32 = 16;
const MAX_BATCHES: u32 = 8192;

const STARTED: &str = "no code runs before the supervisor has the instance";

pub(super) fn attach(loaded: &mut Loaded, code: Instrumented, control: Control) -> Result<()> {
    let runtime =
        Runtime { code, module: loaded.module()?, exports: None, probes: Probes::default() };
    let shared = Shared(Arc::new(Mutex::new((runtime, control))));
    loaded.supervisor = Some(Box::new(shared.clone()));
    loaded.store.set_epoch_deadline(1);
    loaded.store.epoch_deadline_callback(move |store| {
        let (runtime, control) = &mut *shared.lock();
        if control.is_interrupted() {
            runtime.arm(store, Probes { everywhere: true, ..Probes::default() });
        }
        Ok(UpdateDeadline::Continue(1))
    });
    Ok(())
}

/// Never locked while the program runs.
#[derive(Clone)]
struct Shared(Arc<Mutex<(Runtime, Control)>>);

struct Runtime {
    code: Instrumented,
    module: Module,
    exports: Option<Exports>,
    probes: Probes,
}

struct Exports {
    shadow: Memory,
    top: Global,
    table: Table,
    memory: Option<Memory>,
    globals: Vec<Global>,
    /// The host's function that slow paths call.
    probe: Func,
}

/// An activation of one of the original's functions.
#[derive(Clone, Copy)]
struct Frame {
    function: usize,
    instruction: usize,
    address: u32,
    /// In a slow path, all the operands above this many can be read.
    base: Option<u32>,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, (Runtime, Control)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Puts a run's slow path in the table, and those of its neighbours.
    async fn compile(self, mut store: StoreContext<'_>, run: u32) -> wasmtime::Result<()> {
        let (runs, bytes, imports, table) = {
            let (runtime, _) = &*self.lock();
            let count = runtime.code.layout.runs();
            let batch = MIN_BATCH.max(count.div_ceil(MAX_BATCHES));
            let first = run - run % batch;
            let runs = first..count.min(first + batch);
            let (bytes, imports) = runtime.slow_paths(runs.clone());
            (runs, bytes, imports, runtime.exports().table)
        };
        let module = Module::from_binary(store.engine(), &bytes)?;
        let instance = Instance::new_async(&mut store, &module, &imports).await?;
        for (number, run) in runs.enumerate() {
            let path = instance.get_func(&mut store, &number.to_string());
            table.set(&mut store, run.into(), Ref::Func(path))?;
        }
        Ok(())
    }

    fn probe(
        &self,
        store: StoreContext<'_>,
        address: u32,
        run: u32,
        instruction: usize,
    ) -> wasmtime::Result<()> {
        let (runtime, control) = &mut *self.lock();
        let (function, run) = runtime.code.run(run as usize);
        let innermost = Frame { function, instruction, address, base: Some(run.base) };
        let pc = runtime.code.functions[innermost.function].extent(instruction).start;
        let mut view = View { store, runtime, innermost, frames: Vec::new() };
        control.reached(&mut view, pc).map_err(wasmtime::Error::msg)
    }
}

impl Supervisor for Shared {
    fn instantiated(
        &mut self,
        store: &mut Store,
        instance: Instance,
    ) -> wasmtime::Result<Option<Func>> {
        const EXPORTED: &str = "the copy exports it";
        type Host<'a> = Caller<'a, WasiP1Ctx>;

        let shared = self.clone();
        let compile =
            Func::wrap_async(&mut *store, move |mut caller: Host<'_>, (_, run): (u32, u32)| {
                let shared = shared.clone();
                Box::new(async move { shared.compile(caller.as_context_mut(), run).await })
            });
        let table = instance.get_table(&mut *store, module::TABLE).expect(EXPORTED);
        let last = table.size(&*store) - 1;
        table.set(&mut *store, last, Ref::Func(Some(compile)))?;
        let shared = self.clone();
        let probe = move |mut caller: Host<'_>, frame: u32, run: u32, instruction: u32| {
            shared.probe(caller.as_context_mut(), frame, run, instruction as usize)
        };
        let probe = Func::wrap(&mut *store, probe);

        let (runtime, _) = &mut *self.lock();
        let global =
            |index| instance.get_global(&mut *store, &module::global(index)).expect(EXPORTED);
        runtime.exports = Some(Exports {
            globals: (0..runtime.code.global_types.len() as u32).map(global).collect(),
            shadow: instance.get_memory(&mut *store, module::SHADOW).expect(EXPORTED),
            top: instance.get_global(&mut *store, module::TOP).expect(EXPORTED),
            memory: instance.get_memory(&mut *store, module::MEMORY),
            table,
            probe,
        });
        runtime.arm(&mut *store, Probes { everywhere: true, ..Probes::default() });
        Ok(instance.get_func(store, module::START))
    }

    fn before_call(&mut self, store: &mut Store) -> wasmtime::Result<()> {
        let (runtime, _) = &*self.lock();
        runtime.exports().top.set(store, Val::I32(runtime.code.layout.frames.cast_signed()))
    }

    /// A trap has unwound the engine's stack, but the shadow frames are still there.
    fn failed(&mut self, store: &mut Store, error: &wasmtime::Error) -> Vec<DeadFrame> {
        let (runtime, control) = &mut *self.lock();
        let (trap, backtrace) =
            (error.downcast_ref::<Trap>(), error.downcast_ref::<WasmBacktrace>());
        let all = backtrace.map_or(&[][..], WasmBacktrace::frames);
        // The frame that didn't fit has not begun.
        let is_overflow = trap == Some(&Trap::StackOverflow);
        let mut frames = runtime.frames(all.get(usize::from(is_overflow)..).unwrap_or_default());
        let is_slow = all.first().is_some_and(|it| !Module::same(it.module(), &runtime.module));
        if let Some(innermost) =
            frames.first_mut().filter(|_| is_slow && trap.is_some() && !is_overflow)
        {
            let running = &runtime.exports().shadow.data(&*store)[RUNNING as usize..][..4];
            innermost.instruction = bits::from_bytes(running) as usize;
        }
        let code = &runtime.code;
        let dead = |frame: &Frame| DeadFrame {
            symbol: code.original.functions()[frame.function].name.clone(),
            pc: Some(code.functions[frame.function].extent(frame.instruction).start),
        };
        let dead = frames.iter().map(dead).collect();
        if let (Some(&trap), Some(&innermost)) = (trap, frames.first()) {
            // The program is over, whether or not it is still served.
            let _ = control.trapped(
                &mut View { store: store.as_context_mut(), runtime, innermost, frames },
                trap,
            );
        }
        dead
    }
}

impl Runtime {
    fn exports(&self) -> &Exports {
        self.exports.as_ref().expect(STARTED)
    }

    fn arm(&mut self, mut store: impl AsContextMut, probes: Probes) {
        let (code, shadow) = (&self.code, self.exports().shadow.data_mut(&mut store));
        let layout = code.layout;
        let mut set = |probes: &Probes, value| {
            if probes.everywhere {
                return shadow[layout.flags as usize..layout.frames as usize].fill(value);
            }
            for (pc, run) in probes.addresses.iter().filter_map(|&pc| Some((pc, code.run_at(pc)?)))
            {
                shadow[layout.flags as usize + run] = value;
                shadow[layout.probes as usize + pc as usize] = value;
            }
        };
        set(&self.probes, 0);
        set(&probes, 1);
        self.probes = probes;
    }

    /// A module with the slow paths of some runs, and its imports.
    fn slow_paths(&self, runs: Range<u32>) -> (Vec<u8>, Vec<Extern>) {
        let (code, exports) = (&self.code, self.exports());
        let runs =
            runs.map(|run| code.run(run as usize)).map(|(it, run)| (&code.functions[it], run));
        let paths = slow::write(&code.original, code.layout, &code.global_types, runs);
        let memory = exports.memory.unwrap_or(exports.shadow);
        let mut imports: Vec<Extern> =
            vec![exports.probe.into(), memory.into(), exports.shadow.into()];
        imports.extend(paths.globals.iter().map(|&it| Extern::from(exports.globals[it as usize])));
        (paths.bytes, imports)
    }

    /// The original's frames in a backtrace, innermost first.
    fn frames(&self, backtrace: &[FrameInfo]) -> Vec<Frame> {
        let own = backtrace.iter().rev().filter(|it| Module::same(it.module(), &self.module));
        let mut top = self.code.layout.frames;
        let frame = |(function, instruction): (usize, usize)| {
            let address = top;
            top += self.code.functions[function].frame_bytes;
            Frame { function, instruction, address, base: None }
        };
        let mut frames: Vec<Frame> =
            own.filter_map(|it| self.code.instruction_at(it.module_offset()?)).map(frame).collect();
        frames.reverse();
        frames
    }
}

struct View<'a> {
    store: StoreContext<'a>,
    runtime: &'a mut Runtime,
    innermost: Frame,
    /// Empty until the stack is asked for, which most probes don't.
    frames: Vec<Frame>,
}

impl View<'_> {
    fn load(&self, frame: Frame, slot: Slot) -> Option<Word> {
        let shadow = self.runtime.exports().shadow.data(&self.store);
        let bytes = shadow.get(slot.address(frame.address)..)?.get(..slot.ty.bytes() as usize)?;
        Some(Word { bits: bits::from_bytes(bytes), width: 8 * slot.ty.bytes() })
    }

    fn load_operand(&self, frame: Frame, operand: Operand) -> Option<Word> {
        let is_there = operand.is_kept || frame.base.is_some_and(|base| operand.height > base);
        let slot = self.runtime.code.functions[frame.function].operand(operand);
        self.load(frame, slot.filter(|_| is_there)?)
    }
}

impl Paused for View<'_> {
    fn stack(&mut self) -> Vec<u64> {
        if self.frames.is_empty() {
            let backtrace = WasmBacktrace::force_capture(&self.store);
            let callers = self.runtime.frames(backtrace.frames()).into_iter().skip(1);
            self.frames = [self.innermost].into_iter().chain(callers).collect();
        }
        let pc = |(number, frame): (usize, &Frame)| {
            let code = self.runtime.code.functions[frame.function].extent(frame.instruction);
            if number == 0 { code.start } else { code.end }
        };
        self.frames.iter().enumerate().map(pc).collect()
    }

    fn read(&mut self, frame: usize, place: Place) -> Option<Word> {
        let frame = *self.frames.get(frame)?;
        let function = &self.runtime.code.functions[frame.function];
        match place {
            Place::Local(index) => {
                self.load(frame, function.local(index).filter(|it| it.is_in_frame)?)
            }
            Place::Operand(index) => {
                let mut stack = function.stack_before(frame.instruction);
                self.load_operand(frame, stack.find(|it| it.height - 1 == index)?)
            }
            Place::Global(index) => frame::word(
                self.runtime.exports().globals.get(index as usize)?.get(&mut self.store),
            ),
            Place::Register(_) => None,
        }
    }

    fn operand(&mut self, depth: u32) -> Option<u64> {
        let function = &self.runtime.code.functions[self.innermost.function];
        let operand = function.stack_before(self.innermost.instruction).nth(depth as usize)?;
        Some(self.load_operand(self.innermost, operand)?.bits as u64)
    }

    fn memory(&mut self) -> &mut [u8] {
        self.runtime.exports().memory.map_or(&mut [], |memory| memory.data_mut(&mut self.store))
    }

    fn arm(&mut self, probes: Probes) -> Result<()> {
        self.runtime.arm(&mut self.store, probes);
        Ok(())
    }
}
