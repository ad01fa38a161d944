//! What every way of running a program shares: the engine, WASI, and the meaning of an exit.

use std::num::NonZeroUsize;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{BinaryReader, Parser, Payload, TypeRef};
use wasmtime::component::{self, Component};
use wasmtime::{
    Config, Engine, ExternType, FrameInfo, Func, FuncType, Instance, Memory, Module, Trap, Val,
    WasmBacktrace,
};
use wasmtime_wasi::cli::InputFile;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::bindings::CommandPre;
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder};

use super::output::{Lost, Stdout};
use crate::image::{Image, Target};
use crate::machine::{DeadFrame, Death, ENDLESS};
use crate::world::{Folder, Input, World};

/// Unoptimised code has large frames, so wasmtime's default of 512 KiB is soon used up.
const WASM_STACK_BYTES: usize = 4 << 20;
/// Code that can be stopped has larger frames, and must recurse as deep.
pub const DEBUGGED_STACK_BYTES: usize = 4 * WASM_STACK_BYTES;
/// How many frames wasmtime puts in a backtrace. That is more than we show.
pub(super) const BACKTRACE_FRAMES: usize = 100;

/// Every store holds the same type, so that WASI's large linkers are compiled only once.
pub type Store = wasmtime::Store<WasiP1Ctx>;
/// A [`Store`], as a debug handler borrows it.
pub type StoreContext<'a> = wasmtime::StoreContextMut<'a, WasiP1Ctx>;
type Linker = wasmtime::Linker<WasiP1Ctx>;

/// The engine settings that all runs start from.
pub fn config() -> Config {
    let mut config = Config::new();
    config.wasm_exceptions(true).wasm_backtrace_max_frames(NonZeroUsize::new(BACKTRACE_FRAMES));
    config.max_wasm_stack(WASM_STACK_BYTES).async_stack_size(2 * WASM_STACK_BYTES);
    config
}

/// The same, for a program that a debugger can interrupt.
pub fn debugged_config() -> Config {
    let mut config = config();
    config
        .max_wasm_stack(DEBUGGED_STACK_BYTES)
        .async_stack_size(DEBUGGED_STACK_BYTES + WASM_STACK_BYTES);
    config.epoch_interruption(true);
    config
}

/// WASI with what a world grants, and our standard output and error. It has no arguments yet.
pub fn wasi(world: &World) -> Result<WasiCtxBuilder> {
    let mut wasi = WasiCtxBuilder::new();
    wasi.allow_blocking_current_thread(true).envs(&world.environment);
    wasi.stdout(Stdout).inherit_stderr();
    match &world.input {
        // Only this way does the program know a terminal, and can it poll.
        Input::Inherited => wasi.inherit_stdin(),
        input => wasi.stdin(InputFile::new(input.open()?)),
    };
    for Folder { host, guest } in &world.folders {
        let opened = wasi.preopened_dir(host, guest, FsPerms::ReadWrite);
        opened.map_err(anyhow::Error::from).with_context(|| format!("--dir {}", host.display()))?;
    }
    Ok(wasi)
}

/// How a program ended.
pub enum Exit {
    /// With this status.
    Status(u8),
    /// The function that was invoked has returned these results.
    Returned(Vec<Val>),
    /// Of a trap.
    Died(Death),
}

/// The host's side of a module that has been instrumented.
pub trait Supervisor: Send {
    /// Returns a function to call before any other, if there is one.
    fn instantiated(
        &mut self,
        store: &mut Store,
        instance: Instance,
    ) -> wasmtime::Result<Option<Func>>;

    /// The host is about to call one of the module's functions.
    fn before_call(&mut self, store: &mut Store) -> wasmtime::Result<()>;

    /// Such a call has failed. Returns its frames, as the original module would have had them.
    fn failed(&mut self, store: &mut Store, error: &wasmtime::Error) -> Vec<DeadFrame>;
}

/// A module or a component that is compiled, and ready to run once.
pub struct Loaded {
    /// Where it runs.
    pub store: Store,
    /// What an instrumented module needs.
    pub supervisor: Option<Box<dyn Supervisor>>,
    /// The module that the image describes. A component lends it out only under guest debugging.
    module: Option<Module>,
    kind: Kind,
    /// The offsets by which a backtrace refers to that module's code.
    code: Range<u64>,
}

enum Kind {
    Module(Module, Linker),
    Component(CommandPre<WasiP1Ctx>),
}

impl Loaded {
    /// Validates and compiles a program.
    pub fn new(config: &Config, image: &Image, mut wasi: WasiCtxBuilder) -> Result<Loaded> {
        ensure!(image.target == Target::Wasm32, "not a WebAssembly module");
        let engine = Engine::new(config)?;
        let mut store = Store::new(&engine, wasi.build_p1());
        let bytes = unshared(&image.bytes).context("invalid module")?;
        let code = image.file_offset(0)..image.file_offset(bytes.len() as u64 - image.code_offset);

        let Some((file, range)) = &image.component else {
            let module = Module::from_binary(&engine, &bytes);
            let module = module.map_err(anyhow::Error::from).context("invalid module")?;
            let kind = Kind::Module(module.clone(), linker(&engine)?);
            return Ok(Loaded { store, supervisor: None, module: Some(module), kind, code });
        };
        let file = [&file[..range.start], &bytes, &file[range.end..]].concat();
        let component = Component::from_binary(&engine, &file);
        let component = component.map_err(anyhow::Error::from).context("invalid component")?;
        if engine.get_guest_debug() {
            store.debug_register_component(&component)?;
        }
        let mut modules = store.debug_all_modules().into_iter();
        let module = modules.find(|module| module.debug_bytecode() == Some(&bytes));
        Ok(Loaded {
            store,
            supervisor: None,
            module,
            kind: Kind::Component(command(&component)?),
            code,
        })
    }

    /// The module that the image describes, to set breakpoints in.
    pub fn module(&self) -> Result<Module> {
        self.module.clone().context("not debugging")
    }

    /// The linker, which can offer a module more than WASI.
    pub fn linker(&mut self) -> Result<&mut Linker> {
        match &mut self.kind {
            Kind::Module(_, linker) => Ok(linker),
            Kind::Component(_) => bail!("a component can import only WASI"),
        }
    }

    /// The type of an exported function.
    pub fn signature(&self, name: &str) -> Result<FuncType> {
        let Kind::Module(module, _) = &self.kind else {
            bail!("--invoke calls a core module's functions; a component is run as a command");
        };
        if let Some(ExternType::Func(ty)) = module.get_export(name) {
            return Ok(ty);
        }
        let functions = module.exports().filter(|export| export.ty().func().is_some());
        let names: Vec<&str> = functions.map(|export| export.name()).collect();
        ensure!(!names.is_empty(), "the module exports no functions");
        bail!("no function `{name}` is exported; choose one with --invoke: {}", names.join(", "))
    }

    /// Runs the program as a command.
    pub async fn start(&mut self) -> Result<Exit> {
        let Kind::Component(command) = &self.kind else { return self.invoke("_start", &[]).await };
        let ran = async {
            let instance = command.instantiate_async(&mut self.store).await?;
            instance.wasi_cli_run().call_run(&mut self.store).await
        };
        match ran.await {
            Ok(result) => Ok(Exit::Status(result.is_err().into())),
            Err(error) => self.exit(error),
        }
    }

    /// Calls an exported function. A missing import is found before the first instruction.
    pub async fn invoke(&mut self, name: &str, arguments: &[Val]) -> Result<Exit> {
        let ty = self.signature(name);
        let (store, Kind::Module(module, linker)) = (&mut self.store, &mut self.kind) else {
            bail!("a component is run as a command");
        };
        supply_imports(linker, store, module)?;
        let mut results = vec![Val::I32(0); ty?.results().len()];
        // wasmtime calls a debug handler only in an asynchronous call.
        let supervisor = &mut self.supervisor;
        let called = async {
            let instance = linker.instantiate_async(&mut *store, module).await?;
            let start =
                supervisor.as_mut().map_or(Ok(None), |it| it.instantiated(store, instance))?;
            // A WASI reactor runs its constructors here; a command does so in `_start`.
            let initialise =
                instance.get_func(&mut *store, "_initialize").filter(|_| name != "_initialize");
            let mut before_call =
                |store: &mut Store| supervisor.as_mut().map_or(Ok(()), |it| it.before_call(store));
            for function in start.into_iter().chain(initialise) {
                before_call(store)?;
                function.call_async(&mut *store, &[], &mut []).await?;
            }
            let function = instance.get_func(&mut *store, name).expect("it is exported");
            before_call(store)?;
            function.call_async(&mut *store, arguments, &mut results).await
        };
        match called.await {
            Ok(()) => Ok(Exit::Returned(results)),
            Err(error) => self.exit(error),
        }
    }

    /// What it means that a call ended in an error.
    fn exit(&mut self, error: wasmtime::Error) -> Result<Exit> {
        if let Some(&I32Exit(status)) = error.downcast_ref() {
            return Ok(Exit::Status(status as u8));
        }
        let error = match error.downcast::<Lost>() {
            Ok(lost) => return Err(lost.into()),
            Err(error) => error,
        };
        let cause = match error.downcast_ref::<Trap>() {
            Some(Trap::Interrupt) => ENDLESS.to_owned(),
            Some(trap) => trap.to_string(),
            None => error.root_cause().to_string(),
        };
        let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
        let stack = match &mut self.supervisor {
            Some(supervisor) => supervisor.failed(&mut self.store, &error),
            None => frames.iter().map(|frame| self.dead_frame(frame)).collect(),
        };
        Ok(Exit::Died(Death { cause, stack }))
    }

    fn dead_frame(&self, frame: &FrameInfo) -> DeadFrame {
        let number = || format!("function {}", frame.func_index());
        let offset = frame.module_offset().map(|offset| offset as u64);
        DeadFrame {
            symbol: frame.func_name().map_or_else(number, str::to_owned),
            pc: offset.filter(|at| self.code.contains(at)).map(|at| at - self.code.start),
        }
    }
}

/// The module with no shared memory. It gets one thread, and wasmtime lends out only a memory that no
/// other thread can change. Atomic instructions work there too, but for waiting.
fn unshared(module: &[u8]) -> Result<Vec<u8>> {
    const SHARED: u8 = 2;
    let mut bytes = module.to_vec();
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::ImportSection(section) => {
                for import in section.into_imports_with_offsets() {
                    let (offset, import) = import?;
                    if matches!(import.ty, TypeRef::Memory(memory) if memory.shared) {
                        // Two names and the kind come before the memory's flags.
                        let mut entry = BinaryReader::new(&module[offset as usize..], offset);
                        (0..2).try_for_each(|_| entry.read_string().map(drop))?;
                        bytes[entry.original_position() as usize + 1] &= !SHARED;
                    }
                }
            }
            Payload::MemorySection(section) => {
                for memory in section.into_iter_with_offsets() {
                    bytes[memory?.0 as usize] &= !SHARED;
                }
            }
            _ => {}
        }
    }
    Ok(bytes)
}

/// A linker that offers WASI preview 1.
fn linker(engine: &Engine) -> Result<Linker> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    // wasmtime's own `proc_exit` refuses a status of 126 or more, such as that of `return -1`.
    linker.allow_shadowing(true).func_wrap(
        "wasi_snapshot_preview1",
        "proc_exit",
        |status: i32| -> wasmtime::Result<()> { Err(I32Exit(status).into()) },
    )?;
    linker.func_wrap("wasi", "thread-spawn", |_: i32| -> wasmtime::Result<i32> {
        Err(wasmtime::Error::msg("the program starts a thread, and varloc-debug runs only one"))
    })?;
    Ok(linker)
}

/// Gives the module the memory that it imports, as one for threads does. Then fails with the name of
/// every import that `linker` lacks, where wasmtime names only the first.
fn supply_imports(linker: &mut Linker, store: &mut Store, module: &Module) -> Result<()> {
    for import in module.imports() {
        if let Some(ty) = import.ty().memory() {
            let memory = Memory::new(&mut *store, ty.clone())?;
            linker.define(&*store, import.module(), import.name(), memory)?;
        }
    }
    let missing: Vec<String> = module
        .imports()
        .filter(|import| linker.get_by_import(&mut *store, import).is_none())
        .map(|import| format!("{}.{}", import.module(), import.name()))
        .collect();
    if !missing.is_empty() {
        bail!(
            "the module imports {}, but only WASI preview 1 is provided; if JavaScript supplies \
             the rest, debug it with `varloc-debug serve --node SCRIPT`, or else link it with \
             what it needs first",
            missing.join(", ")
        );
    }
    Ok(())
}

/// Links a component with WASI preview 2. It gets no network.
fn command(component: &Component) -> Result<CommandPre<WasiP1Ctx>> {
    let mut linker = component::Linker::new(component.engine());
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    let linked = linker.instantiate_pre(component).map_err(anyhow::Error::from);
    let linked = linked.context("only WASI preview 2 is provided")?;
    CommandPre::new(linked).map_err(anyhow::Error::from).context("the component is no command")
}
