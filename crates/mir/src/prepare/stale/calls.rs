//! What a call does to an object whose address it takes, as its attributes told the optimiser.

use super::accesses::{EVERYTHING, Effect, REST, Use};
use super::pointers::Pointer;
use crate::generic::{CallKind, Function, Inst, Op};
use crate::ir::{Immediate, Module, Passing, PointerFacts, PointerFlags, Signature};

/// The functions of which LLVM knows that their third argument bounds what they read.
const BOUNDED_READERS: [&str; 4] = ["bcmp", "memchr", "memcmp", "strncpy"];

pub struct Call<'c> {
    function: &'c Function,
    inst: &'c Inst,
    signature: &'c Signature,
    kind: CallKind,
    /// Whether it has `noalias` scopes. An inlined function promised that it leaves some memory alone.
    is_restricted: bool,
    module: &'c Module,
}

impl<'c> Call<'c> {
    /// None if `inst` is no call.
    #[inline]
    pub fn new(function: &'c Function, inst: &'c Inst, module: &'c Module) -> Option<Self> {
        let Op::Call { signature, kind } = inst.op else { return None };
        let signature = &function.signatures[signature];
        let is_restricted = function.facts.of(inst).disjoint_scopes.is_some();
        Some(Call { function, inst, signature, kind, is_restricted, module })
    }

    /// Whether it may read any object whose address has escaped.
    pub fn reads_escaped(&self) -> bool {
        // A tail call promises to leave the frame alone.
        !matches!(self.kind, CallKind::Tail | CallKind::MustTail)
            && self.signature.effects.other.reads()
            && !self.is_restricted
    }

    /// Notes what the callee does with the instruction's argument number `index`.
    pub fn pass(&self, index: usize, it: &mut Use) {
        let param = &self.signature.params[index - 1];
        if let Passing::Copied { size, .. } = param.passing {
            return it.read(size.into());
        }
        if !param.facts.flags.contains(PointerFlags::IS_POINTER) {
            return;
        }
        let access = param.facts.access(self.signature.effects);
        if param.passing == Passing::ResultAddress || (access.writes() && !access.reads()) {
            it.write(0..extent(param.facts), Effect::WritesEarly);
        } else if access.reads() {
            self.read(param.facts, it);
        }
        if !param.facts.flags.contains(PointerFlags::NEVER_KEPT) {
            it.add(EVERYTHING, Effect::Escapes);
        }
    }

    fn read(&self, facts: PointerFacts, it: &mut Use) {
        let (extent, writes) = (extent(facts), facts.access(self.signature.effects).writes());
        let bytes = match (self.bound(), it.pointer) {
            (Some(length), _) => return it.read(length),
            _ if !(it.object.is_divided && self.is_restricted) => EVERYTHING,
            // The rest of the object may have been another `noalias` parameter.
            (_, Pointer { index: None, .. }) if extent != REST => it.span(0..extent),
            _ => 0..0,
        };
        if facts.flags.contains(PointerFlags::DEAD_ON_RETURN) && writes {
            // While the callee runs, the bytes are its own parameter.
            it.time.position -= 1;
            it.add(bytes, Effect::Reads);
            it.time.position += 1;
            return it.write(0..extent, Effect::Writes);
        }
        let initialised = u64::from(facts.initialised.0)..u64::from(facts.initialised_end);
        let written = if initialised.is_empty() { 0..0 } else { it.span(initialised.clone()) };
        it.add(bytes.start..bytes.end.min(written.start), Effect::Reads);
        it.add(bytes.start.max(written.end)..bytes.end, Effect::Reads);
        if writes {
            let bytes = if it.pointer.index.is_none() { it.span(0..extent) } else { EVERYTHING };
            it.add(bytes, Effect::MayWrite);
        }
        if !initialised.is_empty() {
            it.write(initialised, Effect::WritesEarly);
        }
    }

    /// How many bytes a function of the C library is told to read.
    fn bound(&self) -> Option<u64> {
        let values = &self.function.values;
        let Immediate::Symbol { symbol, .. } = values.as_immediate(self.inst.arg(0))? else {
            return None;
        };
        let length = self.inst.arg_values().nth(3)?;
        let is_bounded = BOUNDED_READERS.contains(&self.module.symbols[symbol].name.as_str());
        is_bounded.then(|| values.as_constant(length).unwrap_or(REST))
    }
}

/// The size of the object that a parameter points to, as far as it is given.
fn extent(facts: PointerFacts) -> u64 {
    if facts.dereferenceable == 0 { REST } else { facts.dereferenceable.into() }
}
