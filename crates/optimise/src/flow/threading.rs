//! `thread-jumps`: where an edge brings the constants that decide a branch soon after, it gets its
//! own copy of the blocks up to that branch, and goes straight on.
//!
//! It needs no unreachable block. The copies have the statements and assignments of the originals.
//! This is what removes an `Option` that an inlined call returns, and the flag of an `a && b`.
//!
//! ```text
//! a: jump -> j(0)                     a: jump -> k(0)
//! b: jump -> j(%x)              =>    b: jump -> j(%x)
//! j(%t): branch %t -> y, n            j(%t): branch %t -> y, n
//!                                     k(%u): jump -> n
//! ```

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Function, Inst, Op};
use varloc_mir::ir::{
    Block, Edge, Immediate, Opcode, SideEffect, Type, Value, low_bits, sign_extend,
};

use crate::analysis::cost;
use crate::edit::{can_be_copied, start_copying};
use crate::pass::Context;

/// The most that one edge may have copied: its [`cost`], its blocks, and its instructions of any kind.
const MAX_COST: u32 = 6;
const MAX_BLOCKS: usize = 6;
const MAX_INSTS: usize = 48;

/// Blocks in the order that they run, each with the index of the edge that it takes.
type Path = SmallVec<[(Block, usize); 2]>;

pub fn run(cx: &Context<'_>, function: &mut Function) {
    let Some(mut duplicates) = start_copying(function) else { return };
    let cfg = Cfg::new(function);
    let mut found = Vec::new();
    for &block in cfg.order() {
        let last_statement = function.blocks[block].records.iter().rfind(|it| it.site().is_some());
        if last_statement.is_some_and(|record| cx.keeps_inlined(record)) {
            continue;
        }
        for (index, edge) in function.blocks[block].edges.iter().enumerate() {
            found.extend(path(cx, function, &cfg, edge).map(|path| (block, index, path)));
        }
    }
    let mut copies = FxHashMap::<&[(Block, usize)], Block>::default();
    let mut redirections = Vec::with_capacity(found.len());
    for (source, index, path) in &found {
        // From the end, so that paths which end alike share those copies.
        let mut next = None;
        for (start, &(original, taken)) in path.iter().enumerate().rev() {
            let copy = || {
                let copy = duplicates.copy(function, original);
                let block = &mut function.blocks[copy];
                let last = block.insts.last_mut().expect("a block has a terminator");
                *last = Inst::bare(Op::Jump, last.from);
                let Edge { target, args } = block.edges.swap_remove(taken);
                block.edges = smallvec![Edge { target: next.unwrap_or(target), args }];
                copy
            };
            next = Some(*copies.entry(&path[start..]).or_insert_with(copy));
        }
        redirections.extend(next.map(|copy| (*source, *index, copy)));
    }
    for (source, index, copy) in redirections {
        function.blocks[source].edges[index].target = copy;
    }
    duplicates.repair(function);
}

/// The blocks from an edge to the last branch that its constants decide.
fn path<'a>(
    cx: &Context<'_>,
    function: &'a Function,
    cfg: &Cfg,
    mut edge: &'a Edge,
) -> Option<Path> {
    if !edge.args.iter().any(|&arg| function.values.is_immediate(arg)) {
        return None;
    }
    let mut known = Known { function, constants: SmallVec::new() };
    let (mut path, mut decided, mut spent, mut seen) = (Path::new(), 0, 0, 0);
    while path.len() < MAX_BLOCKS {
        let (id, block) = (edge.target, &function.blocks[edge.target]);
        seen += block.insts.len() + block.edges.len() / 8;
        // A copy of a loop's header would give the loop a second way in.
        if seen > MAX_INSTS || block.is_pad() || cfg.backward_predecessors(id).next().is_some() {
            break;
        }
        if block.records.iter().any(|record| cx.keeps_inlined(record)) {
            break;
        }
        let passed: SmallVec<[_; 4]> = edge.args.iter().map(|&arg| known.get(arg)).collect();
        let passed = block.param_values().zip(passed).filter_map(|(param, it)| Some((param, it?)));
        known.constants.extend(passed);
        let (terminator, code) = block.insts.split_last()?;
        for inst in code {
            match known.evaluate(inst) {
                Some(bits) => known.constants.push((inst.result(), Constant::Bits(bits))),
                None if can_be_copied(function, inst) => spent += cost(function, inst),
                None => spent += MAX_COST + 1,
            }
        }
        let Some(taken) = known.edge_taken(terminator).filter(|_| spent <= MAX_COST) else { break };
        path.push((id, taken));
        decided = if terminator.op == Op::Jump { decided } else { path.len() };
        edge = &block.edges[taken];
    }
    path.truncate(decided);
    (decided > 0).then_some(path)
}

#[derive(Clone, Copy)]
enum Constant {
    Bits(u64),
    /// The address of a slot, which is not null.
    Address,
}

/// The values that are constants on one path.
struct Known<'a> {
    function: &'a Function,
    constants: SmallVec<[(Value, Constant); 8]>,
}

impl Known<'_> {
    fn get(&self, value: Value) -> Option<Constant> {
        match self.function.values.as_immediate(value) {
            Some(Immediate::Bits(bits)) => Some(Constant::Bits(bits)),
            Some(Immediate::Slot { offset: 0.., .. }) => Some(Constant::Address),
            _ => self.constants.iter().find(|it| it.0 == value).map(|it| it.1),
        }
    }

    fn bits(&self, value: Value) -> Option<u64> {
        let Constant::Bits(bits) = self.get(value)? else { return None };
        matches!(self.function.values.ty(value), Type::Int(_)).then_some(bits)
    }

    fn evaluate(&self, inst: &Inst) -> Option<u64> {
        if inst.op.side_effect() > SideEffect::MayTrap || inst.args().is_empty() {
            return None;
        }
        let width = |value| self.function.values.ty(value).bits();
        let (from, to) = (width(inst.arg(0)), Some(width(inst.result())).filter(|&it| it <= 64)?);
        let arg = |index| self.bits(inst.arg(index));
        let result = match inst.op {
            Op::Compare { relation } if let Some(Constant::Address) = self.get(inst.arg(0)) => {
                (arg(1)? == 0 && !relation.is_signed())
                    .then(|| relation.holds(from, 1, 0).into())?
            }
            Op::Compare { relation } => relation.holds(from, arg(0)?, arg(1)?).into(),
            Op::Binary { op } => op.apply(to, arg(0)?, arg(1)?)?,
            Op::ZeroExtend | Op::Truncate => arg(0)?,
            Op::SignExtend => sign_extend(arg(0)?, from) as u64,
            Op::Select => arg(if arg(0)? != 0 { 1 } else { 2 })?,
            _ => return None,
        };
        Some(low_bits(result, to))
    }

    fn edge_taken(&self, terminator: &Inst) -> Option<usize> {
        match terminator.op {
            Op::Jump => Some(0),
            Op::Branch => Some(usize::from(self.bits(terminator.arg(0))? == 0)),
            Op::Switch => {
                let selector = self.bits(terminator.arg(0))?;
                let case =
                    terminator.arg_values().skip(1).position(|it| self.bits(it) == Some(selector));
                Some(case.map_or(0, |case| case + 1))
            }
            _ => None,
        }
    }
}
