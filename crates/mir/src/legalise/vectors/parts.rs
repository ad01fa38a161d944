//! Puts scalars into parts, and looks at parts as other types.

use super::bits::regroup;
use super::split::Splitter;
use super::table::Form;
use crate::generic::{Builder, Inst, Lanes, Op};
use crate::ir::{Type, Value};

impl Splitter<'_> {
    /// The type of a vector's parts, if it has any.
    pub fn part_of(&self, value: Value) -> Option<Type> {
        let defined = self.table.parts.get(value).map(|parts| self.b.ty(parts[0]));
        defined.or_else(|| self.unit.part(self.b.ty(value)))
    }

    /// The parts of a vector. Only a mask can be asked for with another type than its own.
    pub fn parts(&mut self, value: Value, part: Type) -> Lanes {
        let own = self.table.parts.get(value).map(Lanes::from);
        match own {
            Some(parts) if self.b.ty(parts[0]) == part => parts,
            Some(parts) if self.table.lanes.get(value).is_none() => {
                self.resize(parts, self.b.ty(value).with_lane(part.lane()), Op::SignExtend)
            }
            _ => {
                let lanes = self.lanes(value);
                self.pack(&lanes, part)
            }
        }
    }

    /// The parts of a value if it has any, and otherwise its lanes.
    pub fn registers(&mut self, value: Value) -> Lanes {
        match self.part_of(value) {
            Some(part) => self.parts(value, part),
            None => self.lanes(value),
        }
    }

    /// The scalar that is known to be in every lane.
    pub fn uniform(&mut self, value: Value) -> Option<Value> {
        let lanes = self.table.known_lanes(&mut self.b.function.values, value)?;
        self.are_all_equal(&lanes).then(|| lanes[0])
    }

    fn are_all_equal(&self, lanes: &[Value]) -> bool {
        lanes.iter().all(|&lane| self.b.function.values.are_equal(lane, lanes[0]))
    }

    /// Whether parts of these lanes take at most one instruction.
    pub fn are_cheap(&self, lanes: &[Value]) -> bool {
        let values = &self.b.function.values;
        let mut defined = lanes.iter().filter(|&&lane| !values.is_undefined(lane));
        self.are_all_equal(lanes) || defined.all(|&lane| values.as_constant(lane).is_some())
    }

    pub fn pack(&mut self, lanes: &[Value], part: Type) -> Lanes {
        let mut parts = Lanes::new();
        let mut previous: &[Value] = &[];
        for chunk in lanes.chunks(part.lanes()) {
            let repeated = parts.last().copied().filter(|_| chunk == previous);
            parts.push(repeated.unwrap_or_else(|| build(&mut self.b, chunk, part)));
            previous = chunk;
        }
        parts
    }

    pub fn insert_in_part(&mut self, inst: &Inst) -> Option<Form> {
        let (vector, part) = (inst.arg(0), self.part_of(inst.arg(0))?);
        let (new, index) = (self.lane(inst.arg(1), 0), self.lane(inst.arg(2), 0));
        let index = (self.b.as_constant(index)? % self.b.ty(vector).lanes() as u64) as usize;
        if let Some(mut lanes) = self.table.known_lanes(&mut self.b.function.values, vector) {
            lanes[index] = new;
            if self.are_cheap(&lanes) {
                return Some(Form::Lanes(lanes));
            }
            self.table.lanes.insert(inst.result(), lanes);
        }
        let mut parts = self.parts(vector, part);
        let changed = &mut parts[index / part.lanes()];
        *changed = insert(&mut self.b, *changed, new, index % part.lanes());
        Some(Form::Parts(parts))
    }

    /// The bits of `value` as a `ty`, where either has parts.
    pub fn bitcast_parts(&mut self, value: Value, ty: Type) -> Option<Form> {
        let from = self.b.ty(value);
        if from.lane() == Type::I1 {
            let bits = self.bitmask(value).filter(|_| !ty.is_vector())?;
            return Some(Form::Lanes(Lanes::from_elem(self.b.bitcast(bits, ty), 1)));
        }
        if ty.lane() == Type::I1 {
            return None;
        }
        // The widest lanes that the bits fill exactly.
        let word = Type::int(1 << ty.bits().trailing_zeros().min(6));
        let is_direct =
            |from: Type, to| from.bits() == Type::bits(to) && self.unit.has(Op::Bitcast, from, to);
        Some(match (self.part_of(value), self.unit.part(ty)) {
            (None, None) => return None,
            (Some(own), Some(part)) => {
                let parts = self.parts(value, own);
                Form::Parts(bitcast_all(&mut self.b, &parts, part))
            }
            (Some(own), None) if is_direct(own, ty.lane()) => {
                let parts = self.parts(value, own);
                Form::Lanes(bitcast_all(&mut self.b, &parts, ty.lane()))
            }
            (None, Some(part)) if is_direct(from.lane(), part) => {
                let lanes = self.lanes(value);
                Form::Parts(bitcast_all(&mut self.b, &lanes, part))
            }
            (Some(own), None) => {
                let (parts, view) = (self.parts(value, own), word.filling(own.bits()));
                let parts = bitcast_all(&mut self.b, &parts, view);
                let words: Lanes = (0..(ty.bits() / word.bits()) as usize)
                    .map(|index| self.b.lane(parts[index / view.lanes()], index % view.lanes()))
                    .collect();
                Form::Lanes(regroup(&mut self.b, &words, ty.lane()))
            }
            (None, Some(part)) => {
                let lanes = self.lanes(value);
                let words = regroup(&mut self.b, &lanes, word);
                let parts = self.pack(&words, word.filling(part.bits()));
                Form::Parts(bitcast_all(&mut self.b, &parts, part))
            }
        })
    }
}

fn bitcast_all(b: &mut Builder<'_>, values: &[Value], ty: Type) -> Lanes {
    values.iter().map(|&value| bitcast(b, value, ty)).collect()
}

/// As [`Builder::bitcast`], but a constant stays a constant whatever its lanes.
pub fn bitcast(b: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    let values = &mut b.function.values;
    match values.vector_bits(value) {
        _ if values.ty(value) == ty => value,
        _ if values.is_undefined(value) => values.undefined(ty),
        Some(bits) if ty.is_vector() => values.vector_of_bits(ty, bits),
        _ => b.emit(Op::Bitcast, ty, &[value]),
    }
}

/// A scalar as a lane of `part`. A truth value becomes all ones or zeros.
fn as_lane(b: &mut Builder<'_>, scalar: Value, part: Type) -> Value {
    match b.function.values.is_undefined(scalar) {
        true => b.function.values.undefined(part.lane()),
        false => b.resize(scalar, part.lane(), true),
    }
}

pub fn insert(b: &mut Builder<'_>, vector: Value, scalar: Value, index: usize) -> Value {
    let (lane, index) = (as_lane(b, scalar, b.ty(vector)), b.constant(Type::I32, index as u64));
    b.emit(Op::Insert, b.ty(vector), &[vector, lane, index])
}

/// The part that starts with `lanes`. It begins as a splat or a constant, whichever has more of them.
fn build(b: &mut Builder<'_>, lanes: &[Value], part: Type) -> Value {
    let values = &b.function.values;
    let mut missing: Vec<(usize, Value)> = lanes.iter().copied().enumerate().collect();
    missing.retain(|&(_, lane)| !values.is_undefined(lane));
    let count = |x| missing.iter().filter(|&&(_, y)| values.are_equal(x, y)).count();
    let numbers = missing.iter().filter(|&&(_, lane)| values.as_constant(lane).is_some()).count();
    let commonest = missing.iter().map(|&(_, lane)| lane).max_by_key(|&lane| count(lane));
    let mut vector = match commonest.filter(|&lane| count(lane) >= numbers.max(2)) {
        Some(scalar) => {
            missing.retain(|&(_, lane)| !values.are_equal(lane, scalar));
            let lane = as_lane(b, scalar, part);
            match b.as_constant(lane) {
                Some(bits) => b.constant(part, bits),
                None => b.emit(Op::Splat, part, &[lane]),
            }
        }
        None => {
            let known: Vec<_> =
                missing.extract_if(.., |it| values.as_constant(it.1).is_some()).collect();
            let mut all = Lanes::from_elem(b.function.values.undefined(part.lane()), part.lanes());
            known.into_iter().for_each(|(index, lane)| all[index] = as_lane(b, lane, part));
            b.function.values.vector(&all)
        }
    };
    for (index, lane) in missing {
        vector = insert(b, vector, lane, index);
    }
    vector
}
