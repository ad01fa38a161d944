//! What a personality routine needs to know about a function's handlers.

use std::ops::Range;

use crate::SymbolId;

/// A function's language-specific data area, in the format that C++, Rust and C share.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExceptionTable {
    /// The routine that reads it.
    pub personality: SymbolId,
    /// The descriptors of the types that clauses name, numbered from 1. None stands for any type.
    pub types: Vec<Option<SymbolId>>,
    /// What each sort of pad is entered for: the first of its clauses that applies. On WebAssembly a
    /// pad tells the personality routine its index in this list.
    pub actions: Vec<Vec<Clause>>,
    /// ELF: the code that has a pad, in order. An exception anywhere else goes on to the caller.
    pub landings: Vec<Landing>,
}

impl ExceptionTable {
    /// A table with no pads.
    pub fn new(personality: SymbolId) -> Self {
        ExceptionTable { personality, types: vec![], actions: vec![], landings: vec![] }
    }

    /// Whether every type that a clause names, and every action that a landing names, exists.
    pub fn is_complete(&self) -> bool {
        let exists = |&number: &u32| (1..=self.types.len()).contains(&(number as usize));
        let is_sound = |clause: &Clause| match clause {
            Clause::Catch(number) => exists(number),
            Clause::Filter(numbers) => numbers.iter().all(exists),
            Clause::Cleanup => true,
        };
        self.actions.iter().flatten().all(is_sound)
            && self.landings.iter().all(|landing| (landing.action as usize) < self.actions.len())
    }
}

/// A reason to enter a pad. Types go by their numbers in the [`ExceptionTable`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clause {
    /// An exception of this type, whose number the pad is given.
    Catch(u32),
    /// An exception of none of these types. The pad is given a negative number.
    Filter(Vec<u32>),
    /// Any exception, which the pad will pass on. It is given 0.
    Cleanup,
}

/// Where the exceptions from a stretch of code go. Offsets count from the function's start.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Landing {
    /// The instructions.
    pub code: Range<u32>,
    /// The start of the pad, which is not 0.
    pub pad: u32,
    /// An index in [`ExceptionTable::actions`].
    pub action: u32,
}

impl Landing {
    /// Sends exceptions from `code` to `pad`, for the clauses of `action`.
    pub fn new(code: Range<u32>, pad: u32, action: u32) -> Self {
        Landing { code, pad, action }
    }
}
