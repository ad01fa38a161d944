//! Locals for the values that need one after colouring.
//!
//! Colouring did not count those values, so any local that it gave out may be overwritten while they
//! live. These are all beyond its last.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::colour::{FREE_LOCALS, MAX_LOCALS};
use crate::ir::{Place, Type};
use crate::wasm::{Function, Inst};
use crate::{Error, Result};

pub struct FreshLocals {
    count: u32,
    /// Those that have been given back, earliest first.
    free: FxHashMap<Type, VecDeque<Place>>,
}

impl FreshLocals {
    pub fn new(function: &Function) -> Self {
        let params = function.layout.iter().flat_map(|&block| &function.blocks[block].params);
        let operands = function.insts().flat_map(Inst::operands).chain(params);
        let counts = operands.chain(&function.frame.base).map(|operand| match operand.place {
            Some(Place::Local(index)) => index + 1,
            _ => 0,
        });
        FreshLocals { count: counts.max().unwrap_or(0), free: FxHashMap::default() }
    }

    pub fn take(&mut self, ty: Type) -> Result<Place> {
        let free = self.free.get_mut(&ty).filter(|_| self.count as usize >= FREE_LOCALS);
        if let Some(local) = free.and_then(VecDeque::pop_front) {
            return Ok(local);
        }
        if self.count as usize == MAX_LOCALS {
            return Err(Error::limit(format!(
                "more wasm locals than the {MAX_LOCALS} that engines allow"
            )));
        }
        self.count += 1;
        Ok(Place::Local(self.count - 1))
    }

    pub fn give_back(&mut self, ty: Type, local: Place) {
        self.free.entry(ty).or_default().push_back(local);
    }
}
