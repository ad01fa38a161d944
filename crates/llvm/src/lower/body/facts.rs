//! Carries an instruction's flags and metadata over to the MIR that it has become.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use varloc_mir::generic::{BinaryOp, Function, Inst, Op};
use varloc_mir::ir::{AliasScope, AssignmentId, Block, Facts, Flags, ScopeList};

use super::Lowering;
use crate::error::Result;
use crate::model::metadata::Reference;
use crate::model::{self, Attachment, Instruction};
use crate::tables::METADATA_KINDS;

pub struct Promises {
    /// Those of the present instruction, so far.
    pub facts: Facts,
    /// Where its own code starts, after any that computes its constant operands.
    start: (Block, usize),
    /// The next two are by where the node is.
    assignments: FxHashMap<u32, AssignmentId>,
    scope_lists: FxHashMap<u32, Option<ScopeList>>,
    /// The numbers of scopes and domains in this function. Their ids depend on the encoding.
    scope_numbers: FxHashMap<u32, u32>,
}

impl Promises {
    pub fn new(entry: Block) -> Self {
        let (facts, assignments, scope_lists, scope_numbers) = Default::default();
        Promises { facts, start: (entry, 0), assignments, scope_lists, scope_numbers }
    }

    /// The number of a `!DIAssignID` in this function.
    pub fn assignment(&mut self, node: Reference) -> AssignmentId {
        let next = AssignmentId::new(self.assignments.len());
        *self.assignments.entry(node.at).or_insert(next)
    }
}

impl Lowering<'_, '_> {
    /// Says that the code so far is not the present instruction's own.
    #[inline]
    pub(super) fn start_own_code(&mut self) {
        self.promises.start = (self.b.block, self.b.function.blocks[self.b.block].insts.len());
    }

    /// Follows metadata on the instruction that has just been lowered.
    #[inline]
    pub(super) fn attachment(
        &mut self,
        &Attachment { ref kind, node, pos }: &Attachment,
    ) -> Result<()> {
        match &**kind {
            b"tbaa" => {
                self.promises.facts.tag =
                    self.context.aliasing.tag(self.input.decoder.metadata(), node)
            }
            b"alias.scope" => self.promises.facts.scopes = self.scope_list(node).into(),
            // An empty list promises nothing, but still shows that LLVM's optimiser had a promise.
            b"noalias" => {
                let list = self.scope_list(node);
                let empty = || self.b.function.facts.scope_lists.push(Vec::new());
                self.promises.facts.disjoint_scopes = list.unwrap_or_else(empty).into();
            }
            b"invariant.load" => self.promises.facts.flags |= Flags::INVARIANT,
            b"DIAssignID" => self.promises.facts.assignment = self.promises.assignment(node).into(),
            kind => METADATA_KINDS.pass_over(kind, pos)?,
        }
        Ok(())
    }

    fn scope_list(&mut self, node: Reference) -> Option<ScopeList> {
        *self.promises.scope_lists.entry(node.at).or_insert_with(|| {
            let scopes = self.context.aliasing.scopes(self.input.decoder.metadata(), node)?;
            let mut local = |id| {
                let next = self.promises.scope_numbers.len() as u32;
                *self.promises.scope_numbers.entry(id).or_insert(next)
            };
            let renumber =
                |it: &AliasScope| AliasScope { domain: local(it.domain), number: local(it.number) };
            Some(self.b.function.facts.scope_lists.push(scopes.iter().map(renumber).collect()))
        })
    }

    /// Gives the facts of `instruction` to those parts of its code for which they hold.
    #[inline]
    pub(super) fn state_facts(&mut self, instruction: &Instruction) {
        if self.promises.facts != Facts::default() {
            let (block, first) = self.promises.start;
            state(
                self.b.function,
                block,
                first,
                instruction.op,
                std::mem::take(&mut self.promises.facts),
            );
        }
    }
}

fn state(function: &mut Function, block: Block, first: usize, op: model::Op, all: Facts) {
    let Function { blocks, values, facts: table, frame, .. } = function;
    let code = blocks[block].insts.get_mut(first..).unwrap_or_default();
    let is_alloca = |inst: &Inst| matches!(inst.op, Op::StackAllocate { .. });
    if matches!(op, model::Op::Alloca { .. }) && !code.iter().any(is_alloca) {
        return frame
            .slots
            .values_mut()
            .next_back()
            .into_iter()
            .for_each(|slot| slot.assignment = all.assignment.expand());
    }
    let is_one_operation = code.len() == 1;
    let is_one_access = code.iter().filter(|inst| inst.op.accesses_memory()).count() == 1;
    for inst in code {
        let has_flags = match op {
            model::Op::GetElementPtr { .. } => {
                matches!(inst.op, Op::Advance | Op::Binary { op: BinaryOp::Add })
            }
            _ => is_one_operation,
        };
        let flags =
            if has_flags { all.flags & inst.possible_flags(values) } else { Flags::empty() };
        let facts = match inst.op.accesses_memory() {
            true if is_one_access => Facts { flags, ..all },
            false if !is_alloca(inst) => flags.into(),
            _ => Facts { assignment: all.assignment, ..Facts::default() },
        };
        table.state(inst, facts);
    }
}

/// MIR's flags for those of an instruction.
#[inline]
pub fn flags(flags: model::Flags) -> Flags {
    use model::Flags as Llvm;
    const PAIRS: [(Llvm, Flags); 14] = [
        (Llvm::NO_SIGNED_WRAP, Flags::NO_SIGNED_WRAP),
        (Llvm::NO_UNSIGNED_WRAP, Flags::NO_UNSIGNED_WRAP),
        (Llvm::EXACT, Flags::EXACT),
        (Llvm::DISJOINT, Flags::DISJOINT),
        (Llvm::NON_NEGATIVE, Flags::NOT_NEGATIVE),
        (Llvm::SAME_SIGN, Flags::SAME_SIGN),
        (Llvm::IN_BOUNDS, Flags::IN_BOUNDS),
        (Llvm::NO_NANS, Flags::NO_NANS),
        (Llvm::NO_INFINITIES, Flags::NO_INFINITIES),
        (Llvm::NO_SIGNED_ZEROS, Flags::NO_SIGNED_ZEROS),
        (Llvm::RECIPROCAL, Flags::RECIPROCAL),
        (Llvm::CONTRACT, Flags::CONTRACT),
        (Llvm::APPROXIMATE, Flags::APPROXIMATE),
        (Llvm::REASSOCIATE, Flags::REASSOCIATE),
    ];
    if flags.is_empty() {
        return Flags::empty();
    }
    PAIRS.iter().filter(|pair| flags.contains(pair.0)).map(|pair| pair.1).collect()
}
