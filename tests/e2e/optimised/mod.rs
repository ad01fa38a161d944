//! Programs that are built from source, through varloc's optimiser, print what the peer's builds print.

mod restraint;

use anyhow::Result;
use clap::ValueEnum;
use testkit::differential::corpus::Library;
use testkit::differential::optimiser::{self, Options, Seeds, Suite};
use testkit::differential::random::Kind;
use testkit::{Level, Target};

/// Returns how many programs were compared.
fn check(suite: Suite, targets: &[Target], levels: &[Level]) -> Result<usize> {
    optimiser::run(&Options { suite, targets: targets.into(), levels: levels.into(), warm: false })
}

fn random(seed: u32, count: u32) -> Suite {
    Suite::Random { kinds: Kind::value_variants().into(), seeds: Seeds { seed, count } }
}

#[test]
fn random_programs() -> Result<()> {
    check(random(1, 1), &Target::ALL, &Level::OPTIMISED).map(drop)
}

#[test]
fn csmith() -> Result<()> {
    let suite = Suite::Csmith(Seeds { seed: 1, count: 4 });
    let compared = check(suite, &Target::ALL, &Level::OPTIMISED)?;
    assert!(compared >= 6, "only {compared} programs end");
    Ok(())
}

#[test]
fn setjmp_atomics_and_linkage() -> Result<()> {
    let filters = ["setjmp", "atomics", "linkage"].map(String::from).into();
    check(Suite::Programs { filters }, &[Target::Aarch64], &Level::OPTIMISED).map(drop)
}

#[test]
fn a_real_library() -> Result<()> {
    let suite = || Suite::Corpus { libraries: vec![Library::Bzip2], quick: true };
    check(suite(), &[Target::Wasm32], &[Level::Og])?;
    check(suite(), &[Target::Aarch64], &[Level::O2]).map(drop)
}

#[test]
#[ignore = "takes minutes"]
fn everything() -> Result<()> {
    let suites = [
        Suite::Programs { filters: Vec::new() },
        Suite::Corpus { libraries: Library::value_variants().into(), quick: true },
        random(2, 20),
    ];
    suites.into_iter().try_for_each(|it| check(it, &Target::ALL, &Level::OPTIMISED).map(drop))
}
