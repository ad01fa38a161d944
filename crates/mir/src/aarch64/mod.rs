//! The AArch64 target.
//!
//! Its pipeline is the two lists below. `isa` defines the instructions, `convention` where
//! arguments go, and `encode` the bytes and their effects on registers and spill slots.

mod assembly;
mod branches;
mod conditions;
mod convention;
mod encode;
mod expand;
mod frame;
mod general;
mod halves;
mod harden;
mod idioms;
mod isa;
mod machine;
mod neon;
mod pair;
mod place;
mod results;
mod select;
mod tables;
mod tidy;
mod vectors;
mod verify;
mod writer;

pub use isa::Op;

use self::isa::{Function, Register};
use crate::ir::Module;
use crate::legalise::vectors::{LOWER_VECTOR_ABI, SPLIT_VECTORS};
use crate::pass::{Context, Options, Pass};
use crate::pipeline::{Backend, Finished, Stage};
use crate::{Result, generic, legalise, track};

pub struct Aarch64;

impl Backend for Aarch64 {
    type Op = Op;

    const GENERIC_PASSES: &'static [Pass<generic::Op>] = &[
        Pass { name: LOWER_VECTOR_ABI, run: |cx, function| vectors::ABI.lower(cx, function) },
        Pass { name: "match-vector-idioms", run: idioms::run },
        Pass { name: SPLIT_VECTORS, run: neon::split_vectors },
        crate::prepare::TRACK_ASSIGNMENTS,
        crate::prepare::HIDE_STALE_MEMORY,
        crate::prepare::DROP_LIFETIMES,
        crate::prepare::DROP_QUERIES,
        crate::prepare::INSTRUMENT,
        crate::prepare::PROTECT_STACK,
        crate::prepare::CHOOSE_FRAME_POINTER,
        legalise::SIMPLIFY_FLOW,
        track::KEEP_VARIABLES,
        legalise::MERGE_PARAMETERS,
        Pass { name: "avoid-floats", run: general::run },
        Pass { name: "compute-halves", run: halves::run },
        legalise::EXPAND_OPERATIONS,
        Pass { name: "return-in-memory", run: results::run },
        legalise::LOWER_SWITCHES,
        Pass { name: "split-conditions", run: conditions::run },
        legalise::EXPAND_MEMORY,
        legalise::ALIGN_ACCESSES,
        legalise::LEGALISE_INTEGERS,
        legalise::COMBINE,
        legalise::DERIVE,
        legalise::remove_dead_code(),
    ];

    const PASSES: &'static [Pass<Op>] = &[
        ALLOCATE,
        Pass { name: "tidy-copies", run: tidy::run },
        EXPAND,
        LOWER_FRAME,
        Pass { name: "pair-accesses", run: pair::run },
        Pass { name: "harden", run: harden::run },
        Pass { name: "bypass-jumps", run: branches::bypass },
        Pass { name: "place-blocks", run: place::run },
        track::choose_nops(),
        Pass { name: "encode-tables", run: tables::run },
        Pass { name: "relax-branches", run: branches::relax },
    ];

    const LEAVES_SSA: &'static str = ALLOCATE.name;

    const REGISTERS: &'static [&'static str] = &Register::NAMES;

    fn lower_declarations(module: &mut Module, options: &Options) {
        vectors::ABI.lower_declarations(module, options);
    }

    fn select(context: &Context<'_>, function: generic::Function) -> Result<Function> {
        select::select(context, function)
    }

    fn verify(_: &Context<'_>, function: &Function, stage: Stage<Self>) -> Result<()> {
        verify::run(function, stage)
    }

    fn finish(context: &Context<'_>, function: &Function) -> Result<Finished> {
        let (code, statements, trace) = context.timed("encode", || encode::run(function))?;
        let dwarf_number = |index| Register::from_index(index).dwarf_number();
        let debug = track::describe(context, function, &trace, dwarf_number);
        Ok(Finished { code, statements, debug, stack: function.frame.usage })
    }
}

const ALLOCATE: Pass<Op> = Pass { name: "allocate", run: crate::machine::allocate::run };
const EXPAND: Pass<Op> = Pass { name: "expand", run: expand::run };
const LOWER_FRAME: Pass<Op> = Pass { name: "lower-frame", run: frame::run };
