//! Blocks, terminators, edges, positions and the frame, in any instruction set.

use cranelift_entity::EntitySet;

use super::module::signature;
use super::{Fault, Spot};
use crate::Result;
use crate::ir::{
    Assembly, Block, BlockData, Constraint, Edge, Function, Module, Opcode, Origin, Type, Value,
    Values,
};

pub fn verify<Op: Opcode>(module: &Module, function: &Function<Op>) -> Result<(), Fault> {
    let mut laid_out = EntitySet::new();
    Spot::Function.check(|| {
        require!(!function.layout.is_empty(), "a function needs at least one block");
        let is_unique = function.layout.iter().all(|&block| laid_out.insert(block));
        require!(is_unique, "a block is in the layout twice");
        let mut signatures = function.signatures.values().chain([&function.signature]);
        signatures.try_for_each(|each| signature(module, each))?;
        function.assemblies.values().try_for_each(assembly)
    })?;
    for &id in &function.layout {
        let block = &function.blocks[id];
        Spot::Block(id).check(|| {
            let is_ended = block.insts.iter().any(|inst| inst.op.is_terminator());
            require!(is_ended, "this block has no terminator");
            let mut params = block.params.iter().filter_map(|param| param.name());
            params.try_for_each(|param| in_code(&function.values, param))
        })?;
        instructions(&function.values, id, block)?;
        let last = block.insts.len() - 1;
        Spot::Inst(id, last).check(|| {
            let is_jump = block.insts[last].op == Op::JUMP;
            require!(!is_jump || block.edges.len() == 1, "a jump has one edge");
            block.edges.iter().try_for_each(|each| edge(function, &laid_out, each))
        })?;
    }
    Ok(())
}

fn instructions<Op: Opcode>(
    values: &Values,
    id: Block,
    block: &BlockData<Op>,
) -> Result<(), Fault> {
    let (mut latest, mut has_ended) = (None, false);
    for (index, inst) in block.insts.iter().enumerate() {
        Spot::Inst(id, index).check(|| {
            require!(!has_ended, "nothing may follow a block's terminator");
            let position = inst.from.position.or(latest);
            require!(
                position >= latest,
                "this instruction's position is before the previous one's"
            );
            (latest, has_ended) = (position, inst.op.is_terminator());
            let mut named = inst.operands().iter().filter_map(|operand| operand.name());
            named.try_for_each(|value| in_code(values, value))
        })?;
    }
    Ok(())
}

fn in_code(values: &Values, value: Value) -> Result<()> {
    let has_left = matches!(values.origin(value), Origin::Replaced(_) | Origin::Split { .. });
    require!(!has_left, "a value that was replaced or split is still in the code");
    Ok(())
}

fn edge<Op>(function: &Function<Op>, laid_out: &EntitySet<Block>, edge: &Edge) -> Result<()> {
    require!(laid_out.contains(edge.target), "an edge leads to a block that is not in the layout");
    require!(edge.target != function.entry(), "no edge may lead to the entry block");
    let (params, values) = (&function.blocks[edge.target].params, &function.values);
    let (given, taken) = (edge.args.len(), params.len());
    require!(given == taken, "an edge passes {given} arguments to a block that takes {taken}");
    for (&arg, param) in edge.args.iter().zip(params) {
        in_code(values, arg)?;
        let (given, taken) = (values.ty(arg), param.name().map(|param| values.ty(param)));
        let taken = taken.unwrap_or(given);
        // An integer may have been replaced by one whose low bits it is.
        let is_wider =
            matches!((given, taken), (Type::Int(wide), Type::Int(narrow)) if wide > narrow);
        // So may a vector or a float, by another that takes as much of a register.
        let halves = |ty: Type| (ty.is_vector() || ty.is_float()).then(|| ty.bits().div_ceil(64));
        let is_alike = (given.is_vector() || taken.is_vector()) && halves(given) == halves(taken);
        require!(
            given == taken || is_wider || is_alike,
            "an edge passes an {given} to a parameter of type {taken}"
        );
    }
    Ok(())
}

fn assembly(assembly: &Assembly) -> Result<()> {
    let tie = |constraint: &Constraint| match *constraint {
        Constraint::Tied(output) => Some(output as usize),
        _ => None,
    };
    require!(assembly.outputs.iter().find_map(tie).is_none(), "only an input can be tied");
    require!(assembly.labels <= 1 << 16, "assembly has too many labels");
    let exists = |output| output < assembly.outputs.len();
    require!(assembly.inputs.iter().filter_map(tie).all(exists), "an input is tied to no output");
    Ok(())
}
