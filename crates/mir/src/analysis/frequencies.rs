//! A guess at how often each block runs, for each run of the function.

use cranelift_entity::SecondaryMap;

use super::{Cfg, Loops};
use crate::ir::{Block, BlockData, Function, Opcode};

/// How many times a loop is taken to go round.
const TRIPS: f32 = 8.0;

/// How likely a call is to throw.
const THROWS: f32 = 1.0 / 64.0;

/// The least and the most that any block is given, which keeps sums of them exact enough.
const BOUNDS: (f32, f32) = (1.0 / 1024.0, 32768.0);

/// `likelihood` judges a block by its own code: a branch is that many times as likely to choose it
/// as to choose an ordinary block.
pub fn frequencies<Op: Opcode>(
    function: &Function<Op>,
    cfg: &Cfg,
    loops: &Loops,
    likelihood: impl Fn(&BlockData<Op>) -> f32,
) -> SecondaryMap<Block, f32> {
    let mut likelihoods = function.block_map::<f32>();
    cfg.order().iter().for_each(|&block| likelihoods[block] = likelihood(&function.blocks[block]));
    let mut frequencies = function.block_map::<f32>();
    frequencies[function.entry()] = 1.0;
    for &block in cfg.order() {
        // A loop with many exits is still left only as often as it is entered.
        let outer = loops.enclosing(block).map_or(1.0, |header| frequencies[header]);
        let trips = if loops.is_header(block) { TRIPS } else { 1.0 };
        let own = (frequencies[block].min(outer) * trips).clamp(BOUNDS.0, BOUNDS.1);
        frequencies[block] = own;

        let data = &function.blocks[block];
        let pad = data.pad();
        let weight = |next: Block| match likelihoods[next] {
            _ if pad == Some(next) => THROWS,
            likelihood if loops.depth(next) < loops.depth(block) => likelihood / (TRIPS - 1.0),
            likelihood => likelihood,
        };
        let total: f32 = data.successors().map(weight).sum();
        for next in data.successors().filter(|&next| cfg.rank(next) > cfg.rank(block)) {
            frequencies[next] += own * weight(next) / total;
        }
    }
    frequencies
}
