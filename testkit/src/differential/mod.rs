//! Differential tests: varloc's build of a program must print what llc's build of the same IR prints.
//!
//! On the way, every object and linked file must validate and pass `llvm-dwarfdump --verify`, and
//! stripping the IR's debug info must change no byte of code.
//!
//! [`optimiser`] starts from source instead, and so tests varloc's optimiser too.

pub mod corpus;
mod coverage;
pub mod csmith;
pub mod encodings;
pub mod exceptions;
pub mod languages;
pub mod locations;
pub mod optimiser;
pub mod program;
pub mod programs;
pub mod random;
pub mod source;
pub mod truth;

use crate::{Level, Target};

/// Which targets and which of varloc's levels a chore covers.
#[derive(clap::Args, Clone, Debug)]
pub struct Matrix {
    /// The targets
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',', default_values_t = Target::ALL)]
    pub targets: Vec<Target>,
    /// varloc's optimisation levels
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',', default_values_t = Level::TESTED)]
    pub levels: Vec<Level>,
}

impl Matrix {
    /// One target at every tested level.
    pub fn of(target: Target) -> Self {
        Self { targets: vec![target], levels: Level::TESTED.into() }
    }

    /// Each of `count` seeds from `first`, with each target.
    pub(crate) fn with_seeds(&self, first: u32, count: u32) -> impl Iterator<Item = (u32, Target)> {
        (first..first.saturating_add(count))
            .flat_map(|seed| self.targets.iter().map(move |&target| (seed, target)))
    }
}
