//! The functions that are finished, and so can be inlined.

use std::sync::OnceLock;

use cranelift_entity::EntityRef;
use varloc_mir::generic::{CallKind, Function, Op};
use varloc_mir::ir::{Attribute, Immediate, Instrument, InstrumentPoint, Symbol, Traits};
use varloc_source::{Program, SiteId};

use super::sites;

/// What has been inlined into a function. It bounds records and sites without counting them, which
/// would make code depend on debug info.
#[derive(Clone, Copy, Default)]
pub struct Nesting {
    /// The most calls that are inlined one within another.
    pub depth: u32,
    pub calls: u32,
}

/// How willingly a function can be inlined, from most to least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fitness {
    Fit,
    /// It grows or looks at its own frame, so only `always_inline` is reason enough.
    OnRequest,
    Unfit,
}

pub struct Callee {
    pub function: Function,
    pub(super) nesting: Nesting,
    pub(super) fitness: Fitness,
    sites: OnceLock<Vec<SiteId>>,
}

impl Callee {
    pub fn new(function: Function, nesting: Nesting) -> Self {
        Callee { fitness: fitness(&function), function, nesting, sites: OnceLock::new() }
    }

    /// All that it names, sorted.
    pub(super) fn sites(&self, source: &Program) -> &[SiteId] {
        self.sites.get_or_init(|| sites::named(source, &self.function))
    }
}

/// By symbol.
#[derive(Default)]
pub struct Callees(Vec<Option<Box<Callee>>>);

impl Callees {
    pub fn insert(&mut self, callee: Callee) {
        let index = callee.function.symbol.index();
        self.0.resize_with(self.0.len().max(index + 1), || None);
        self.0[index] = Some(Box::new(callee));
    }

    pub fn get(&self, symbol: Symbol) -> Option<&Callee> {
        self.0.get(symbol.index())?.as_deref()
    }

    pub fn take(&mut self, symbol: Symbol) -> Option<Function> {
        Some(self.0.get_mut(symbol.index())?.take()?.function)
    }
}

pub(super) fn fitness(function: &Function) -> Fitness {
    // These calls must name the function that the source does.
    let is_traced =
        |it: &Instrument| matches!(it.point, InstrumentPoint::Entry | InstrumentPoint::Exit);
    if !function.has(Attribute::HasStatements)
        || function.signature.traits.contains(Traits::NO_INLINE)
        // Only calls are given the pad of the call that they are inlined at.
        || function.assemblies.values().any(|assembly| assembly.unwinds)
        || function.instruments.iter().any(is_traced)
    {
        return Fitness::Unfit;
    }
    let itself = Immediate::Symbol { symbol: function.symbol, offset: 0 };
    let each = function.insts().map(|inst| match inst.op {
        Op::Call { kind: CallKind::ReturnsTwice | CallKind::MustTail, .. } => Fitness::Unfit,
        Op::Call { .. } if function.values.as_immediate(inst.arg(0)) == Some(itself) => {
            Fitness::Unfit
        }
        // A wasm handler passes its own function's table, and the number of an action there.
        Op::VaStart | Op::ExceptionTable | Op::Table => Fitness::Unfit,
        Op::StackAllocate { .. } | Op::FrameAddress | Op::ReturnAddress => Fitness::OnRequest,
        _ => Fitness::Fit,
    });
    each.max().unwrap_or(Fitness::Unfit)
}
