//! Proves that each argument's place holds its value, on every path.
//!
//! A **demand** says that a place must hold a value at some point. The lattice is sets of demands,
//! joined by union. Demands flow backwards until nothing changes:
//!
//! | Going back over | A demand for `v` in `p` |
//! |---|---|
//! | an argument `v@p` | arises |
//! | a copy to `p` from `q` | becomes one for `v` in `q`, and fails if the copy is narrower than `v` |
//! | a result `v@p`, or such a parameter of the function | is met |
//! | a call that keeps too little of `p` for `v` | fails |
//! | any other write to `p`, or the function's start | fails |
//! | an edge that passes `a` to the parameter `v` | becomes one for `a` in `p` |
//!
//! A place that holds `v` from an earlier trip round a loop needs no rule. The demand passes the
//! definition, and then fails on the path of the first trip.
//!
//! The time is that of liveness: the number of pairs of a block and a value that is live in it.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Rule, Violation};
use crate::analysis::Cfg;
use crate::ir::{Block, Function, Inst, Operand, Place, Value};
use crate::machine::{MachineOp, Registers, Role};

#[derive(Clone, Copy)]
struct Demand {
    /// None asks for whatever a call left there, as a [`Role::Receive`] does.
    value: Option<Value>,
    /// The instruction that made the demand.
    block: Block,
    index: usize,
}

impl Demand {
    fn fail(self, rule: Rule) -> Result<(), Violation> {
        Err(Violation { rule, block: self.block, index: self.index })
    }
}

/// The demands at one point, by place.
#[derive(Default)]
struct Demands(FxHashMap<Place, SmallVec<[Demand; 1]>>);

impl Demands {
    fn add(&mut self, place: Place, demand: Demand) {
        let known = self.0.entry(place).or_default();
        if known.iter().all(|other| other.value != demand.value) {
            known.push(demand);
        }
    }

    fn take(&mut self, place: Option<Place>) -> SmallVec<[Demand; 1]> {
        place.and_then(|place| self.0.remove(&place)).unwrap_or_default()
    }

    fn define(&mut self, result: Operand) -> Result<(), Violation> {
        let is_unmet = |demand: &Demand| demand.value.is_none() || demand.value != result.name();
        let unmet = self.take(result.place).into_iter().find(is_unmet);
        unmet.map_or(Ok(()), |demand| demand.fail(Rule::WrongValue))
    }

    fn into_list(self) -> impl Iterator<Item = (Place, Demand)> {
        self.0.into_iter().flat_map(|(place, all)| all.into_iter().map(move |it| (place, it)))
    }
}

pub fn check<Op: MachineOp>(function: &Function<Op>) -> Result<(), Violation> {
    let cfg = Cfg::new(function);
    let mut sources = SecondaryMap::<Block, Vec<(Block, usize)>>::new();
    let mut params = FxHashMap::default();
    for &id in cfg.order() {
        let block = &function.blocks[id];
        block.successors().zip(0..).for_each(|(target, edge)| sources[target].push((id, edge)));
        params.extend(block.param_values().zip(0..).map(|(param, index)| ((id, param), index)));
    }
    // The demands at the end of each block that have yet to be followed, and all that ever were.
    let mut pending = SecondaryMap::<Block, Vec<(Place, Demand)>>::new();
    let mut seen = FxHashSet::default();
    // Later blocks go first, so that a block is mostly crossed once for all of its demands.
    let mut work: std::collections::BTreeSet<u32> = (0..cfg.order().len() as u32).collect();
    while let Some(rank) = work.pop_last() {
        let id = cfg.order()[rank as usize];
        let mut demands = Demands::default();
        pending[id].drain(..).for_each(|(place, demand)| demands.add(place, demand));
        for (index, inst) in function.blocks[id].insts.iter().enumerate().rev() {
            cross(function, inst, Demand { value: None, block: id, index }, &mut demands)?;
        }
        if id == function.entry() {
            function.blocks[id].params.iter().try_for_each(|&param| demands.define(param))?;
            demands.into_list().try_for_each(|(_, unmet)| unmet.fail(Rule::WrongValue))?;
            continue;
        }
        for (place, demand) in demands.into_list() {
            let param: Option<usize> = demand.value.and_then(|it| params.get(&(id, it)).copied());
            for &(source, edge) in &sources[id] {
                let args = &function.blocks[source].edges[edge].args;
                let value = param.map(|index| args[index]).or(demand.value);
                if seen.insert((source, place, value)) {
                    pending[source].push((place, Demand { value, ..demand }));
                    work.insert(cfg.rank(source));
                }
            }
        }
    }
    Ok(())
}

/// Turns the demands after `inst` into those before it. Its own are like `own`.
fn cross<Op: MachineOp>(
    function: &Function<Op>,
    inst: &Inst<Op>,
    own: Demand,
    demands: &mut Demands,
) -> Result<(), Violation> {
    match (inst.op.role(), inst.operands()) {
        (Role::Copy { bits }, &[to, Operand { place: Some(from), .. }]) if to.name().is_none() => {
            for demand in demands.take(to.place) {
                if demand.value.is_some_and(|value| function.values.ty(value).bits() > bits) {
                    demand.fail(Rule::Truncated)?;
                }
                demands.add(from, demand);
            }
        }
        (role, _) => {
            inst.results().iter().try_for_each(|&result| demands.define(result))?;
            let scratch: Registers = Op::REGISTERS.scratch.into_iter().collect();
            for register in (Op::clobbers(function, inst) | scratch).iter() {
                let is_call = matches!(role, Role::Call { .. });
                let lost = demands.take(Some(register.place())).into_iter();
                lost.filter(|demand| demand.value.is_some() || !is_call)
                    .try_for_each(|demand| demand.fail(Rule::Destroyed))?;
            }
            let partly_saved = Op::REGISTERS.partly_saved.iter();
            for register in partly_saved.filter(|_| matches!(role, Role::Call { .. })) {
                let is_lost = |value| !Op::saved_for(function.values.ty(value)).contains(register);
                let mut held = demands.0.get(&register.place()).into_iter().flatten();
                held.find(|demand| demand.value.is_some_and(is_lost))
                    .map_or(Ok(()), |demand| demand.fail(Rule::Destroyed))?;
            }
            let received = inst.results().iter().filter(|_| role == Role::Receive);
            received.filter_map(|it| it.place).for_each(|place| demands.add(place, own));
        }
    }
    for arg in inst.args() {
        if let (Some(value), Some(place)) = (arg.name(), arg.place) {
            demands.add(place, Demand { value: Some(value), ..own });
        }
    }
    Ok(())
}
