//! Inline assembly: its operands and constraints, and naked functions.

mod template;

use varloc_mir::generic::{Function, Inst, Op};
use varloc_mir::ir::{
    Align, Architecture, Assembly, Constraint, Immediate, Signature, Type, Value,
};

use super::call::{Arguments, CallSite};
use super::{Lowering, Members, Typed};
use crate::error::{Fault, Pos, Result, quoted};
use crate::lower::attributes::ValueAttributes;
use crate::lower::signatures;
use crate::model::{InlineAssembly, Ty};
use template::Mention;

/// The constraints that ask for a number in the text.
const NUMBERS: [char; 8] = ['i', 'n', 'I', 'J', 'K', 'L', 'M', 'N'];

/// Where the value of an output goes.
#[derive(Clone, Copy)]
enum Output {
    /// To this result of the instruction.
    Register(u32),
    /// To memory at this address.
    Memory(Value),
}

/// The operands so far.
#[derive(Default)]
struct Operands {
    assembly: Assembly,
    outputs: Vec<Output>,
    args: Members,
    /// One for each constraint that is no clobber.
    mentions: Vec<Mention>,
}

impl Lowering<'_, '_> {
    pub(super) fn assembly(&mut self, callee: &InlineAssembly, site: &CallSite) -> Result<Typed> {
        let code = template::statements(&String::from_utf8_lossy(&callee.template));
        let (constraints, ty) = (&callee.constraints, site.call.result);
        let mut arguments = Arguments::new();
        self.arguments(site, &mut arguments)?;
        self.funclet(site)?;
        let mut signature = Signature::default();
        signatures::set_result(
            &mut signature,
            &self.types,
            ty,
            &ValueAttributes::default(),
            self.pos,
        )?;
        let values = &mut self.b.function.values;
        let results: Members =
            signature.results.iter().map(|result| values.fresh(result.ty)).collect();
        let arguments = arguments.into_iter().map(|argument| argument.value);
        let Operands { mut assembly, args, mentions, .. } =
            self.constrain(constraints, &code, &results, arguments).ok_or_else(|| {
                let constraints = quoted(constraints.as_bytes());
                self.unsupported(format!("the constraints {constraints} on these operands"))
            })?;
        assembly.template = template::substitute(&code, &mentions).ok_or_else(|| {
            self.unsupported(format!("an operand or its modifier in {}", quoted(code.as_bytes())))
        })?;
        let assembly = self.b.function.assemblies.push(assembly);
        self.b.push(Inst::new(Op::Assembly { assembly }, &results, &args, self.b.from));
        Ok(Typed { ty, members: results })
    }

    fn constrain(
        &mut self,
        constraints: &str,
        code: &str,
        results: &[Value],
        mut arguments: impl Iterator<Item = Typed>,
    ) -> Option<Operands> {
        let mut operands = Operands::default();
        for constraint in constraints.split_terminator(',') {
            // Of several alternatives, the first will do.
            let constraint = constraint.split('|').next()?;
            let codes = constraint.trim_start_matches(['=', '~', '*', '&', '%']);
            let prefix = &constraint[..constraint.len() - codes.len()];
            let Operands { assembly, outputs, mentions, args } = &mut operands;
            match (prefix.chars().next(), prefix.contains('*')) {
                (Some('~'), _) => assembly.clobbers.extend(register(codes).map(str::to_owned)),
                (_, true)
                    if !code.is_empty()
                        && (register(codes).is_some() || !codes.contains(['m', 'o', 'Q'])) =>
                {
                    return None;
                }
                (first, true) => {
                    mentions.push(Mention::Memory(results.len() + args.len()));
                    let address = arguments.next().filter(|value| value.ty == Ty::POINTER)?;
                    outputs
                        .extend((first == Some('=')).then_some(Output::Memory(address.members[0])));
                    operands.add(Constraint::General, address.members[0]);
                }
                (Some('='), _) => {
                    let index = assembly.outputs.len();
                    mentions.push(Mention::Register(index));
                    outputs.push(Output::Register(index as u32));
                    assembly.outputs.push(place(codes, self.b.ty(*results.get(index)?)));
                }
                _ => {
                    let value = arguments.next()?;
                    let mention = match self.as_literal(codes, &value) {
                        Some(literal) => literal,
                        None => self.add_input(&mut operands, codes, &value, results)?,
                    };
                    operands.mentions.push(mention);
                }
            }
        }
        let is_complete = operands.assembly.outputs.len() == results.len();
        (is_complete && arguments.next().is_none()).then_some(operands)
    }

    /// A constant that must stay one, and so needs no register.
    fn as_literal(&self, codes: &str, value: &Typed) -> Option<Mention> {
        let (&[value], None) = (&value.members[..], register(codes)) else { return None };
        let values = &self.b.function.values;
        let is_allowed = !codes.contains('r') && !values.ty(value).is_vector();
        match values.as_immediate(value).filter(|_| is_allowed)? {
            Immediate::Bits(0) if codes.contains(['z', 'Z']) => Some(Mention::Number(0)),
            _ if !codes.contains(NUMBERS) && !codes.contains(['s', 'S', 'X']) => None,
            Immediate::Symbol { symbol, offset } => {
                let name = &self.b.module.symbols[symbol].name;
                Some(Mention::Address(if offset == 0 {
                    name.clone()
                } else {
                    format!("{name}{offset:+}")
                }))
            }
            // A truth value is 0 or 1.
            Immediate::Bits(1) if self.b.ty(value) == Type::I1 => Some(Mention::Number(1)),
            _ => values.as_signed_constant(value).map(Mention::Number),
        }
    }

    fn add_input(
        &mut self,
        operands: &mut Operands,
        codes: &str,
        value: &Typed,
        results: &[Value],
    ) -> Option<Mention> {
        let &[passed] = &value.members[..] else { return None };
        let ty = self.b.ty(passed);
        let number = results.len() + operands.args.len();
        if self.context.options.is_for_optimiser
            && matches!(ty, Type::Int(..=64))
            && !codes.is_empty()
            && codes.chars().all(|code| NUMBERS.contains(&code))
        {
            operands.add(Constraint::Constant, self.b.resize(passed, Type::I64, ty != Type::I1));
            return Some(Mention::Pending(number));
        }
        let Ok(tied) = codes.parse::<usize>() else {
            operands.add(place(codes, ty), passed);
            return Some(Mention::Register(number));
        };
        match *operands.outputs.get(tied)? {
            Output::Register(index) => {
                let own = self.b.ty(results[index as usize]);
                let passed = match (own, ty) {
                    (Type::Int(_), Type::Int(_)) => self.b.resize(passed, own, false),
                    _ => (own.bits() == ty.bits()).then(|| self.b.bitcast(passed, own))?,
                };
                operands.add(Constraint::Tied(index), passed);
                Some(Mention::Register(number))
            }
            Output::Memory(address) => {
                self.b.store(address, passed, Align::BYTE);
                operands.add(Constraint::General, address);
                Some(Mention::Memory(number))
            }
        }
    }
}

impl Operands {
    fn add(&mut self, constraint: Constraint, value: Value) {
        self.assembly.inputs.push(constraint);
        self.args.push(value);
    }
}

/// The register in `{x0}`. Memory and the flags, which are written alike, are none.
fn register(codes: &str) -> Option<&str> {
    let name = codes.strip_prefix('{')?.strip_suffix('}')?;
    (!matches!(name, "memory" | "cc")).then_some(name)
}

fn place(codes: &str, ty: Type) -> Constraint {
    let is_integer = matches!(ty, Type::Int(_));
    match register(codes) {
        Some(name) => Constraint::Named(name.into()),
        None if codes.contains('r') && (is_integer || ty.bits() <= 64) => Constraint::General,
        None if codes.contains(['w', 'x', 'y']) || !is_integer => Constraint::Float,
        None => Constraint::General,
    }
}

/// Leaves a naked function nothing that could need a frame or a register.
/// Its variables go too, as the assembly need not say which registers it changes.
pub fn strip_naked(function: &mut Function, architecture: Architecture, pos: Pos) -> Result<()> {
    let is_bare = |inst: &Inst| {
        matches!(inst.op, Op::Assembly { .. } | Op::Jump | Op::Trap { .. } | Op::Unreachable)
            && inst.operands().is_empty()
    };
    let has_phis =
        function.layout[1..].iter().any(|&block| !function.blocks[block].params.is_empty());
    if !architecture.description().has_registers || has_phis || !function.insts().all(is_bare) {
        let construct =
            "a `naked` function with anything but AArch64 assembly and constant operands";
        return Err(Fault::unsupported(pos, construct));
    }
    if function.signature.params.len() > 8 || !function.frame.slots.is_empty() {
        let construct = "a `naked` function with anything on the stack";
        return Err(Fault::unsupported(pos, construct));
    }
    function.frame.keeps_pointer = false;
    function.assemblies.values_mut().for_each(|assembly| assembly.clobbers.clear());
    function.blocks.values_mut().for_each(|block| block.records.clear());
    Ok(())
}
