//! What the addresses of globals and of blocks become.

use std::sync::OnceLock;

use cranelift_entity::{EntityRef, PrimaryMap};
use varloc_mir::ir::Symbol;

use crate::error::{Fault, Pos, Result};
use crate::model::{BlockId, Body, Decoder, GlobalId, Module, Op};

/// A module, and the way to its bodies.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub module: &'a Module<'a>,
    pub decoder: &'a dyn Decoder,
}

#[derive(Default)]
pub struct Addresses {
    globals: PrimaryMap<GlobalId, Entry>,
}

struct Entry {
    /// None if the global's name starts with `llvm.`.
    symbol: Option<Symbol>,
    /// By block.
    block_numbers: OnceLock<Result<Vec<u32>>>,
}

impl Addresses {
    /// Adds the module's next global.
    pub fn push(&mut self, symbol: Option<Symbol>) {
        self.globals.push(Entry { symbol, block_numbers: OnceLock::new() });
    }

    #[inline]
    pub fn symbol(&self, global: GlobalId) -> Option<Symbol> {
        self.globals[global].symbol
    }

    /// The number that stands for the address of a block. It is never 0.
    pub fn block_number(
        &self,
        input: Input,
        function: GlobalId,
        block: BlockId,
        pos: Pos,
    ) -> Result<u32> {
        let missing =
            || Fault::malformed(pos, "the function has no such block, or it is the entry");
        input.module.globals[function]
            .as_function()
            .and_then(|it| it.definition)
            .ok_or_else(missing)?;
        let number_all =
            || input.decoder.body(input.module, function).map(|body| number_blocks(&body));
        let numbers = self.globals[function].block_numbers.get_or_init(number_all);
        let numbers = numbers.as_ref().map_err(Fault::clone)?;
        numbers.get(block.index()).copied().filter(|&number| number != 0).ok_or_else(missing)
    }
}

/// The targets of `indirectbr` come first, so that it can use a table.
fn number_blocks(body: &Body) -> Vec<u32> {
    let branches = body.blocks.keys().filter(|&it| body.terminator(it).op == Op::IndirectBranch);
    let targets = branches.flat_map(|block| body.successors(block));
    let (mut numbers, mut count) = (vec![0; body.blocks.len()], 0);
    for block in targets.chain(body.blocks.keys().skip(1)) {
        if numbers[block.index()] == 0 {
            count += 1;
            numbers[block.index()] = count;
        }
    }
    numbers
}
