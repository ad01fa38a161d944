//! What the body of a function needs to know of its module.

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, PrimaryMap};
use varloc_mir::ir::{Attribute, Instrument, Symbol};
use varloc_source::ScopeId;

use super::intrinsic::Intrinsic;
use crate::lower::addresses::Addresses;
use crate::lower::aliasing::Aliasing;
use crate::lower::debug::DebugInfo;
use crate::lower::features::Features;
use crate::lower::function_attributes::Summaries;
use crate::lower::layout::AggregateLayout;
use crate::lower::prototype::Prototype;
use crate::lower::target::{Options, Target};
use crate::model::GlobalId;

pub struct Context {
    pub options: Options,
    pub target: Target,
    /// The compile units that claim to be optimised, and have been found not to be.
    pub unoptimised_units: EntitySet<ScopeId>,
    pub layouts: Vec<Option<AggregateLayout>>,
    pub summaries: Summaries,
    pub addresses: Addresses,
    pub callees: PrimaryMap<GlobalId, Callee>,
    pub debug: DebugInfo,
    pub aliasing: Aliasing,
    /// In the order of the input.
    pub definitions: Vec<FunctionDefinition>,
    /// Names each request that gets a warning and no more.
    pub unheeded: BTreeSet<String>,
}

/// What a global is to a call of it.
pub enum Callee {
    Function(Box<Prototype>),
    Intrinsic(Intrinsic),
    /// A variable, an alias, or an intrinsic that varloc doesn't know.
    Other,
}

/// A function whose body is to be lowered.
pub struct FunctionDefinition {
    pub global: GlobalId,
    pub symbol: Symbol,
    pub attributes: Vec<Attribute>,
    pub instruments: Vec<Instrument>,
    pub features: Features,
}
