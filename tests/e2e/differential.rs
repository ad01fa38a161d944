//! varloc's builds of whole programs print what llc's builds print.

use anyhow::Result;
use clap::ValueEnum;
use testkit::differential::corpus::Library;
use testkit::differential::{Matrix, corpus, csmith, exceptions, programs};
use testkit::{Level, Target};

/// Each level of IR at the same level of varloc's. The random programs have the other pairs.
fn at_matching_levels(
    target: Target,
    run: impl Fn(Matrix, Vec<Level>) -> Result<()>,
) -> Result<()> {
    let at = |level| run(Matrix { levels: vec![level], ..Matrix::of(target) }, vec![level]);
    Level::TESTED.into_iter().try_for_each(at)
}

fn own_programs(target: Target) -> Result<()> {
    at_matching_levels(target, |matrix, ir_levels| {
        programs::run(&programs::Options { filters: Vec::new(), matrix, ir_levels, warm: false })
    })
}

#[test]
fn own_programs_on_wasm32() -> Result<()> {
    own_programs(Target::Wasm32)
}

#[test]
fn own_programs_on_aarch64() -> Result<()> {
    own_programs(Target::Aarch64)
}

fn small_corpus(target: Target) -> Result<()> {
    at_matching_levels(target, |matrix, ir_levels| {
        let libraries = vec![Library::Zlib, Library::Lz4, Library::Bzip2];
        corpus::run(&corpus::Options { libraries, matrix, ir_levels, quick: true, warm: false })
    })
}

#[test]
fn small_corpus_on_wasm32() -> Result<()> {
    small_corpus(Target::Wasm32)
}

#[test]
fn small_corpus_on_aarch64() -> Result<()> {
    small_corpus(Target::Aarch64)
}

/// clang and llc are slow on C++, so this leaves out unoptimised IR, of which `programs` has some.
fn cxx(target: Target) -> Result<()> {
    let matrix = Matrix { levels: Level::ALL.into(), ..Matrix::of(target) };
    exceptions::run(&exceptions::Options { count: 20, seed: 0, matrix: matrix.clone() })?;
    let (libraries, ir_levels) = (vec![Library::Cxx], vec![Level::O2]);
    corpus::run(&corpus::Options { libraries, matrix, ir_levels, quick: true, warm: false })
}

#[test]
fn cxx_on_wasm32() -> Result<()> {
    cxx(Target::Wasm32)
}

#[test]
fn cxx_on_aarch64() -> Result<()> {
    cxx(Target::Aarch64)
}

fn csmith(target: Target) -> Result<()> {
    let compared = csmith::run(&csmith::Options {
        count: 8,
        seed: 1,
        matrix: Matrix { levels: Level::ALL.into(), ..Matrix::of(target) },
        warm: false,
    })?;
    assert!(compared >= 6, "only {compared} programs end under llc");
    Ok(())
}

#[test]
fn csmith_on_wasm32() -> Result<()> {
    csmith(Target::Wasm32)
}

#[test]
fn csmith_on_aarch64() -> Result<()> {
    csmith(Target::Aarch64)
}

#[test]
#[ignore = "takes minutes"]
fn everything_at_every_level() -> Result<()> {
    let (ir_levels, warm) = (Vec::from(Level::TESTED), false);
    let matrix = Matrix { targets: Target::ALL.into(), levels: Level::ALL.into() };
    programs::run(&programs::Options {
        filters: Vec::new(),
        matrix: matrix.clone(),
        ir_levels: ir_levels.clone(),
        warm,
    })?;
    let libraries = Library::value_variants().into();
    corpus::run(&corpus::Options { libraries, matrix, ir_levels, quick: true, warm })
}
