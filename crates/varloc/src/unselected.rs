//! Stands in for a target that has no back end yet. It reads and writes generic MIR.

use varloc_mir::generic::{Function, Op};
use varloc_mir::pass::{Context, Pass};
use varloc_mir::pipeline::{Finished, Target};
use varloc_mir::{Error, Result};

pub(crate) struct Unselected;

impl Target for Unselected {
    type Op = Op;

    const GENERIC_PASSES: &'static [Pass<Op>] = &[];
    const PASSES: &'static [Pass<Op>] = &[];
    const LEAVES_SSA: &'static str = "";

    fn select(_: &Context<'_>, function: Function) -> Result<Function> {
        Ok(function)
    }

    fn finish(_: &Context<'_>, _: &Function) -> Result<Finished> {
        Err(Error::unsupported("making code for this target"))
    }
}
