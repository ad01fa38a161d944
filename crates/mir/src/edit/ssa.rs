//! Brings values to the blocks that need them, through new parameters.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Cfg, Dominators, Uses};
use crate::ir::{Block, Function, Opcode, RecordKind, Type, Value};

impl<Op> Function<Op> {
    /// Carries something of type `ty` from the blocks that define it to those at whose start it is
    /// `live`, and gives its value at each of those starts. `definitions` has its values at the
    /// ends of the former. `live` is in reverse postorder.
    ///
    /// Each live block with several predecessors gets a parameter. At the entry it is undefined.
    pub fn carry(
        &mut self,
        cfg: &Cfg,
        ty: Type,
        definitions: &FxHashMap<Block, Value>,
        live: &[Block],
    ) -> FxHashMap<Block, Value> {
        let (mut at_start, mut joins) = (FxHashMap::default(), Vec::new());
        let at_end = |at_start: &FxHashMap<Block, Value>, block: Block| {
            definitions.get(&block).copied().unwrap_or_else(|| at_start[&block])
        };
        for &block in live {
            let value = match *cfg.predecessors(block) {
                [] => self.values.undefined(ty),
                [only] => at_end(&at_start, only),
                _ => {
                    let param = self.values.fresh(ty);
                    self.blocks[block].params.push(param.into());
                    joins.push(block);
                    param
                }
            };
            at_start.insert(block, value);
        }
        let mut sources: Vec<_> = joins.iter().flat_map(|&join| cfg.predecessors(join)).collect();
        sources.sort_unstable();
        sources.dedup();
        let joins = FxHashSet::from_iter(joins);
        for &source in sources {
            let edges = self.blocks[source].edges.iter_mut();
            for edge in edges.filter(|edge| joins.contains(&edge.target)) {
                edge.args.push(at_end(&at_start, source));
            }
        }
        at_start
    }
}

impl<Op: Opcode> Function<Op> {
    /// Mends SSA form after new edges have made ways round some definitions. A value is undefined
    /// along such a way. Every block must be reachable.
    pub fn restore_dominance(&mut self) {
        let (cfg, uses) = (Cfg::new(self), Uses::new(self));
        let tree = Dominators::new(&cfg);
        let mut bypassed = Vec::new();
        for &id in cfg.order() {
            let block = &self.blocks[id];
            // The results of a call that may unwind exist only where it returns to.
            let call = block.insts.last().filter(|_| block.unwind_edge() == Some(1));
            for value in block.definitions() {
                let is_returned =
                    call.is_some_and(|call| call.result_values().any(|it| it == value));
                let home = if is_returned { block.edges[0].target } else { id };
                if !uses.blocks(value).all(|user| tree.dominates(home, user)) {
                    bypassed.push((home, value));
                }
            }
        }
        let mut names = SecondaryMap::<Block, FxHashMap<Value, Value>>::new();
        for (home, value) in bypassed {
            let live = cfg.live_in(uses.blocks(value), |block| block == home);
            let definitions = FxHashMap::from_iter([(home, value)]);
            for (block, name) in self.carry(&cfg, self.values.ty(value), &definitions, &live) {
                names[block].insert(value, name);
            }
        }
        for (block, names) in names.iter().filter(|(_, names)| !names.is_empty()) {
            let rename = |value: &mut Value| *value = names.get(value).copied().unwrap_or(*value);
            let block = &mut self.blocks[block];
            let args = block.insts.iter_mut().flat_map(|inst| inst.equal_args_mut());
            args.for_each(|arg| rename(&mut arg.value));
            block.edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(rename);
            for record in &mut block.records {
                if let RecordKind::Assign(own) | RecordKind::Declare(own) = &mut record.kind {
                    own.description.iter_mut().flat_map(|it| &mut it.operands).for_each(rename);
                }
            }
        }
    }
}
