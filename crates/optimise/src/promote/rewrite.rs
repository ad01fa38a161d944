//! Replaces the accesses to promoted slots, on one walk down the dominator tree.

use cranelift_entity::packed_option::PackedOption;
use varloc_mir::analysis::{Dominators, Groups, Join, Scoped, Variable};
use varloc_mir::generic::{Boundary, Builder, Function, Inst, Op};
use varloc_mir::ir::{Align, Block, Position, Record, Slot, Type, Value};

use super::access::{Access, Span};
use super::bytes::{Parts, gather, lanes_at, repeated, with_lanes_at};
use super::pieces::{Piece, Pieces};
use super::residents::{Recorder, Residents};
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
        if residents.starts_at_entry(slot) {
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

    /// Does to the pieces what the access does. Says whether the instruction can go.
    fn replace(&mut self, access: Access, inst: &Inst) -> bool {
        let span = match access {
            Access::Load(span, ty) if let Some(piece) = self.pieces.around(span) => {
                let (vector, start) = (self.value(piece), self.pieces.get(piece).span.offset);
                let lanes = lanes_at(&mut self.b, vector, span.offset - start, ty);
                self.b.function.values.replace(inst.result(), lanes);
                span
            }
            Access::Store(span, _) if let Some(piece) = self.pieces.around(span) => {
                let (old, start) = (self.value(piece), self.pieces.get(piece).span.offset);
                let new = with_lanes_at(&mut self.b, old, span.offset - start, inst.arg(1));
                self.assign(piece, new);
                span
            }
            Access::Load(span, ty) => return self.load(span, ty, inst.result()),
            Access::Copy { to, from } => return self.copy(to, from, inst),
            Access::Store(span, _) => {
                self.write(span, &[(0, inst.arg(1))]);
                span
            }
            Access::Fill(span) => {
                let byte = self.b.as_constant(inst.arg(1)).unwrap_or(0) as u8;
                let parts = self.made(span, |this, _, piece| repeated(&mut this.b, byte, piece.ty));
                self.write(span, &parts);
                span
            }
            Access::Lifetime(span, Boundary::Start) => {
                self.pieces.of(span.slot).for_each(|piece| self.current.set(piece, None.into()));
                self.start(span.slot);
                span
            }
            Access::Lifetime(span, Boundary::End) => span,
        };
        self.pieces.is_promoted(span.slot)
    }

    fn load(&mut self, span: Span, ty: Type, result: Value) -> bool {
        let known = self.known(span, ty);
        known.inspect(|&value| self.b.function.values.replace(result, value)).is_some()
    }

    /// What a load would give, if the pieces have it.
    fn known(&mut self, span: Span, ty: Type) -> Option<Value> {
        let parts = self.pieces.cover(span).then(|| self.read(span))?;
        Some(gather(&mut self.b, &parts, 0, ty))
    }

    fn copy(&mut self, to: Option<Span>, from: Option<Span>, inst: &Inst) -> bool {
        let Op::MemoryCopy { align, .. } = inst.op else { return false };
        let promoted = |side: Option<Span>| side.filter(|span| self.pieces.is_promoted(span.slot));
        let (has_target_gone, gone_source) = (promoted(to).is_some(), promoted(from));
        let parts = match (gone_source, to) {
            (Some(from), _) => self.read(from),
            (None, None) => return false,
            (None, Some(to)) => self.made(to, |this, offset, Piece { span, ty }| {
                let original =
                    from.map(|it| Span { offset: it.offset + offset, size: span.size, ..it });
                original.and_then(|original| this.known(original, ty)).unwrap_or_else(|| {
                    let address = this.b.field(inst.arg(1), offset.into());
                    this.b.load(ty, address, align.at_offset(offset.into()))
                })
            }),
        };
        to.inspect(|&to| self.write(to, &parts));
        if gone_source.is_some() && !has_target_gone {
            self.store(inst.arg(0), align, &parts);
        }
        gone_source.is_some() || has_target_gone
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
    fn made(&mut self, span: Span, make: impl Fn(&mut Self, u32, Piece) -> Value) -> Parts {
        let pieces = self.pieces;
        let part = |piece: Piece| {
            let offset = piece.span.offset - span.offset;
            (offset, make(self, offset, piece))
        };
        pieces.within(span).map(|piece| pieces.get(piece)).map(part).collect()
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
            if !self.b.function.values.is_undefined(value) {
                let address = self.b.field(start, offset.into());
                self.b.store(address, value, align.at_offset(offset.into()));
            }
        }
    }

    fn assign(&mut self, piece: Variable, value: Value) {
        self.current.set(piece, value.into());
        let span = self.pieces.get(piece).span;
        if self.pieces.is_promoted(span.slot) {
            let mut out = Recorder { records: &mut self.records, after: self.after };
            self.residents.assign(&self.b.function.values, span, value, &mut out);
        }
    }

    fn start(&mut self, slot: Slot) {
        if self.pieces.is_promoted(slot) {
            let mut out = Recorder { records: &mut self.records, after: self.after };
            self.residents.start(&mut self.b.function.values, self.pieces, slot, &mut out);
        }
    }
}
