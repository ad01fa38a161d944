//! What each `%name` of a function stands for: a local or a block.

use rustc_hash::FxHashMap;

use crate::error::{Fault, Pos, Result};
use crate::model::{BlockId, Name, Value};

pub struct Locals<'a> {
    /// Holds the numbers below `dense_limit`, and `named` all other names.
    numbered: Vec<Option<Value>>,
    dense_limit: usize,
    named: FxHashMap<Name<'a>, Value>,
    /// The number of the next local or block that is written without a name.
    next_number: u32,
}

impl<'a> Locals<'a> {
    pub fn new(expected: usize, dense_limit: usize) -> Self {
        let numbered = Vec::with_capacity(expected);
        Locals { numbered, dense_limit, named: FxHashMap::default(), next_number: 0 }
    }

    /// It may miss a very large number, which [`get`](Self::get) finds.
    #[inline(always)]
    pub fn numbered(&self, number: u32) -> Option<Value> {
        *self.numbered.get(number as usize)?
    }

    #[inline(always)]
    pub fn get(&self, name: &Name<'a>) -> Option<Value> {
        match *name {
            Name::Number(number) if (number as usize) < self.dense_limit => self.numbered(number),
            _ => self.named.get(name).copied(),
        }
    }

    /// Gives `value` a name, or else the next number.
    #[inline]
    pub fn define(&mut self, name: Option<Name<'a>>, value: Value, pos: Pos) -> Result<()> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.wrapping_add(1);
            if number as usize == self.numbered.len() && self.numbered.len() < self.dense_limit {
                self.numbered.push(Some(value));
                return Ok(());
            }
        }
        self.define_out_of_turn(name, value, pos)
    }

    fn define_out_of_turn(&mut self, name: Name<'a>, value: Value, pos: Pos) -> Result<()> {
        let earlier = match name {
            Name::Number(number) if (number as usize) < self.dense_limit => {
                self.numbered.resize(self.numbered.len().max(number as usize + 1), None);
                self.numbered[number as usize].replace(value)
            }
            name => self.named.insert(name, value),
        };
        earlier.map_or(Ok(()), |_| Err(Fault::malformed(pos, "this name is defined twice")))
    }

    pub fn into_labels(self) -> FxHashMap<Name<'static>, BlockId> {
        let numbered = (0..).map(Name::Number).zip(self.numbered);
        let all = numbered.chain(self.named.into_iter().map(|(name, value)| (name, Some(value))));
        let label = |(name, value): (Name, _)| match value {
            Some(Value::Block(block)) => Some((name.into_owned(), block)),
            _ => None,
        };
        all.filter_map(label).collect()
    }
}
