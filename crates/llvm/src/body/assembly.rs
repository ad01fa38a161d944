//! Inline assembly with an empty template, which programs use to hide values from the optimiser.

use varloc_mir::generic::{Inst, Op};
use varloc_mir::ir::{Align, Assembly, Constraint, Signature, Type, Value};

use super::call::Arguments;
use super::{Lowering, Scalars, Typed};
use crate::abi;
use crate::error::{Result, quoted};
use crate::syntax::attributes::ValueAttributes;
use crate::syntax::types::Ty;
use crate::syntax::unescape;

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
    args: Scalars,
}

impl Lowering<'_, '_> {
    /// Reads from after the word `asm`.
    pub(super) fn assembly(&mut self, ty: Ty) -> Result<Typed> {
        while !self.text.word().is_empty() {}
        let template = unescape(self.text.string()?);
        if !template.trim_ascii().is_empty() {
            let template = quoted(template.trim_ascii());
            return Err(self.unsupported(format!("inline assembly with instructions: {template}")));
        }
        self.text.expect(b',')?;
        let constraints = self.text.utf8_string()?;
        let mut arguments = Arguments::new();
        self.arguments(&mut arguments)?;
        self.call_attributes()?;
        let mut signature = Signature::default();
        abi::set_result(&mut signature, &self.types, ty, &ValueAttributes::default(), self.start)?;
        let values = &mut self.b.function.values;
        let results: Scalars =
            signature.results.iter().map(|result| values.fresh(result.ty)).collect();
        let arguments = arguments.into_iter().map(|argument| argument.value);
        let Operands { assembly, args, .. } =
            self.constrain(&constraints, &results, arguments).ok_or_else(|| {
                let constraints = quoted(constraints.as_bytes());
                self.unsupported(format!("the constraints {constraints} on these operands"))
            })?;
        let assembly = self.b.function.assemblies.push(assembly);
        self.b.push(Inst::new(Op::Assembly { assembly }, &results, &args, self.b.from));
        Ok(self.receive(ty, &mut results.into_iter()))
    }

    fn constrain(
        &mut self,
        constraints: &str,
        results: &[Value],
        mut arguments: impl Iterator<Item = Typed>,
    ) -> Option<Operands> {
        let mut operands = Operands::default();
        for constraint in constraints.split_terminator(',') {
            // Of several alternatives, the first will do.
            let constraint = constraint.split('|').next()?;
            let codes = constraint.trim_start_matches(['=', '~', '*', '&', '%']);
            let prefix = &constraint[..constraint.len() - codes.len()];
            let Operands { assembly, outputs, .. } = &mut operands;
            match (prefix.chars().next(), prefix.contains('*')) {
                (Some('~'), _) => assembly.clobbers.extend(register(codes).map(str::to_owned)),
                (first, true) => {
                    let address =
                        arguments.next().filter(|value| value.ty == self.types.pointer())?;
                    outputs
                        .extend((first == Some('=')).then_some(Output::Memory(address.scalars[0])));
                    operands.add(Constraint::General, address.scalars[0]);
                }
                (Some('='), _) => {
                    let index = assembly.outputs.len();
                    outputs.push(Output::Register(index as u32));
                    assembly.outputs.push(place(codes, self.b.ty(*results.get(index)?)));
                }
                _ => self.add_input(&mut operands, codes, &arguments.next()?, results)?,
            }
        }
        let is_complete = operands.assembly.outputs.len() == results.len();
        (is_complete && arguments.next().is_none()).then_some(operands)
    }

    fn add_input(
        &mut self,
        operands: &mut Operands,
        codes: &str,
        value: &Typed,
        results: &[Value],
    ) -> Option<()> {
        let mut passed = Scalars::new();
        self.send(value, &mut passed);
        let &[passed] = &passed[..] else { return None };
        let ty = self.b.ty(passed);
        let Ok(tied) = codes.parse::<usize>() else {
            // A constant that may stay one needs no register.
            let admits_constant = codes.contains(['i', 'n', 'X']) && register(codes).is_none();
            if !(admits_constant && self.b.function.values.is_immediate(passed)) {
                operands.add(place(codes, ty), passed);
            }
            return Some(());
        };
        match *operands.outputs.get(tied)? {
            Output::Register(index) => {
                let own = self.b.ty(results[index as usize]);
                let passed = match own.is_float() || ty.is_float() {
                    true => (own.bits() == ty.bits()).then(|| self.b.bitcast(passed, own))?,
                    false => self.b.resize(passed, own, false),
                };
                operands.add(Constraint::Tied(index), passed);
            }
            // With no instruction to change it, the output is the input.
            Output::Memory(address) => self.b.store(address, passed, Align::BYTE),
        }
        Some(())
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
    match register(codes) {
        Some(name) => Constraint::Named(name.into()),
        None if codes.contains('r') && ty != Type::F128 => Constraint::General,
        None if codes.contains(['w', 'x', 'y']) || ty.is_float() => Constraint::Float,
        None => Constraint::General,
    }
}
