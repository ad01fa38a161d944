//! Damaged MIR is refused with a place, or else compiles and prints back. It never causes a panic.

use std::panic;

use fastrand::Rng;
use varloc::{Emit, Options, Passes};

use crate::{EVERY_CONSTRUCT, SAMPLE, TARGETS, mir_at, options_for};

/// How many mutants to make of each text, unless `VARLOC_MUTANTS` asks for a longer search.
const MUTANTS: u64 = 30;

/// `mir` with one word or line changed, after its three lines of header.
fn mutant(mir: &str, rng: &mut Rng) -> String {
    let (header, body) = mir.split_at(mir.split_inclusive('\n').take(3).map(str::len).sum());
    let mut buffer = body.repeat(2).into_bytes();
    let mut attempts = std::iter::repeat_with(|| rng.u32(..));
    let size = attempts.find_map(|seed| varloc_fuzz::mutate_text(&mut buffer, body.len(), seed));
    header.to_owned() + &String::from_utf8_lossy(&buffer[..size.unwrap()])
}

/// Whether `mir` was accepted.
fn check(mir: &str, stage: &str) -> bool {
    let options = Options::default();
    match mir_at(mir, stage, &options) {
        Ok(printed) => assert_eq!(mir_at(&printed, stage, &options), Ok(printed)),
        Err(error) => {
            assert!(error.place().is_some(), "{error}");
            return false;
        }
    }
    varloc::compile(mir.as_bytes(), &options).is_ok()
}

#[test]
fn mutants_of_every_stage_are_refused_or_compiled() {
    let count = std::env::var("VARLOC_MUTANTS").map_or(MUTANTS, |count| count.parse().unwrap());
    let mut texts = vec![("input", mir_at(EVERY_CONSTRUCT, "input", &Options::default()).unwrap())];
    for target in TARGETS {
        let at = |stage| (stage, mir_at(SAMPLE, stage, &options_for(target)).unwrap());
        texts.extend(varloc::stages(target).into_iter().map(at));
    }
    let (mut accepted, mut failures) = (0, Vec::new());
    for (index, (stage, mir)) in (0..).zip(&texts) {
        for seed in 0..count {
            let mutant = mutant(mir, &mut Rng::with_seed(index << 32 | seed));
            match panic::catch_unwind(|| check(&mutant, stage)) {
                Ok(is_accepted) => accepted += u64::from(is_accepted),
                Err(_) => {
                    let path = format!("{}/mutant-{index}-{seed}.mir", env!("CARGO_TARGET_TMPDIR"));
                    std::fs::write(&path, mutant).unwrap();
                    failures.push(path);
                }
            }
        }
    }
    assert!(failures.is_empty(), "these fail: {failures:#?}");
    let total = count * texts.len() as u64;
    assert!((total / 10..total * 9 / 10).contains(&accepted), "{accepted} of {total} compiled");
}

#[test]
fn a_file_may_end_anywhere() {
    let ends = (0..EVERY_CONSTRUCT.len()).step_by(7);
    let refused = ends.filter(|&end| {
        let mut options = Options::default();
        options.language = Some(varloc::Language::Mir);
        options.emit = Emit::Mir(Passes::Through("input".into()));
        let result = varloc::compile(&EVERY_CONSTRUCT.as_bytes()[..end], &options);
        result.is_err_and(|error| error.place().is_some())
    });
    assert!(refused.count() > EVERY_CONSTRUCT.len() / 8);
}
