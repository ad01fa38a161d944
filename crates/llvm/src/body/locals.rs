//! What each `%name` of a function stands for: a block, or a list of scalars.
//!
//! A name may be used before it is defined. It then gets stand-in values, which its definition
//! replaces. Whether definitions dominate their uses is checked once all blocks are known.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use varloc_mir::analysis::{Cfg, Dominators};
use varloc_mir::generic::Function;
use varloc_mir::ir::{Block, RecordKind, Value};

use crate::error::{Fault, Result};
use crate::syntax::types::{Scalar, Ty, Types};
use crate::syntax::{Cursor, Name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LocalId(u32);
entity_impl!(LocalId);

struct Local {
    ty: Ty,
    /// Where its values start in [`Locals::scalars`], once it has any.
    first: Option<u32>,
    /// The block that a label names, or that a value is defined in.
    block: PackedOption<Block>,
    /// The offset of its first use, until it is defined.
    awaited_at: Option<u32>,
}

impl Local {
    fn awaited(ty: Ty, offset: usize) -> Self {
        Local { ty, first: None, block: None.into(), awaited_at: Some(offset as u32) }
    }
}

/// What needs a definition to dominate it.
#[derive(Clone, Copy)]
pub enum User {
    /// The operand at this offset.
    Code(u32),
    /// The records of its block in this range.
    Records(u32, u32),
}

struct Use {
    local: LocalId,
    block: Block,
    user: User,
    precedes_definition: bool,
}

pub struct Locals<'a> {
    /// Holds the numbers below `dense_limit`, and `named` all other names.
    numbered: Vec<Option<LocalId>>,
    dense_limit: usize,
    named: FxHashMap<Name<'a>, LocalId>,
    /// The number of the next value or block that is written without a name.
    next_number: u32,
    entries: PrimaryMap<LocalId, Local>,
    scalars: Vec<Value>,
    uses: Vec<Use>,
    pub has_stand_ins: bool,
}

impl<'a> Locals<'a> {
    /// For a function whose text has this many bytes.
    pub fn new(length: usize) -> Self {
        let expected = length / 80;
        Locals {
            numbered: vec![None; expected],
            dense_limit: length,
            named: FxHashMap::default(),
            next_number: 0,
            entries: PrimaryMap::with_capacity(expected),
            scalars: Vec::with_capacity(expected),
            uses: Vec::with_capacity(expected),
            has_stand_ins: false,
        }
    }

    /// Reads a name, which must be a `ty`.
    #[inline(always)]
    pub fn parse(&mut self, text: &mut Cursor<'a>, ty: Ty, types: &Types) -> Result<LocalId> {
        let offset = text.offset();
        let id = match text.eat_numbered("%") {
            Some(number) => match self.numbered.get(number as usize) {
                Some(&Some(id)) => id,
                _ => self.mention(Name::Number(number), ty, offset),
            },
            None => self.mention(text.name(b'%')?, ty, offset),
        };
        types.check_same(self.entries[id].ty, ty, offset).map(|()| id)
    }

    /// The id and the value of a numbered scalar, if it has a value yet and is of this type.
    #[inline(always)]
    pub fn known(&self, number: u32, scalar: Scalar) -> Option<(LocalId, Value)> {
        let id = (*self.numbered.get(number as usize)?)?;
        let local = self.entries.get(id).filter(|local| local.ty == Ty::Scalar(scalar))?;
        Some((id, *self.scalars.get(local.first? as usize)?))
    }

    /// Finds the name at `offset`, or adds it as a `ty` that awaits its definition.
    fn mention(&mut self, name: Name<'a>, ty: Ty, offset: usize) -> LocalId {
        let slot = match name {
            Name::Number(number) if (number as usize) < self.numbered.len() => {
                &mut self.numbered[number as usize]
            }
            name => return self.mention_elsewhere(name, ty, offset),
        };
        *slot.get_or_insert_with(|| self.entries.push(Local::awaited(ty, offset)))
    }

    #[inline(never)]
    fn mention_elsewhere(&mut self, name: Name<'a>, ty: Ty, offset: usize) -> LocalId {
        match name {
            Name::Number(number) if (number as usize) < self.dense_limit => {
                self.numbered.resize(self.dense_limit.min(2 * number as usize + 1), None);
                self.mention(name, ty, offset)
            }
            name => {
                let slot = self.named.entry(name);
                *slot.or_insert_with(|| self.entries.push(Local::awaited(ty, offset)))
            }
        }
    }

    /// Marks a name, or else the next number, as defined.
    #[inline]
    pub fn define(
        &mut self,
        name: Option<Name<'a>>,
        ty: Ty,
        offset: usize,
        types: &Types,
    ) -> Result<LocalId> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.wrapping_add(1);
        }
        let new = self.entries.next_key();
        let id = self.mention(name, ty, offset);
        if id != new {
            types.check_same(self.entries[id].ty, ty, offset)?;
        }
        match self.entries[id].awaited_at.take() {
            Some(_) => Ok(id),
            None => Err(Fault::malformed(offset, "this name is defined twice")),
        }
    }

    /// Gives a newly defined name its values.
    #[inline]
    pub fn bind(&mut self, id: LocalId, values: &[Value], block: Block, function: &mut Function) {
        let local = &mut self.entries[id];
        local.block = block.into();
        if let Some(first) = local.first.replace(self.scalars.len() as u32) {
            for (&stand_in, &value) in self.scalars[first as usize..].iter().zip(values) {
                // Unreachable code may define a value as itself.
                let value = function.values.resolve(value);
                if value != stand_in {
                    function.values.replace(stand_in, value);
                }
            }
        }
        values.iter().for_each(|&value| self.scalars.push(value));
    }

    #[inline]
    pub fn block(&mut self, label: LocalId, function: &mut Function) -> Block {
        let block = &mut self.entries[label].block;
        if block.is_none() {
            *block = function.new_block().into();
        }
        block.unwrap()
    }

    pub fn values(&mut self, id: LocalId, types: &Types, function: &mut Function) -> &[Value] {
        let Local { ty, first, .. } = self.entries[id];
        let first = first.unwrap_or_else(|| self.add_stand_ins(id, types, function));
        &self.scalars[first as usize..][..types.scalar_count(ty)]
    }

    #[cold]
    fn add_stand_ins(&mut self, id: LocalId, types: &Types, function: &mut Function) -> u32 {
        let (local, first) = (&mut self.entries[id], self.scalars.len() as u32);
        self.scalars.extend(types.scalars(local.ty).iter().map(|&ty| function.values.fresh(ty)));
        self.has_stand_ins = true;
        *local.first.insert(first)
    }

    /// Notes that a value is needed at the present end of `block`.
    #[inline(always)]
    pub fn note_use(&mut self, local: LocalId, block: Block, user: User) {
        let home = self.entries[local].block.expand();
        if home.is_none_or(|home| home != block && home.as_u32() != 0) {
            self.uses.push(Use { local, block, user, precedes_definition: home.is_none() });
        }
    }

    pub fn check_all_defined(&self, text: Cursor) -> Result<()> {
        match self.entries.values().find_map(|local| local.awaited_at) {
            Some(offset) => Err(about(text, offset, "is not defined")),
            None => Ok(()),
        }
    }

    /// Refuses code, and empties records, that name a value where it may not exist.
    pub fn check_dominance(&self, function: &mut Function, cfg: &Cfg, text: Cursor) -> Result<()> {
        if self.uses.is_empty() {
            return Ok(());
        }
        let dominators = Dominators::new(cfg);
        for &Use { local, block, user, precedes_definition } in &self.uses {
            let is_sound = match self.entries[local].block.expand() {
                Some(home) if home == block => !precedes_definition,
                home => home.is_some_and(|home| dominators.dominates(home, block)),
            };
            match user {
                _ if is_sound || !cfg.is_reachable(block) => {}
                User::Code(offset) => {
                    return Err(about(text, offset, "is not defined on every path to this use"));
                }
                User::Records(start, end) => {
                    for record in &mut function.blocks[block].records[start as usize..end as usize]
                    {
                        if let RecordKind::Assign(assignment) | RecordKind::Declare(assignment) =
                            &mut record.kind
                        {
                            assignment.description = None;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// A fault with the name that is written at `offset`.
pub fn about(text: Cursor, offset: u32, problem: &str) -> Fault {
    match text.at(offset as usize).name(b'%') {
        Ok(name) => Fault::malformed(offset as usize, format!("{} {problem}", name.shown('%'))),
        Err(fault) => fault,
    }
}
