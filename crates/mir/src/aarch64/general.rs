//! `avoid-floats`: keeps a function out of the floating-point registers, as far as it asks.
//!
//! With `no-implicit-float`, bits are counted in integer registers. With `general-regs-only`, a float
//! may only be moved, which `legalise-integers` then does in integer registers. Anything else is an
//! error: AArch64's run-time libraries have no soft floats to call.
//!
//! ```text
//! %n = popcount %x    =>    %pairs = add (and %x, 0x5555…), (and (lshr %x, 1), 0x5555…)
//!                           …
//! ```

use crate::generic::{BinaryOp, BitsOp, Builder, Function, Inst, Op, rewrite};
use crate::ir::{Attribute, Type, Value, Values};
use crate::pass::Context;
use crate::{Error, Result};

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if function.has(Attribute::GeneralRegistersOnly) {
        refuse_floats(function)?;
    }
    if !function.has(Attribute::NoImplicitFloat) {
        return Ok(());
    }
    let counts = |_: &Values, inst: &Inst| inst.op == Op::Bits { op: BitsOp::CountOnes };
    rewrite(cx.module, function, Type::I1, counts, |b, inst| Ok(Some(count_ones(b, inst.arg(0)))))
}

fn refuse_floats(function: &Function) -> Result<()> {
    let error = |construct| {
        Error::unsupported(format!(
            "{construct} without floating-point registers (clang's -mgeneral-regs-only)"
        ))
    };
    let signature = &function.signature;
    if signature.params.iter().chain(&signature.results).any(|it| it.ty.is_float()) {
        return Err(error("a floating-point parameter or result"));
    }
    let needs_registers = |inst: &&Inst| {
        !matches!(inst.op, Op::Load { .. } | Op::Store { .. } | Op::Bitcast | Op::Select | Op::Keep)
            && inst.operands().iter().any(|it| function.values.ty(it.value).is_float())
    };
    let first = function.insts().find(needs_registers);
    first.map_or(Ok(()), |inst| Err(error("floating point").at(inst.from.site.expand())))
}

/// Counts 64 bits at a time.
fn count_ones(b: &mut Builder<'_>, x: Value) -> Value {
    let (ty, mut total) = (b.ty(x), b.constant(Type::I64, 0));
    for start in (0..ty.bits()).step_by(64) {
        let word = b.binary_with(BinaryOp::LShr, x, start.into());
        let mut sums = b.resize(word, Type::I64, false);
        for width in [1, 2, 4] {
            let lower_fields = u64::MAX / ((1 << width) + 1);
            let upper = b.binary_with(BinaryOp::LShr, sums, width);
            let [lower, upper] =
                [sums, upper].map(|it| b.binary_with(BinaryOp::And, it, lower_fields));
            sums = b.binary(BinaryOp::Add, lower, upper);
        }
        // The top byte of this product is the sum of all the bytes.
        let product = b.binary_with(BinaryOp::Mul, sums, u64::MAX / 0xff);
        let count = b.binary_with(BinaryOp::LShr, product, 56);
        total = b.binary(BinaryOp::Add, total, count);
    }
    b.resize(total, ty, false)
}
