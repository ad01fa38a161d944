//! Makes each part of a shuffle's result from the parts that its lanes come from.

use smallvec::SmallVec;

use super::split::Splitter;
use super::table::Form;
use crate::generic::{Builder, Inst, Lanes};
use crate::ir::{Type, Value};

/// A lane of a part, or any value.
type Pick = Option<(Value, usize)>;

impl Splitter<'_> {
    pub fn shuffle_parts(&mut self, inst: &Inst) -> Option<Form> {
        let (ty, sources) = (self.b.ty(inst.result()), [inst.arg(0), inst.arg(1)]);
        let (own, count) = (self.common_part(&sources)?, self.b.ty(sources[0]).lanes());
        let part = self.unit.part(ty).and(self.unit.part(ty.with_lane(own.lane())))?;
        let values = &mut self.b.function.values;
        let mask: Vec<Option<usize>> = values.shuffle_mask(inst.arg(2)).collect();
        let known = |index: &Option<usize>| match *index {
            Some(index) => self.table.known_lane(values, sources[index / count], index % count),
            None => Some(values.undefined(ty.lane())),
        };
        let lanes: Option<Lanes> = mask.iter().map(known).collect();
        if let Some(lanes) = lanes.filter(|lanes| self.are_cheap(lanes)) {
            return Some(Form::Lanes(lanes));
        }

        let parts = sources.map(|source| self.parts(source, own));
        let pick = |index: usize| {
            let (source, lane) = (&parts[index / count], index % count);
            (source[lane / own.lanes()], lane % own.lanes())
        };
        let is_defined = |pick: &(Value, usize)| !self.b.function.values.is_undefined(pick.0);
        let picks: Vec<Pick> = mask.iter().map(|it| it.map(pick).filter(is_defined)).collect();
        Some(Form::Parts(picks.chunks(part.lanes()).map(|it| self.gather(it, part)).collect()))
    }

    /// The `part` that starts with these lanes.
    fn gather(&mut self, picks: &[Pick], part: Type) -> Value {
        let mut sources = SmallVec::<[Value; 4]>::new();
        for &(source, _) in picks.iter().flatten() {
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        let Some(&first) = sources.first() else { return self.b.function.values.undefined(part) };
        let (own, b) = (self.b.ty(first), &mut self.b);
        let follows = |expected: &dyn Fn(usize) -> (Value, usize)| {
            picks.iter().enumerate().all(|(at, pick)| pick.is_none_or(|it| it == expected(at)))
        };
        if let [low, high] = sources[..]
            && own.bits() < part.bits()
            && follows(&|at| (if at < own.lanes() { low } else { high }, at % own.lanes()))
        {
            return b.shuffle(low, high, 0..part.lanes());
        }
        let half = own.lanes() / 2;
        let is_high_half = own.bits() == 128 && follows(&|at| (first, half + at));
        let result = match own.bits().cmp(&part.bits()) {
            std::cmp::Ordering::Equal => merge(b, picks, &sources, &sources),
            std::cmp::Ordering::Less => {
                let wide: Lanes = sources.iter().map(|&source| padded(b, source)).collect();
                merge(b, picks, &sources, &wide)
            }
            std::cmp::Ordering::Greater if is_high_half => b.permute(first, half..own.lanes()),
            std::cmp::Ordering::Greater => {
                let wide = merge(b, picks, &sources, &sources);
                low_half(b, wide)
            }
        };
        if is_high_half {
            self.high_halves.insert(result, first);
        }
        result
    }
}

/// Shuffles in one source after another. `registers` hold the `sources`, at the type of the result.
fn merge(b: &mut Builder<'_>, picks: &[Pick], sources: &[Value], registers: &[Value]) -> Value {
    let (count, mut merged) = (b.ty(registers[0]).lanes(), registers[0]);
    let lane_of = |source, at: usize| Some((*picks.get(at)?).filter(|it| it.0 == source)?.1);
    // Where each lane is in `merged`, if it is there yet.
    let mut places: Vec<Option<usize>> = (0..count).map(|at| lane_of(sources[0], at)).collect();
    for (&source, &register) in sources.iter().zip(registers).skip(1) {
        let mask: Vec<Option<usize>> =
            (0..count).map(|at| places[at].or(lane_of(source, at).map(|it| count + it))).collect();
        places = (0..count).map(|at| mask[at].and(Some(at))).collect();
        merged = b.shuffle(merged, register, mask.into_iter());
    }
    let is_in_place = (0..count).all(|at| places[at].is_none_or(|place| place == at));
    if is_in_place { merged } else { b.permute(merged, places.into_iter()) }
}

pub fn low_half(b: &mut Builder<'_>, vector: Value) -> Value {
    b.permute(vector, 0..b.ty(vector).lanes() / 2)
}

/// The vector of 128 bits that starts with this one.
pub fn padded(b: &mut Builder<'_>, vector: Value) -> Value {
    let ty = b.ty(vector);
    if ty.bits() == 128 { vector } else { b.permute(vector, 0..2 * ty.lanes()) }
}
