//! Which values are in which places at the start of each block.
//!
//! A state is a set of facts, "this place holds this name", and whether the frame exists. States
//! meet by intersection. An instruction's [`Effect`]s change the state:
//!
//! - a definition or a clobber removes the place's facts, and a definition adds one;
//! - a copy gives one place the facts of another, so a value is often in several;
//! - nothing else removes a fact, so a value outlives its last use.
//!
//! On an edge, each parameter and each join loses its old facts and gains those of its argument.
//! That needs no word from the allocator, and holds under any control flow. A pad starts from the
//! state in the middle of the call that throws: after its clobbers, and before its results.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::cursor::{Cursor, State};
use super::names::{Name, Names};
use super::variables::Joins;
use super::{Code, Effect};
use crate::analysis::Groups;
use crate::ir::{Block, Edge};

pub struct Places {
    /// None for a block that nothing reaches.
    pub entering: SecondaryMap<Block, Option<State>>,
    pub cursor: Cursor,
}

pub fn solve<Op>(code: &Code<'_, Op>, joins: &Joins, names: &mut Names<'_>) -> Option<Places> {
    let defined: Vec<_> = code.trace.defined().collect();
    names.add_derivations(&defined);
    name_arguments(code, names);
    names.add_equal_immediates(&defined);
    let mut cursor = Cursor::new(code, names);
    let mut entering = code.function.block_map();
    entering[code.function.entry()] = Some(State::default());
    code.cfg.iterate(|id, due| {
        code.budget.spend(cursor.take_steps());
        if code.budget.is_spent() {
            return;
        }
        cursor.enter(code, id, entering[id].unwrap_or_default(), names);
        let mut take = |cursor: &mut Cursor, edge: &Edge| {
            let joins = joins.on(id, edge.target).map(|join| (join.name, Some(join.argument)));
            let state = cursor.renamed(parameters(code, edge, names).chain(joins));
            if cursor.meet(&mut entering[edge.target], state) {
                due.add(edge.target);
            }
        };
        let (block, first) = (&code.function.blocks[id], code.starts[id]);
        let effects = code.trace.effects_of(first..first + block.insts.len());
        code.budget.spend(effects.len());
        let mut edges = block.edges.iter();
        for &effect in effects {
            match effect {
                Effect::Unwind if let Some(edge) = edges.next_back() => take(&mut cursor, edge),
                _ => cursor.apply(effect, names),
            }
        }
        drop(cursor.take_moved());
        edges.for_each(|edge| take(&mut cursor, edge));
    });
    (!code.budget.is_spent()).then_some(Places { entering, cursor })
}

/// The named parameters that an edge sets, each with the argument by which to find it. One that
/// says where it is needs none.
fn parameters<Op>(
    code: &Code<'_, Op>,
    edge: &Edge,
    names: &Names<'_>,
) -> impl Iterator<Item = (Name, Option<Name>)> {
    code.function.blocks[edge.target].params.iter().zip(&edge.args).filter_map(|(param, &arg)| {
        Some((names.find(param.name()?)?, names.find(arg).filter(|_| param.place.is_none())))
    })
}

/// Names the arguments by which named parameters are found, and so on back.
fn name_arguments<Op>(code: &Code<'_, Op>, names: &mut Names<'_>) {
    let blocks = &code.function.blocks;
    let edges = code.function.layout.iter().flat_map(|&block| &blocks[block].edges);
    let passed = edges.flat_map(|edge| blocks[edge.target].params.iter().zip(&edge.args));
    let passed = passed.filter(|(param, _)| param.place.is_none());
    let passed = passed.map(|(param, &arg)| (names.representative(param.value), arg));
    let arguments = Groups::new(names.values.count(), &passed.collect::<Vec<_>>());
    let mut next = 0;
    while let Some(entry) = names.entries.get(Name::new(next)) {
        for &arg in entry.value.map_or(&[][..], |param| &arguments[param]) {
            names.intern(arg);
        }
        next += 1;
    }
}
