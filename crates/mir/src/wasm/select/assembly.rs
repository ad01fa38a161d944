//! Inline assembly, whose operands are the numbers of locals.
//!
//! It has locals of its own, after the function's others, so no pass needs to know that it reads and
//! writes any. All of a function's statements share them.
//!
//! ```text
//!                                        asm.set local=1 %0
//! %1 = asm "local.get ${1} …" %0    =>   asm "local.get ${1} …"
//!                                        %1 = asm.get local=0
//! ```

use super::Selector;
use crate::analysis::Cfg;
use crate::generic::{self, Op as Generic};
use crate::ir::{Assembly, AssemblyId, Constraint, Placeholder, Type, Value};
use crate::wasm::Op;
use crate::{Error, Result};

/// With no instructions to change it, an output is the input that is tied to it, or else zero.
pub fn replace_untouched_outputs(function: &mut generic::Function) {
    let cfg = Cfg::new(function);
    let values = &mut function.values;
    for inst in cfg.order().iter().flat_map(|&block| &function.blocks[block].insts) {
        let Generic::Assembly { assembly, .. } = inst.op else { continue };
        let assembly = &function.assemblies[assembly];
        if assembly.has_code() {
            continue;
        }
        for (index, result) in (0..).zip(inst.result_values()) {
            let tied = assembly.inputs.iter().position(|input| *input == Constraint::Tied(index));
            let tied = tied
                .map(|input| values.resolve(inst.arg(input)))
                .filter(|&input| values.ty(input) == values.ty(result));
            let same = tied.unwrap_or_else(|| values.constant(values.ty(result), 0));
            values.replace(result, same);
        }
    }
    function.apply_replacements();
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, inst: &generic::Inst, id: AssemblyId) -> Result<()> {
        let (values, module) = (&self.function.values, self.cx.module);
        let (assembly, args) = self.function.assemblies[id].without_constants(
            inst.arg_values(),
            values,
            module,
            |_| None,
        )?;
        if !assembly.has_code() {
            self.keep(inst);
            return self.statement(assembly, &[]);
        } else if assembly.labels > 0 {
            return Err(Error::unsupported("`asm goto` on WebAssembly"));
        }
        let mut locals = Vec::new();
        let constraints = assembly.outputs.iter().chain(&assembly.inputs);
        for (constraint, value) in constraints.zip(inst.result_values().chain(args.iter().copied()))
        {
            locals.push(match *constraint {
                Constraint::Tied(output) => locals[output as usize],
                _ => self.spare_local(value, &locals),
            });
        }
        let (outputs, inputs) = locals.split_at(assembly.outputs.len());
        for (&local, &arg) in inputs.iter().zip(&args) {
            self.push(Op::SetOperand { local }, &[], &[arg]);
        }
        self.statement(assembly, &locals)?;
        for (&local, result) in outputs.iter().zip(inst.result_values()) {
            self.push(Op::GetOperand { local }, &[result], &[]);
        }
        Ok(())
    }

    /// Adds the statement itself, with the local of each operand in place of its number.
    fn statement(&mut self, assembly: Assembly, locals: &[u32]) -> Result<()> {
        let template = assembly.fill(|placeholder| {
            Ok(match placeholder {
                Placeholder::Operand(number, _) if let Some(&local) = locals.get(number) => {
                    Placeholder::Operand(local as usize, "").to_string()
                }
                // Only a comment can have these.
                Placeholder::Operand(..) | Placeholder::Label(_) => "_".into(),
                _ => placeholder.to_string(),
            })
        })?;
        if !template.is_empty() {
            let assembly =
                Assembly { template, features: assembly.features, ..Assembly::default() };
            let assembly = self.function.assemblies.push(assembly);
            self.push(Op::Assembly { assembly }, &[], &[]);
        }
        Ok(())
    }

    /// One of assembly's locals that suits `value`, and is not `taken`.
    fn spare_local(&mut self, value: Value, taken: &[u32]) -> u32 {
        let ty = self.function.values.ty(value);
        let suits = |&(local, own): &(u32, &Type)| *own == ty && !taken.contains(&local);
        let found = (0..).zip(&self.operand_locals).find(suits).map(|(local, _)| local);
        found.unwrap_or_else(|| {
            self.operand_locals.push(ty);
            self.operand_locals.len() as u32 - 1
        })
    }
}
