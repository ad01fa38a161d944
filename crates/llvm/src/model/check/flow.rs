//! The checks that need a function's control-flow graph: of branches, phis and dominance.

use cranelift_entity::EntityRef;

use crate::error::{Fault, Result};
use crate::graph::{Dominators, Graph};
use crate::model::{BlockId, Body, Instruction, InstructionId, LocalId, Op, Operand, Value};

/// Checks the edges, phis and uses of a whole body, and marks the records that dangle.
pub fn control_flow(body: &mut Body) -> Result<()> {
    let flow = Flow::new(body)?;
    let mut phis = Phis { inputs: vec![Input::default(); body.blocks.len()] };
    let (mut records, mut dangling) = (body.records.iter().enumerate().peekable(), Vec::new());
    for (block, instructions) in &body.blocks {
        for id in instructions.instruction_ids() {
            let is_available = |operand: &Operand| flow.is_available(operand, block, id);
            while let Some((index, record)) = records.next_if(|(_, record)| record.before == id) {
                if !body.location(record).0.iter().all(is_available) {
                    dangling.push(index);
                }
            }
            let instruction = &body.instructions[id];
            if let Op::Phi(_) = instruction.op {
                phis.check(&flow, block, id, instruction)?;
            } else if let Some(operand) =
                body.operands(instruction.operands).iter().find(|it| !is_available(it))
            {
                return Err(unavailable(operand));
            }
        }
    }
    dangling.into_iter().for_each(|index| body.records[index].is_dangling = true);
    Ok(())
}

#[cold]
fn unavailable(operand: &Operand) -> Fault {
    Fault::about_value(operand.pos, "is not defined on every path to this use")
}

/// The graph has two nodes for each block. The second is the normal edge of the block's `invoke`, if
/// it has one, since that edge is where the result is defined.
struct Flow<'b, 'a> {
    body: &'b Body<'a>,
    predecessors: Graph,
    dominators: Dominators,
}

fn start_of(block: BlockId) -> u32 {
    2 * block.as_u32()
}

fn return_to(block: BlockId) -> u32 {
    2 * block.as_u32() + 1
}

impl<'b, 'a> Flow<'b, 'a> {
    fn new(body: &'b Body<'a>) -> Result<Self> {
        let mut edges = Vec::with_capacity(2 * body.blocks.len());
        for block in body.blocks.keys() {
            let (terminator, mut source) = (body.terminator(block), start_of(block));
            if body.is_invoke(terminator.op) {
                edges.push((source, return_to(block)));
                source = return_to(block);
            }
            for operand in body.operands(terminator.operands) {
                let Some(target) = operand.as_block() else { continue };
                if target.index() == 0 {
                    let fault =
                        Fault::malformed(operand.pos, "nothing may branch to the entry block");
                    return Err(fault);
                } else if !body.blocks.is_valid(target) {
                    return Err(Fault::about_value(operand.pos, "is not defined"));
                }
                edges.push((std::mem::replace(&mut source, start_of(block)), start_of(target)));
            }
        }
        let nodes = 2 * body.blocks.len();
        let successors = Graph::new(nodes, edges.iter().copied());
        let predecessors = Graph::new(nodes, edges.iter().map(|&(from, to)| (to, from)));
        Ok(Flow { body, dominators: Dominators::new(&successors, &predecessors), predecessors })
    }

    /// Whether an operand has its value on every path to the instruction `user` of `block`.
    #[inline(always)]
    fn is_available(&self, operand: &Operand, block: BlockId, user: InstructionId) -> bool {
        let Value::Local(local) = operand.value else { return true };
        let local = &self.body.locals[local];
        (local.block == block && local.next <= user) || self.reaches(operand, start_of(block))
    }

    /// Whether an operand has its value on every path to the start of `node`.
    fn reaches(&self, operand: &Operand, node: u32) -> bool {
        let Value::Local(local) = operand.value else { return true };
        let definition = self.defining_node(local);
        !self.dominators.is_reachable(node)
            || (definition != node && self.dominators.dominates(definition, node))
    }

    /// The same for the end of `node`.
    fn leaves(&self, operand: &Operand, node: u32) -> bool {
        matches!(operand.value, Value::Local(local) if self.defining_node(local) == node)
            || self.reaches(operand, node)
    }

    #[inline]
    fn defining_node(&self, local: LocalId) -> u32 {
        let local = &self.body.locals[local];
        let ends_block =
            local.next.index() == self.body.blocks[local.block].instructions.range().end;
        match ends_block && self.body.is_invoke(self.body.terminator(local.block).op) {
            true => return_to(local.block),
            false => start_of(local.block),
        }
    }
}

/// What is known of one block as a source of the phi that is being checked.
#[derive(Clone, Copy, Default)]
struct Input {
    /// The last phi whose block it was found to branch to.
    phi: Option<InstructionId>,
    /// The node of the graph that the edge leaves.
    node: u32,
    value: Option<Value>,
}

struct Phis {
    /// By block.
    inputs: Vec<Input>,
}

impl Phis {
    /// A block with several edges to the phi may give its value once, or for each.
    fn check(
        &mut self,
        flow: &Flow,
        block: BlockId,
        id: InstructionId,
        phi: &Instruction,
    ) -> Result<()> {
        let mut missing = 0_usize;
        for &node in flow.predecessors.targets(start_of(block)) {
            let input = &mut self.inputs[node as usize / 2];
            if input.phi != Some(id) {
                *input = Input { phi: Some(id), node, value: None };
                missing += 1;
            }
            // Of an `invoke`'s two edges, the one that unwinds has fewer values.
            input.node = input.node.min(node);
        }
        let constants = &flow.body.tables.constants;
        for pair in flow.body.operands(phi.operands).chunks_exact(2) {
            let (given, source) = (&pair[0], &pair[1]);
            let input = source.as_block().and_then(|source| self.inputs.get_mut(source.index()));
            let Some(input) = input.filter(|input| input.phi == Some(id)) else {
                return Err(Fault::about_value(source.pos, "does not branch to this block"));
            };
            match (input.value.replace(given.value), given.value) {
                (None, _) if flow.leaves(given, input.node) => missing -= 1,
                (None, _) => return Err(unavailable(given)),
                (Some(Value::Constant(a)), Value::Constant(b)) if constants.are_equal(a, b) => {}
                (Some(earlier), value) if earlier == value => {}
                _ => {
                    let problem = "gives this `phi` two different values";
                    return Err(Fault::about_value(source.pos, problem));
                }
            }
        }
        match missing {
            0 => Ok(()),
            _ => Err(Fault::malformed(phi.pos, "this `phi` lacks a value for a predecessor")),
        }
    }
}
