//! Replaces the accesses to promoted slots, on one walk down the dominator tree.

use cranelift_entity::packed_option::PackedOption;
use varloc_mir::analysis::{Dominators, Groups};
use varloc_mir::generic::{Boundary, Builder, Function, Inst, Op};
use varloc_mir::ir::{Align, Block, Immediate, Position, Record, Slot, Value};

use super::access::{Access, Span};
use super::bytes::{Parts, gather, repeated};
use super::pieces::{Piece, Pieces};
use super::residents::{Recorder, Residents};
use crate::analysis::{Join, Scoped, Variable};
use crate::pass::Context;

struct Rewriter<'a> {
    b: Builder<'a>,
    pieces: &'a Pieces,
    residents: &'a Residents,
    /// What each piece holds. None while it is uninitialised.
    current: Scoped<Variable, PackedOption<Value>>,
    /// The present block's records so far, and the position that the next one follows.
    records: Vec<Record>,
    after: u32,
}

pub fn run(
    cx: &Context<'_>,
    function: &mut Function,
    tree: &Dominators,
    pieces: &Pieces,
    residents: &Residents,
    joins: &[(Block, Join)],
) {
    let (joins, entry) = (Groups::new(function.blocks.len(), joins), function.entry());
    let (b, current) =
        (Builder::new(cx.module, function, entry), Scoped::with_capacity(pieces.count()));
    let mut rewriter = Rewriter { b, pieces, residents, current, records: Vec::new(), after: 0 };
    for slot in rewriter.b.function.frame.slots.keys() {
        if pieces.is_promoted(slot) && residents.starts_at_entry(slot) {
            rewriter.start(slot);
        }
    }
    let mut spare = Vec::new();
    for &block in tree.preorder() {
        rewriter.current.enter(block, tree);
        rewriter.block(block, &joins, &mut spare);
    }
}

impl Rewriter<'_> {
    /// `spare` is empty, and only saves allocating.
    fn block(&mut self, block: Block, joins: &Groups<Block, Join>, spare: &mut Vec<Inst>) {
        (self.b.block, self.after) = (block, 0);
        for &Join { variable, .. } in &joins[block] {
            let param = self.b.function.values.fresh(self.pieces.get(variable).ty);
            self.b.function.blocks[block].params.push(param.into());
            self.assign(variable, param);
        }
        let data = &mut self.b.function.blocks[block];
        spare.append(&mut data.insts);
        let mut old_records = std::mem::take(&mut data.records).into_iter().peekable();
        for mut inst in spare.drain(..) {
            self.after = inst.from.position.map_or(self.after, Position::get);
            if !inst.op.accesses_memory() && !matches!(inst.op, Op::Lifetime { .. }) {
                self.b.push(inst);
                continue;
            }
            let limit = self.after + u32::from(inst.from.position.is_none());
            self.records.extend(std::iter::from_fn(|| old_records.next_if(|it| it.after < limit)));
            self.b.from = inst.from;
            // Addresses are not resolved here: one that has only just become a slot's was not surveyed.
            let access = Access::of(self.b.function, &inst);
            if let Op::Store { .. } = inst.op {
                let value = &mut inst.equal_args_mut()[1].value;
                *value = self.b.function.values.resolve(*value);
            }
            if !access.is_some_and(|access| self.replace(access, &inst)) {
                self.b.push(inst);
            }
        }
        self.records.extend(old_records);
        self.b.function.blocks[block].records = self.records.drain(..).collect();

        for index in 0..self.b.function.blocks[block].edges.len() {
            for join in &joins[self.b.function.blocks[block].edges[index].target] {
                let value = self.value(join.variable);
                self.b.function.blocks[block].edges[index].args.push(value);
            }
        }
    }

    /// Does what the access does, if that is to a promoted slot. Says whether the instruction can go.
    fn replace(&mut self, access: Access, inst: &Inst) -> bool {
        let promoted = |span: Option<Span>| span.filter(|span| self.pieces.is_promoted(span.slot));
        let (read, written) = match access {
            Access::Load(span, _) => (promoted(Some(span)), None),
            Access::Copy { to, from } => (promoted(from), promoted(to)),
            Access::Store(span, _) | Access::Fill(span) | Access::Lifetime(span, _) => {
                (None, promoted(Some(span)))
            }
        };
        let align = match inst.op {
            Op::MemoryCopy { align, .. } => align,
            _ => Align::BYTE,
        };
        match (access, read, written) {
            (_, None, None) => return false,
            (Access::Load(_, ty), Some(span), _) => {
                let parts = self.read(span);
                let value = gather(&mut self.b, &parts, 0, ty);
                self.b.function.values.replace(inst.result(), value);
            }
            (Access::Store(..), _, Some(span)) => self.write(span, &[(0, inst.arg(1))]),
            (Access::Fill(_), _, Some(span)) => {
                let byte = self.b.as_constant(inst.arg(1)).unwrap_or(0) as u8;
                let parts = self.made(span, |b, _, piece| repeated(b, byte, piece.ty));
                self.write(span, &parts);
            }
            (Access::Lifetime(_, Boundary::Start), _, Some(span)) => {
                self.pieces.of(span.slot).for_each(|piece| self.current.set(piece, None.into()));
                self.start(span.slot);
            }
            (Access::Copy { .. }, None, Some(to)) => {
                let parts = self.made(to, |b, offset, piece| {
                    let address = b.field(inst.arg(1), offset.into());
                    b.load(piece.ty, address, align.at_offset(offset.into()))
                });
                self.write(to, &parts);
                if self.residents.is_written_through(to.slot) {
                    self.store(inst.arg(0), align, &parts);
                }
                return true;
            }
            (Access::Copy { .. }, Some(from), to) => {
                let parts = self.read(from);
                to.inspect(|&to| self.write(to, &parts));
                if to.is_none_or(|to| self.residents.is_written_through(to.slot)) {
                    self.store(inst.arg(0), align, &parts);
                }
                return true;
            }
            _ => {}
        }
        !written.is_some_and(|span| self.residents.is_written_through(span.slot))
    }

    fn value(&mut self, piece: Variable) -> Value {
        let undefined = || self.b.function.values.undefined(self.pieces.get(piece).ty);
        self.current[piece].expand().unwrap_or_else(undefined)
    }

    /// What the span holds, at offsets from its start.
    fn read(&mut self, span: Span) -> Parts {
        let pieces = self.pieces;
        pieces
            .within(span)
            .map(|it| (pieces.get(it).span.offset - span.offset, self.value(it)))
            .collect()
    }

    /// A new value for each piece of the span, given its offset there.
    fn made(&mut self, span: Span, make: impl Fn(&mut Builder<'_>, u32, Piece) -> Value) -> Parts {
        let part = |piece: Piece| {
            let offset = piece.span.offset - span.offset;
            (offset, make(&mut self.b, offset, piece))
        };
        self.pieces.within(span).map(|piece| self.pieces.get(piece)).map(part).collect()
    }

    fn write(&mut self, span: Span, parts: &[(u32, Value)]) {
        for piece in self.pieces.within(span) {
            let Piece { span: own, ty } = self.pieces.get(piece);
            let value = gather(&mut self.b, parts, own.offset - span.offset, ty);
            self.assign(piece, value);
        }
    }

    fn store(&mut self, start: Value, align: Align, parts: &[(u32, Value)]) {
        for &(offset, value) in parts {
            if self.b.function.values.as_immediate(value) != Some(Immediate::Undefined) {
                let address = self.b.field(start, offset.into());
                self.b.store(address, value, align.at_offset(offset.into()));
            }
        }
    }

    fn assign(&mut self, piece: Variable, value: Value) {
        self.current.set(piece, value.into());
        let mut out = Recorder { records: &mut self.records, after: self.after };
        self.residents.assign(
            &self.b.function.values,
            self.pieces.get(piece).span,
            value,
            &mut out,
        );
    }

    fn start(&mut self, slot: Slot) {
        let mut out = Recorder { records: &mut self.records, after: self.after };
        self.residents.start(&mut self.b.function.values, self.pieces, slot, &mut out);
    }
}
