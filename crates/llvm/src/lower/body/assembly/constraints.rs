//! Turns LLVM's operands of inline assembly, and their constraints, into MIR's.

use varloc_mir::generic::{BinaryOp, Builder};
use varloc_mir::ir::{Align, Assembly, Constraint, Immediate, Type, Value};

use super::template::{Mention, Position};
use crate::lower::body::{Members, Typed};
use crate::model::Ty;

/// The codes that ask for a number or an address in the text.
const CONSTANTS: [char; 10] = ['i', 'n', 's', 'I', 'J', 'K', 'L', 'M', 'N', 'S'];

/// The codes for some of AArch64's registers. LLVM marks one of three letters with `@3`.
const RANGES: [(&str, &str); 4] =
    [("x", "v0-v15"), ("y", "v0-v7"), ("@3Uci", "x8-x11"), ("@3Ucj", "x12-x15")];

/// An argument of the call.
pub enum Input {
    Value(Typed),
    /// The address of the label with this number, as LLVM 14 passes it to `callbr`.
    Label(u32),
}

/// Where the value of an output goes.
#[derive(Clone, Copy)]
enum Output {
    /// To this result of the instruction.
    Register(usize),
    /// To that and the next, which are its halves.
    Pair(usize),
    /// To memory at this address.
    Memory(Value),
}

/// The operands so far.
#[derive(Default)]
pub struct Operands {
    pub assembly: Assembly,
    pub results: Members,
    pub args: Members,
    /// One for each constraint that is no clobber.
    pub mentions: Vec<Mention>,
    outputs: Vec<Output>,
}

impl Operands {
    /// `types` are those of the call's results. None if the constraints don't suit them or `inputs`.
    pub fn new(
        b: &mut Builder<'_>,
        constraints: &str,
        types: &[Type],
        inputs: Vec<Input>,
        has_code: bool,
    ) -> Option<Self> {
        let (mut this, mut labels) = (Operands::default(), 0);
        let (mut types, mut inputs) = (types.iter(), inputs.into_iter());
        for constraint in constraints.split_terminator(',') {
            // Of several alternatives, the first will do.
            let constraint = constraint.split('|').next()?;
            let codes = constraint.trim_start_matches(['=', '~', '*', '&', '%', '!']);
            let prefix = &constraint[..constraint.len() - codes.len()];
            let mention = match (prefix.chars().next(), prefix.contains('*')) {
                (Some('~'), _) => {
                    this.assembly.clobbers.extend(register(codes).map(str::to_owned));
                    continue;
                }
                (Some('!'), _) => {
                    labels += 1;
                    Mention::Label(labels)
                }
                (_, true) if has_code && !allows_memory(codes) => return None,
                (first, true) => {
                    let Input::Value(Typed { ty: Ty::POINTER, members }) = inputs.next()? else {
                        return None;
                    };
                    this.outputs.extend((first == Some('=')).then_some(Output::Memory(members[0])));
                    Mention::Memory(this.add_argument(Constraint::General, members[0]))
                }
                (Some('='), _) => {
                    let first = this.results.len() as u32;
                    let mention = this.add_output(b, codes, *types.next()?)?;
                    let added = first..this.results.len() as u32;
                    this.assembly.late.extend(added.filter(|_| has_code && !prefix.contains('&')));
                    mention
                }
                _ => match inputs.next()? {
                    Input::Label(number) => Mention::Label(number),
                    Input::Value(value) => this.add_input(b, codes, &value)?,
                },
            };
            this.mentions.push(mention);
        }
        (types.next().is_none() && inputs.next().is_none()).then_some(this)
    }

    /// Adds the output that tells which of so many `labels` was taken. It is 0 if none was.
    pub fn add_labels(&mut self, b: &mut Builder<'_>, labels: u32) -> Value {
        let taken = self.add_result(b, Constraint::General, Type::I32);
        self.add_argument(Constraint::Tied(taken as u32), b.constant(Type::I32, 0));
        self.assembly.labels = labels;
        self.results[taken]
    }

    /// Builds the call's results, of these `types`, from those of the instruction.
    pub fn received(&self, b: &mut Builder<'_>, types: &[Type]) -> Members {
        let outputs = self.outputs.iter().filter(|output| !matches!(output, Output::Memory(_)));
        let receive = |(output, &ty): (&Output, &Type)| match *output {
            Output::Register(index) => b.bitcast(self.results[index], ty),
            Output::Pair(index) => {
                let [low, high] =
                    [index, index + 1].map(|it| b.resize(self.results[it], ty, false));
                let high = b.binary_with(BinaryOp::Shl, high, 64);
                b.binary(BinaryOp::Or, low, high)
            }
            Output::Memory(_) => unreachable!("memory is no result"),
        };
        outputs.zip(types).map(receive).collect()
    }

    fn add_output(&mut self, b: &mut Builder<'_>, codes: &str, ty: Type) -> Option<Mention> {
        let constraint = place(codes, ty)?;
        if let Some(second) = second_half(&constraint, ty) {
            let first = self.add_result(b, constraint, Type::I64);
            self.add_result(b, second, Type::I64);
            self.outputs.push(Output::Pair(first));
            return Some(Mention::Pair(Position::Result(first)));
        }
        let index = self.add_result(b, constraint, whole(ty));
        self.outputs.push(Output::Register(index));
        Some(Mention::Single(Position::Result(index)))
    }

    fn add_input(&mut self, b: &mut Builder<'_>, codes: &str, value: &Typed) -> Option<Mention> {
        let &[passed] = &value.members[..] else { return None };
        let ty = b.ty(passed);
        if let Ok(output) = codes.parse() {
            return self.tie(b, output, passed);
        }
        if register(codes).is_none() && matches!(ty, Type::Int(..=64)) {
            if codes.contains(['z', 'Z']) && b.as_constant(passed) == Some(0) {
                return Some(Mention::Zero);
            } else if is_written_out(b, codes, passed) {
                // A truth value is 0 or 1.
                let is_number = value.ty != Ty::POINTER;
                let passed =
                    if is_number { b.resize(passed, Type::I64, ty != Type::I1) } else { passed };
                return Some(Mention::Single(self.add_argument(Constraint::Constant, passed)));
            }
        }
        let constraint = place(codes, ty)?;
        Some(match second_half(&constraint, ty) {
            Some(second) => self.add_halves(b, [constraint, second], passed),
            None => Mention::Single(self.add_argument(constraint, b.bitcast(passed, whole(ty)))),
        })
    }

    fn tie(&mut self, b: &mut Builder<'_>, output: usize, passed: Value) -> Option<Mention> {
        let ty = b.ty(passed);
        Some(match *self.outputs.get(output)? {
            Output::Register(index) => {
                let own = b.ty(self.results[index]);
                let passed = match (own, ty) {
                    (Type::Int(_), Type::Int(_)) => b.resize(passed, own, false),
                    _ => (own.bits() == ty.bits()).then(|| b.bitcast(passed, own))?,
                };
                Mention::Single(self.add_argument(Constraint::Tied(index as u32), passed))
            }
            Output::Pair(_) if !matches!(ty, Type::Int(_)) => return None,
            Output::Pair(index) => {
                let passed = b.resize(passed, Type::Int(128), false);
                self.add_halves(b, [index, index + 1].map(|it| Constraint::Tied(it as u32)), passed)
            }
            Output::Memory(address) => {
                b.store(address, passed, Align::BYTE);
                Mention::Memory(self.add_argument(Constraint::General, address))
            }
        })
    }

    fn add_halves(
        &mut self,
        b: &mut Builder<'_>,
        places: [Constraint; 2],
        value: Value,
    ) -> Mention {
        let [first, second] = places;
        let high = b.binary_with(BinaryOp::LShr, value, 64);
        let position = self.add_argument(first, b.resize(value, Type::I64, false));
        self.add_argument(second, b.resize(high, Type::I64, false));
        Mention::Pair(position)
    }

    fn add_result(&mut self, b: &mut Builder<'_>, constraint: Constraint, ty: Type) -> usize {
        self.assembly.outputs.push(constraint);
        self.results.push(b.function.values.fresh(ty));
        self.results.len() - 1
    }

    fn add_argument(&mut self, constraint: Constraint, value: Value) -> Position {
        self.assembly.inputs.push(constraint);
        self.args.push(value);
        Position::Argument(self.args.len() - 1)
    }
}

/// The register in `{x0}`. Memory and the flags, which are written alike, are none.
fn register(codes: &str) -> Option<&str> {
    let name = codes.strip_prefix('{')?.strip_suffix('}')?;
    (!matches!(name, "memory" | "cc")).then_some(name)
}

fn allows_memory(codes: &str) -> bool {
    register(codes).is_none() && codes.contains(['m', 'o', 'Q', 'V', 'X'])
}

/// Whether an input goes into the text. Where a register would do too, it must be a constant already.
fn is_written_out(b: &Builder<'_>, codes: &str, value: Value) -> bool {
    let values = &b.function.values;
    let fits_addition = |number: i64| number & !0xfff == 0 || number & !0xff_f000 == 0;
    let allows = |code| match (code, values.as_immediate(value), values.as_signed_constant(value)) {
        ('i' | 's' | 'S' | 'X', Some(Immediate::Symbol { .. }), _) => true,
        ('i' | 'n' | 'X', _, Some(_)) => true,
        ('I', _, Some(number)) => fits_addition(number),
        ('J', _, Some(number)) => fits_addition(number.wrapping_neg()),
        _ => false,
    };
    !codes.is_empty()
        && !codes.starts_with('@')
        && (codes.chars().all(|code| CONSTANTS.contains(&code)) || codes.chars().any(allows))
}

/// None for a kind of register that no value of ours can be in.
fn place(codes: &str, ty: Type) -> Option<Constraint> {
    let is_integer = matches!(ty, Type::Int(_));
    let range = || RANGES.iter().find(|(code, _)| codes.contains(code)).map(|&(_, range)| range);
    Some(match register(codes) {
        Some(name) => Constraint::Named(name.into()),
        None if codes.contains('r') && (is_integer || ty.bits() <= 64) => Constraint::General,
        None if codes.contains('w') => Constraint::Float,
        None if let Some(range) = range() => Constraint::Named(range.into()),
        None if codes.starts_with('@') => return None,
        None if is_integer => Constraint::General,
        None => Constraint::Float,
    })
}

/// Where the upper half of an operand goes, if it needs two integer registers.
fn second_half(first: &Constraint, ty: Type) -> Option<Constraint> {
    match first {
        _ if ty != Type::Int(128) => None,
        Constraint::General => Some(Constraint::General),
        Constraint::Named(name) => {
            let number: u8 = name.strip_prefix('x')?.parse().ok()?;
            Some(Constraint::Named(format!("x{}", number.checked_add(1)?)))
        }
        _ => None,
    }
}

/// The type in which a value of `ty` stays in one register.
fn whole(ty: Type) -> Type {
    if ty == Type::Int(128) { Type::F128 } else { ty }
}
