//! Takes a pad out of the entries of a cycle, in the legacy encoding.
//!
//! There, only the code inside a `catch` can throw its exception again, and no loop can be entered
//! in the middle of a `try`. So the sources outside the cycle get a copy of the pad's *handler*: the
//! blocks in which its exception is still needed. The copy enters the cycle where the handler ends.
//!
//! ```text
//! s: call @f -> a, p                 s: call @f -> a, q
//! a: call @g -> done, p              a: call @g -> done, p
//! p: %e = catch                =>    p: %e = catch               q: %d = catch
//!    br_if %c -> a, r                   br_if %c -> a, r            br_if %c -> a, t
//! r: rethrow %e                      r: rethrow %e               t: rethrow %d
//! ```
//!
//! What the handler defines then has two definitions, which new block parameters bring together.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Uses};
use crate::edit::{Duplicates, OverBudget};
use crate::ir::{Block, Opcode};
use crate::wasm::Function;
use crate::{Error, Result};

/// How many instructions may be copied in all: so many for each of the function's, and some more.
const GROWTH: (usize, usize) = (8, 1 << 16);

/// Likewise, how many may be looked at. Each pad takes a look at the whole function.
const STEPS: (usize, usize) = (64, 1 << 26);

pub struct Peeler {
    growth: usize,
    steps: usize,
}

impl Peeler {
    pub fn new(function: &Function) -> Self {
        let size = function.inst_count();
        Peeler { growth: GROWTH.0 * size + GROWTH.1, steps: STEPS.0 * size + STEPS.1 }
    }

    /// Makes the `outside` sources of `pad` unwind to a copy of its handler.
    pub fn peel(&mut self, function: &mut Function, pad: Block, outside: &[Block]) -> Result<()> {
        spend(&mut self.steps, function.values.count() + function.inst_count())?;
        let cfg = Cfg::new(function);
        let uses = Uses::new(function);
        let handler = handler(function, &cfg, &uses, pad);
        if let Some(&block) = handler.iter().find(|&&it| function.blocks[it].pad() == Some(pad)) {
            let construct = "a pad that unwinds to itself while it needs its exception, with `--wasm-eh legacy`";
            let site = function.blocks[block].insts.last().and_then(|it| it.from.site.expand());
            return Err(Error::unsupported(construct).at(site));
        }
        spend(&mut self.growth, handler.iter().map(|&it| function.blocks[it].insts.len()).sum())?;

        let mut duplicates = Duplicates::default();
        let copy = |&block: &Block| (block, duplicates.copy(function, block));
        let copies: FxHashMap<_, _> = handler.iter().map(copy).collect();
        let inner = copies.values().map(|&copy| (copy, 0));
        let unwinding = outside.iter().map(|&it| (it, function.blocks[it].edges.len() - 1));
        for (source, first) in inner.chain(unwinding).collect::<Vec<_>>() {
            for edge in &mut function.blocks[source].edges[first..] {
                edge.target = copies.get(&edge.target).copied().unwrap_or(edge.target);
            }
        }
        duplicates.repair_within(function, &mut self.steps).map_err(|OverBudget| too_many_pads())
    }
}

fn spend(budget: &mut usize, amount: usize) -> Result<()> {
    *budget = budget.checked_sub(amount).ok_or_else(too_many_pads)?;
    Ok(())
}

fn too_many_pads() -> Error {
    Error::limit("too many pads enter cycles for `--wasm-eh legacy`, which must copy them")
}

/// `pad` and the blocks that need its exception, and then the same for each pad among those.
fn handler(function: &Function, cfg: &Cfg, uses: &Uses, pad: Block) -> Vec<Block> {
    let (mut blocks, mut is_found) = (vec![pad], EntitySet::new());
    is_found.insert(pad);
    let mut next = 0;
    while let Some(&block) = blocks.get(next) {
        let first = &function.blocks[block].insts[0];
        for exception in first.result_values().filter(|_| first.op.is_pad()) {
            let live = cfg.live_in(uses.blocks(exception), |it| it == block);
            blocks.extend(live.into_iter().filter(|&it| is_found.insert(it)));
        }
        next += 1;
    }
    blocks
}
