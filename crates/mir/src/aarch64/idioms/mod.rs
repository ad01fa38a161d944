//! `match-vector-idioms`: finds the runs of generic operations that are one NEON instruction.
//!
//! A vectoriser writes them on vectors that are wider than a register, so this comes before
//! `split-vectors`. It only adds instructions and replaces results. What is left unused goes as
//! dead code, unless `-Og` keeps it for a variable.
//!
//! ```text
//! %x: i16x16 = zext %a
//! %y: i16x16 = zext %b
//! %s = add %x, %y
//! %h = lshr %s, 1
//! %r: i8x16 = trunc %h    =>    %r = intrinsic aarch64.neon.uhadd %a, %b
//! ```

mod arithmetic;
mod interleaving;

use rustc_hash::FxHashMap;

use self::interleaving::Fields;
use crate::Result;
use crate::generic::{Builder, Function, Inst, Lanes, Op, rewrite};
use crate::intrinsics::Intrinsic;
use crate::ir::{Attribute, Type, Value, Values};
use crate::pass::{Context, Level};

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    let is_wanted = context.options.level != Level::Fast && !function.has(Attribute::NoSimd);
    if !is_wanted || !function.values.has_vectors() {
        return Ok(());
    }
    let definitions = Definitions::new(function);
    let mut fields = Fields::new(function, &definitions);
    let is_chosen = |values: &Values, inst: &Inst| {
        inst.operands().iter().take(2).any(|operand| values.ty(operand.value).is_vector())
            && (inst.op.is_lanewise()
                || matches!(inst.op, Op::Load { .. } | Op::Store { .. } | Op::Shuffle))
    };
    rewrite(context.module, function, Type::I1, is_chosen, |b, inst| {
        if interleaving::store(b, &definitions, inst) {
            return Ok(None);
        }
        let new = fields.follow(b, inst).or_else(|| arithmetic::replace(b, &definitions, inst));
        if new.is_none() {
            b.push(inst.clone());
        }
        Ok(new)
    })
}

/// The instruction that made each vector, as the pass found it.
struct Definitions(FxHashMap<Value, Inst>);

impl Definitions {
    fn new(function: &Function) -> Self {
        let entry = |inst: &Inst| match *inst.results() {
            [result] if function.values.ty(result.value).is_vector() => {
                Some((result.value, inst.clone()))
            }
            _ => None,
        };
        Definitions(function.insts().filter_map(entry).collect())
    }

    fn get(&self, value: Value) -> Option<&Inst> {
        self.0.get(&value)
    }

    /// The two arguments of `value`, if `op` made it.
    fn arguments(&self, value: Value, op: Op) -> Option<(Value, Value)> {
        self.get(value).filter(|inst| inst.op == op).map(|inst| (inst.arg(0), inst.arg(1)))
    }
}

/// How many lanes of a `ty` go in each register. None unless they fill a power of two of those.
fn lanes_per_register(ty: Type) -> Option<usize> {
    let fills = ty.lane().is_legal_lane() && ty.lanes().is_power_of_two() && ty.bits() >= 64;
    (fills && ty.lanes() > 1).then(|| ty.lanes().min(128 / ty.lane_bits() as usize))
}

/// Applies `aarch64.neon.NAME` to `args` a register at a time, for a result with this `lane`.
/// None, and no code, if the intrinsic has no such form.
fn on_registers(b: &mut Builder<'_>, name: &str, lane: Type, args: &[Value]) -> Option<Value> {
    let ty = b.ty(args[0]);
    let count = lanes_per_register(ty)?;
    let (from, to) = (ty.lane().times(count), lane.times(count));
    let intrinsic =
        Intrinsic::find(&format!("aarch64.neon.{name}"), &[to], &[from; 2][..args.len()])?;
    let one = |start| {
        let parts: Lanes = args.iter().map(|&arg| b.permute(arg, start..start + count)).collect();
        b.emit(Op::Intrinsic { intrinsic }, to, &parts)
    };
    let parts: Lanes = (0..ty.lanes()).step_by(count).map(one).collect();
    Some(b.concatenate(&parts))
}
