//! The source's variables that live in slots, and the records that take the place of their stores.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use varloc_mir::analysis::Dominators;
use varloc_mir::generic::{Boundary, Function};
use varloc_mir::ir::{
    Assignment, Block, Description, Record, RecordKind, Slot, Type, Value, Values,
};
use varloc_source::{BinaryOp, Expression, Fragment, Instance, Operation, VariableId, Yield};

use super::access::{Access, Span, Survey, slot_of};
use super::pieces::Pieces;
use crate::pass::Context;

/// How many variables of one slot are followed. Each costs a record at every store.
const MAX_PER_SLOT: usize = 32;

/// A variable, or a fragment of one, that is declared in a slot.
#[derive(Clone, PartialEq)]
struct Resident {
    variable: Instance<VariableId>,
    fragment: Option<Fragment>,
    /// The bits of the slot that it takes.
    start: u32,
    size: u32,
    /// Present if the slot holds only a pointer. It gives the variable's address from that.
    beyond: Option<Expression>,
}

#[derive(Clone, Default)]
struct Home {
    residents: SmallVec<[Resident; 1]>,
    is_kept: bool,
    /// How many accesses write to it, and whether those are all in one block.
    writes: u32,
    last_writer: PackedOption<Block>,
    has_many_writers: bool,
    has_lifetime: bool,
    /// Whether a variable of the function's outermost scope is declared in it after the entry block.
    is_declared_late: bool,
    /// The block of its one declaration, as long as every write is in another that this dominates.
    declared_ahead: PackedOption<Block>,
}

impl Home {
    fn has(&self, declared: &Assignment) -> bool {
        self.residents
            .iter()
            .any(|it| (it.variable, it.fragment) == (declared.variable, declared.fragment))
    }
}

pub struct Residents {
    homes: SecondaryMap<Slot, Home>,
    pointed_to: EntitySet<Slot>,
    /// Whether any record names a slot.
    are_any: bool,
}

impl Residents {
    pub fn new(cx: &Context<'_>, function: &Function) -> Self {
        let (homes, pointed_to) = Default::default();
        let mut this = Residents { homes, pointed_to, are_any: false };
        let of_block =
            |&block: &Block| function.blocks[block].records.iter().map(move |it| (block, it));
        let records = || function.layout.iter().flat_map(of_block);
        let values = &function.values;
        // A variable that is declared in several places moves, and so lives in none of them.
        let mut declared = FxHashMap::default();
        for (_, record) in records() {
            if let RecordKind::Declare(assignment) = &record.kind {
                let home = resident(cx, function, assignment);
                let known = declared.entry((assignment.variable, assignment.fragment));
                known
                    .and_modify(|known: &mut Option<_>| {
                        drop(known.take_if(|it| Some(&*it) != home.as_ref()))
                    })
                    .or_insert(home);
            }
        }
        for (block, record) in records() {
            let named =
                record.operands().iter().filter_map(|&it| slot_of(values, values.resolve(it)));
            for (slot, _) in named {
                this.are_any = true;
                let home = match &record.kind {
                    RecordKind::Declare(it) => declared[&(it.variable, it.fragment)].as_ref(),
                    _ => None,
                };
                let Home { residents, is_kept, is_declared_late, declared_ahead, .. } =
                    &mut this.homes[slot];
                match home {
                    Some((_, resident)) if residents.contains(resident) => {}
                    Some((_, resident)) if residents.len() < MAX_PER_SLOT => {
                        *declared_ahead = residents.is_empty().then_some(block).into();
                        residents.push(resident.clone());
                        *is_kept |= cx.keeps(record);
                        let scope = cx.module.source.variables[resident.variable.id].scope;
                        *is_declared_late |=
                            block != function.entry() && scope == function.subprogram;
                    }
                    _ if cx.keeps(record) => drop(this.pointed_to.insert(slot)),
                    _ => {}
                }
            }
        }
        this
    }

    /// Whether `-Og` keeps a variable that lives in the slot.
    pub fn is_kept(&self, slot: Slot) -> bool {
        self.homes[slot].is_kept && !self.is_pointed_to(slot)
    }

    /// Whether `-Og` keeps a pointer to the slot, so that the slot must stay true.
    pub fn is_pointed_to(&self, slot: Slot) -> bool {
        self.pointed_to.contains(slot)
    }

    /// Makes every record forget the slots that are about to go.
    pub fn evict(&self, function: &mut Function, pieces: &Pieces) {
        let Function { layout, blocks, values, .. } = function;
        for &block in layout.iter().filter(|_| self.are_any) {
            blocks[block].records.retain_mut(|record| {
                let named =
                    record.operands().iter().filter_map(|&it| slot_of(values, values.resolve(it)));
                let Some(slot) = named.map(|(slot, _)| slot).find(|&slot| pieces.is_promoted(slot))
                else {
                    return true;
                };
                let home = &self.homes[slot];
                match &mut record.kind {
                    RecordKind::Declare(it) if home.writes > 0 && home.has(it) => {
                        let mut own = pieces.of(slot).map(|piece| pieces.get(piece).ty);
                        let only = own
                            .next()
                            .filter(|_| own.next().is_none() && home.residents[0].beyond.is_none());
                        // Saying that it is uninitialised lets a later value on some paths be shown on all.
                        let Some(ty) = only.filter(|_| home.declared_ahead.expand() == Some(block))
                        else {
                            return false;
                        };
                        let operands = smallvec![values.undefined(ty)];
                        let description =
                            Some(Description { expression: Expression::VALUE, operands });
                        record.kind = RecordKind::Assign(Assignment { description, ..*it });
                    }
                    _ => record.assignment_mut().into_iter().for_each(|it| it.description = None),
                }
                true
            });
        }
    }

    pub fn count_writes(&mut self, survey: &Survey, tree: &Dominators) {
        for &(block, access) in survey.accesses.iter().filter(|_| self.are_any) {
            match access {
                Access::Store(span, _)
                | Access::Fill(span)
                | Access::Copy { to: Some(span), .. } => {
                    let home = &mut self.homes[span.slot];
                    home.has_many_writers |=
                        home.last_writer.expand().is_some_and(|it| it != block);
                    (home.writes, home.last_writer) = (home.writes + 1, block.into());
                    let is_ahead =
                        |&declared: &Block| declared != block && tree.dominates(declared, block);
                    home.declared_ahead = home.declared_ahead.expand().filter(is_ahead).into();
                }
                Access::Lifetime(span, Boundary::Start) => {
                    self.homes[span.slot].has_lifetime = true
                }
                _ => {}
            }
        }
    }

    /// Whether the slot's object exists from the function's entry, for want of a marker.
    pub fn starts_at_entry(&self, slot: Slot) -> bool {
        !self.homes[slot].has_lifetime && !self.homes[slot].residents.is_empty()
    }

    /// Says that the members of a new object are zero. They are uninitialised, so any value is true,
    /// and an object that lacks one member would be unavailable as a whole.
    pub fn start(&self, values: &mut Values, pieces: &Pieces, slot: Slot, out: &mut Recorder<'_>) {
        let home = &self.homes[slot];
        let Some(end) = home.residents.iter().map(|it| (it.start + it.size).div_ceil(8)).max()
        else {
            return;
        };
        let own = pieces.of(slot).map(|piece| pieces.get(piece).span);
        let is_whole = |span: Span| span.offset == 0 && span.end() >= end;
        if home.writes == 0 {
            return;
        }
        if let Some(whole) = pieces.of(slot).map(|it| pieces.get(it)).find(|it| is_whole(it.span)) {
            // A path that returns before the declaration must not cost the others their value.
            if home.is_kept && home.is_declared_late && home.residents[0].beyond.is_none() {
                let value = values.undefined(whole.ty);
                self.assign(values, whole.span, value, out);
            }
            return;
        }
        let mut zero = |span: Span| {
            let value = values.constant(Type::int(8 * span.size), 0);
            self.assign(values, span, value, out);
        };
        let mut offset = 0;
        for span in own.chain([Span { slot, offset: end, size: 0 }]) {
            for offset in (offset..span.offset).step_by(8) {
                zero(Span { slot, offset, size: (span.offset - offset).min(8) });
            }
            // One block that stores every piece leaves no time at which only some have values.
            if span.size > 0 && (home.has_lifetime || home.has_many_writers) {
                zero(span);
            }
            offset = span.end();
        }
    }

    /// Says that `span` now holds `value`.
    pub fn assign(&self, values: &Values, span: Span, value: Value, out: &mut Recorder<'_>) {
        let home = &self.homes[span.slot];
        for resident in &home.residents {
            let start = resident.start.max(8 * span.offset);
            let end = (resident.start + resident.size).min(8 * span.end());
            if start >= end {
                continue;
            }
            let is_all = end - start == resident.size;
            let (fragment, expression) = match &resident.beyond {
                Some(beyond) => {
                    let is_pointer = is_all && resident.size == 8 * span.size;
                    (resident.fragment, is_pointer.then(|| beyond.clone()))
                }
                None => {
                    let offset =
                        resident.fragment.map_or(0, |it| it.offset) + start - resident.start;
                    let part = Fragment { offset, size: end - start };
                    let bits = extracted(values.ty(value), start - 8 * span.offset, part.size);
                    (if is_all { resident.fragment } else { Some(part) }, bits)
                }
            };
            let description =
                expression.map(|expression| Description { expression, operands: smallvec![value] });
            let assignment = Assignment { variable: resident.variable, fragment, description };
            // A pointer that never changes is still a home, which may be promoted in its turn.
            let is_home = resident.beyond.is_some() && home.writes == 1;
            let kind = if is_home { RecordKind::Declare } else { RecordKind::Assign };
            out.records.push(Record::new(out.after, kind(assignment)));
        }
    }
}

/// Where new records go.
pub struct Recorder<'a> {
    pub records: &'a mut Vec<Record>,
    pub after: u32,
}

/// The expression for `size` bits of a value, from bit `start` on.
fn extracted(ty: Type, start: u32, size: u32) -> Option<Expression> {
    if start == 0 && size >= ty.bits() {
        return Some(Expression::VALUE);
    }
    let bits = u8::try_from(ty.bits()).ok().filter(|&bits| bits <= 64 && !ty.is_vector())?;
    let count = Operation::Constant { bits, value: start.into() };
    let shift = [count, Operation::Binary(BinaryOp::LShr)].into_iter().filter(|_| start > 0);
    let steps =
        [Operation::Operand(0)].into_iter().chain(shift).chain([Operation::Truncate(size as u8)]);
    Some(Expression::new(&steps.collect::<Vec<_>>(), Yield::Value))
}

/// Where a declaration puts its variable, if that is in a slot or where a slot points.
fn resident(
    cx: &Context<'_>,
    function: &Function,
    declared: &Assignment,
) -> Option<(Slot, Resident)> {
    let &Assignment { variable, fragment, ref description } = declared;
    let Description { expression, operands } = description.as_ref()?;
    let (&[address], [Operation::Operand(0), steps @ ..]) =
        (&operands[..], expression.operations())
    else {
        return None;
    };
    let (slot, offset) = slot_of(&function.values, function.values.resolve(address))?;
    let (offset, steps) = match *steps {
        [Operation::Constant { value, .. }, Operation::Binary(BinaryOp::Add), ref rest @ ..] => {
            (offset.checked_add(value.try_into().ok()?)?, rest)
        }
        _ => (offset, steps),
    };
    let start = u32::try_from(offset).ok()?.checked_mul(8)?;
    let room = function.frame.slots[slot].size.checked_mul(8)?.checked_sub(start)?;
    let source = &cx.module.source;
    let (size, beyond) = match *steps {
        [] => {
            let whole = || source.size_in_bits(source.variables[variable.id].ty?)?.try_into().ok();
            (fragment.map(|it| it.size).or_else(whole).unwrap_or(room), None)
        }
        [Operation::Load(bits), ref rest @ ..] if !rest.contains(&Operation::Operand(0)) => {
            let steps = [&[Operation::Operand(0)], rest].concat();
            (bits.into(), Some(Expression::new(&steps, Yield::Address)))
        }
        _ => return None,
    };
    (size <= room).then_some((slot, Resident { variable, fragment, start, size, beyond }))
}
