//! Inline assembly, `asm goto`, and naked functions.
//!
//! `asm goto` becomes plain assembly with one more output, and a switch on that. So its other
//! outputs have their values at every label.
//!
//! ```text
//! callbr asm "cbz $0, $1" (%x)    =>    %taken = asm "cbz ${1}, ${label:1}" %x, 0
//!     to %next [%zero]                  switch %taken, 1 -> next, zero
//! ```

mod constraints;
mod template;

use varloc_mir::generic::{Function, Inst, Op};
use varloc_mir::ir::{Assembly, AssemblyId, Format, MemoryEffects, Signature, Type};

use super::call::{Arguments, CallSite};
use super::{Lowering, Members, Typed};
use crate::error::{Fault, Pos, Result, quoted};
use crate::lower::attributes::ValueAttributes;
use crate::lower::signatures;
use crate::model::{Constant, InlineAssembly, Operand};
use constraints::{Input, Operands};
use template::Scope;
pub use template::text as assembly_text;

impl Lowering<'_, '_> {
    /// `targets` are those of a `callbr`: where it goes on, and then its labels.
    pub(super) fn assembly(
        &mut self,
        callee: &InlineAssembly,
        site: &CallSite,
        targets: &[Operand],
    ) -> Result<Typed> {
        let (text, ty) = (template::text(&callee.template), site.call.result);
        let labels = targets.get(1..).unwrap_or_default();
        let inputs = self.assembly_inputs(site, labels)?;
        self.funclet(site)?;
        let mut signature = Signature::default();
        let attributes = &ValueAttributes::default();
        signatures::set_result(&mut signature, &self.types, ty, attributes, self.pos)?;
        let types: Vec<Type> = signature.results.iter().map(|result| result.ty).collect();

        let is_wasm = self.b.module.target().format == Format::Wasm;
        let has_code = !Assembly::statements(&text.replace("${:comment}", "//")).is_empty();
        let operands = Operands::new(&mut self.b, &callee.constraints, &types, inputs, has_code);
        let mut operands = operands.ok_or_else(|| {
            let constraints = quoted(callee.constraints.as_bytes());
            self.unsupported(format!("the constraints {constraints} on these operands"))
        })?;
        let taken =
            (!targets.is_empty()).then(|| operands.add_labels(&mut self.b, labels.len() as u32));
        let (mentions, results) = (&operands.mentions, operands.results.len());
        let scope = Scope { mentions, results, comment: if is_wasm { "#" } else { "//" } };
        let template = scope.substitute(&text).ok_or_else(|| {
            self.unsupported(format!("an operand or its modifier in {}", quoted(text.as_bytes())))
        })?;

        let (invoke, assembly) =
            (site.destinations.is_some(), std::mem::take(&mut operands.assembly));
        let unwinds = callee.may_unwind || invoke;
        let is_pure = site.attributes.effects == MemoryEffects::NONE
            && !(callee.has_side_effects || unwinds || taken.is_some());
        let assembly = self.add_assembly(Assembly { template, unwinds, is_pure, ..assembly })?;
        let op = Op::Assembly { assembly, invoke };
        self.b.push(Inst::new(op, &operands.results, &operands.args, self.b.from));
        let destination = site.destinations.map(|destinations| self.end_with_invoke(destinations));
        let members = operands.received(&mut self.b, &types);
        if let Some(destination) = destination {
            self.terminate(Op::Jump, &[], [destination])?;
        }
        if let Some(taken) = taken {
            let cases = (1..targets.len() as u64).map(|number| self.b.constant(Type::I32, number));
            let args: Members = [taken].into_iter().chain(cases).collect();
            let targets: Vec<_> = targets.iter().map(|label| self.destination(label)).collect();
            self.terminate(Op::Switch, &args, targets)?;
        }
        Ok(Typed { ty, members })
    }

    /// Lists a statement, which may use the instructions that the function may.
    pub(super) fn add_assembly(&mut self, mut assembly: Assembly) -> Result<AssemblyId> {
        if assembly.has_code() {
            let own = &self.input.module.globals[self.definition.global].properties;
            assembly.features = self.function_attributes(own.attributes)?.assembler_features();
        }
        Ok(self.b.function.assemblies.push(assembly))
    }

    fn assembly_inputs(&mut self, site: &CallSite, labels: &[Operand]) -> Result<Vec<Input>> {
        let mut arguments = Arguments::new();
        self.arguments(site, &mut arguments)?;
        let label = |operand: &Operand| {
            let constant = self.body.tables.constants.get(operand.as_constant()?);
            let &Constant::BlockAddress { block, .. } = constant else { return None };
            (1..).zip(labels).find(|(_, label)| label.as_block() == Some(block)).map(|it| it.0)
        };
        let inputs = site.arguments.iter().zip(arguments);
        Ok(inputs
            .map(|(it, own)| label(it).map_or(Input::Value(own.value), Input::Label))
            .collect())
    }
}

/// Leaves a naked function nothing that could need a frame or a register.
/// Its variables go too, as the assembly need not say which registers it changes.
pub fn strip_naked(function: &mut Function, pos: Pos) -> Result<()> {
    let is_bare = |inst: &Inst| {
        matches!(inst.op, Op::Assembly { .. } | Op::Jump | Op::Trap { .. } | Op::Unreachable)
            && inst.operands().iter().all(|operand| function.values.is_immediate(operand.value))
    };
    let has_phis =
        function.layout[1..].iter().any(|&block| !function.blocks[block].params.is_empty());
    if has_phis || !function.insts().all(is_bare) {
        let construct = "a `naked` function with anything but assembly and constant operands";
        return Err(Fault::unsupported(pos, construct));
    }
    if !function.frame.slots.is_empty() {
        return Err(Fault::unsupported(pos, "a `naked` function with anything on the stack"));
    }
    function.frame.keeps_pointer = false;
    function.assemblies.values_mut().for_each(|assembly| assembly.clobbers.clear());
    function.blocks.values_mut().for_each(|block| block.records.clear());
    Ok(())
}
