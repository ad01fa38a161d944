//! The order of inlining: each function after those that it might inline.

use cranelift_entity::{EntitySet, SecondaryMap};
use rayon::prelude::*;
use varloc_mir::generic::Function;
use varloc_mir::ir::{Binding, Definition, Module, Symbol, Traits};

use crate::analysis::{cost, references};

/// A larger function is unlikely to shrink enough to be inlined, so its callers need not wait for it.
/// That breaks most cycles of calls where it does no harm.
const MAX_AWAITED_SIZE: u32 = 400;

pub struct Order {
    /// Indices of functions. Those of one wave can be optimised at the same time.
    pub waves: Vec<Vec<usize>>,
    /// The local functions that are named only once.
    pub named_once: EntitySet<Symbol>,
}

impl Order {
    pub fn new(module: &Module, functions: &[Function]) -> Self {
        let references = references(functions);
        let named_once = named_once(module, &references);
        let is_awaited = |function: &Function| {
            function.signature.traits.contains(Traits::ALWAYS_INLINE)
                || named_once.contains(function.symbol)
                || function.insts().map(|inst| cost(function, inst)).sum::<u32>()
                    <= MAX_AWAITED_SIZE
        };
        let are_awaited: Vec<_> = functions.par_iter().map(is_awaited).collect();
        let mut awaited = SecondaryMap::<Symbol, Option<usize>>::new();
        for (index, function) in functions.iter().enumerate() {
            awaited[function.symbol] = are_awaited[index].then_some(index);
        }
        let callees = |caller: usize| {
            references[functions[caller].symbol].iter().filter_map(|&it| awaited[it])
        };

        let is_forced = |it: usize| functions[it].signature.traits.contains(Traits::ALWAYS_INLINE);
        Order { waves: waves(functions.len(), callees, is_forced), named_once }
    }
}

/// A depth-first search. An edge that closes a cycle finds no wave yet, and is ignored.
///
/// That edge must not be one to a function that `is_forced` to be inlined. So the search goes through
/// such a function's callees before it enters the function itself.
fn waves<I: DoubleEndedIterator<Item = usize>>(
    count: usize,
    callees: impl Fn(usize) -> I,
    is_forced: impl Fn(usize) -> bool,
) -> Vec<Vec<usize>> {
    enum Task {
        Enter(usize),
        Leave(usize),
    }
    let (mut is_prepared, mut is_entered) = (vec![false; count], vec![false; count]);
    let (mut waves, mut numbers) = (Vec::<Vec<usize>>::new(), vec![None; count]);
    let mut tasks: Vec<_> = (0..count).rev().map(Task::Enter).collect();
    while let Some(task) = tasks.pop() {
        match task {
            Task::Enter(it) if is_forced(it) && !std::mem::replace(&mut is_prepared[it], true) => {
                tasks.push(Task::Enter(it));
                tasks.extend(callees(it).rev().map(Task::Enter));
            }
            Task::Enter(it) if !std::mem::replace(&mut is_entered[it], true) => {
                tasks.push(Task::Leave(it));
                let awaited = callees(it).filter(|&callee| !is_forced(it) || is_forced(callee));
                tasks.extend(awaited.rev().map(Task::Enter));
            }
            Task::Enter(_) => {}
            Task::Leave(it) => {
                let number = callees(it).filter_map(|it| numbers[it]).max().map_or(0, |it| it + 1);
                waves.resize_with(waves.len().max(number + 1), Vec::new);
                waves[number].push(it);
                numbers[it] = Some(number);
            }
        }
    }
    waves
}

fn named_once(
    module: &Module,
    references: &SecondaryMap<Symbol, Vec<Symbol>>,
) -> EntitySet<Symbol> {
    let mut counts = SecondaryMap::<Symbol, usize>::new();
    references.values().flatten().for_each(|&symbol| counts[symbol] += 1);
    for (_, symbol) in module.symbols.iter() {
        match &symbol.definition {
            Definition::Data(Some(data)) => {
                data.relocations.iter().for_each(|it| counts[it.symbol] += 1)
            }
            Definition::Alias { target, .. } => counts[*target] += 1,
            _ => {}
        }
    }
    let mut once = EntitySet::new();
    for (symbol, data) in module.symbols.iter() {
        if counts[symbol] == 1
            && matches!(data.binding, Binding::Local | Binding::Private)
            && !data.is_retained
        {
            once.insert(symbol);
        }
    }
    once
}
