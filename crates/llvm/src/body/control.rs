//! Blocks, terminators and phis. A phi becomes parameters of its block, and arguments of the edges
//! that lead there.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use varloc_mir::generic::{CallKind, Op};
use varloc_mir::ir::{Block, Edge, Operand, Type, Value};

use super::locals::{LocalId, User, about};
use super::{Lowering, Scalars, Typed};
use crate::error::{Fault, Result};
use crate::syntax::constant::Constant;
use crate::syntax::types::Ty;

#[derive(Default)]
pub struct Flow<'a> {
    /// Whether the present block still lacks its terminator.
    pub is_open: bool,
    pub admits_phis: bool,
    /// The offset of a `musttail` call in the present block.
    pub must_return: Option<usize>,
    phis: Vec<Phi>,
    inputs: Vec<Input<'a>>,
    links: Vec<Link>,
}

struct Phi {
    block: Block,
    ty: Ty,
    inputs: Range<usize>,
    offset: usize,
}

/// `[ value, %source ]`
struct Input<'a> {
    value: Passed<'a>,
    value_offset: u32,
    source: Block,
    source_offset: u32,
}

#[derive(PartialEq)]
enum Passed<'a> {
    Local(LocalId),
    Constant(Constant<'a>),
}

/// An edge of the IR's graph.
#[derive(Clone, Copy)]
struct Link {
    target: Block,
    /// The block that the label of its source names.
    source: Block,
    /// The block that has the edge, and its index there.
    tail: Block,
    index: u32,
    /// The last input that gave it arguments.
    input: Option<u32>,
}

impl Lowering<'_, '_> {
    pub(super) fn open_block(&mut self) -> Result<()> {
        let start = self.text.offset();
        let label = self.locals.define(self.text.eat_label(), Ty::Label, start, &self.types)?;
        let is_entry = self.b.function.layout.is_empty();
        if is_entry {
            self.locals.bind(label, &[], self.head, self.b.function);
        }
        self.head = self.locals.block(label, self.b.function);
        self.continue_in(self.head);
        // Most blocks then never grow.
        self.b.function.blocks[self.head].insts.reserve(8);
        (self.flow.is_open, self.flow.admits_phis) = (true, !is_entry);
        Ok(())
    }

    pub(super) fn continue_in(&mut self, block: Block) {
        self.b.block = block;
        self.b.function.layout.push(block);
    }

    /// `label %name`
    pub(super) fn destination(&mut self) -> Result<Block> {
        self.text.expect_word("label")?;
        let start = self.text.offset();
        let label = self.local(Ty::Label)?;
        let block = self.locals.block(label, self.b.function);
        if block == self.b.function.entry() {
            return Err(Fault::malformed(start, "nothing may branch to the entry block"));
        }
        Ok(block)
    }

    pub(super) fn terminate(
        &mut self,
        op: Op,
        args: &[Value],
        targets: impl IntoIterator<Item = Block>,
    ) -> Result<Typed> {
        let tail = self.b.block;
        if let Some(offset) = self.flow.must_return.take() {
            let is_in_order = self.b.function.blocks[tail].insts.last().is_some_and(|last| {
                matches!(last.op, Op::Call { kind: CallKind::MustTail, .. })
                    && last.result_values().eq(args.iter().copied())
            });
            if op != Op::Return || !is_in_order {
                let message = "a `musttail` call whose result is not returned at once, as it is";
                return Err(Fault::unsupported(offset, message));
            }
        }
        self.b.perform(op, args);
        targets.into_iter().for_each(|target| self.link(target));
        self.flow.is_open = false;
        Ok(Typed::void())
    }

    /// Gives the present block one more edge, to a block of the IR.
    pub(super) fn link(&mut self, target: Block) {
        let (source, tail) = (self.head, self.b.block);
        let edges = &mut self.b.function.blocks[tail].edges;
        self.flow.links.push(Link { target, source, tail, index: edges.len() as u32, input: None });
        edges.push(Edge::from(target));
    }

    /// Gives the present block one more edge, to a new block.
    pub(super) fn link_new(&mut self) -> Block {
        let new = self.b.function.new_block();
        self.b.function.blocks[self.b.block].edges.push(new.into());
        new
    }

    pub(super) fn branch(&mut self) -> Result<Typed> {
        if self.text.peek() == b'l' {
            let target = self.destination()?;
            return self.terminate(Op::Jump, &[], [target]);
        }
        let truth = self.typed_as(Type::I1.into())?.scalars[0];
        self.text.expect(b',')?;
        let if_true = self.destination()?;
        self.text.expect(b',')?;
        let if_false = self.destination()?;
        self.terminate(Op::Branch, &[truth], [if_true, if_false])
    }

    pub(super) fn switch(&mut self) -> Result<Typed> {
        let mut args: Scalars = smallvec![self.integer()?];
        let ty = self.b.ty(args[0]).into();
        self.text.expect(b',')?;
        let mut targets: SmallVec<[Block; 8]> = smallvec![self.destination()?];
        self.text.expect(b'[')?;
        while !self.text.eat(b']') {
            args.push(self.typed_as(ty)?.scalars[0]);
            self.text.expect(b',')?;
            targets.push(self.destination()?);
        }
        let values = &self.b.function.values;
        let mut cases: Vec<_> =
            args[1..].iter().map(|&case| (values.as_constant(case), values.limbs(case))).collect();
        cases.sort_unstable();
        if cases.first() == Some(&(None, None)) || cases.windows(2).any(|two| two[0] == two[1]) {
            return Err(self.malformed("the cases of a `switch` must be different constants"));
        }
        self.terminate(Op::Switch, &args, targets)
    }

    /// The address of a block is its number, so this is a switch. Any target will do as the default.
    pub(super) fn indirect_branch(&mut self) -> Result<Typed> {
        let mut args: Scalars = smallvec![self.address()?];
        self.text.expect(b',')?;
        self.text.expect(b'[')?;
        let mut cases = Vec::new();
        let function = self.context.globals.get(self.name, self.start)?;
        while self.text.next_item(b']', cases.is_empty())? {
            let mut label = self.text;
            let target = self.destination()?;
            label.word();
            cases.push((function.label_number(&label.name(b'%')?, self.start)?, target));
        }
        cases.sort_unstable();
        cases.dedup();
        let pointer = self.b.pointer();
        args.extend(
            cases.iter().skip(1).map(|&(number, _)| self.b.constant(pointer, number.into())),
        );
        match cases.is_empty() {
            true => self.terminate(Op::Unreachable, &[], []),
            false => self.terminate(Op::Switch, &args, cases.iter().map(|&(_, target)| target)),
        }
    }

    pub(super) fn ret(&mut self) -> Result<Typed> {
        let mut results = Scalars::new();
        if self.result == Ty::Void {
            let start = self.text.offset();
            let ty = self.types.parse(&mut self.text)?;
            self.types.check_same(ty, Ty::Void, start)?;
        } else {
            let value = self.typed_as(self.result)?;
            match self.result_address {
                Some(_) if self.flow.must_return.is_some() => {}
                Some(address) => self.store_plainly(&value, address),
                None => self.send(&value, &mut results),
            }
        }
        self.terminate(Op::Return, &results, [])
    }

    pub(super) fn phi(&mut self) -> Result<Typed> {
        if !self.flow.admits_phis {
            return Err(
                self.malformed("a `phi` must be at the start of a block, and not the first")
            );
        }
        self.skip_flags();
        let ty = self.types.parse_value(&mut self.text)?;
        let first = self.flow.inputs.len();
        let mut has_more = self.text.peek() == b'[';
        while has_more {
            self.input(ty)?;
            has_more = self.text.eat_operand_comma();
        }
        let inputs = first..self.flow.inputs.len();
        self.flow.phis.push(Phi { block: self.head, ty, inputs, offset: self.start });
        let function = &mut *self.b.function;
        let value = match ty {
            Ty::Scalar(scalar) => Typed::scalar(ty, function.values.fresh(scalar.ty)),
            _ => {
                let types = self.types.scalars(ty);
                Typed { ty, scalars: types.iter().map(|&ty| function.values.fresh(ty)).collect() }
            }
        };
        function.blocks[self.head].params.extend(value.scalars.iter().copied().map(Operand::from));
        Ok(value)
    }

    fn input(&mut self, ty: Ty) -> Result<()> {
        self.text.expect(b'[')?;
        let value_offset = self.text.offset() as u32;
        let value = match self.text.peek() {
            b'%' => Passed::Local(self.local(ty)?),
            _ => Passed::Constant(self.constant(ty)?),
        };
        self.text.expect(b',')?;
        let source_offset = self.text.offset() as u32;
        let label = self.local(Ty::Label)?;
        let source = self.locals.block(label, self.b.function);
        self.flow.inputs.push(Input { value, value_offset, source, source_offset });
        self.text.expect(b']')
    }

    /// Gives every edge its arguments, once all blocks have been read.
    pub(super) fn connect_phis(&mut self) -> Result<()> {
        let Flow { phis, inputs, mut links, .. } = std::mem::take(&mut self.flow);
        let mut has_phis = vec![false; self.b.function.blocks.len()];
        phis.iter().for_each(|phi| has_phis[phi.block.as_u32() as usize] = true);
        links.retain(|link| has_phis[link.target.as_u32() as usize]);
        links.sort_unstable_by_key(|link| (link.target, link.source));
        for phis in phis.chunk_by(|a, b| a.block == b.block) {
            let links = equal_range(&mut links, phis[0].block, |link| link.target);
            phis.iter().try_for_each(|phi| self.connect(phi, &inputs, links))?;
        }
        Ok(())
    }

    /// `links` are those into the phi's block. A source with several has an input for each.
    fn connect(&mut self, phi: &Phi, inputs: &[Input], links: &mut [Link]) -> Result<()> {
        let own_input =
            |link: &Link| link.input.filter(|&input| input as usize >= phi.inputs.start);
        for (number, input) in phi.inputs.clone().zip(&inputs[phi.inputs.clone()]) {
            let links = equal_range(links, input.source, |link| link.source);
            let fault = |problem| Err(about(self.text, input.source_offset, problem));
            let Some(first) = links.first() else { return fault("does not branch to this block") };
            match own_input(first) {
                Some(earlier) if inputs[earlier as usize].value == input.value => continue,
                Some(_) => return fault("gives this `phi` two different values"),
                None => {}
            }
            let args = self.passed_from(first.tail, input, phi.ty);
            for link in links {
                link.input = Some(number as u32);
                let edge = &mut self.b.function.blocks[link.tail].edges[link.index as usize];
                args.iter().for_each(|&arg| edge.args.push(arg));
            }
        }
        match links.iter().all(|link| own_input(link).is_some()) {
            true => Ok(()),
            false => {
                Err(Fault::malformed(phi.offset, "this `phi` lacks a value for a predecessor"))
            }
        }
    }

    /// The input's value at the end of `block`.
    fn passed_from(&mut self, block: Block, input: &Input, ty: Ty) -> Scalars {
        match &input.value {
            &Passed::Local(id) => {
                self.locals.note_use(id, block, User::Code(input.value_offset));
                Scalars::from_slice(self.locals.values(id, &self.types, self.b.function))
            }
            Passed::Constant(constant) => {
                let terminator = self.b.function.blocks[block].insts.pop().expect("it has an edge");
                (self.b.block, self.b.from) = (block, terminator.from);
                let value = self.materialise(constant, ty);
                self.b.push(terminator);
                value.scalars
            }
        }
    }
}

/// Those of `links`, which are sorted by `key`, whose key is `block`.
fn equal_range(links: &mut [Link], block: Block, key: impl Fn(&Link) -> Block) -> &mut [Link] {
    let start = links.partition_point(|link| key(link) < block);
    let links = &mut links[start..];
    let length = links.partition_point(|link| key(link) == block);
    &mut links[..length]
}
