//! The rules for loads and copies. They read from a constant, reuse what was loaded or stored before, or
//! pass over a temporary copy, which may then be left unread.

use varloc_mir::generic::{Inst, Op};
use varloc_mir::ir::{
    Align, Data, Definition, Flags, Immediate, RelocationKind, Slot, Symbol, Type, Value,
};

use super::graph::Graph;
use super::latest::Latest;
use crate::analysis::{Base, Location, Object, Point, is_exact};

#[derive(Default)]
pub struct Contents {
    /// The value that each address was last known to hold, and where that was.
    values: Latest<(Base, i64), (Value, Point)>,
    /// The last copy into each slot that has not escaped.
    copies: Latest<Slot, Copied>,
}

#[derive(Clone, Copy)]
struct Copied {
    /// The bytes of the slot that it wrote.
    start: i64,
    end: i64,
    from: Value,
    align: Align,
    after: Point,
}

impl Graph<'_> {
    /// What a plain load gives, if that is known. Otherwise the load may get a better address.
    pub(super) fn load(&mut self, inst: &mut Inst) -> Option<Value> {
        let ty = self.ty(inst.result());
        if !matches!(inst.op, Op::Load { memory, .. } if memory == ty) {
            return None;
        }
        if let Some((original, align)) = self.original(inst.arg(0), ty.bytes().into()) {
            *inst = Inst::new(Op::load(ty, align), &[inst.result()], &[original], inst.from);
        }
        let address = self.memory.addresses.of(&self.function.values, inst.arg(0));
        if let Base::Symbol(symbol) = address.base
            && let Some(constant) = self.initial(symbol, address.offset, ty)
        {
            return Some(constant);
        }
        let known =
            self.contents.values.get(&(address.base, address.offset), self.point.block, self.tree);
        let known = known.and_then(|(value, since)| self.still_held(inst, value, since));
        self.remember(inst, known.unwrap_or(inst.result()));
        known
    }

    /// Notes that the memory which a load or a store accesses holds `value` after it.
    pub(super) fn remember(&mut self, access: &Inst, value: Value) {
        if matches!(access.op, Op::Load { memory, .. } | Op::Store { memory, .. } if memory == self.ty(value))
        {
            let address = self.memory.addresses.of(&self.function.values, access.arg(0));
            let (key, after) = ((address.base, address.offset), self.next_point());
            self.contents.values.insert(key, (value, after), after.block, self.tree);
        }
    }

    /// Gives a copy of a fixed size a better source if there is one, and notes it.
    pub(super) fn copy(&mut self, inst: &mut Inst) {
        let Op::MemoryCopy { mut align, mut overlapping, inline: false, volatile: false } = inst.op
        else {
            return;
        };
        let Some(size) = self.as_constant(inst.arg(2)).and_then(|it| u32::try_from(it).ok()) else {
            return;
        };
        let to = self.memory.addresses.of(&self.function.values, inst.arg(0));
        if let Some((original, known)) = self.original(inst.arg(1), size.into()) {
            let from = self.memory.addresses.object(&self.function.values, original);
            (align, overlapping) =
                (align.min(known), self.memory.addresses.may_be_the_same(to.object, from));
            inst.op = Op::MemoryCopy { align, overlapping, inline: false, volatile: false };
            inst.args_mut()[1] = original.into();
        }
        if let Base::Slot(slot) = to.base
            && !self.memory.addresses.has_escaped(to.object)
            && !overlapping
            && self.outlasts(inst.arg(1), slot)
        {
            let (start, after) = (to.offset, self.next_point());
            let copied =
                Copied { start, end: start + i64::from(size), from: inst.arg(1), align, after };
            self.contents.copies.insert(slot, copied, after.block, self.tree);
        }
    }

    /// Whether the object at `address` is not `slot`, and keeps its memory for as long as that does.
    /// An inlined call gives up its slots when it throws, though no instruction says so.
    fn outlasts(&self, address: Value, slot: Slot) -> bool {
        let activation = |slot: Slot| self.function.frame.slots[slot].activation;
        match self.memory.addresses.object(&self.function.values, address) {
            Object::Slot(own) => own != slot && activation(own).covers(activation(slot)),
            _ => true,
        }
    }

    fn next_point(&self) -> Point {
        Point { index: self.point.index + 1, ..self.point }
    }

    /// Where `size` bytes at `address` were copied from, if they are still the same there.
    fn original(&mut self, address: Value, size: i64) -> Option<(Value, Align)> {
        let Immediate::Slot { slot, offset } = self.function.values.as_immediate(address)? else {
            return None;
        };
        let copied = self.contents.copies.get(&slot, self.point.block, self.tree)?;
        let distance = u64::try_from(i64::from(offset) - copied.start).ok()?;
        let is_unchanged = |this: &mut Self, address, size: i64| {
            let (location, points) =
                (Location::untyped(address, size.try_into().ok()), [copied.after, this.point]);
            this.memory.is_unchanged(&this.function.values, this.cfg, location, points)
        };
        let is_same = i64::from(offset) + size <= copied.end
            && is_unchanged(self, address, size)
            && is_unchanged(self, copied.from, copied.end - copied.start);
        is_same.then(|| {
            let (pointer, align) = (self.ty(address), copied.align.at_offset(distance));
            let distance = self.constant(pointer, distance);
            (self.make(Op::Advance, pointer, Flags::empty(), &[copied.from, distance]), align)
        })
    }

    fn still_held(&mut self, load: &Inst, value: Value, since: Point) -> Option<Value> {
        let (held, ty) = (self.ty(value), self.ty(load.result()));
        let conversion = match (held, ty) {
            _ if held.bits() == ty.bits() => Op::Bitcast,
            (Type::Int(wide), Type::Int(narrow)) if narrow < wide => Op::Truncate,
            _ => return None,
        };
        let (location, points) = (Location::of(self.function, load)?, [since, self.point]);
        let is_held = self.memory.is_unchanged(&self.function.values, self.cfg, location, points);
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
            let is_whole = relocation.offset == start
                && relocation.kind == RelocationKind::Pointer
                && ty == pointer;
            return is_whole.then(|| self.immediate(ty, address));
        }
        let byte = |at: u64| u64::from(bytes.get(at as usize).copied().unwrap_or(0));
        Some(self.constant(ty, (start..end).rev().fold(0, |bits, at| bits << 8 | byte(at))))
    }
}
