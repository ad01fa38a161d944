//! The values and blocks of MIR that stand for a function's locals and blocks.
//!
//! A local may be used before the instruction that defines it has been lowered. It then gets stand-in
//! values, which its definition replaces.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use varloc_mir::generic::Function;
use varloc_mir::ir::{Block, Value};

use crate::lower::layout::Layouts;
use crate::model::{BlockId, Body, LocalId, Ty};

pub struct Locals {
    /// By local: where its values start in `members`, once it has any.
    firsts: Vec<Option<u32>>,
    members: Vec<Value>,
    /// How many locals have been defined.
    defined: usize,
    blocks: Vec<PackedOption<Block>>,
    pub has_stand_ins: bool,
}

impl Locals {
    pub fn new(body: &Body, entry: Block) -> Self {
        let mut blocks = vec![None.into(); body.blocks.len()];
        blocks[0] = entry.into();
        Locals {
            firsts: vec![None; body.locals.len()],
            members: Vec::with_capacity(body.locals.len()),
            defined: 0,
            blocks,
            has_stand_ins: false,
        }
    }

    /// Gives the next local its values.
    #[inline]
    pub fn define(&mut self, values: &[Value], function: &mut Function) {
        if let Some(first) = self.firsts[self.defined].replace(self.members.len() as u32) {
            for (&stand_in, &value) in self.members[first as usize..].iter().zip(values) {
                // Unreachable code may define a value as itself.
                let value = function.values.resolve(value);
                if value != stand_in {
                    function.values.replace(stand_in, value);
                }
            }
        }
        self.defined += 1;
        values.iter().for_each(|&value| self.members.push(value));
    }

    /// The first of the blocks that a block of the IR becomes.
    #[inline]
    pub fn block(&mut self, id: BlockId, function: &mut Function) -> Block {
        let block = &mut self.blocks[id.index()];
        if block.is_none() {
            *block = function.new_block().into();
        }
        block.unwrap()
    }

    /// The values of a local, whose type is `ty`.
    #[inline(always)]
    pub fn values(
        &mut self,
        id: LocalId,
        ty: Ty,
        types: &Layouts,
        function: &mut Function,
    ) -> &[Value] {
        let first =
            self.firsts[id.index()].unwrap_or_else(|| self.add_stand_ins(id, ty, types, function));
        &self.members[first as usize..][..types.value_count(ty)]
    }

    #[cold]
    fn add_stand_ins(
        &mut self,
        id: LocalId,
        ty: Ty,
        types: &Layouts,
        function: &mut Function,
    ) -> u32 {
        let first = self.members.len() as u32;
        self.members.extend(types.value_types(ty).iter().map(|&ty| function.values.fresh(ty)));
        self.has_stand_ins = true;
        *self.firsts[id.index()].insert(first)
    }
}
