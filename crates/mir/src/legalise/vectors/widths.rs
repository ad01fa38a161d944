//! Changes the width of lanes, by doubling or halving it.

use super::parts::bitcast;
use super::shuffle::{low_half, padded};
use super::split::Splitter;
use crate::generic::{Half, Lanes, Op};
use crate::ir::{Type, Value};

impl Splitter<'_> {
    /// The parts of a `ty`, from those of a vector of other integers. `op` says how to extend them.
    pub fn resize(&mut self, mut parts: Lanes, ty: Type, op: Op) -> Lanes {
        loop {
            let bits = self.b.ty(parts[0]).lane_bits();
            let with = |bits| ty.with_lane(Type::int(bits));
            parts = match bits.cmp(&ty.lane_bits()) {
                std::cmp::Ordering::Less => self.widen(&parts, with(2 * bits), op),
                std::cmp::Ordering::Greater => self.narrow(&parts, with(bits / 2), op),
                std::cmp::Ordering::Equal => return parts,
            };
        }
    }

    /// The parts of a conversion to or from floats of another width, if the target has it.
    pub fn convert(&mut self, op: Op, value: Value, ty: Type) -> Option<Lanes> {
        let (own, signed) = (self.part_of(value)?, is_signed(op));
        let (from, to) = (own.lane(), ty.lane());
        let converts = |step| self.unit.converts(step, from, to);
        let widens = to.is_float() && to.bits() == 2 * from.bits();
        let narrows = from.is_float() && from.bits() == 2 * to.bits();
        let step = if widens && converts(Op::Widen { half: Half::Low, signed }) {
            Self::widen
        } else if narrows && converts(Op::Narrow { signed }) {
            Self::narrow
        } else {
            return None;
        };
        let parts = self.parts(value, own);
        Some(step(self, &parts, ty, op))
    }

    /// The parts of a `ty`, from those of a vector whose lanes are half as wide.
    fn widen(&mut self, parts: &[Value], ty: Type, op: Op) -> Lanes {
        let (whole, signed) = (ty.lane().filling(128), is_signed(op));
        let is_short = self.unit.part(ty) != Some(whole);
        let one = |index: usize| {
            let mut source = parts[index / 2];
            let mut half = if index.is_multiple_of(2) { Half::Low } else { Half::High };
            let high = Op::Widen { half: Half::High, signed };
            let has_high = self.unit.converts(high, self.b.ty(source).lane(), ty.lane());
            match (half, self.high_halves.get(&source)) {
                (Half::Low, Some(&register)) if has_high => (source, half) = (register, Half::High),
                (Half::High, _) if !has_high => {
                    let count = whole.lanes();
                    let indices = (0..2 * count).map(|at| (at < count).then_some(count + at));
                    (source, half) = (self.b.permute(source, indices), Half::Low);
                }
                _ => {}
            }
            let wide = self.b.emit(Op::Widen { half, signed }, whole, &[source]);
            if is_short { low_half(&mut self.b, wide) } else { wide }
        };
        (0..ty.lanes().div_ceil(whole.lanes())).map(one).collect()
    }

    /// The parts of a `ty`, from those of a vector whose lanes are twice as wide.
    fn narrow(&mut self, parts: &[Value], ty: Type, op: Op) -> Lanes {
        let signed = op != Op::SignExtend && is_signed(op);
        let (op, whole) = (Op::Narrow { signed }, ty.lane().filling(128));
        let part = self.unit.part(ty).expect("narrower lanes are legal too");
        let one = |pair: &[Value]| {
            let low = padded(&mut self.b, pair[0]);
            let from = self.b.ty(low);
            let high =
                pair.get(1).copied().unwrap_or_else(|| self.b.function.values.undefined(from));
            if self.unit.converts(op, from.lane(), ty.lane()) {
                let halves = [low, high];
                return self.b.emit(op, part, if part == whole { &halves } else { &halves[..1] });
            }
            let [low, high] = [low, high].map(|half| bitcast(&mut self.b, half, whole));
            let present = pair.len() * from.lanes();
            let evens = (0..whole.lanes()).map(|at| (at < present).then_some(2 * at));
            let narrow = self.b.shuffle(low, high, evens);
            if part == whole { narrow } else { low_half(&mut self.b, narrow) }
        };
        parts.chunks(2).map(one).collect()
    }
}

fn is_signed(op: Op) -> bool {
    match op {
        Op::FloatToInt { signed } | Op::IntToFloat { signed } | Op::SaturateToInt { signed } => {
            signed
        }
        op => op == Op::SignExtend,
    }
}
