//! What a personality routine needs to know about a function's handlers.

use super::Symbol;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExceptionTable {
    /// The routine that reads it.
    pub personality: Symbol,
    /// The descriptors of the types that clauses name, numbered from 1. None stands for any type.
    pub types: Vec<Option<Symbol>>,
    /// Each sort of pad is entered for the first of its clauses that applies.
    pub actions: Vec<Vec<Clause>>,
}

/// A reason to enter a pad.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    /// An exception of the type with this number.
    Catch(u32),
    /// An exception of none of these types.
    Filter(Vec<u32>),
    /// Any exception, which the pad will pass on.
    Cleanup,
}

impl ExceptionTable {
    pub fn new(personality: Symbol) -> Self {
        ExceptionTable { personality, types: Vec::new(), actions: Vec::new() }
    }

    /// Whether every type that a clause names exists.
    pub fn is_complete(&self) -> bool {
        let numbers = self.actions.iter().flatten().flat_map(|clause| match clause {
            Clause::Catch(number) => std::slice::from_ref(number),
            Clause::Filter(numbers) => numbers,
            Clause::Cleanup => &[],
        });
        numbers.copied().all(|number| (1..=self.types.len()).contains(&(number as usize)))
    }
}
