//! Inline assembly.

use cranelift_entity::entity_impl;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AssemblyId(u32);
entity_impl!(AssemblyId, "asm");

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assembly {
    /// One statement on each line, with no comments. `${N}` is the register of the instruction's
    /// result or argument number `N`, and `${N:w}` is a view of it.
    pub template: String,
    /// One for each result of the instruction.
    pub outputs: Vec<Constraint>,
    /// One for each argument. An operand in memory is an input that holds its address.
    pub inputs: Vec<Constraint>,
    /// The registers that it destroys, as the source spells them.
    pub clobbers: Vec<String>,
}

/// Where an operand of inline assembly must be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// In an integer register.
    General,
    /// In a floating-point register.
    Float,
    /// In the register of this name.
    Named(String),
    /// For an input: in the same place as this output.
    Tied(u32),
    /// For an input: written out in the template, so it must be a constant by the time of selection.
    Constant,
}
