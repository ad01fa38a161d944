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

        // A depth-first search. An edge that closes a cycle finds no wave yet, and is ignored.
        let (mut numbers, mut is_seen) =
            (vec![None; functions.len()], vec![false; functions.len()]);
        let (mut waves, mut path) = (Vec::<Vec<usize>>::new(), Vec::new());
        // In a cycle the function that is met first comes last, so it should not be one that must be inlined.
        let mut roots: Vec<_> = (0..functions.len()).collect();
        roots.sort_by_key(|&it| functions[it].signature.traits.contains(Traits::ALWAYS_INLINE));
        for root in roots {
            if !std::mem::replace(&mut is_seen[root], true) {
                path.push((root, callees(root)));
            }
            while let Some((caller, rest)) = path.last_mut() {
                if let Some(callee) = rest.find(|&callee| !is_seen[callee]) {
                    is_seen[callee] = true;
                    path.push((callee, callees(callee)));
                    continue;
                }
                let number =
                    callees(*caller).filter_map(|it| numbers[it]).max().map_or(0, |it| it + 1);
                waves.resize_with(waves.len().max(number + 1), Vec::new);
                waves[number].push(*caller);
                numbers[*caller] = Some(number);
                path.pop();
            }
        }
        Order { waves, named_once }
    }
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
