//! Where functions and global objects are, in a program and in the runs of its twin.
//!
//! Each module is given a table of its symbols' addresses, since a linked file keeps no symbol for
//! a string, and a wasm module none for any object.

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;

use super::Twin;
use crate::image::Image;

/// The tables of a module.
#[derive(Clone, Copy)]
pub enum Table {
    /// The address of each symbol.
    Starts,
    /// The address just past each. Only the twin has this.
    Ends,
}

impl Table {
    /// The name of this table in the module with a number.
    pub fn symbol(self, module: usize) -> String {
        match self {
            Table::Starts => format!("__varloc_starts_{module}"),
            Table::Ends => format!("__varloc_ends_{module}"),
        }
    }

    /// The IR that defines this table in a module.
    pub fn define(self, module: usize, entries: &[String]) -> String {
        let name = self.symbol(module);
        format!("\n@{name} = global [{} x ptr] [{}]\n", entries.len(), entries.join(", "))
    }

    /// This table of all modules, given how many entries each has.
    pub fn read(self, modules: &[usize], image: &Image) -> Result<Vec<u64>> {
        let size = image.target.pointer_bytes();
        let mut addresses = Vec::new();
        for (module, &length) in modules.iter().enumerate() {
            let missing =
                || format!("{} wasn't built by `check` from these inputs", image.path.display());
            let start = image.data_symbol(&self.symbol(module)).with_context(missing)?;
            for address in (start..).step_by(size).take(length) {
                addresses.push(image.initial_word(address, size).with_context(missing)?);
            }
        }
        Ok(addresses)
    }
}

/// Translates pointers to symbols from the twin to the program.
pub struct Objects {
    /// The value of a pointer to each symbol, in the program.
    pub addresses: Vec<u64>,
    /// The start in the first run, and the number, of each symbol. Sorted.
    by_address: Vec<(u64, usize)>,
    ends: Vec<u64>,
    second_run: Vec<u64>,
    /// How far each symbol is in the program from where it is in the first run.
    distances: FxHashSet<u64>,
}

impl Objects {
    /// Reads the tables of the program and of the twin's two builds.
    pub fn new(twin: &Twin, program: &Image, runs: [&Image; 2]) -> Result<Objects> {
        let addresses = Table::Starts.read(&twin.modules, program)?;
        let starts = Table::Starts.read(&twin.modules, runs[0])?;
        let distances =
            addresses.iter().zip(&starts).map(|(to, from)| to.wrapping_sub(*from)).collect();
        let mut by_address: Vec<_> = starts.into_iter().zip(0..).collect();
        by_address.sort_unstable();
        let (ends, second_run) = (
            Table::Ends.read(&twin.modules, runs[0])?,
            Table::Starts.read(&twin.modules, runs[1])?,
        );
        Ok(Objects { addresses, by_address, ends, second_run, distances })
    }

    /// The symbol and offset that a pointer has in both runs.
    pub(super) fn resolve(&self, [first, second]: [u64; 2]) -> Option<(usize, u64)> {
        let after = self.by_address.partition_point(|&(start, _)| start <= first);
        let &(start, symbol) = self.by_address[..after].last()?;
        let offset = first - start;
        (first <= self.ends[symbol] && second == self.second_run[symbol] + offset)
            .then_some((symbol, offset))
    }

    /// Whether a pointer in the program may be one in the first run that has strayed from some
    /// other object, or that the linker has merged with one.
    pub fn may_have_strayed(&self, in_twin: u64, in_program: u64) -> bool {
        self.distances.contains(&in_program.wrapping_sub(in_twin))
    }
}
