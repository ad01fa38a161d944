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

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Cfg, Groups};
use crate::ir::{Block, BlockData, Inst, Opcode, RecordKind, Value, Values};
use crate::wasm::{Function, Op};
use crate::{Error, Result};

/// How many instructions may be copied in all: so many for each of the function's, and some more.
const GROWTH: (usize, usize) = (8, 1 << 16);

/// Likewise, how many may be looked at. Each pad takes a look at the whole function.
const STEPS: (usize, usize) = (64, 1 << 26);

pub struct Peeler {
    growth: usize,
    steps: usize,
}

type Renaming = FxHashMap<Value, Value>;

impl Peeler {
    pub fn new(function: &Function) -> Self {
        let size = function.inst_count();
        Peeler { growth: GROWTH.0 * size + GROWTH.1, steps: STEPS.0 * size + STEPS.1 }
    }

    /// Makes the `outside` sources of `pad` unwind to a copy of its handler.
    pub fn peel(&mut self, function: &mut Function, pad: Block, outside: &[Block]) -> Result<()> {
        spend(&mut self.steps, function.values.count() + function.inst_count())?;
        let cfg = Cfg::new(function);
        let users = users(function, &cfg);
        let handler = handler(function, &cfg, &users, pad);
        if let Some(&block) = handler.iter().find(|&&it| function.blocks[it].pad() == Some(pad)) {
            let construct = "a pad that unwinds to itself while it needs its exception, with `--wasm-eh legacy`";
            let site = function.blocks[block].insts.last().and_then(|it| it.from.site.expand());
            return Err(Error::unsupported(construct).at(site));
        }
        spend(&mut self.growth, handler.iter().map(|&it| function.blocks[it].insts.len()).sum())?;

        let twins: FxHashMap<_, _> = handler.iter().map(|&it| (it, function.new_block())).collect();
        let defined: Vec<_> =
            handler.iter().flat_map(|&it| definitions(&function.blocks[it])).collect();
        let Function { layout, blocks, values, .. } = function;
        let renaming = defined.iter().map(|&it| (it, values.fresh(values.ty(it)))).collect();
        for block in &handler {
            let mut twin = blocks[*block].clone();
            rename(&mut twin, values, &renaming);
            for edge in &mut twin.edges {
                edge.target = twins.get(&edge.target).copied().unwrap_or(edge.target);
            }
            blocks[twins[block]] = twin;
            layout.push(twins[block]);
        }
        for &source in outside {
            blocks[source].edges.last_mut().into_iter().for_each(|edge| edge.target = twins[&pad]);
        }

        let cfg = Cfg::new(function);
        let homes = handler
            .iter()
            .flat_map(|&it| definitions(&function.blocks[it]).map(move |value| (value, it)));
        let mut renamings = SecondaryMap::<Block, Renaming>::new();
        for (value, home) in homes.collect::<Vec<_>>() {
            let later = users[value].iter().copied().filter(|user| !twins.contains_key(user));
            let ends = [(home, value), (twins[&home], renaming[&value])];
            let live = live_in(&cfg, later, |block| ends.iter().any(|&(it, _)| it == block));
            spend(&mut self.steps, live.len())?;
            merge(function, &cfg, ends, &live, &mut renamings);
        }
        for (block, renaming) in renamings.iter().filter(|(_, it)| !it.is_empty()) {
            rename_uses(&mut function.blocks[block], &function.values, renaming);
        }
        Ok(())
    }
}

fn spend(budget: &mut usize, amount: usize) -> Result<()> {
    *budget = budget.checked_sub(amount).ok_or_else(|| {
        Error::limit("too many pads enter cycles for `--wasm-eh legacy`, which must copy them")
    })?;
    Ok(())
}

fn definitions(block: &BlockData<Op>) -> impl Iterator<Item = Value> {
    block.param_values().chain(block.insts.iter().flat_map(Inst::result_values))
}

/// The blocks that use each value.
fn users(function: &Function, cfg: &Cfg) -> Groups<Value, Block> {
    let mut uses = Vec::new();
    for &id in cfg.order() {
        let block = &function.blocks[id];
        let passed = block.edges.iter().flat_map(|edge| edge.args.iter().copied());
        uses.extend(block.insts.iter().flat_map(Inst::arg_values).chain(passed).map(|it| (it, id)));
    }
    Groups::new(function.values.count(), &uses)
}

/// The blocks on the ways back from `users` to one that `defines` their value, in reverse postorder.
fn live_in(
    cfg: &Cfg,
    users: impl Iterator<Item = Block>,
    defines: impl Fn(Block) -> bool,
) -> Vec<Block> {
    let (mut pending, mut live) = (users.collect::<Vec<_>>(), FxHashSet::default());
    while let Some(block) = pending.pop() {
        if !defines(block) && live.insert(block) {
            pending.extend(cfg.predecessors(block));
        }
    }
    let mut live = Vec::from_iter(live);
    live.sort_unstable_by_key(|&block| cfg.rank(block));
    live
}

/// `pad` and the blocks that need its exception, and then the same for each pad among those.
fn handler(function: &Function, cfg: &Cfg, users: &Groups<Value, Block>, pad: Block) -> Vec<Block> {
    let (mut blocks, mut is_found) = (vec![pad], EntitySet::new());
    is_found.insert(pad);
    let mut next = 0;
    while let Some(&block) = blocks.get(next) {
        let first = &function.blocks[block].insts[0];
        for exception in first.result_values().filter(|_| first.op.is_pad()) {
            let live = live_in(cfg, users[exception].iter().copied(), |it| it == block);
            blocks.extend(live.into_iter().filter(|&it| is_found.insert(it)));
        }
        next += 1;
    }
    blocks
}

/// Brings a value and its twin, each with its block, to the blocks where the value is `live`. Each of
/// those with several sources gets a parameter. Notes what each block must call the value.
fn merge(
    function: &mut Function,
    cfg: &Cfg,
    ends: [(Block, Value); 2],
    live: &[Block],
    renamings: &mut SecondaryMap<Block, Renaming>,
) {
    let [(_, value), _] = ends;
    let (mut names, mut joins) = (FxHashMap::from_iter(ends), Vec::new());
    for &block in live {
        let name = match *cfg.predecessors(block) {
            [only] => names[&only],
            _ => {
                let param = function.values.fresh(function.values.ty(value));
                function.blocks[block].params.push(param.into());
                joins.push(block);
                param
            }
        };
        names.insert(block, name);
        renamings[block].insert(value, name);
    }
    let mut sources: Vec<_> = joins.iter().flat_map(|&join| cfg.predecessors(join)).collect();
    sources.sort_unstable();
    sources.dedup();
    let joins = FxHashSet::from_iter(joins);
    for source in sources {
        let edges = function.blocks[*source].edges.iter_mut();
        edges
            .filter(|edge| joins.contains(&edge.target))
            .for_each(|it| it.args.push(names[source]));
    }
}

fn rename(block: &mut BlockData<Op>, values: &Values, renaming: &Renaming) {
    let results = block.insts.iter_mut().flat_map(Inst::results_mut);
    results.chain(&mut block.params).for_each(|it| it.value = renaming[&it.value]);
    rename_uses(block, values, renaming);
}

fn rename_uses(block: &mut BlockData<Op>, values: &Values, renaming: &Renaming) {
    let args = block.insts.iter_mut().flat_map(Inst::args_mut).map(|arg| &mut arg.value);
    let passed = block.edges.iter_mut().flat_map(|edge| &mut edge.args);
    for value in args.chain(passed) {
        *value = renaming.get(value).copied().unwrap_or(*value);
    }
    for record in &mut block.records {
        let (RecordKind::Assign(assignment) | RecordKind::Declare(assignment)) = &mut record.kind
        else {
            continue;
        };
        for value in assignment.description.iter_mut().flat_map(|it| &mut it.operands) {
            // The expression depends on the operand's width.
            let new = renaming.get(&values.resolve(*value)).copied();
            *value = new.filter(|&new| values.ty(new) == values.ty(*value)).unwrap_or(*value);
        }
    }
}
