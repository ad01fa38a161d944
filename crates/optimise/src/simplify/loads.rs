//! The rules for loads: from a constant, and of what was loaded or stored before.

use rustc_hash::FxHashMap;
use varloc_mir::generic::{Inst, Op};
use varloc_mir::ir::{Data, Definition, Immediate, Symbol, Type, Value};

use super::graph::Graph;
use crate::analysis::{Base, Location, Point, is_exact};

/// The value that each address was last known to hold, and where that was.
#[derive(Default)]
pub struct Contents(FxHashMap<(Base, i64), (Value, Point)>);

impl Graph<'_> {
    /// What a plain load gives, if that is known.
    pub(super) fn load(&mut self, inst: &Inst) -> Option<Value> {
        let ty = self.ty(inst.result());
        if !matches!(inst.op, Op::Load { memory, .. } if memory == ty) {
            return None;
        }
        let address = self.memory.addresses.of(&self.function.values, inst.arg(0));
        if let Base::Symbol(symbol) = address.base
            && let Some(constant) = self.initial(symbol, address.offset, ty)
        {
            return Some(constant);
        }
        let known = self.contents.0.get(&(address.base, address.offset)).copied();
        let known = known.and_then(|(value, since)| self.still_held(inst, value, since));
        self.remember(inst, known.unwrap_or(inst.result()));
        known
    }

    /// Notes that the memory which a load or a store accesses holds `value` after it.
    pub(super) fn remember(&mut self, access: &Inst, value: Value) {
        if matches!(access.op, Op::Load { memory, .. } | Op::Store { memory, .. } if memory == self.ty(value))
        {
            let address = self.memory.addresses.of(&self.function.values, access.arg(0));
            let after = Point { index: self.point.index + 1, ..self.point };
            self.contents.0.insert((address.base, address.offset), (value, after));
        }
    }

    fn still_held(&mut self, load: &Inst, value: Value, since: Point) -> Option<Value> {
        let (held, ty) = (self.ty(value), self.ty(load.result()));
        let conversion = match (held, ty) {
            _ if held.bits() == ty.bits() => Op::Bitcast,
            (Type::Int(wide), Type::Int(narrow)) if narrow < wide => Op::Truncate,
            _ => return None,
        };
        let (location, points) = (Location::of(self.function, load)?, [since, self.point]);
        let is_held = self.tree.dominates(since.block, self.point.block)
            && self.memory.is_unchanged(&self.function.values, self.cfg, location, points);
        is_held.then(|| if held == ty { value } else { self.unary(conversion, ty, value) })
    }

    /// The scalar at `offset` in a constant of the module.
    fn initial(&mut self, symbol: Symbol, offset: i64, ty: Type) -> Option<Value> {
        let (module, start) = (self.cx.module, u64::try_from(offset).ok()?);
        let symbol = Some(&module.symbols[symbol]).filter(|&symbol| is_exact(symbol))?;
        let Definition::Data(Some(Data { size, bytes, relocations, is_constant: true, .. })) =
            &symbol.definition
        else {
            return None;
        };
        let end = start + u64::from(ty.bytes());
        if end > *size || ty.bits() > 64 || ty.is_vector() {
            return None;
        }
        let pointer = module.pointer();
        let first =
            relocations.partition_point(|it| it.offset + u64::from(pointer.bytes()) <= start);
        if let Some(relocation) = relocations.get(first).filter(|it| it.offset < end) {
            let address = Immediate::Symbol {
                symbol: relocation.symbol,
                offset: relocation.addend.try_into().ok()?,
            };
            let is_whole = relocation.offset == start && !relocation.is_relative && ty == pointer;
            return is_whole.then(|| self.immediate(ty, address));
        }
        let byte = |at: u64| u64::from(bytes.get(at as usize).copied().unwrap_or(0));
        Some(self.constant(ty, (start..end).rev().fold(0, |bits, at| bits << 8 | byte(at))))
    }
}
