//! The command's options.

use std::path::{Path, PathBuf};

use crate::image::Target;
use crate::world;

/// Where the system's headers and Rust's standard library are.
const SYSTEM_PATHS: [&str; 6] =
    ["/usr/include", "/usr/lib", "/usr/bin", "/usr/aarch64-linux-gnu", "/rustc", "/rust/deps"];

const EXAMPLES: &str = "\
Examples:
  varloc-debug check app.c util.c --target wasm32 -O2
  varloc-debug check app.c --target aarch64 -Og --compiler aarch64-linux-gnu-gcc
  varloc-debug check app.ll --backend llc";

/// Builds and runs a program, and compares every variable that its DWARF shows with the truth
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// C files, C++ files and LLVM IR (.ll) that together make one program
    #[arg(value_name = "INPUT", required = true)]
    pub(super) inputs: Vec<PathBuf>,
    /// [default: the IR's triple, or else wasm32]
    #[arg(long)]
    pub(super) target: Option<Target>,
    /// The level for the compiler; against IR, for the back end, and for clang unless a --cflag gives another
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2")]
    pub(super) level: Level,
    /// Where the truth comes from [default: ir for IR, with --backend, --backend-flag or a --cflag
    /// that gives a level; source otherwise, and with --compiler]
    #[arg(long)]
    against: Option<Against>,
    /// The compiler to judge against the source, with its arguments for the target [default: varloc]
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["backend", "backend_flags"])]
    pub(super) compiler: Option<String>,
    /// A folder whose files are not the user's own code, besides the system's; may be repeated
    #[arg(long = "library-path", value_name = "DIR")]
    library_paths: Vec<PathBuf>,
    /// The back end to judge against IR [default: varloc]
    #[arg(long)]
    pub(super) backend: Option<Backend>,
    /// An argument for each compiler of C or C++; may be repeated
    #[arg(long = "cflag", value_name = "FLAG", allow_hyphen_values = true)]
    pub(super) cflags: Vec<String>,
    /// An argument for the back end; may be repeated
    #[arg(long = "backend-flag", value_name = "FLAG", allow_hyphen_values = true)]
    pub(super) backend_flags: Vec<String>,
    /// An argument for clang when it links; may be repeated
    #[arg(long = "link-flag", value_name = "FLAG", allow_hyphen_values = true)]
    pub(super) link_flags: Vec<String>,
    /// About how many stops to judge, shared out among the lines [default: 200000]; against IR, how
    /// many instructions to step [default: 1000000 on wasm32, 50000 on aarch64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) steps: Option<u32>,
    /// Give up on a program that does more assignments, stores and calls than this
    #[arg(long, value_name = "N", default_value_t = 1_000_000_000)]
    pub(super) limit: u64,
    /// Also fail on doubtful values, and list them
    #[arg(long)]
    pub(super) strict: bool,
    /// Also list the values that are doubtful or not comparable
    #[arg(long)]
    pub(super) verbose: bool,
    /// Build in this folder, and leave the files there
    #[arg(long, value_name = "DIR")]
    pub(super) keep: Option<PathBuf>,
    /// Judge this file, an altered copy of the `program` that --keep left, in place of a new build
    #[arg(long, value_name = "FILE")]
    pub(super) program: Option<PathBuf>,
    #[command(flatten)]
    pub(super) world: world::Options,
    /// The program's arguments
    #[arg(last = true)]
    pub(super) args: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Level {
    #[value(name = "0")]
    None,
    #[value(name = "2")]
    Speed,
    #[value(name = "g")]
    Debugging,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Backend {
    Varloc,
    Llc,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Against {
    /// The source, or unoptimised IR: judges a whole compiler at every stop
    Source,
    /// The records of optimised IR: judges a back end at every instruction
    Ir,
}

impl Options {
    /// The folders whose files are not the user's own code.
    pub(super) fn library_folders(&self) -> impl Iterator<Item = &Path> {
        SYSTEM_PATHS.iter().map(Path::new).chain(self.library_paths.iter().map(PathBuf::as_path))
    }

    pub(super) fn against(&self) -> Against {
        let is_about_back_end = self.backend.is_some()
            || !self.backend_flags.is_empty()
            || self.inputs.iter().any(|input| is_ir(input))
            || self.cflags.iter().any(|flag| flag.starts_with("-O"));
        let is_ir = is_about_back_end && self.compiler.is_none();
        self.against.unwrap_or(if is_ir { Against::Ir } else { Against::Source })
    }
}

impl Level {
    pub(super) fn flag(self) -> &'static str {
        match self {
            Level::None => "-O0",
            Level::Speed => "-O2",
            Level::Debugging => "-Og",
        }
    }
}

pub(super) fn is_ir(input: &Path) -> bool {
    input.extension().is_some_and(|extension| extension == "ll")
}
