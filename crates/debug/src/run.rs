//! `varloc-debug run`: runs a module or a component at full speed.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use wasmtime::{Config, OptLevel, Val, ValType};

use crate::backtrace;
use crate::image::Image;
use crate::machine::wasm::host::{self, Exit, Loaded};
use crate::machine::wasm::until_pending;
use crate::world::{self, Input};

const EXAMPLES: &str = "\
Examples:
  varloc-debug run app.wasm -- --verbose
  varloc-debug run --dir . --env LANG app.wasm < input.txt
  varloc-debug run lib.wasm --invoke gcd -- 12 18";

/// Runs a WebAssembly module or component, and exits with its status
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
    /// The WASI or bare module to run, or the component
    #[arg(value_name = "MODULE.wasm")]
    pub module: PathBuf,
    /// Call this exported function with ARGS, and print its results, one a line
    #[arg(long, value_name = "F")]
    pub invoke: Option<String>,
    /// What the program is given.
    #[command(flatten)]
    pub world: world::Options,
    /// The program's arguments, or the invoked function's
    #[arg(last = true)]
    pub args: Vec<String>,
}

/// Runs the command.
pub fn run(options: &Options) -> Result<ExitCode> {
    let image = Image::open(&options.program.module)?;
    let name = image.path.display();
    run_module(options, &image).map(ExitCode::from).with_context(|| name.to_string())
}

fn run_module(Options { program, native_debug }: &Options, image: &Image) -> Result<u8> {
    let mut config = host::config();
    if *native_debug {
        // Cranelift's optimiser would lose the locals that the module's DWARF names.
        config.debug_info(true).cranelift_opt_level(OptLevel::None);
    }
    program.run(&mut program.load(&config, image, Input::Inherited)?, image)
}

impl Program {
    /// Compiles the program, and gives it its arguments and its world. Without `--stdin`, it
    /// reads `ours`.
    pub fn load(&self, config: &Config, image: &Image, ours: Input) -> Result<Loaded> {
        let mut world = self.world.resolve()?;
        if let Input::Inherited = world.input {
            world.input = ours;
        }
        let mut wasi = host::wasi(&world)?;
        wasi.arg(self.module.to_string_lossy());
        if self.invoke.is_none() {
            wasi.args(&self.args);
        }
        Loaded::new(config, image, wasi)
    }

    /// Runs the program to its end, and returns its exit status. Anything wrong with the module or
    /// the arguments is found before its first instruction.
    pub fn run(&self, loaded: &mut Loaded, image: &Image) -> Result<u8> {
        let exit = match &self.invoke {
            Some(name) => {
                let arguments = self.arguments(name, loaded)?;
                until_pending(loaded.invoke(name, &arguments))
            }
            None => until_pending(loaded.start()),
        };
        match exit.context("killed")?? {
            Exit::Status(status) => Ok(status),
            Exit::Died(death) => bail!(backtrace::describe(&death, image)),
            Exit::Returned(results) => {
                for result in results.iter().map(format_result) {
                    writeln!(io::stdout(), "{result}").context("can't write the result")?;
                }
                Ok(0)
            }
        }
    }

    fn arguments(&self, name: &str, loaded: &Loaded) -> Result<Vec<Val>> {
        let ty = loaded.signature(name)?;
        ensure!(
            self.args.len() == ty.params().len(),
            "`{name}` takes {} arguments, but {} were given after `--`",
            ty.params().len(),
            self.args.len()
        );
        ty.params().zip(&self.args).map(|(ty, text)| parse_argument(&ty, text)).collect()
    }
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
