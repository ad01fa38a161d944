//! `varloc-debug run`: runs a WASI or bare module at full speed.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use wasmtime::{ExternType, FuncType, Linker, Module, OptLevel, Store, Val, ValType};
use wasmtime_wasi::WasiCtxBuilder;

use crate::machine::wasm::{host, until_pending};

const EXAMPLES: &str = "\
Examples:
  varloc-debug run app.wasm -- --verbose
  varloc-debug run lib.wasm --invoke gcd -- 12 18";

/// Runs a WASI or bare WebAssembly module, and exits with its status
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    program: Program,
    /// Translate the module's DWARF for a native debugger that runs this process
    ///
    /// lldb -O 'settings set plugin.jit-loader.gdb.enable on' -- varloc-debug run --native-debug x.wasm
    #[arg(long)]
    native_debug: bool,
}

/// A module, and how to start it.
#[derive(clap::Args)]
pub struct Program {
    /// The module to run
    #[arg(value_name = "MODULE.wasm")]
    pub module: PathBuf,
    /// Call this exported function with ARGS, and print its results, one a line
    #[arg(long, value_name = "F")]
    invoke: Option<String>,
    /// The program's arguments, or the invoked function's
    #[arg(last = true)]
    args: Vec<String>,
}

/// Runs the command.
pub fn run(options: &Options) -> Result<ExitCode> {
    let name = options.program.module.display();
    run_module(options).map(ExitCode::from).with_context(|| name.to_string())
}

fn run_module(Options { program, native_debug }: &Options) -> Result<u8> {
    let mut config = host::config();
    if *native_debug {
        // Cranelift's optimiser would lose the locals that the module's DWARF names.
        config.debug_info(true).cranelift_opt_level(OptLevel::None);
    }
    let module = host::compile(&config, &std::fs::read(&program.module)?)?;
    let mut store = Store::new(module.engine(), program.wasi().inherit_stdin().build_p1());
    program.run(&module, host::linker(&module, |wasi| wasi)?, &mut store)
}

impl Program {
    /// WASI with the program's arguments, our standard output and error, and no input.
    pub fn wasi(&self) -> WasiCtxBuilder {
        let mut wasi = WasiCtxBuilder::new();
        wasi.inherit_stdout().inherit_stderr().allow_blocking_current_thread(true);
        wasi.arg(self.module.to_string_lossy());
        if self.invoke.is_none() {
            wasi.args(&self.args);
        }
        wasi
    }

    /// Runs the program to its end, and returns its exit status. Anything wrong with the module or
    /// the arguments is found before its first instruction.
    pub fn run<T: Send>(
        &self,
        module: &Module,
        mut linker: Linker<T>,
        store: &mut Store<T>,
    ) -> Result<u8> {
        host::supply_imports(&mut linker, store, module)?;
        let name = self.invoke.as_deref().unwrap_or("_start");
        let ty = exported_function(module, name)?;
        let texts = if self.invoke.is_some() { &self.args[..] } else { &[] };
        ensure!(
            texts.len() == ty.params().len(),
            "`{name}` takes {} arguments, but {} were given after `--`",
            ty.params().len(),
            texts.len()
        );
        let arguments = ty.params().zip(texts).map(|(ty, text)| parse_argument(&ty, text));
        let arguments: Vec<Val> = arguments.collect::<Result<_>>()?;
        let mut results = vec![Val::I32(0); ty.results().len()];

        // wasmtime calls a debug handler only in an asynchronous call.
        let called = until_pending(async {
            let instance = linker.instantiate_async(&mut *store, module).await?;
            // A WASI reactor runs its constructors here; a command does so in `_start`.
            if name != "_initialize"
                && let Some(initialise) = instance.get_func(&mut *store, "_initialize")
            {
                initialise.call_async(&mut *store, &[], &mut []).await?;
            }
            let function = instance.get_func(&mut *store, name).expect("it is exported");
            function.call_async(&mut *store, &arguments, &mut results).await
        });
        if let Err(error) = called.context("killed")? {
            return host::exit_status(error);
        }
        for result in &results {
            writeln!(io::stdout(), "{}", format_result(result))?;
        }
        Ok(0)
    }
}

fn exported_function(module: &Module, name: &str) -> Result<FuncType> {
    if let Some(ExternType::Func(ty)) = module.get_export(name) {
        return Ok(ty);
    }
    let functions = module.exports().filter(|export| export.ty().func().is_some());
    let names: Vec<&str> = functions.map(|export| export.name()).collect();
    ensure!(!names.is_empty(), "the module exports no functions");
    bail!("no function `{name}` is exported; choose one with --invoke: {}", names.join(", "))
}

/// Wasm integers have no sign, so both readings of the bits are accepted.
fn parse_argument(ty: &ValType, text: &str) -> Result<Val> {
    let value = match ty {
        ValType::I32 => text.parse().or(text.parse().map(u32::cast_signed)).ok().map(Val::I32),
        ValType::I64 => text.parse().or(text.parse().map(u64::cast_signed)).ok().map(Val::I64),
        ValType::F32 => text.parse::<f32>().ok().map(Val::from),
        ValType::F64 => text.parse::<f64>().ok().map(Val::from),
        _ => bail!("an argument of type {ty} can't be given on the command line"),
    };
    value.with_context(|| format!("`{text}` is not an {ty}"))
}

fn format_result(value: &Val) -> String {
    match *value {
        Val::I32(value) => value.to_string(),
        Val::I64(value) => value.to_string(),
        Val::F32(bits) => f32::from_bits(bits).to_string(),
        Val::F64(bits) => f64::from_bits(bits).to_string(),
        Val::V128(value) => format!("{:#034x}", value.as_u128()),
        _ => "<reference>".to_owned(),
    }
}
