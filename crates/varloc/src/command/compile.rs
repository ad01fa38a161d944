//! `varloc compile`.

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use varloc::{
    Debugger, DwarfVersion, Emit, ErrorKind, Language, Level, Message, Options, Passes, Target,
    WasmAbi, WasmEh, WasmSetjmp,
};
use varloc_emit::history::Rule;

use super::{Misuse, assembler, files, say, threads};

const EXAMPLES: &str = "\
Examples:
  clang --target=wasm32-wasi -O2 -g -S -emit-llvm x.c
  varloc compile x.ll                           write x.o
  varloc compile x.ll --emit module             write x.wasm, which needs no linker
  varloc compile x.ll --stop-after select       show the MIR after one pass
  varloc compile x.mir -o x.o                   go on from the stage that x.mir states

Exit status: 0 done, 1 bad or unsupported input, 2 bad usage.";

/// Compile LLVM IR or MIR to a WebAssembly or AArch64 object with DWARF.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Arguments {
    /// A .ll, .bc or .mir file, or - for standard input
    input: PathBuf,

    /// The file to write, or - for standard output [default: INPUT with .o or .wasm; - for text]
    #[arg(short, long)]
    output: Option<PathBuf>,

    /// An object for a linker, a finished .wasm, assembly text or MIR text [default: obj]
    #[arg(long, value_name = "KIND")]
    emit: Option<Kind>,

    #[command(flatten)]
    generation: Generation,

    /// Give each ELF function its own section, so that a linker can drop it
    #[arg(long)]
    function_sections: bool,

    /// The same for each ELF variable
    #[arg(long)]
    data_sections: bool,

    /// The number of threads [default: one for each processor, but fewer for a small input]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    #[command(flatten)]
    inspection: Inspection,
}

/// The options that decide where variables live, which `explain` has too.
#[derive(clap::Args)]
pub(super) struct Generation {
    /// 0 compiles fastest; g keeps every variable that the IR has; 1, 3, s and z mean 2
    #[arg(short = 'O', default_value = "2", value_parser = one_of(LEVELS))]
    level: Level,

    /// Run varloc's optimiser, on IR that no other has optimised
    #[arg(long)]
    optimise: bool,

    /// A folder of system headers or a standard library, whose code -Og treats as -O2 does
    #[arg(long, value_name = "DIR")]
    library_path: Vec<PathBuf>,

    /// wasm32, aarch64 or a full triple [default: the input's]
    #[arg(long, value_parser = target)]
    target: Option<Target>,

    /// The version of DWARF, whatever the input asks for
    #[arg(long, value_name = "N", default_value = "4", value_parser = one_of(DWARF_VERSIONS))]
    dwarf_version: DwarfVersion,

    /// The debugger to suit; what is written for lldb is right in both
    #[arg(long, default_value = "lldb", value_parser = one_of(DEBUGGERS))]
    debugger: Debugger,

    /// Whether an aggregate is returned through memory or as several results
    #[arg(long, value_name = "ABI", default_value = "c", value_parser = one_of(WASM_ABIS))]
    wasm_abi: WasmAbi,

    /// Whether exceptions are caught with `try_table`, with the older `try` and `catch`, or by Emscripten's JavaScript
    #[arg(long, value_name = "ENCODING", default_value = "exnref", value_parser = one_of(WASM_EHS))]
    wasm_eh: WasmEh,
    /// Whether `longjmp` throws a wasm exception, or one of Emscripten's JavaScript
    #[arg(long, value_name = "WAY", default_value = "none", value_parser = one_of(WASM_SETJMPS))]
    wasm_setjmp: WasmSetjmp,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Looking inside")]
struct Inspection {
    /// Run this pass alone, and write MIR
    #[arg(long, value_name = "PASS", conflicts_with = "stop_after")]
    run_pass: Option<String>,

    /// Stop after this pass, or at `input` or `optimise`, and write MIR
    #[arg(long, value_name = "PASS")]
    stop_after: Option<String>,

    /// Print the MIR after these passes on standard error
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    print_after: Vec<String>,

    /// Check the MIR after every pass
    #[arg(long)]
    verify: bool,

    /// Print the time of each pass, and what passes counted, on standard error
    #[arg(long)]
    stats: bool,

    /// For tests: switch off one of the ways in which a variable's range ends
    #[arg(long, hide = true, value_parser = one_of(RULES))]
    ignore_rule: Option<Rule>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Obj,
    Module,
    Asm,
    Mir,
}

type Choices<T> = &'static [(&'static str, T)];

pub(super) const LEVELS: Choices<Level> = &[
    ("0", Level::Fast),
    ("1", Level::Optimised),
    ("2", Level::Optimised),
    ("3", Level::Optimised),
    ("s", Level::Optimised),
    ("z", Level::Optimised),
    ("g", Level::Debuggable),
];
const DWARF_VERSIONS: Choices<DwarfVersion> = &[("4", DwarfVersion::V4), ("5", DwarfVersion::V5)];
pub(super) const DEBUGGERS: Choices<Debugger> = &[("lldb", Debugger::Lldb), ("gdb", Debugger::Gdb)];
const WASM_ABIS: Choices<WasmAbi> = &[("c", WasmAbi::C), ("multivalue", WasmAbi::Multivalue)];
const WASM_EHS: Choices<WasmEh> =
    &[("exnref", WasmEh::Exnref), ("legacy", WasmEh::Legacy), ("emscripten", WasmEh::Emscripten)];
const WASM_SETJMPS: Choices<WasmSetjmp> = &[
    ("none", WasmSetjmp::None),
    ("exceptions", WasmSetjmp::Exceptions),
    ("emscripten", WasmSetjmp::Emscripten),
];
const RULES: Choices<Rule> = &[
    ("assignment", Rule::Assignment),
    ("overlap", Rule::Overlap),
    ("clobber", Rule::Clobber),
    ("clobber-set", Rule::ClobberSet),
    ("pop", Rule::Pop),
    ("block-end", Rule::BlockEnd),
];

pub(super) fn one_of<T: Copy + Send + Sync>(
    choices: Choices<T>,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|&(name, _)| name)).map(|given| {
        choices.iter().find(|&&(name, _)| name == given).expect("clap has checked it").1
    })
}

fn target(triple: &str) -> Result<Target, &'static str> {
    varloc::target_of(triple).ok_or("varloc compiles for wasm32, and for aarch64 with ELF")
}

pub fn run(arguments: Arguments) -> Result<()> {
    let options = options(&arguments)?;
    let output = output_path(&arguments, &options.emit)?;
    let name = files::name(&arguments.input);
    let log = |message: Message<'_>| {
        say(format_args!("{}{message}", if message.is_warning() { "warning: " } else { "" }));
    };
    let input = files::read(&arguments.input)?;
    let jobs = arguments.jobs.unwrap_or_else(|| threads::suiting(&input));
    let compiled = threads::run(jobs, || varloc::compile_with_log(&input, &options, log));
    files::write(&output, &compiled.map_err(|error| blame(&name, &error))?)
}

/// An error of the compiler's, in the input called `name`.
pub(super) fn blame(name: &str, error: &varloc::Error) -> anyhow::Error {
    match (error.kind(), error.place()) {
        (ErrorKind::Options, _) => anyhow!(Misuse(error.to_string())),
        (_, Some(_)) => anyhow!("{name}:{error}"),
        (_, None) => anyhow!("{name}: {error}"),
    }
}

impl Generation {
    pub(super) fn options(&self, input: &Path) -> Options {
        let mut options = Options::default();
        let is_mir = input.extension().is_some_and(|extension| extension == "mir");
        options.language = is_mir.then_some(Language::Mir);
        options.target = self.target;
        options.level = self.level;
        options.optimise = self.optimise;
        options.library_paths = self.library_path.clone();
        options.dwarf_version = self.dwarf_version;
        options.debugger = self.debugger;
        options.wasm_abi = self.wasm_abi;
        options.wasm_eh = self.wasm_eh;
        options.assembler = Some(assembler::found());
        options.wasm_setjmp = self.wasm_setjmp;
        options
    }
}

fn options(arguments: &Arguments) -> Result<Options> {
    let Inspection { run_pass, stop_after, print_after, verify, stats, ignore_rule } =
        &arguments.inspection;
    let passes = run_pass.clone().map(Passes::Only).or(stop_after.clone().map(Passes::Through));
    let mut options = arguments.generation.options(&arguments.input);
    options.emit = match (arguments.emit, passes) {
        (None | Some(Kind::Obj), None) => Emit::Object,
        (Some(Kind::Module), None) => Emit::Module,
        (Some(Kind::Asm), None) => Emit::Assembly,
        (None | Some(Kind::Mir), passes) => Emit::Mir(passes.unwrap_or_default()),
        (Some(_), Some(_)) => bail!(Misuse("--run-pass and --stop-after can only emit mir".into())),
    };
    options.function_sections = arguments.function_sections;
    options.data_sections = arguments.data_sections;
    options.print_after = print_after.clone();
    options.verify = *verify;
    options.statistics = *stats;
    options.ignored_rule = *ignore_rule;
    Ok(options)
}

fn output_path(arguments: &Arguments, emit: &Emit) -> Result<PathBuf> {
    let input = &arguments.input;
    let is_text = matches!(emit, Emit::Mir(_) | Emit::Assembly);
    let path = match &arguments.output {
        Some(path) => path.clone(),
        None if is_text || files::is_standard_stream(input) => Path::new("-").into(),
        None => input.with_extension(if *emit == Emit::Module { "wasm" } else { "o" }),
    };
    if files::is_standard_stream(&path) {
        if !is_text && io::stdout().is_terminal() {
            bail!(Misuse("a binary file would go to the terminal: name one with -o".into()));
        }
    } else if files::are_the_same(input, &path) {
        bail!(Misuse(format!("{} is the input: name another output with -o", path.display())));
    }
    Ok(path)
}
