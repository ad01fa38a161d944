//! The intrinsics that move lanes between vectors of different lengths, and partial sums.

use varloc_mir::generic::{BinaryOp, Builder, FloatBinaryOp, Inst, Op};
use varloc_mir::ir::{Type, Value};

use super::{Call, Lanewise};
use crate::error::Result;
use crate::lower::body::{Lowering, Members, Typed};
use crate::model::Ty;

/// How far back the factors of a dot product are looked for.
const WINDOW: usize = 64;

#[derive(Clone, Copy, Debug)]
pub enum OnVectors {
    Interleave,
    Deinterleave,
    Reverse,
    /// The lanes of two vectors from an index on. A negative one counts from the end of the first.
    Splice,
    /// The same, with an index that counts back from the end of the first.
    SpliceRight,
    Extract,
    Insert,
    /// 0, 1, 2 and so on.
    Steps,
    /// Adds a longer vector to an accumulator. Only the total of the result's lanes is defined.
    PartialSum(Lanewise),
}

impl OnVectors {
    /// `name` is what follows `llvm.`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix("experimental.").unwrap_or(name);
        Some(match name.trim_end_matches(|it: char| it.is_ascii_digit()) {
            "vector.interleave" => OnVectors::Interleave,
            "vector.deinterleave" => OnVectors::Deinterleave,
            "vector.reverse" => OnVectors::Reverse,
            "vector.splice" | "vector.splice.left" => OnVectors::Splice,
            "vector.splice.right" => OnVectors::SpliceRight,
            "vector.extract" => OnVectors::Extract,
            "vector.insert" => OnVectors::Insert,
            "stepvector" => OnVectors::Steps,
            "vector.partial.reduce.add" => OnVectors::PartialSum(Lanewise::Binary(BinaryOp::Add)),
            "vector.partial.reduce.fadd" => {
                OnVectors::PartialSum(Lanewise::FloatBinary(FloatBinaryOp::Add))
            }
            _ => return None,
        })
    }
}

impl Lowering<'_, '_> {
    pub(super) fn on_vectors(&mut self, which: OnVectors, call: &Call) -> Result<Typed> {
        if let OnVectors::PartialSum(add) = which {
            self.argument_of(call, 0, add.class())?;
            if let Some((name, args)) = self.as_dot_product(call) {
                return self.tabled(name, call.result, &args);
            }
        }
        let results = match call.result {
            Ty::Void => Vec::new(),
            ty => self.types.value_types(ty).to_vec(),
        };
        let members = rearranged(&mut self.b, which, &results, &call.values());
        let misfit = || self.malformed("type error: these vectors and indices do not fit together");
        Ok(Typed { ty: call.result, members: members.ok_or_else(misfit)? })
    }

    /// AArch64's instruction and its arguments, for a partial sum of bytes or of their products.
    fn as_dot_product(&mut self, call: &Call) -> Option<(&'static str, [Value; 3])> {
        let [total, terms] = call.values()[..] else { return None };
        let features = self.definition.features;
        let lanes = self.b.ty(terms).lanes();
        let fits = matches!(lanes, 8 | 16)
            && self.b.ty(total) == Type::I32.times(lanes / 4)
            && self.b.ty(terms).lane() == Type::I32;
        let inst =
            recent_definition(&self.b, terms).filter(|_| fits && features.has_dot_product)?;
        let [(a, a_is_signed), (b, b_is_signed)] = match inst.op {
            Op::Binary { op: BinaryOp::Mul } => {
                [extended_bytes(&self.b, inst.arg(0))?, extended_bytes(&self.b, inst.arg(1))?]
            }
            _ => {
                let (bytes, signed) = extended_bytes(&self.b, terms)?;
                [(bytes, signed), (self.b.constant(self.b.ty(bytes), 1), signed)]
            }
        };
        match (a_is_signed, b_is_signed) {
            (true, true) => Some(("aarch64.neon.sdot", [total, a, b])),
            (false, false) => Some(("aarch64.neon.udot", [total, a, b])),
            _ if !features.has_mixed_dot_product => None,
            (false, true) => Some(("aarch64.neon.usdot", [total, a, b])),
            (true, false) => Some(("aarch64.neon.usdot", [total, b, a])),
        }
    }
}

fn recent_definition<'b>(b: &'b Builder<'_>, value: Value) -> Option<&'b Inst> {
    let mut recent = b.function.blocks[b.block].insts.iter().rev().take(WINDOW);
    recent.find(|inst| inst.result_values().eq([value]))
}

/// The bytes that `value` is an extension of, and whether they are signed.
fn extended_bytes(b: &Builder<'_>, value: Value) -> Option<(Value, bool)> {
    let inst = recent_definition(b, value)?;
    let extends = matches!(inst.op, Op::ZeroExtend | Op::SignExtend);
    (extends && b.ty(inst.arg(0)).lane() == Type::I8)
        .then(|| (inst.arg(0), inst.op == Op::SignExtend))
}

/// None if the types or the constants are wrong.
fn rearranged(
    b: &mut Builder<'_>,
    which: OnVectors,
    results: &[Type],
    args: &[Value],
) -> Option<Members> {
    let ty = *results.first().filter(|ty| ty.is_vector() && results.iter().all(|it| it == *ty))?;
    let lanes = ty.lanes();
    // The number of lanes of an argument that has the result's kind of lanes.
    let length = |b: &Builder<'_>, arg| {
        Some(b.ty(arg)).filter(|it| it.is_vector() && it.lane() == ty.lane()).map(Type::lanes)
    };
    let index = |b: &Builder<'_>, arg| b.as_constant(arg).map(|it| it.min(1 << 16) as usize);
    let value = match (which, args) {
        (OnVectors::Deinterleave, &[all]) if length(b, all)? == lanes * results.len() => {
            let count = results.len();
            let part = |first| b.permute(all, (first..lanes * count).step_by(count));
            return Some((0..count).map(part).collect());
        }
        _ if results.len() > 1 => return None,
        (OnVectors::Interleave, [_, _, ..])
            if args.iter().all(|&arg| length(b, arg).map(|it| it * args.len()) == Some(lanes)) =>
        {
            let (count, start) = (args.len(), b.function.values.undefined(ty));
            args.iter().enumerate().fold(start, |all, (turn, &part)| {
                blend(b, all, part, |lane| (lane % count == turn).then_some(lane / count))
            })
        }
        (OnVectors::Reverse, &[x]) if b.ty(x) == ty => b.permute(x, (0..lanes).rev()),
        (OnVectors::Splice, &[x, y, start]) if [b.ty(x), b.ty(y)] == [ty; 2] => {
            let start = b.function.values.as_signed_constant(start)?;
            let start =
                usize::try_from(if start < 0 { start + lanes as i64 } else { start }).ok()?;
            (start <= lanes).then(|| b.shuffle(x, y, start..start + lanes))?
        }
        (OnVectors::SpliceRight, &[x, y, count]) if [b.ty(x), b.ty(y)] == [ty; 2] => {
            let start = lanes.checked_sub(index(b, count)?)?;
            b.shuffle(x, y, start..start + lanes)
        }
        (OnVectors::Extract, &[all, start]) => {
            let start = index(b, start)?;
            (start + lanes <= length(b, all)?).then(|| b.permute(all, start..start + lanes))?
        }
        (OnVectors::Insert, &[all, part, start]) if b.ty(all) == ty => {
            let (start, count) = (index(b, start)?, length(b, part)?);
            let source = |lane: usize| lane.checked_sub(start).filter(|&it| it < count);
            (start + count <= lanes).then(|| blend(b, all, part, source))?
        }
        (OnVectors::Steps, []) if !ty.lane().is_float() => {
            let steps: Vec<_> = (0..lanes).map(|step| b.constant(ty.lane(), step as u64)).collect();
            b.build(&steps)
        }
        (OnVectors::PartialSum(add), &[total, terms]) if b.ty(total) == ty => {
            let count = length(b, terms).filter(|count| count.is_multiple_of(lanes))?;
            (0..count).step_by(lanes).fold(total, |total, first| {
                let part = b.permute(terms, first..first + lanes);
                add.apply(b, &[total, part])
            })
        }
        _ => return None,
    };
    Some([value].into_iter().collect())
}

/// `all`, but for the lanes for which `source` names one of `part`.
fn blend(
    b: &mut Builder<'_>,
    all: Value,
    part: Value,
    source: impl Fn(usize) -> Option<usize>,
) -> Value {
    let lanes = b.ty(all).lanes();
    let spread = b.permute(part, (0..lanes).map(&source));
    b.shuffle(all, spread, (0..lanes).map(|lane| lane + source(lane).map_or(0, |_| lanes)))
}
