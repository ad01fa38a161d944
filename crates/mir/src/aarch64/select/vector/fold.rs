//! Merges an instruction with those that made its arguments. `sweep` deletes what goes unused.

use SimdOp::*;

use super::{Selector, Simd};
use crate::aarch64::isa::{Shape, SimdOp};
use crate::ir::{Type, Value, low_bits, sign_extend};

/// The instruction that does `inner`, and then `outer` with an accumulator on the left.
fn accumulating(outer: SimdOp, inner: SimdOp) -> Option<SimdOp> {
    Some(match (outer, inner) {
        (Add, Mul) => Mla,
        (Add, MulLane) => MlaLane,
        (Add, Smull) => Smlal,
        (Add, SmullLane) => SmlalLane,
        (Add, Umull) => Umlal,
        (Add, UmullLane) => UmlalLane,
        (Add, Sabd) => Saba,
        (Add, Uabd) => Uaba,
        (Add, Sabdl) => Sabal,
        (Add, Uabdl) => Uabal,
        (Add, Saddlp) => Sadalp,
        (Add, Uaddlp) => Uadalp,
        (Add, Sshr) => Ssra,
        (Add, Ushr) => Usra,
        (Add, Srshr) => Srsra,
        (Add, Urshr) => Ursra,
        (Sub, Mul) => Mls,
        (Sub, MulLane) => MlsLane,
        (Sub, Smull) => Smlsl,
        (Sub, SmullLane) => SmlslLane,
        (Sub, Umull) => Umlsl,
        (Sub, UmullLane) => UmlslLane,
        (Sqadd, Sqdmull) => Sqdmlal,
        (Sqadd, SqdmullLane) => SqdmlalLane,
        (Sqsub, Sqdmull) => Sqdmlsl,
        (Sqsub, SqdmullLane) => SqdmlslLane,
        _ => return None,
    })
}

/// The form of a multiplication whose last factor is one lane.
fn by_lane(op: SimdOp) -> Option<SimdOp> {
    Some(match op {
        Mul => MulLane,
        Smull => SmullLane,
        Umull => UmullLane,
        Sqdmulh => SqdmulhLane,
        Sqrdmulh => SqrdmulhLane,
        Sqdmull => SqdmullLane,
        Sqrdmlah => SqrdmlahLane,
        Sqrdmlsh => SqrdmlshLane,
        Fmul => FmulLane,
        Fmulx => FmulxLane,
        Fmla => FmlaLane,
        Fmls => FmlsLane,
        Sdot => SdotLane,
        Udot => UdotLane,
        _ => return None,
    })
}

/// The forms of a comparison whose right side is zero, and whose left side is.
fn against_zero(op: SimdOp) -> Option<[SimdOp; 2]> {
    Some(match op {
        Cmeq => [CmeqZero, CmeqZero],
        Cmgt => [CmgtZero, CmltZero],
        Cmge => [CmgeZero, CmleZero],
        Fcmeq => [FcmeqZero, FcmeqZero],
        Fcmgt => [FcmgtZero, FcmltZero],
        Fcmge => [FcmgeZero, FcmleZero],
        _ => return None,
    })
}

/// The arguments of which `op` reads the low half, or in its other form the high half.
fn halves_read(op: SimdOp) -> &'static [usize] {
    match op {
        Saddl | Uaddl | Ssubl | Usubl | Sabdl | Uabdl | Smull | Umull | Sqdmull | Pmull => &[0, 1],
        SmullLane | UmullLane | SqdmullLane | Sshll | Ushll | Shll | Fcvtl => &[0],
        Saddw | Uaddw | Ssubw | Usubw => &[1],
        _ => &[],
    }
}

/// The two arguments, and then the same the other way round.
fn both_ways(args: &[Value]) -> [(Value, Value); 2] {
    [(args[0], args[1]), (args[1], args[0])]
}

impl Selector<'_> {
    /// The best instruction that does the work of `plain`, whose result is a `ty`.
    pub(super) fn folded(&mut self, plain: Simd, ty: Type) -> Simd {
        let merged = match plain.op {
            Sub if self.is_zero(plain.args[0]) => {
                Some(Simd::new(Neg, plain.shape, &plain.args[1..]))
            }
            Add | Sub => self.accumulated(&plain, ty).or_else(|| self.lengthened(&plain)),
            Sqadd | Sqsub => self.accumulated(&plain, ty),
            Mul => self.lengthened(&plain),
            And | Orr | Eor => self.logical(&plain),
            Bsl => Some(self.bit_selection(plain.shape, [0, 1, 2].map(|at| plain.args[at]))),
            Shl | Ushll => self.resized(&plain),
            Xtn if !plain.shape.is_full() => self.resized(&plain),
            Fmla => self.with_negated_factor(&plain),
            Fabs => self.spare(plain.args[0], Fsub, plain.shape).map(|it| Simd { op: Fabd, ..it }),
            _ => self.compared_with_zero(&plain),
        };
        let merged = merged.unwrap_or(plain);
        let merged = self.with_one_lane(&merged).unwrap_or(merged);
        self.on_upper_halves(&merged).unwrap_or(merged)
    }

    /// The instruction that made `value` for its one user, if that is an `op` of this `shape`.
    fn spare(&self, value: Value, op: SimdOp, shape: Shape) -> Option<Simd> {
        self.made(value).filter(|it| (it.op, it.shape) == (op, shape) && self.is_spare(value))
    }

    fn accumulated(&self, plain: &Simd, ty: Type) -> Option<Simd> {
        let orders = if matches!(plain.op, Add | Sqadd) { 2 } else { 1 };
        both_ways(&plain.args).into_iter().take(orders).find_map(|(total, term)| {
            let has_same_lanes = self.ty(self.function.values.resolve(term)) == ty;
            let mut inner = self.made(term).filter(|_| has_same_lanes && self.is_spare(term))?;
            inner.op = accumulating(plain.op, inner.op).filter(|op| op.has(inner.shape))?;
            inner.args.insert(0, total);
            // A constant would have to be copied first.
            (!self.function.values.is_immediate(total)).then_some(inner)
        })
    }

    /// The form of an addition, subtraction or multiplication that extends its arguments itself.
    pub(super) fn lengthened(&mut self, plain: &Simd) -> Option<Simd> {
        let narrow_bits = plain.shape.lane_bits() / 2;
        let shape =
            (plain.shape.is_full() && narrow_bits >= 8).then(|| Shape::vector(narrow_bits, 64))?;
        let (a, b) = (plain.args[0], plain.args[1]);
        let forms = match plain.op {
            Add => [(Sshll, Saddl, Some(Saddw)), (Ushll, Uaddl, Some(Uaddw))],
            Sub => [(Sshll, Ssubl, Some(Ssubw)), (Ushll, Usubl, Some(Usubw))],
            _ => [(Sshll, Smull, None), (Ushll, Umull, None)],
        };
        forms.into_iter().find_map(|(extension, long, wide)| {
            let (op, args) = match [a, b].map(|arg| self.before_extension(arg, extension, shape)) {
                [Some(a), Some(b)] => (long, [a, b]),
                [None, Some(b)] if let Some(wide) = wide => (wide, [a, b]),
                [Some(a), None] if plain.op == Add => (wide?, [b, a]),
                [Some(a), None] if plain.op == Mul => (long, [a, self.halved(b, extension)?]),
                [None, Some(b)] => (long, [b, self.halved(a, extension)?]),
                _ => return None,
            };
            Some(Simd::new(op, shape, &args))
        })
    }

    /// The vector of this `shape` that an `extension` turned into `value`.
    fn before_extension(&mut self, value: Value, extension: SimdOp, shape: Shape) -> Option<Value> {
        let made = self.made(value).filter(|it| it.op == extension && it.immediate == 0)?;
        match made.shape {
            own if own == shape => Some(made.args[0]),
            own => (own == shape.full()).then(|| self.upper_half(made.args[0])),
        }
    }

    /// The constant that an `extension` would turn into `value`.
    fn halved(&mut self, value: Value, extension: SimdOp) -> Option<Value> {
        let (bits, width) = (self.function.values.vector_bits(value)?, self.ty(value).lane_bits());
        let mut halves = 0;
        for start in (0..128).step_by(width as usize) {
            let lane = low_bits((bits >> start) as u64, width);
            let half = low_bits(lane, width / 2);
            let back = if extension == Sshll { sign_extend(half, width / 2) as u64 } else { half };
            if low_bits(back, width) != lane {
                return None;
            }
            halves |= half << (start / 2);
        }
        Some(self.function.values.constant(Type::I64.times(1), halves))
    }

    /// Merges a shift with an extension before it, or with a truncation after it.
    fn resized(&self, plain: &Simd) -> Option<Simd> {
        let (inner, lane_bits) = (self.made(plain.args[0])?, plain.shape.lane_bits());
        let is_from_narrow = plain.shape.is_full() && 2 * inner.shape.lane_bits() == lane_bits;
        let is_from_wide = inner.shape.is_full() && inner.shape.lane_bits() == 2 * lane_bits;
        let (outer_amount, amount) = (u32::from(plain.immediate), u32::from(inner.immediate));
        match (plain.op, inner.op) {
            (Shl, Sshll | Ushll) if is_from_narrow && amount == 0 => {
                match outer_amount.cmp(&(lane_bits / 2)) {
                    std::cmp::Ordering::Less => Some(inner.with(outer_amount)),
                    std::cmp::Ordering::Equal => Some(Simd { op: Shll, ..inner }),
                    std::cmp::Ordering::Greater => None,
                }
            }
            (Ushll, Sabd | Uabd) if outer_amount == 0 && inner.shape.lane_bits() == lane_bits => {
                let op = if inner.op == Sabd { Sabdl } else { Uabdl };
                self.is_spare(plain.args[0]).then(|| Simd::new(op, plain.shape, &inner.args))
            }
            (Xtn, Sshr | Ushr | Srshr | Urshr) if is_from_wide && amount <= lane_bits => {
                let is_rounded = matches!(inner.op, Srshr | Urshr);
                let high_half = [(Add, Addhn), (Sub, Subhn)].into_iter().find_map(|(wide, op)| {
                    let sum = self.spare(inner.args[0], wide, inner.shape)?;
                    (amount == lane_bits && !is_rounded)
                        .then(|| Simd::new(op, plain.shape, &sum.args))
                });
                let op = if is_rounded { Rshrn } else { Shrn };
                high_half.or(Some(Simd { op, shape: plain.shape, ..inner }))
            }
            _ => None,
        }
    }

    fn logical(&self, plain: &Simd) -> Option<Simd> {
        let shape = plain.shape;
        both_ways(&plain.args).into_iter().find_map(|(a, b)| {
            if plain.op == Eor && self.is_all_ones(b) {
                return Some(self.test_of_bits(a).unwrap_or_else(|| Simd::new(Not, shape, &[a])));
            }
            let second = self.made(b)?;
            match (plain.op, second.op) {
                (And, Not) => Some(Simd::new(Bic, shape, &[a, second.args[0]])),
                (Orr, Not) => Some(Simd::new(Orn, shape, &[a, second.args[0]])),
                // `x & mask | y & !mask`
                (Orr, Bic) => {
                    let (mask, first) = (second.args[1], self.spare(a, And, shape)?);
                    let if_set = self.beside(mask, &first)?;
                    Some(self.bit_selection(shape, [mask, if_set, second.args[0]]))
                }
                // `y ^ (x ^ y) & mask`
                (Eor, And) if self.is_spare(b) => {
                    both_ways(&second.args).into_iter().find_map(|(mask, differences)| {
                        let if_set = self.beside(a, &self.spare(differences, Eor, shape)?)?;
                        Some(self.bit_selection(shape, [mask, if_set, a]))
                    })
                }
                // `x << n | y >> width - n`
                (Orr, Ushr) if self.is_spare(b) => {
                    let left =
                        self.made(a).filter(|it| it.op == Shl && it.shape == second.shape)?;
                    let total = u32::from(left.immediate) + u32::from(second.immediate);
                    let args = [a, second.args[0]].into_iter().collect();
                    let fills = second.shape.is_full() == shape.is_full();
                    (fills && total == left.shape.lane_bits()).then_some(Simd {
                        op: Sri,
                        args,
                        ..second
                    })
                }
                _ => None,
            }
        })
    }

    /// The other argument of `pair`, if one of them is `value`.
    fn beside(&self, value: Value, pair: &Simd) -> Option<Value> {
        both_ways(&pair.args).into_iter().find(|it| self.is_same(it.0, value)).map(|it| it.1)
    }

    /// The opposite of `is_zero`, if that compares integers with zero.
    fn test_of_bits(&self, is_zero: Value) -> Option<Simd> {
        let comparison = self.made(is_zero).filter(|it| it.op == CmeqZero)?;
        let tested = comparison.args[0];
        let masked = self.made(tested).filter(|it| it.op == And && self.is_spare(tested));
        let args = masked.map_or([tested; 2], |and| [and.args[0], and.args[1]]);
        Some(Simd::new(Cmtst, comparison.shape, &args))
    }

    /// Three instructions select bits, and each overwrites another of the three arguments.
    fn bit_selection(
        &self,
        shape: Shape,
        [mut mask, mut if_set, mut if_clear]: [Value; 3],
    ) -> Simd {
        if let Some(not) = self.made(mask).filter(|it| it.op == Not) {
            (mask, if_set, if_clear) = (not.args[0], if_clear, if_set);
        }
        match (if_set, if_clear) {
            (other, zero) if self.is_zero(zero) => return Simd::new(And, shape, &[other, mask]),
            (zero, other) if self.is_zero(zero) => return Simd::new(Bic, shape, &[other, mask]),
            (ones, other) if self.is_all_ones(ones) => {
                return Simd::new(Orr, shape, &[other, mask]);
            }
            (other, ones) if self.is_all_ones(ones) => {
                return Simd::new(Orn, shape, &[other, mask]);
            }
            _ => {}
        }
        let forms = [
            (Bit, [if_clear, if_set, mask]),
            (Bif, [if_set, if_clear, mask]),
            (Bsl, [mask, if_set, if_clear]),
        ];
        // A parameter of the block is most likely what the result will replace, round a loop.
        let params = &self.function.blocks[self.block].params;
        let rank = |overwritten: Value| match self.holder(overwritten) {
            (holder, _) if params.iter().any(|param| param.value == holder) => 2,
            _ => u8::from(self.is_spare(overwritten)),
        };
        let (op, args) =
            forms.into_iter().max_by_key(|(_, args)| rank(args[0])).expect("there are three");
        Simd::new(op, shape, &args)
    }

    fn with_negated_factor(&self, plain: &Simd) -> Option<Simd> {
        both_ways(&plain.args[1..]).into_iter().find_map(|(a, b)| {
            let negation = self.made(a).filter(|it| (it.op, it.shape) == (Fneg, plain.shape))?;
            Some(Simd::new(Fmls, plain.shape, &[plain.args[0], negation.args[0], b]))
        })
    }

    fn compared_with_zero(&self, plain: &Simd) -> Option<Simd> {
        let [on_the_right, on_the_left] = against_zero(plain.op)?;
        let (op, other) = match (plain.args[0], plain.args[1]) {
            (a, b) if self.is_zero(b) => (on_the_right, a),
            (a, b) if self.is_zero(a) => (on_the_left, b),
            (a, b) if plain.op == Cmgt && self.is_all_ones(b) => (CmgeZero, a),
            _ => return None,
        };
        Some(Simd::new(op, plain.shape, &[other]))
    }

    /// Lanes of 16 bits are left alone, since the allocator cannot keep to `v0` to `v15`.
    fn with_one_lane(&self, plain: &Simd) -> Option<Simd> {
        let op = by_lane(plain.op).filter(|op| op.has(plain.shape))?;
        let lane_bits = if matches!(plain.op, Sdot | Udot) { 32 } else { plain.shape.lane_bits() };
        let (kept, factors) = plain.args.split_at(plain.args.len() - 2);
        both_ways(factors).into_iter().filter(|_| lane_bits >= 32).find_map(|(vector, splat)| {
            let dup = self.made(splat).filter(|it| it.op == DupLane && !it.shape.is_scalar())?;
            let args = kept.iter().copied().chain([vector, dup.args[0]]).collect();
            (dup.shape.lane_bits() == lane_bits).then_some(Simd {
                op,
                lane: dup.lane,
                args,
                ..*plain
            })
        })
    }

    fn on_upper_halves(&mut self, plain: &Simd) -> Option<Simd> {
        let indices = halves_read(plain.op);
        let is_upper = |&index: &usize| self.as_upper_half(plain.args[index]).is_some();
        if plain.shape.is_scalar() || plain.shape.is_full() || !indices.iter().any(is_upper) {
            return None;
        }
        let mut upper = Simd { shape: plain.shape.full(), ..plain.clone() };
        for &index in indices {
            upper.args[index] = self.as_upper_half(plain.args[index]).or_else(|| {
                let bits = self.function.values.vector_bits(plain.args[index])?;
                Some(self.function.values.constant(Type::I64.times(2), bits as u64))
            })?;
        }
        Some(upper)
    }
}
