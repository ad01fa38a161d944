//! What a call does to an object whose address it takes, as its attributes told the optimiser.

use varloc_mir::generic::{Function, Inst, Op};
use varloc_mir::ir::{Immediate, Module, Passing, Position};

use super::Evidence;
use super::accesses::{EVERYTHING, Effect, REST, Use};
use super::pointers::Pointer;
use crate::lower::effects::Access;

/// The functions of which LLVM knows that their third argument bounds what they read.
const BOUNDED_READERS: [&str; 4] = ["bcmp", "memchr", "memcmp", "strncpy"];

pub struct Call<'c> {
    pub function: &'c Function,
    pub inst: &'c Inst,
    pub position: Position,
    pub evidence: &'c Evidence,
    pub module: &'c Module,
}

impl Call<'_> {
    /// Notes what the callee does with the instruction's argument number `index`.
    pub fn pass(&self, index: usize, it: &mut Use) {
        let Op::Call { signature, .. } = self.inst.op else { return };
        let passing = self.function.signatures[signature].params[index - 1].passing;
        if let Passing::Copied { size, .. } = passing {
            return it.read(size.into());
        }
        let Some(access) = self.evidence.access(self.position, index) else { return };
        let extent = access.extent.map_or(REST, u64::from);
        if passing == Passing::ResultAddress || (access.writes && !access.reads) {
            it.write(0..extent, Effect::WritesEarly);
        } else if access.reads {
            self.read(access, it);
        }
        if access.keeps {
            it.add(EVERYTHING, Effect::Escapes);
        }
    }

    fn read(&self, access: Access, it: &mut Use) {
        let bytes = match (self.bound(), access.extent, it.pointer) {
            (Some(length), ..) => return it.read(length),
            _ if !(it.object.is_divided && self.evidence.is_restricted(self.position)) => {
                EVERYTHING
            }
            // The rest of the object may have been another `noalias` parameter.
            (_, Some(extent), Pointer { index: None, .. }) => it.span(0..extent.into()),
            _ => 0..0,
        };
        let extent = access.extent.map_or(REST, u64::from);
        if access.is_consumed && access.writes {
            // While the callee runs, the bytes are its own parameter.
            it.time.position -= 1;
            it.add(bytes, Effect::Reads);
            it.time.position += 1;
            return it.write(0..extent, Effect::Writes);
        }
        let initialised = u64::from(access.initialised.0)..u64::from(access.initialised_end);
        let written = if initialised.is_empty() { 0..0 } else { it.span(initialised.clone()) };
        it.add(bytes.start..bytes.end.min(written.start), Effect::Reads);
        it.add(bytes.start.max(written.end)..bytes.end, Effect::Reads);
        if access.writes {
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

impl Evidence {
    /// What the attributes say about an argument, if the IR passes it as a pointer.
    fn access(&self, position: Position, index: usize) -> Option<Access> {
        let found = self.arguments.binary_search_by_key(&(position, index), |&(key, _)| key);
        found.ok().map(|found| self.arguments[found].1)
    }

    fn is_restricted(&self, position: Position) -> bool {
        self.restricted.binary_search(&position).is_ok()
    }

    /// Whether a call may read any object whose address has escaped.
    pub(super) fn reads_escaped(&self, position: Position) -> bool {
        self.readers.binary_search(&position).is_ok() && !self.is_restricted(position)
    }
}
