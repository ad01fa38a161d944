//! Blocks, terminators and phis. A phi becomes parameters of its block, and arguments of the edges
//! that lead there.

use smallvec::{SmallVec, smallvec};
use varloc_mir::generic::{CallKind, Op};
use varloc_mir::ir::{self, Block, Edge, Value};

use super::expectations::Expectations;
use super::{Lowering, Members, Typed};
use crate::error::{Fault, Pos, Result};
use crate::model::{BlockId, Operand, Ty};

#[derive(Default)]
pub struct Flow<'a> {
    /// Where the present block has a `musttail` call.
    pub must_return: Option<Pos>,
    pub expectations: Expectations,
    /// Each with its block, and with pairs of a value and a source as its operands.
    phis: Vec<(Block, &'a [Operand])>,
    links: Vec<Link>,
}

/// An edge of the IR's graph.
#[derive(Clone, Copy)]
struct Link {
    target: Block,
    /// The first of the blocks that its source has become.
    source: Block,
    /// The block that has the edge, and its index there.
    tail: Block,
    index: u32,
    /// The number of the last phi that gave it arguments.
    phi: Option<u32>,
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn open_block(&mut self, id: BlockId) {
        self.head = self.locals.block(id, self.b.function);
        self.continue_in(self.head);
        let length = self.body.blocks[id].instructions.range().len();
        self.b.function.blocks[self.head].insts.reserve(length);
    }

    pub(super) fn continue_in(&mut self, block: Block) {
        self.b.block = block;
        self.b.function.layout.push(block);
    }

    /// The block that an operand of type `label` names.
    #[inline]
    pub(super) fn destination(&mut self, label: &Operand) -> Block {
        self.locals.block(label.as_block().expect("only blocks are labels"), self.b.function)
    }

    pub(super) fn terminate(
        &mut self,
        op: Op,
        args: &[Value],
        targets: impl IntoIterator<Item = Block>,
    ) -> Result<Typed> {
        let tail = self.b.block;
        if let Some(pos) = self.flow.must_return.take() {
            let is_in_order = self.b.function.blocks[tail].insts.last().is_some_and(|last| {
                matches!(last.op, Op::Call { kind: CallKind::MustTail, .. })
                    && last.result_values().eq(args.iter().copied())
            });
            if op != Op::Return || !is_in_order {
                let message = "a `musttail` call whose result is not returned at once, as it is";
                return Err(Fault::unsupported(pos, message));
            }
        }
        self.b.perform(op, args);
        targets.into_iter().for_each(|target| self.link(target));
        Ok(Typed::void())
    }

    /// Gives the present block one more edge, to a block of the IR.
    pub(super) fn link(&mut self, target: Block) {
        let (source, tail) = (self.head, self.b.block);
        let edges = &mut self.b.function.blocks[tail].edges;
        self.flow.links.push(Link { target, source, tail, index: edges.len() as u32, phi: None });
        edges.push(Edge::from(target));
    }

    /// Gives the present block one more edge, to a new block.
    pub(super) fn link_new(&mut self) -> Block {
        let new = self.b.function.new_block();
        self.b.function.blocks[self.b.block].edges.push(new.into());
        new
    }

    pub(super) fn jump(&mut self, label: &Operand) -> Result<Typed> {
        let target = self.destination(label);
        self.terminate(Op::Jump, &[], [target])
    }

    pub(super) fn branch(&mut self, operands: &[Operand]) -> Result<Typed> {
        let truth = self.scalar(&operands[0])?;
        let targets = [self.destination(&operands[1]), self.destination(&operands[2])];
        self.judge_branch(truth, targets);
        self.terminate(Op::Branch, &[truth], targets)
    }

    /// The value and the default are a pair, like each case and its target.
    pub(super) fn switch(&mut self, operands: &[Operand]) -> Result<Typed> {
        let (mut args, mut targets) = (Members::new(), SmallVec::<[Block; 8]>::new());
        for pair in operands.chunks_exact(2) {
            args.push(self.scalar(&pair[0])?);
            targets.push(self.destination(&pair[1]));
        }
        self.terminate(Op::Switch, &args, targets)
    }

    /// The address of a block is its number, so this is a switch whose default is never reached.
    pub(super) fn indirect_branch(&mut self, operands: &[Operand]) -> Result<Typed> {
        let mut args: Members = smallvec![self.scalar(&operands[0])?];
        let (addresses, function) = (&self.context.addresses, self.definition.global);
        let mut cases = Vec::new();
        for label in operands.iter().filter_map(Operand::as_block) {
            let number = addresses.block_number(self.input, function, label, self.pos)?;
            cases.push((number, self.locals.block(label, self.b.function)));
        }
        cases.sort_unstable();
        cases.dedup();
        let pointer = self.b.pointer();
        args.extend(cases.iter().map(|&(number, _)| self.b.constant(pointer, number.into())));
        let default = self.link_new();
        self.terminate(Op::Switch, &args, cases.iter().map(|&(_, target)| target))?;
        self.continue_in(default);
        self.terminate(Op::Unreachable, &[], [])
    }

    pub(super) fn ret(&mut self, value: Option<&Operand>) -> Result<Typed> {
        let value = value.map_or(Ok(Typed::void()), |value| self.operand(value))?;
        self.terminate(Op::Return, &value.members, [])
    }

    pub(super) fn phi(&mut self, ty: Ty, inputs: &'a [Operand]) -> Typed {
        // Blocks are numbered in the order that they are first named.
        for input in inputs.chunks_exact(2) {
            self.destination(&input[1]);
        }
        self.flow.phis.push((self.head, inputs));
        let function = &mut *self.b.function;
        let value = match ty {
            Ty::Scalar(scalar) => {
                Typed::single(ty, function.values.fresh(self.types.scalar(scalar)))
            }
            _ => {
                let types = self.types.value_types(ty);
                Typed { ty, members: types.iter().map(|&ty| function.values.fresh(ty)).collect() }
            }
        };
        function.blocks[self.head]
            .params
            .extend(value.members.iter().copied().map(ir::Operand::from));
        value
    }

    /// Gives every edge its arguments, once all blocks have been lowered.
    pub(super) fn connect_phis(&mut self) -> Result<()> {
        self.mark_cold_blocks();
        let Flow { phis, mut links, .. } = std::mem::take(&mut self.flow);
        let mut has_phis = vec![false; self.b.function.blocks.len()];
        phis.iter().for_each(|(block, _)| has_phis[block.as_u32() as usize] = true);
        links.retain(|link| has_phis[link.target.as_u32() as usize]);
        links.sort_unstable_by_key(|link| (link.target, link.source));
        for phis in phis.chunk_by(|a, b| a.0 == b.0) {
            let links = equal_range(&mut links, phis[0].0, |link| link.target);
            (0..).zip(phis).try_for_each(|(number, phi)| self.connect(number, phi.1, links))?;
        }
        Ok(())
    }

    /// `links` are those into the phi's block. A source with several may repeat its input.
    fn connect(&mut self, phi: u32, inputs: &[Operand], links: &mut [Link]) -> Result<()> {
        for input in inputs.chunks_exact(2) {
            let links = equal_range(links, self.destination(&input[1]), |link| link.source);
            let Some(first) = links.first().filter(|first| first.phi != Some(phi)) else {
                continue;
            };
            let args = self.passed_from(first.tail, &input[0])?.members;
            for link in links {
                link.phi = Some(phi);
                let edge = &mut self.b.function.blocks[link.tail].edges[link.index as usize];
                args.iter().for_each(|&arg| edge.args.push(arg));
            }
        }
        Ok(())
    }

    /// An operand's value at the end of `block`. A constant may need instructions there.
    fn passed_from(&mut self, block: Block, operand: &Operand) -> Result<Typed> {
        if let Some(value) = self.usual_scalar(operand) {
            return Ok(Typed::single(operand.ty, value));
        }
        let terminator = self.b.function.blocks[block].insts.pop().expect("it has an edge");
        (self.b.block, self.b.from) = (block, terminator.from);
        let value = self.operand(operand);
        self.b.push(terminator);
        value
    }
}

/// Those of `links`, which are sorted by `key`, whose key is `block`.
fn equal_range(links: &mut [Link], block: Block, key: impl Fn(&Link) -> Block) -> &mut [Link] {
    let start = links.partition_point(|link| key(link) < block);
    let links = &mut links[start..];
    let length = links.partition_point(|link| key(link) == block);
    &mut links[..length]
}
