//! Damaged MIR is refused with a place, or else compiles and prints back. It never causes a panic.

use std::panic;

use fastrand::Rng;
use varloc::{Emit, Options, Passes};

use crate::{EVERY_CONSTRUCT, SAMPLE, TARGETS, mir_at, options_for};

/// How many mutants to make of each text, unless `VARLOC_MUTANTS` asks for a longer search.
const MUTANTS: u64 = 30;

const NUMBERS: [&str; 9] = ["0", "1", "-1", "3", "64", "255", "65536", "2147483647", "4294967295"];

/// Cuts a line into words and the single characters between them.
fn pieces(line: &str) -> Vec<&str> {
    let is_inside = |c: char| c.is_alphanumeric() || "%@!._-".contains(c);
    let mut starts: Vec<_> =
        line.match_indices(|c| !is_inside(c)).flat_map(|(at, gap)| [at, at + gap.len()]).collect();
    starts.extend(line.match_indices('@').map(|(at, _)| at).chain([0, line.len()]));
    starts.sort_unstable();
    starts.dedup();
    starts.windows(2).map(|pair| &line[pair[0]..pair[1]]).collect()
}

fn mutant(mir: &str, rng: &mut Rng) -> String {
    let mut lines: Vec<_> = mir.lines().map(pieces).collect();
    let (line, other) = (rng.usize(3..lines.len() - 1), rng.usize(3..lines.len()));
    let words: Vec<_> = (0..lines[line].len()).filter(|&at| lines[line][at] != " ").collect();
    match (rng.u8(..12), rng.choice(words)) {
        (0, _) | (_, None) => drop(lines.remove(line)),
        (1, _) => lines.swap(line, line + 1),
        (2, _) => lines.insert(line, lines[other].clone()),
        (3, Some(at)) => drop(lines[line].remove(at)),
        (4, Some(at)) => lines[line][at] = rng.choice(NUMBERS).unwrap(),
        // A word of the same sort usually parses, and so reaches the verifier and the passes.
        (_, Some(at)) => {
            let sort =
                |word: &str| word.chars().next().map(|c| if c.is_ascii_digit() { '0' } else { c });
            let all = lines.iter().flatten().copied().chain(NUMBERS);
            let alike: Vec<_> = all.filter(|word| sort(word) == sort(lines[line][at])).collect();
            lines[line][at] = rng.choice(alike).unwrap();
        }
    }
    lines.iter().map(|line| line.concat() + "\n").collect()
}

/// Whether `mir` was accepted.
fn check(mir: &str, stage: &str) -> bool {
    let mut options = Options::default();
    options.emit = Emit::Mir(Passes::Through(stage.into()));
    match mir_at(mir, stage, &options) {
        Ok(printed) => assert_eq!(mir_at(&printed, stage, &options), Ok(printed)),
        Err(error) => {
            assert!(error.place().is_some(), "{error}");
            return false;
        }
    }
    varloc::compile(mir.as_bytes(), &Options::default()).is_ok()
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
