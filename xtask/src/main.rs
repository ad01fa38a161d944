//! The project's chores. `docs/testing.md` describes them.

mod bench;
mod ci;
mod fuzz;
mod install;
mod package;
mod scale;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use testkit::differential::{corpus, csmith, exceptions, locations, optimiser, programs, truth};
use testkit::{abi, golden, intrinsics, project, projects, walk};

/// The project's chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Arguments {
    #[command(subcommand)]
    chore: Chore,
    /// Test an optimised build of varloc, which is much faster on large inputs
    #[arg(long, global = true)]
    release: bool,
}

#[derive(Subcommand)]
enum Chore {
    /// Install the tools that the other chores need
    Install,
    /// Install missing tools, then lint and test everything
    Test(ci::Options),
    /// Rewrite every fixture's expected output
    Golden(golden::Options),
    /// Compare varloc's builds of our own C and C++ programs with llc's
    Programs(programs::Options),
    /// Compare varloc's builds of real libraries with llc's
    Corpus(corpus::Options),
    /// Compare varloc's builds of random programs with llc's
    Csmith(csmith::Options),
    /// Compare varloc's builds of random C++ programs that throw with llc's
    Exceptions(exceptions::Options),
    /// Compare builds from source, through varloc's optimiser, with the peer's
    Optimiser(optimiser::Options),
    /// Build real projects with their own build systems, and run their own tests
    Projects(projects::Options),
    /// Judge what debuggers show by the source, for varloc or another compiler
    Check(truth::Options),
    /// Judge what debuggers show by the optimised IR that the back end is given
    CheckIr(locations::Options),
    /// Step through the cases in lldb, from `main` to its end
    Walk(walk::Options),
    /// Make calls with random signatures between varloc's objects and clang's and GCC's
    Abi(abi::Options),
    /// Call every intrinsic in clang's headers, and compare the results with clang's
    Intrinsics(intrinsics::Options),
    /// Feed the readers and the pipeline damaged input, with cargo-fuzz
    Fuzz(fuzz::Options),
    /// Measure a release build of varloc beside clang, rustc and llc
    Bench(bench::Options),
    /// Measure how time and memory grow with functions of awkward shapes
    Scale(scale::Options),
    /// Install both commands from git and from their packages, and do the first steps with each
    Package,
}

fn run(arguments: Arguments) -> Result<()> {
    if arguments.release {
        project::use_release_varloc()?;
    }
    match arguments.chore {
        Chore::Install => install::run(),
        Chore::Test(options) => ci::run(&options),
        Chore::Golden(options) => golden::run(&options),
        Chore::Programs(options) => programs::run(&options),
        Chore::Corpus(options) => corpus::run(&options),
        Chore::Csmith(options) => csmith::run(&options).map(drop),
        Chore::Exceptions(options) => exceptions::run(&options),
        Chore::Optimiser(options) => optimiser::run(&options).map(drop),
        Chore::Projects(options) => projects::run(&options),
        Chore::Check(options) => truth::run(&options).map(drop),
        Chore::CheckIr(options) => locations::run(&options).map(drop),
        Chore::Walk(options) => walk::run(&options),
        Chore::Abi(options) => abi::run(&options),
        Chore::Intrinsics(options) => intrinsics::run(&options),
        Chore::Fuzz(options) => fuzz::run(&options),
        Chore::Package => package::run(),
        Chore::Bench(options) => bench::run(&options),
        Chore::Scale(options) => scale::run(&options),
    }
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", testkit::report(&error));
            ExitCode::FAILURE
        }
    }
}
