//! Copying many blocks, and then repairing SSA form once for all of them.
//!
//! ```text
//! a: jump -> r                  a: jump -> r             b: jump -> s
//! b: jump -> r                  r: %x = load %p          s: %y = load %p
//! r: %x = load %p         =>       #assign !v = %x          #assign !v = %y
//!    #assign !v = %x               jump -> c(%x)            jump -> c(%y)
//!    jump -> c                  c(%z): return %z
//! c: return %x
//! ```
//!
//! Records never cause a new parameter, or code would depend on debug info. So a record loses its
//! value where that value and a copy have met, and the code needs neither.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::rename::Renamer;
use crate::analysis::{Accesses, Cfg, Dominators, Groups, Join, Scoped, Variable};
use crate::ir::{Block, Facts, Function, Opcode, Operand, Type, Value};

/// A repair would have taken too long. The function is of no further use.
#[derive(Debug)]
pub struct OverBudget;

/// The copies made so far. Until they are [repaired](Self::repair), a use of a copied value means
/// whichever of its definitions has run last.
#[derive(Default)]
#[must_use = "the function is not in SSA form until it is repaired"]
pub struct Duplicates {
    /// A copied value and all its copies are one variable.
    variables: SecondaryMap<Value, PackedOption<Variable>>,
    types: PrimaryMap<Variable, Type>,
    has_copies: bool,
}

impl Duplicates {
    /// Copies a block to the end of the layout. Nothing leads to the copy yet.
    pub fn copy<Op: Opcode>(&mut self, function: &mut Function<Op>, original: Block) -> Block {
        let mut copy = function.blocks[original].clone();
        let Function { values, facts, .. } = function;
        let mut rename = |value: &mut Value| {
            let (ty, origin) = (values.ty(*value), values.origin(*value));
            let variable = self.variables[*value].expand().unwrap_or_else(|| self.types.push(ty));
            self.variables[*value] = variable.into();
            *value = values.fresh(ty);
            values.set_origin(*value, origin);
            self.variables[*value] = variable.into();
        };
        copy.params.iter_mut().for_each(|param| rename(&mut param.value));
        for inst in &mut copy.insts {
            // An alias scope speaks of one run of the block, and the copy is another run.
            let (scopes, disjoint_scopes) = Default::default();
            let known = Facts { scopes, disjoint_scopes, ..facts.of(inst) };
            inst.results_mut().iter_mut().for_each(|result| rename(&mut result.value));
            facts.state(inst, known);
        }
        self.has_copies = true;
        let copy = function.blocks.push(copy);
        function.layout.push(copy);
        copy
    }

    /// Gives each use its own definition. It also deletes the blocks that nothing leads to any more.
    ///
    /// That may take time with the square of the number of blocks.
    pub fn repair<Op: Opcode>(self, function: &mut Function<Op>) {
        let mut budget = usize::MAX;
        self.repair_within(function, &mut budget).expect("no function takes so many steps");
    }

    /// The same, taking from `budget` a step for each block that a copied value passes through.
    pub fn repair_within<Op: Opcode>(
        self,
        function: &mut Function<Op>,
        budget: &mut usize,
    ) -> Result<(), OverBudget> {
        if !self.has_copies {
            return Ok(());
        }
        let cfg = Cfg::new(function);
        function.delete_unreachable_blocks(&cfg);
        let tree = Dominators::new(&cfg);
        let joins = self.accesses(function, &cfg).all_joins(self.types.len(), &cfg, &tree, *budget);
        if joins.complete < self.types.len() {
            return Err(OverBudget);
        }
        *budget -= joins.steps;
        self.rename(function, &tree, &Groups::new(function.blocks.len(), &joins.found));
        Ok(())
    }

    fn rename<Op>(
        &self,
        function: &mut Function<Op>,
        tree: &Dominators,
        joins: &Groups<Block, Join>,
    ) {
        let mut is_defined = function.value_map::<bool>();
        let defined = function.layout.iter().flat_map(|&it| function.blocks[it].definitions());
        defined.for_each(|value| is_defined[value] = true);
        let mut current = Scoped::<Variable, PackedOption<Value>>::with_capacity(self.types.len());
        let define = |current: &mut Scoped<_, _>, value: Value| {
            self.variables[value].map(|variable| current.set(variable, value.into()));
        };
        let latest = |current: &Scoped<_, PackedOption<Value>>, value: Value| {
            self.variables[value].expand().map_or(Some(value), |it| current[it].expand())
        };
        let rename = |current: &Scoped<_, _>, value: &mut Value| {
            *value = latest(current, *value).expect("a definition reaches every use");
        };
        let Function { blocks, values, .. } = function;
        for &id in tree.preorder() {
            current.enter(id, tree);
            let block = &mut blocks[id];
            let own = block.params.len();
            for &Join { variable, is_live } in &joins[id] {
                let param = is_live.then(|| values.fresh(self.types[variable]));
                block.params.extend(param.map(Operand::from));
                current.set(variable, param.into());
            }
            block.param_values().take(own).for_each(|param| define(&mut current, param));
            for inst in &mut block.insts {
                inst.equal_args_mut().iter_mut().for_each(|arg| rename(&current, &mut arg.value));
                inst.result_values().for_each(|result| define(&mut current, result));
            }
            for edge in &mut block.edges {
                edge.args.iter_mut().for_each(|arg| rename(&current, arg));
                let passed = joins[edge.target].iter().filter(|join| join.is_live);
                edge.args.extend(passed.map(|join| current[join.variable].unwrap()));
            }
            let latest = |value| latest(&current, value);
            Renamer { values, is_defined: &is_defined, latest }.block(block);
        }
    }

    fn accesses<Op>(&self, function: &Function<Op>, cfg: &Cfg) -> Accesses {
        let mut accesses = Accesses::default();
        let variable = |value: Value| self.variables[value].expand();
        for &id in cfg.order() {
            let block = &function.blocks[id];
            block.param_values().filter_map(variable).for_each(|it| accesses.define(it, id));
            for inst in &block.insts {
                inst.arg_values().filter_map(variable).for_each(|it| accesses.read(it, id));
                inst.result_values().filter_map(variable).for_each(|it| accesses.define(it, id));
            }
            let passed = block.edges.iter().flat_map(|edge| &edge.args);
            passed.copied().filter_map(variable).for_each(|it| accesses.read(it, id));
        }
        accesses
    }
}
