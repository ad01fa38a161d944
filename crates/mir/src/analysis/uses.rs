//! Where the code uses each value. Records are not uses.

use super::Groups;
use crate::ir::{Block, Function, Value};

/// The uses in a function as it was. Changing the function does not update them.
pub struct Uses(Groups<Value, Use>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub block: Block,
    pub user: User,
}

/// What has the value as an argument, by its index in the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    Inst(u32),
    Edge(u32),
}

impl Uses {
    pub fn new<Op>(function: &Function<Op>) -> Self {
        let mut uses = Vec::new();
        for &block in &function.layout {
            let data = &function.blocks[block];
            for (user, inst) in (0..).map(User::Inst).zip(&data.insts) {
                let args = inst.args().iter().filter_map(|arg| arg.name());
                uses.extend(args.map(|value| (value, Use { block, user })));
            }
            for (user, edge) in (0..).map(User::Edge).zip(&data.edges) {
                uses.extend(edge.args.iter().map(|&value| (value, Use { block, user })));
            }
        }
        Uses(Groups::new(function.values.count(), &uses))
    }

    /// In layout order, once for each argument that names `value`.
    pub fn of(&self, value: Value) -> &[Use] {
        &self.0[value]
    }

    /// The block of each use.
    pub fn blocks(&self, value: Value) -> impl Iterator<Item = Block> {
        self.of(value).iter().map(|each| each.block)
    }
}
