//! Seeded random expressions mean in every consumer what they mean in the source.

use anyhow::Result;
use fastrand::Rng;
use varloc_emit::source::{BinaryOp, Comparison, Expression, Operation, Yield};
use varloc_emit::{Location, Operand, Options, Target};

use crate::support::probe::{self, Probe, Reader, STATES, Shown};
use crate::support::{TARGETS, build, evaluate};

const WIDTHS: [u8; 9] = [1, 8, 13, 16, 32, 32, 41, 64, 64];

/// An expression in the making, with its operands.
struct Generator<'a> {
    rng: Rng,
    probe: &'a Probe,
    operations: Vec<Operation>,
    operands: Vec<Operand>,
}

/// A value in each state. None where it is undefined, as after a division by zero.
type Values = [Option<u64>; STATES.len()];

fn low(value: u64, bits: u8) -> u64 {
    value & (u64::MAX >> (64 - bits))
}

fn signed(value: u64, bits: u8) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}

fn apply(op: BinaryOp, a: u64, b: u64, bits: u8) -> Option<u64> {
    let (signed_a, signed_b) = (signed(a, bits), signed(b, bits));
    let count = (b < bits.into()).then_some(b);
    let divisor = (b != 0 && (signed_b != -1 || a != 1 << (bits - 1))).then_some(signed_b);
    Some(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::SDiv => (signed_a / divisor?) as u64,
        BinaryOp::SRem => (signed_a % divisor?) as u64,
        BinaryOp::UDiv => a.checked_div(b)?,
        BinaryOp::URem => a.checked_rem(b)?,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count?,
        BinaryOp::LShr => a >> count?,
        BinaryOp::AShr => (signed_a >> count?) as u64,
    })
}

fn holds(relation: Comparison, a: u64, b: u64, bits: u8) -> bool {
    use Comparison::*;
    let order =
        if relation.is_signed() { signed(a, bits).cmp(&signed(b, bits)) } else { a.cmp(&b) };
    match relation {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Slt | Ult => order.is_lt(),
        Sle | Ule => order.is_le(),
        Sgt | Ugt => order.is_gt(),
        Sge | Uge => order.is_ge(),
    }
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn term(&mut self, bits: u8, depth: u8) -> Values {
        use {BinaryOp::*, Comparison::*};
        let other = self.pick(&WIDTHS);
        let (operation, values): (_, Values) = match self.rng.u8(..10) {
            _ if depth == 0 => return self.leaf(bits),
            0..8 if bits == 1 => {
                let relation = self.pick(&[Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge]);
                let (a, b) = (self.term(other, depth - 1), self.term(other, 0));
                let result =
                    |state: usize| Some(holds(relation, a[state]?, b[state]?, other).into());
                (Operation::Compare(relation), std::array::from_fn(result))
            }
            0..6 => {
                let op = self
                    .pick(&[Add, Sub, Mul, SDiv, UDiv, SRem, URem, And, Or, Xor, Shl, LShr, AShr]);
                let a = self.term(bits, depth - 1);
                let right_depth = self.rng.u8(..depth);
                let b = match op {
                    Shl | LShr | AShr if bits > 3 && self.rng.bool() => {
                        let count = self.term(3, 0);
                        self.operations.push(Operation::ZeroExtend(bits));
                        count
                    }
                    Shl | LShr | AShr => {
                        let count = self.rng.u64(..u64::from(bits));
                        self.constant(count, bits)
                    }
                    _ => self.term(bits, right_depth),
                };
                (
                    Operation::Binary(op),
                    std::array::from_fn(|state| apply(op, a[state]?, b[state]?, bits)),
                )
            }
            _ if other >= bits => (Operation::Truncate(bits), self.term(other, depth - 1)),
            6 | 7 => (Operation::ZeroExtend(bits), self.term(other, depth - 1)),
            _ => {
                let values = self.term(other, depth - 1);
                (
                    Operation::SignExtend(bits),
                    values.map(|value| Some(signed(value?, other) as u64)),
                )
            }
        };
        self.operations.push(operation);
        values.map(|value| Some(low(value?, bits)))
    }

    fn leaf(&mut self, bits: u8) -> Values {
        if self.rng.u8(..3) == 0 {
            let choices = [self.rng.u64(..40), self.rng.i64(-300..0) as u64, self.rng.u64(..)];
            let value = self.pick(&choices);
            return self.constant(low(value, bits), bits);
        }
        let word = self.rng.u16(..2);
        let origin = self.pick(&self.probe.places(word, bits.into()));
        self.operations.push(Operation::Operand(self.operands.len() as u8));
        self.operands.push(Operand { origin, bits: bits.into() });
        STATES.map(|state| Some(low(state[usize::from(word)], bits)))
    }

    fn constant(&mut self, value: u64, bits: u8) -> Values {
        self.operations.push(Operation::Constant { bits, value });
        [Some(value); STATES.len()]
    }
}

struct Case {
    location: Location,
    values: Values,
}

/// A probe with variables `v0`, `v1` and so on, each of which is defined in every state.
fn generate(target: Target, count: usize) -> Result<(Vec<u8>, Vec<Case>)> {
    let mut probe = Probe::new(Options::new(target));
    let types = [1, 2, 4, 8].map(|bytes| {
        (8 * bytes, probe.source.base(&format!("u{bytes}"), bytes.into(), gimli::DW_ATE_unsigned))
    });
    let (mut cases, mut seeds) = (Vec::new(), Rng::with_seed(0));
    while cases.len() < count {
        let rng = seeds.fork();
        let mut generator = Generator { rng, probe: &probe, operations: vec![], operands: vec![] };
        let (bits, depth) = (generator.pick(&WIDTHS), generator.pick(&[0, 1, 1, 2, 2, 3]));
        let values = generator.term(bits, depth);
        let wide_enough: Vec<_> = types.into_iter().filter(|&(size, _)| size >= bits).collect();
        let (_, ty) = if seeds.bool() { wide_enough[0] } else { generator.pick(&wide_enough) };
        let location =
            Location::new(Expression::new(&generator.operations, Yield::Value), generator.operands);
        if values.iter().all(Option::is_some) {
            probe.add(&format!("v{}", cases.len()), ty, [(None, location.clone())]);
            cases.push(Case { location, values });
        }
    }
    Ok((probe.object(true)?, cases))
}

/// Requires that no value is wrong, and that at least `percent` of them are shown.
fn compare(cases: &[Case], states: &[Shown], percent: usize) {
    let (mut right, mut wrong) = (0, Vec::new());
    for (state, shown) in states.iter().enumerate() {
        for (number, Case { location, values }) in cases.iter().enumerate() {
            let text = shown.get(&format!("v{number}")).map_or("<", String::as_str);
            let expected = values[state].unwrap().to_string();
            if text.split(' ').next() == Some(&expected) {
                right += 1;
            } else if !text.starts_with('<') {
                wrong.push(format!(
                    "v{number} in state {state} is {text}, not {expected}: {location:?}"
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong[..wrong.len().min(8)].join("\n"));
    let share = 100 * right / (cases.len() * STATES.len());
    assert!(share >= percent, "only {share}% are shown");
}

fn in_debugger(target: Target, reader: Reader, percent: usize) -> Result<()> {
    let build = build(&format!("arithmetic-{reader:?}"), target)?;
    let (object, cases) = generate(target, 1500)?;
    let program = probe::link(&build, &object, &[])?;
    let command = if reader == Reader::Gdb { "info locals" } else { "frame variable -f u" };
    compare(&cases, &probe::read(&build, reader, &program, command)?, percent);
    Ok(())
}

#[test]
fn in_gimli() -> Result<()> {
    for target in TARGETS {
        let build = build("arithmetic-gimli", target)?;
        let (object, cases) = generate(target, 10_000)?;
        let program = probe::link(&build, &object, &[])?;
        build.verify(&program)?;
        let file = std::fs::read(program)?;
        let states: Result<Vec<_>> =
            STATES.iter().map(|&state| evaluate::variables(&file, state)).collect();
        compare(&cases, &states?, 80);
    }
    Ok(())
}

#[test]
fn in_gdb() -> Result<()> {
    in_debugger(Target::Aarch64, Reader::Gdb, 90)
}

#[test]
fn in_lldb_on_aarch64() -> Result<()> {
    in_debugger(Target::Aarch64, Reader::Lldb, 90)
}

#[test]
fn in_lldb_on_wasm() -> Result<()> {
    in_debugger(Target::Wasm32, Reader::Lldb, 80)?;
    in_debugger(Target::Wasm32, Reader::LldbInCaller, 80)
}

#[test]
fn in_wasmtime() -> Result<()> {
    in_debugger(Target::Wasm32, Reader::Wasmtime, 40)
}
