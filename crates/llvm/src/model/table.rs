//! The flat arrays that the model is made of.

use std::ops::{Index, Range};

/// Some neighbouring entries of an array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    pub fn new(range: Range<usize>) -> Self {
        Span { start: range.start as u32, end: range.end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A module's entries, or a function's, which are numbered on from those of its module.
pub struct Table<'a, T> {
    inherited: &'a [T],
    own: Vec<T>,
}

impl<T> Default for Table<'_, T> {
    fn default() -> Self {
        Table { inherited: &[], own: Vec::new() }
    }
}

impl<'a, T> Table<'a, T> {
    pub fn extending(module: &'a Table<'a, T>) -> Self {
        Table { inherited: &module.own, own: Vec::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.inherited.len() + self.own.len()
    }

    /// The numbers of the entries that are not the module's.
    pub fn own_numbers(&self) -> Range<usize> {
        self.inherited.len()..self.len()
    }

    /// Gives the new entry's number.
    #[inline]
    pub fn push(&mut self, entry: T) -> u32 {
        self.own.push(entry);
        self.len() as u32 - 1
    }

    pub fn own_mut(&mut self, number: usize) -> &mut T {
        &mut self.own[number - self.inherited.len()]
    }

    /// `span` lies within the module's entries, or within the function's.
    #[inline]
    pub fn slice(&self, span: Span) -> &[T] {
        let (Range { start, end }, first_own) = (span.range(), self.inherited.len());
        match start.checked_sub(first_own) {
            Some(start) => &self.own[start..end - first_own],
            None => &self.inherited[start..end],
        }
    }
}

impl<T> Index<usize> for Table<'_, T> {
    type Output = T;

    #[inline]
    fn index(&self, number: usize) -> &T {
        self.inherited.get(number).unwrap_or_else(|| &self.own[number - self.inherited.len()])
    }
}
