//! What the branches that lead to a block say about values there.

use varloc_mir::generic::BinaryOp::{And, Or};
use varloc_mir::generic::Comparison::{self, *};
use varloc_mir::generic::Op;
use varloc_mir::ir::{Value, low_bits};

use super::graph::{Graph, Node};

/// How far a condition is taken apart.
const MAX_DEPTH: u32 = 3;

/// The least and the most that an integer can be, read as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: u64,
    pub max: u64,
}

impl Range {
    /// The part of it that has `relation` to `constant`, with any gap filled. None if there is none.
    fn narrowed(self, relation: Comparison, constant: u64, bits: u32) -> Option<Range> {
        let top = low_bits(u64::MAX, bits);
        // Flipping the sign bit turns signed order into unsigned order.
        let flip = if relation.is_signed() { top / 2 + 1 } else { 0 };
        let constant = constant ^ flip;
        let (below, above) =
            (constant.checked_sub(1), constant.checked_add(1).filter(|&it| it <= top));
        let runs = match relation {
            Eq => [Some((constant, constant)), None],
            Ne => [below.map(|it| (0, it)), above.map(|it| (it, top))],
            Slt | Ult => [below.map(|it| (0, it)), None],
            Sle | Ule => [Some((0, constant)), None],
            Sgt | Ugt => [above.map(|it| (it, top)), None],
            Sge | Uge => [Some((constant, top)), None],
        };
        let mut hull = Range { min: u64::MAX, max: 0 };
        let mut add = |min: u64, max: u64| {
            let part = Range { min: self.min.max(min ^ flip), max: self.max.min(max ^ flip) };
            if min <= max && part.min <= part.max {
                hull = Range { min: hull.min.min(part.min), max: hull.max.max(part.max) };
            }
        };
        // Flipping back keeps the order within each half.
        for &(min, max) in runs.iter().flatten() {
            add(min, max.min(top / 2));
            add(min.max(top / 2 + 1), max);
        }
        (hull.min <= hull.max).then_some(hull)
    }
}

/// A set of the five ways in which two integers can compare, as signed and as unsigned at once.
#[derive(Clone, Copy)]
pub struct Outcomes(u8);

impl Outcomes {
    const ANY: Outcomes = Outcomes(0b11111);

    fn of(relation: Comparison) -> Outcomes {
        let examples = [(0, 0), (0, 1), (1, 0), (0, 255), (255, 0)];
        Outcomes(
            examples
                .into_iter()
                .fold(0, |set, (a, b)| set << 1 | u8::from(relation.holds(8, a, b))),
        )
    }
}

impl Graph<'_> {
    /// For an integer of at most 64 bits.
    pub(super) fn range(&self, value: Value) -> Range {
        match self.function.values.as_constant(value) {
            Some(constant) => Range { min: constant, max: constant },
            None => self.ranges[value].unwrap_or_else(|| {
                let narrow = self.as_unary(value, Op::ZeroExtend).and_then(|it| self.ranges[it]);
                narrow.unwrap_or(Range { min: 0, max: self.ones(value) })
            }),
        }
    }

    pub(super) fn is_not_negative(&self, value: Value) -> bool {
        self.range(value).max >> (self.bits(value) - 1) == 0
    }

    /// Whether `a relation b` holds, if that is known.
    pub(super) fn decide(&self, relation: Comparison, a: Value, b: Value) -> Option<bool> {
        let bits = self.bits(a);
        if a == b {
            return Some(relation.holds(bits, 0, 0));
        }
        let is_impossible = |relation: Comparison| match self.as_constant(b) {
            Some(constant) => self.range(a).narrowed(relation, constant, bits).is_none(),
            None => {
                let (relation, pair) = ordered(relation, a, b);
                self.outcomes(pair).0 & Outcomes::of(relation).0 == 0
            }
        };
        [(relation, false), (relation.negated(), true)]
            .into_iter()
            .find_map(|(relation, answer)| is_impossible(relation).then_some(answer))
    }

    fn outcomes(&self, pair: [Value; 2]) -> Outcomes {
        self.relations.get(&pair, self.point.block, self.tree).unwrap_or(Outcomes::ANY)
    }

    /// Notes that `value` is `constant` in the blocks that the present one dominates.
    pub(super) fn assume_equal(&mut self, value: Value, constant: u64) {
        self.assume_within(value, constant, MAX_DEPTH);
    }

    fn assume_within(&mut self, value: Value, constant: u64, depth: u32) {
        if self.function.values.is_immediate(value) || self.bits(value) > 64 {
            return;
        }
        self.ranges.set(value, Some(Range { min: constant, max: constant }));
        let Some((Node { op, args: [a, b, _], .. }, depth)) =
            self.node(value).zip(depth.checked_sub(1))
        else {
            return;
        };
        match (op, constant, self.bits(value)) {
            (Op::Compare { relation }, 0, _) => self.assume(relation.negated(), a, b, depth),
            (Op::Compare { relation }, ..) => self.assume(relation, a, b, depth),
            (Op::Binary { op: And }, 1, 1) | (Op::Binary { op: Or }, 0, _) => {
                self.assume_within(a, constant, depth);
                self.assume_within(b, constant, depth);
            }
            (Op::ZeroExtend, ..) => self.assume_within(a, low_bits(constant, self.bits(a)), depth),
            _ => {}
        }
    }

    fn assume(&mut self, relation: Comparison, a: Value, b: Value, depth: u32) {
        let bits = self.bits(a);
        if bits > 64 || self.function.values.is_immediate(a) {
            return;
        }
        let bound = match self.as_constant(b) {
            Some(constant) if relation == Eq => return self.assume_within(a, constant, depth),
            Some(constant) => constant,
            None => {
                let (ordered, pair) = ordered(relation, a, b);
                let outcomes = Outcomes(self.outcomes(pair).0 & Outcomes::of(ordered).0);
                self.relations.insert(pair, outcomes, self.point.block, self.tree);
                if relation != Ult {
                    return;
                }
                self.range(b).max
            }
        };
        if let Some(range) = self.range(a).narrowed(relation, bound, bits) {
            self.ranges.set(a, Some(range));
        }
    }
}

/// The same comparison with the earlier value first.
fn ordered(relation: Comparison, a: Value, b: Value) -> (Comparison, [Value; 2]) {
    if a < b { (relation, [a, b]) } else { (relation.swapped(), [b, a]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrowed_range_is_the_least_that_holds_every_solution() {
        const BITS: u32 = 4;
        let ranges = (0..16).flat_map(|min| (min..16).map(move |max| Range { min, max }));
        for (range, constant) in ranges.flat_map(|range| (0..16).map(move |it| (range, it))) {
            for relation in [Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge] {
                let solutions =
                    (range.min..=range.max).filter(|&it| relation.holds(BITS, it, constant));
                let hull = solutions.clone().min().zip(solutions.max());
                let expected = hull.map(|(min, max)| Range { min, max });
                assert_eq!(
                    range.narrowed(relation, constant, BITS),
                    expected,
                    "{relation:?} {constant}"
                );
            }
        }
    }
}
