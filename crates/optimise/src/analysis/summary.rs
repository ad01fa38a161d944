//! What callers need to know of a function that has been optimised.

use cranelift_entity::SecondaryMap;
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{CallKind, Function, Inst, Op, Ordering, unlikely_blocks};
use varloc_mir::intrinsics::Effect;
use varloc_mir::ir::{
    Assembly, Binding, Block, Immediate, MemoryEffects, ModRef, Module, Opcode, Parameter, Passing,
    PointerFlags, SideEffect, Substitute, Symbol, SymbolData, Traits,
};

use super::{Addresses, Base, Object};

/// What a call may do.
#[derive(Clone, Copy)]
pub struct Behaviour {
    /// Only what it writes is inferred.
    pub effects: MemoryEffects,
    pub may_throw: bool,
}

#[derive(Clone, Copy)]
pub struct Summary {
    pub behaviour: Behaviour,
    /// The [`cost`] of all its code, and of the part that is not [cold](cold_blocks).
    pub size: u32,
    pub warm_size: u32,
    pub frame_bytes: u32,
}

/// Those of the functions that are finished, and whose definitions [are exact](is_exact).
#[derive(Default)]
pub struct Summaries(SecondaryMap<Symbol, Option<Summary>>);

impl Summaries {
    pub fn get(&self, symbol: Symbol) -> Option<&Summary> {
        self.0[symbol].as_ref()
    }

    pub fn insert(&mut self, symbol: Symbol, summary: Summary) {
        self.0[symbol] = Some(summary);
    }

    /// What a call's signature and its callee's body say together.
    pub fn behaviour(&self, function: &Function, call: &Inst) -> Behaviour {
        let Op::Call { signature, kind } = call.op else { unreachable!("only calls behave") };
        let declared = &function.signatures[signature];
        let may_throw =
            kind != CallKind::NoUnwind && !declared.traits.contains(Traits::NEVER_THROWS);
        match direct_callee(function, call).and_then(|callee| self.get(callee)) {
            None => Behaviour { effects: declared.effects, may_throw },
            Some(Summary { behaviour: found, .. }) => Behaviour {
                effects: declared.effects.and(found.effects),
                may_throw: may_throw && found.may_throw,
            },
        }
    }
}

impl Summary {
    pub fn new(module: &Module, summaries: &Summaries, function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let is_cold = cold_blocks(function, &cfg);
        let (mut size, mut warm_size) = (0, 0);
        for &block in cfg.order() {
            let own: u32 = function.blocks[block].insts.iter().map(|it| cost(function, it)).sum();
            size += own;
            warm_size += if is_cold[block] { 0 } else { own };
        }
        // Slots that only records name must not count, or code would depend on debug info.
        let mut sizes = SecondaryMap::new();
        function.for_each_use(|value| {
            if let Some(Immediate::Slot { slot, .. }) = function.values.as_immediate(value) {
                sizes[slot] = function.frame.slots[slot].size;
            }
        });
        let frame_bytes = sizes.values().copied().fold(0, u32::saturating_add);
        let effects = effects(module, summaries, function, &cfg);
        let behaviour = Behaviour { effects, may_throw: may_throw(summaries, function) };
        Summary { behaviour, size, warm_size, frame_bytes }
    }
}

/// Whether the body that is here is the one that will run, or does the same.
pub fn is_exact(symbol: &SymbolData) -> bool {
    match symbol.substitute {
        Substitute::ByBinding => !matches!(symbol.binding, Binding::Weak | Binding::Common),
        Substitute::Equivalent => true,
        Substitute::Any => false,
    }
}

pub fn direct_callee(function: &Function, inst: &Inst) -> Option<Symbol> {
    let Op::Call { .. } = inst.op else { return None };
    match function.values.as_immediate(inst.arg(0))? {
        Immediate::Symbol { symbol, offset: 0 } => Some(symbol),
        _ => None,
    }
}

/// About how many machine instructions `inst` comes to.
pub fn cost(function: &Function, inst: &Inst) -> u32 {
    match inst.op {
        Op::Advance if function.values.is_immediate(inst.arg(1)) => 0,
        Op::Truncate | Op::ZeroExtend | Op::Bitcast | Op::Lifetime { .. } | Op::Keep => 0,
        Op::Pin | Op::Jump | Op::Return | Op::Unreachable => 0,
        Op::Call { .. } => 2 + inst.args().len() as u32,
        Op::MemoryCopy { .. } | Op::MemoryFill { .. } => {
            function.values.as_constant(inst.arg(2)).map_or(4, |size| (2 + size / 8).min(8) as u32)
        }
        Op::Assembly { assembly, .. } => {
            Assembly::statements(&function.assemblies[assembly].template).len() as u32
        }
        Op::Switch => 1 + inst.args().len() as u32,
        _ => 1,
    }
}

/// The [unlikely](unlikely_blocks) blocks, and those that only they lead to.
pub fn cold_blocks(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, bool> {
    let mut is_cold = unlikely_blocks(function, cfg);
    for &block in &cfg.order()[1..] {
        let mut earlier =
            cfg.predecessors(block).iter().filter(|&&it| cfg.rank(it) < cfg.rank(block));
        is_cold[block] |= earlier.all(|&source| is_cold[source] && source != function.entry());
    }
    is_cold
}

fn may_throw(summaries: &Summaries, function: &Function) -> bool {
    let escapes = |block: Block| {
        let block = &function.blocks[block];
        block.insts.iter().any(|inst| match inst.op {
            // An `invoke` counts too, since its pad may not want the exception.
            Op::Call { .. } => summaries.behaviour(function, inst).may_throw,
            Op::Assembly { assembly, .. } => function.assemblies[assembly].unwinds,
            Op::Throw { .. } | Op::Rethrow => true,
            _ => false,
        })
    };
    !function.signature.traits.contains(Traits::NEVER_THROWS)
        && function.layout.iter().copied().any(escapes)
}

/// Whether the function writes only through its parameters, or only to its own frame.
fn effects(
    module: &Module,
    summaries: &Summaries,
    function: &Function,
    cfg: &Cfg,
) -> MemoryEffects {
    let (anything, mut written) = (MemoryEffects::default(), Vec::new());
    if !function.instruments.is_empty() {
        return anything;
    }
    for inst in function.insts() {
        match inst.op {
            Op::Store { ordering: Ordering::Plain, .. }
            | Op::MemoryCopy { volatile: false, .. }
            | Op::MemoryFill { volatile: false, .. } => written.push(inst.arg(0)),
            Op::Call { signature, .. } => {
                let signature = &function.signatures[signature];
                let effects = summaries.behaviour(function, inst).effects;
                // Nobody sees what a call writes if it neither returns nor throws.
                if signature.traits.contains(Traits::NEVER_RETURNS | Traits::NEVER_THROWS) {
                    continue;
                }
                if effects.other.writes() || effects.errno.writes() || effects.inaccessible.writes()
                {
                    return anything;
                }
                let passed = inst.arg_values().skip(1).zip(&signature.params);
                written
                    .extend(passed.filter(|it| is_written_through(it.1, effects)).map(|it| it.0));
            }
            Op::Intrinsic { intrinsic } if intrinsic.effect() == Effect::Writes => {
                written.extend(intrinsic.addresses(inst.arg_values()));
            }
            Op::Assembly { assembly, .. } if function.assemblies[assembly].is_pure => {}
            Op::Lifetime { .. } | Op::Keep => {}
            op if op.is_terminator() || op.side_effect() < SideEffect::Writes => {}
            _ => return anything,
        }
    }
    let mut effects = MemoryEffects::everywhere(ModRef::Read);
    if written.is_empty() {
        return effects;
    }
    let addresses = Addresses::new(module, function, cfg);
    let params =
        || function.blocks[function.entry()].param_values().zip(&function.signature.params);
    let is_param = |value| params().any(|(param, declared)| param == value && is_pointer(declared));
    for address in written {
        let address = addresses.of(&function.values, address);
        match (address.object, address.base) {
            (Object::Slot(_), _) => {}
            (Object::Exclusive(param), _) | (_, Base::Value(param)) if is_param(param) => {
                effects.arguments = ModRef::ReadWrite;
            }
            _ => return anything,
        }
    }
    effects
}

/// Whether a call with these `effects` may write where an argument points. An integer points nowhere.
pub fn is_written_through(param: &Parameter, effects: MemoryEffects) -> bool {
    param.passing == Passing::ResultAddress
        || is_pointer(param) && param.facts.access(effects).writes()
}

fn is_pointer(param: &Parameter) -> bool {
    param.facts.flags.contains(PointerFlags::IS_POINTER)
}
