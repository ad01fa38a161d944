//! Parts the values that live across a call from the registers that they arrive or leave in.
//!
//! The backtracking allocator starts by giving such a value its dictated register, and then cuts it
//! into pieces at every call, each in some other place. With a copy at each dictated operand, the
//! value itself is free to stay in one callee-saved register.
//!
//! ```text
//! entry(%0@x0):            entry(%1@x0):
//!     bl @f          =>        %0 = copy %1
//!     ret %0@x0                bl @f
//!                              %2 = copy %0
//!                              ret %2@x0
//! ```

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};

use crate::aarch64::isa::{Access, Function, Inst, Op, Register};
use crate::analysis::Cfg;
use crate::ir::{Block, Operand, Provenance, Value, Values};

/// After this many blocks without a call, a value is taken to cross one all the same.
const SEARCH_LIMIT: usize = 48;

pub fn detach(function: &mut Function) {
    if !function.insts().any(|inst| inst.op.is_call()) {
        return;
    }
    let mut crossings = Crossings::new(function);
    let Function { layout, blocks, values, .. } = function;
    let mut detacher = Detacher { values, crossings: &mut crossings, insts: Vec::new() };
    for &block in layout.iter() {
        let block = &mut blocks[block];
        let copies: Vec<_> = block.params.iter_mut().filter_map(|x| detacher.result(x)).collect();
        detacher.insts.extend(copies);
        block.insts.drain(..).for_each(|inst| detacher.add(inst));
        block.insts.append(&mut detacher.insts);
    }
}

struct Detacher<'a> {
    values: &'a mut Values,
    crossings: &'a mut Crossings,
    insts: Vec<Inst>,
}

impl Detacher<'_> {
    fn add(&mut self, mut inst: Inst) {
        for arg in inst.args_mut() {
            if let Some((original, own)) = self.rename(arg) {
                self.insts.push(self.copy(own, original));
            }
        }
        let results = inst.results_mut().iter_mut();
        let copies: smallvec::SmallVec<[Inst; 1]> =
            results.filter_map(|x| self.result(x)).collect();
        self.insts.push(inst);
        self.insts.extend(copies);
    }

    fn result(&mut self, result: &mut Operand) -> Option<Inst> {
        self.rename(result).map(|(original, own)| self.copy(original, own))
    }

    /// Gives `operand` a value of its own if it needs one, and returns the old and the new.
    fn rename(&mut self, operand: &mut Operand) -> Option<(Value, Value)> {
        let original = dictated(*operand).filter(|&value| self.crossings.crosses(value))?;
        operand.value = self.values.fresh(self.values.ty(original));
        Some((original, operand.value))
    }

    fn copy(&self, to: Value, from: Value) -> Inst {
        let access = Access::of_register(self.values.ty(to));
        Inst::new(Op::Copy { access }, &[to], &[from], Provenance::default())
    }
}

fn dictated(operand: Operand) -> Option<Value> {
    Register::of(operand).and(operand.name())
}

/// Which values are alive across a call. Those that edges join are judged together, since the
/// allocator tries to give them one register.
struct Crossings {
    /// Union-find: leads from a value towards the one that stands for its group.
    parents: SecondaryMap<Value, PackedOption<Value>>,
    crossing: EntitySet<Value>,
}

impl Crossings {
    fn new(function: &Function) -> Self {
        let mut this = Crossings { parents: SecondaryMap::new(), crossing: EntitySet::new() };
        let blocks = || function.layout.iter().map(|&block| (block, &function.blocks[block]));
        for edge in blocks().flat_map(|(_, data)| &data.edges) {
            for (&arg, param) in edge.args.iter().zip(function.blocks[edge.target].param_values()) {
                let (arg, param) = (this.group(arg), this.group(param));
                this.parents[arg] = Some(param).filter(|&param| param != arg).into();
            }
        }
        let mut undecided = EntitySet::new();
        let operands = function.insts().flat_map(Inst::operands);
        for &operand in operands.chain(&function.blocks[function.entry()].params) {
            dictated(operand).map(|value| undecided.insert(this.group(value)));
        }
        let mut search = Search::new(function);
        for (block, data) in blocks() {
            let mut calls = 0;
            let mut check = |value, calls| {
                let group = this.group(value);
                if undecided.contains(group) && search.meets_call(value, block, calls) {
                    undecided.remove(group);
                    this.crossing.insert(group);
                }
            };
            for inst in &data.insts {
                inst.args().iter().filter_map(|arg| arg.name()).for_each(|arg| check(arg, calls));
                calls += u32::from(inst.op.is_call());
            }
            data.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| check(arg, calls));
        }
        this
    }

    fn group(&mut self, mut value: Value) -> Value {
        while let Some(parent) = self.parents[value].expand() {
            self.parents[value] = self.parents[parent].expand().unwrap_or(parent).into();
            value = parent;
        }
        value
    }

    fn crosses(&mut self, value: Value) -> bool {
        let group = self.group(value);
        self.crossing.contains(group)
    }
}

/// Walks back from a use to the definition, looking for a call.
struct Search {
    cfg: Cfg,
    calls: SecondaryMap<Block, u32>,
    /// Each value's block, and how many calls there come before it exists.
    definitions: SecondaryMap<Value, (PackedOption<Block>, u32)>,
    /// The last value that was found to pass through each block.
    visited: SecondaryMap<Block, PackedOption<Value>>,
    pending: Vec<Block>,
}

impl Search {
    fn new(function: &Function) -> Self {
        let mut calls = SecondaryMap::new();
        let mut definitions = SecondaryMap::with_capacity(function.values.count());
        for &block in &function.layout {
            let data = &function.blocks[block];
            data.params
                .iter()
                .filter_map(|x| x.name())
                .for_each(|x| definitions[x] = (block.into(), 0));
            for inst in &data.insts {
                calls[block] += u32::from(inst.op.is_call());
                for result in inst.results().iter().filter_map(|result| result.name()) {
                    definitions[result] = (block.into(), calls[block]);
                }
            }
        }
        Search {
            cfg: Cfg::new(function),
            calls,
            definitions,
            visited: SecondaryMap::new(),
            pending: vec![],
        }
    }

    /// The use is in `block`, after that many `calls`.
    fn meets_call(&mut self, value: Value, mut block: Block, mut calls: u32) -> bool {
        let (home, calls_before) = self.definitions[value];
        self.pending.clear();
        for _ in 0..SEARCH_LIMIT {
            let is_home = home.expand() == Some(block);
            if calls > if is_home { calls_before } else { 0 } {
                return true;
            }
            if !is_home {
                for &source in self.cfg.predecessors(block).iter().take(SEARCH_LIMIT) {
                    if std::mem::replace(&mut self.visited[source], value.into()) != value.into() {
                        self.pending.push(source);
                    }
                }
            }
            let Some(next) = self.pending.pop() else { return false };
            (block, calls) = (next, self.calls[next]);
        }
        true
    }
}
