//! Removes each block parameter that always equals another value. Only `-Og`
//! has such parameters, since `keep-variables` adds one for each variable that paths join.
//!
//! It numbers values optimistically, in reverse postorder until nothing changes, so that it also
//! sees through loops.
//!
//! ```text
//! jump -> loop(%x, %x, %y)                 jump -> loop(%x)
//! loop(%a, %b, %c):                  =>    loop(%a):
//!     jump -> loop(%n, %n, %c)                 jump -> loop(%n)
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::Cfg;
use crate::generic::Function;
use crate::ir::{Block, Value};

/// It takes about one round for each level of loops. After this many, it takes one pessimistic
/// round instead, which merges only what is equal without going round a loop.
const MAX_ROUNDS: usize = 16;

pub fn merge(function: &mut Function) {
    let leaders = leaders(function);
    let params = function.layout[1..].iter().flat_map(|&block| &function.blocks[block].params);
    for param in params.map(|param| param.value) {
        if let Some(leader) = leaders[param].filter(|&leader| leader != param) {
            function.values.replace(param, leader);
        }
    }
    function.retain_params(|param| leaders[param].is_none_or(|leader| leader == param));
    function.apply_replacements();
}

/// The value that each parameter equals, which is itself if it is needed.
fn leaders(function: &Function) -> SecondaryMap<Value, Option<Value>> {
    let cfg = Cfg::new(function);
    let mut leaders = SecondaryMap::<Value, Option<Value>>::new();
    let mut immediates = FxHashMap::default();
    let mut incoming = SecondaryMap::<Block, Vec<&[Value]>>::new();
    for edge in cfg.order().iter().flat_map(|&block| &function.blocks[block].edges) {
        incoming[edge.target].push(&edge.args);
        for &arg in &edge.args {
            let key = function.values.as_immediate(arg).map(|bits| (function.values.ty(arg), bits));
            leaders[arg] = Some(key.map_or(arg, |key| *immediates.entry(key).or_insert(arg)));
        }
    }
    let joins = &cfg.order()[1..];
    let params = |block: Block| function.blocks[block].param_values();
    let round = |leaders: &mut SecondaryMap<Value, Option<Value>>| {
        let mut has_changed = false;
        for &block in joins {
            let mut known = FxHashMap::default();
            // All at once, as the edges pass them.
            let leader = |(index, param): (usize, Value)| {
                let args: SmallVec<[Option<Value>; 4]> =
                    incoming[block].iter().map(|args| leaders[args[index]]).collect();
                let mut reached = args.iter().flatten();
                let first = *reached.next()?;
                let is_trivial = reached.all(|&other| other == first);
                Some(if is_trivial { first } else { *known.entry(args).or_insert(param) })
            };
            let found: SmallVec<[_; 8]> = params(block).enumerate().map(leader).collect();
            for (param, leader) in params(block).zip(found) {
                has_changed |= std::mem::replace(&mut leaders[param], leader) != leader;
            }
        }
        has_changed
    };

    let all_params = || joins.iter().flat_map(|&block| params(block));
    all_params().for_each(|param| leaders[param] = None);
    if (0..MAX_ROUNDS).all(|_| round(&mut leaders)) {
        all_params().for_each(|param| leaders[param] = Some(param));
        round(&mut leaders);
    }
    leaders
}
