//! What `cargo xtask bench` is asked to do.

use clap::ValueEnum;
use testkit::differential::corpus::Library;
use testkit::differential::source::Compiler;
use testkit::{Level, Target};

/// The benchmark's arguments.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// The libraries
    #[arg(default_values_t = Options::libraries())]
    pub libraries: Vec<Library>,
    /// Measure one part
    #[arg(long, value_name = "PART")]
    pub only: Option<Part>,
    /// The targets
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',', default_values_t = Target::ALL)]
    pub targets: Vec<Target>,
    /// For `builds`: the compilers
    #[arg(long = "compiler", value_name = "COMPILER", value_delimiter = ',')]
    #[arg(default_values_t = Compiler::COMPARED)]
    pub compilers: Vec<Compiler>,
    /// For `llc`: varloc's levels
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',', default_values_t = Level::ALL)]
    pub levels: Vec<Level>,
    /// For `llc`: leave llc out, for a quick look at varloc's own figures
    #[arg(long)]
    pub no_llc: bool,
    /// For `llc`: give both back ends the IR as text, not as bitcode
    #[arg(long)]
    pub text: bool,
    /// How many times a quick program is run
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// Put the tables in docs/performance.md and README.md
    #[arg(long, conflicts_with_all = ["libraries", "targets", "compilers", "levels", "no_llc", "text"])]
    pub write: bool,
}

/// A part of the benchmark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Part {
    /// Whole builds from source, beside clang's and rustc's.
    Builds,
    /// Builds after a one-line edit in a crate of 20,000 lines, beside cargo's.
    Rebuilds,
    /// xxHash, BLAKE3 and memchr with their intrinsics, beside clang's and rustc's builds.
    Intrinsics,
    /// The back end alone, beside llc, on the libraries in C.
    Llc,
    /// Programs under `varloc-debug serve`, beside `varloc-debug run`.
    Debugger,
}

impl Options {
    /// The libraries whose drivers run for long enough to be timed.
    pub(super) fn libraries() -> Vec<Library> {
        [&Library::C[..], &Library::CXX_AND_RUST].concat()
    }

    pub(super) fn asks_for(&self, part: Part) -> bool {
        self.only.is_none_or(|only| only == part)
    }
}
