//! Reads a function's records into a compact form: which part of which variable is bound to what,
//! before which instruction.

use std::num::NonZeroU32;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};
use varloc_source::{Expression, Fragment, Instance, LabelId, Program, VariableId};

use super::budget::MAX_FRAGMENTS;
use super::names::{Name, Names};
use super::scopes::Scopes;
use super::stops::Stops;
use crate::analysis::Cfg;
use crate::ir::{
    Assignment, Attribute, Block, Description, Function, Immediate, Record, RecordKind, Value,
    sized_map,
};

/// The number of a whole variable, or of a fragment of one that some record assigns. Those whose
/// scopes end sooner come first.
pub type Part = u32;

/// The number of a [`Binding`].
pub type BindingId = NonZeroU32;

/// What a part can be: an expression, and the name and width of each of its operands.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Binding {
    pub expression: Expression,
    pub operands: SmallVec<[(Name, u32); 2]>,
}

#[derive(Clone, Copy)]
pub enum Action {
    Assign(Part, Option<BindingId>),
    Label(u32),
    /// A debugger stops at the instruction, and must not see the actions that follow this one.
    Stop,
}

#[derive(Default)]
pub struct Assignments {
    pub variables: Vec<Instance<VariableId>>,
    pub labels: Vec<Instance<LabelId>>,
    /// The index in `variables` and the fragment of each part.
    pub parts: Vec<(u32, Option<Fragment>)>,
    /// The rank of the last block in the scope of each part.
    pub last_ranks: Vec<u32>,
    /// The parts of each variable.
    pub siblings: Vec<SmallVec<[Part; 4]>>,
    /// Whether some variable has too many fragments or joins, so that it is left unassigned.
    pub is_partial: bool,
    bindings: Vec<Binding>,
    /// Each action, with the index in its block of the instruction that it comes before.
    actions: Vec<(usize, Action)>,
    extents: SecondaryMap<Block, Range<usize>>,
}

impl Assignments {
    pub fn actions(&self, block: Block) -> &[(usize, Action)] {
        &self.actions[self.extents[block].clone()]
    }

    pub fn binding(&self, id: BindingId) -> &Binding {
        &self.bindings[id.get() as usize - 1]
    }

    pub fn add_binding(&mut self, binding: Binding) -> BindingId {
        self.bindings.push(binding);
        BindingId::MIN.saturating_add(self.bindings.len() as u32 - 1)
    }

    /// A part, as the history calculator knows it.
    pub fn piece(&self, part: Part) -> (u32, Option<varloc_history::Fragment>) {
        let (variable, fragment) = self.parts[part as usize];
        let convert = |Fragment { offset, size }| varloc_history::Fragment { offset, size };
        (variable, fragment.map(convert))
    }

    /// How many parts are out of scope for good, by the block of this rank.
    pub fn parts_over_by(&self, rank: u32) -> Part {
        self.last_ranks.partition_point(|&last| last < rank) as Part
    }

    fn sort_parts(&mut self, scopes: &Scopes<'_>, cfg: &Cfg) {
        let mut first_ranks = vec![0; self.variables.len()];
        for &block in cfg.order().iter().rev() {
            for &(_, action) in self.actions(block) {
                if let Action::Assign(part, _) = action {
                    first_ranks[self.parts[part as usize].0 as usize] = cfg.rank(block);
                }
            }
        }
        let last_rank = |&(variable, _): &(u32, _)| {
            scopes.last_rank(self.variables[variable as usize], first_ranks[variable as usize])
        };
        let mut order: Vec<(u32, usize)> = self.parts.iter().map(last_rank).zip(0..).collect();
        order.sort_unstable();
        let mut renumbered = vec![0; order.len()];
        (0..).zip(&order).for_each(|(new, &(_, old))| renumbered[old] = new);
        (self.last_ranks, self.parts) =
            order.iter().map(|&(last, old)| (last, self.parts[old])).unzip();
        let assigned = self.actions.iter_mut().filter_map(|(_, action)| match action {
            Action::Assign(part, _) => Some(part),
            Action::Label(_) | Action::Stop => None,
        });
        assigned
            .chain(self.siblings.iter_mut().flatten())
            .for_each(|part| *part = renumbered[*part as usize]);
    }

    /// The other parts that an assignment to `part` ends.
    pub fn overlapping(&self, part: Part) -> impl Iterator<Item = Part> {
        let (variable, own) = self.parts[part as usize];
        let end = |fragment: Fragment| u64::from(fragment.offset) + u64::from(fragment.size);
        self.siblings[variable as usize].iter().copied().filter(move |&other| {
            let both = own.zip(self.parts[other as usize].1);
            other != part
                && both.is_none_or(|(a, b)| u64::from(a.offset.max(b.offset)) < end(a).min(end(b)))
        })
    }
}

struct Reader<'a, 'b> {
    source: &'a Program,
    names: &'a mut Names<'b>,
    read: Assignments,
    variable_numbers: FxHashMap<Instance<VariableId>, u32>,
    label_numbers: FxHashMap<Instance<LabelId>, u32>,
    /// The first binding that starts with each name, and all the others.
    first_bindings: SecondaryMap<Name, Option<BindingId>>,
    other_bindings: FxHashMap<Binding, BindingId>,
    /// For each part: its home, if all its records declare one and the same that never moves.
    homes: Vec<Option<BindingId>>,
    /// Whether an undefined value means that the variable has none yet. LLVM's means that it is lost.
    may_be_uninitialised: bool,
}

/// Reads the records that are wanted. Each keeps its place among the `stops`, wherever those are.
pub fn read<Op>(
    source: &Program,
    function: &Function<Op>,
    cfg: &Cfg,
    names: &mut Names<'_>,
    stops: &Stops,
    is_wanted: impl Fn(&Record) -> bool,
) -> Assignments {
    let records: usize = function.blocks.values().map(|block| block.records.len()).sum();
    let read = Assignments {
        bindings: Vec::with_capacity(records / 2),
        actions: Vec::with_capacity(records + records / 8),
        extents: function.block_map(),
        ..Assignments::default()
    };
    let mut reader = Reader {
        source,
        first_bindings: sized_map(names.entries.len() + records / 2),
        names,
        read,
        variable_numbers: FxHashMap::with_capacity_and_hasher(records / 3, FxBuildHasher),
        label_numbers: FxHashMap::default(),
        other_bindings: FxHashMap::default(),
        homes: Vec::new(),
        may_be_uninitialised: function.has(Attribute::HasStatements),
    };
    for &block in &function.layout {
        let start = reader.read.actions.len();
        let (mut stops, mut earliest) = (stops.of(block).iter().peekable(), 0);
        for ((index, record), ordinal) in function.blocks[block].placed_records().zip(0..) {
            if let Some(stop) = stops.next_if(|stop| stop.statement.record == ordinal) {
                reader.read.actions.push((stop.index, Action::Stop));
                earliest = stop.index;
            }
            let index = stops.peek().map_or(index, |next| index.min(next.index)).max(earliest);
            match &record.kind {
                _ if !is_wanted(record) => {}
                RecordKind::Assign(assignment) => reader.assignment(index, assignment, false),
                RecordKind::Declare(assignment) => reader.assignment(index, assignment, true),
                RecordKind::Statement(_) | RecordKind::Resume(_) => {}
                RecordKind::Label(label) => {
                    let number = number(&mut reader.label_numbers, &mut reader.read.labels, *label);
                    reader.read.actions.push((index, Action::Label(number)));
                }
            }
        }
        reader.read.extents[block] = start..reader.read.actions.len();
    }

    // A jump may pass over a declaration, so a fixed home holds from the function's start.
    let Reader { mut read, homes, .. } = reader;
    let (entry, start) = (function.entry(), read.actions.len());
    for (part, home) in (0..).zip(homes) {
        if home.is_some() && read.overlapping(part).next().is_none() {
            read.actions.push((0, Action::Assign(part, home)));
        }
    }
    read.actions.extend_from_within(read.extents[entry].clone());
    read.extents[entry] = start..read.actions.len();
    for (_, action) in read.actions.iter_mut().filter(|_| read.is_partial) {
        if let Action::Assign(part, binding) = action
            && read.siblings[read.parts[*part as usize].0 as usize].len() > MAX_FRAGMENTS
        {
            *binding = None;
        }
    }
    if !read.parts.is_empty() {
        read.sort_parts(&Scopes::new(source, function, cfg), cfg);
    }
    read
}

/// The index of `item` in `list`, to which it is added if it is new.
fn number<T: Copy + Eq + std::hash::Hash>(
    numbers: &mut FxHashMap<T, u32>,
    list: &mut Vec<T>,
    item: T,
) -> u32 {
    *numbers.entry(item).or_insert_with(|| {
        list.push(item);
        list.len() as u32 - 1
    })
}

impl Reader<'_, '_> {
    fn assignment(&mut self, index: usize, assignment: &Assignment, is_declaration: bool) {
        let variable =
            number(&mut self.variable_numbers, &mut self.read.variables, assignment.variable);
        self.read.siblings.resize_with(self.read.variables.len(), SmallVec::new);
        if let Some(Description { expression, operands }) = &assignment.description
            && *expression == Expression::VALUE
            && let Some(limbs) = self.names.values.parts(self.names.representative(operands[0]))
        {
            return self.assign_limbs(index, variable, assignment, operands[0], limbs);
        }
        let description = assignment.description.as_ref();
        let binding = description.and_then(|Description { expression, operands }| {
            let values = self.names.values;
            self.bind(expression, operands.iter().map(|&value| (value, values.ty(value).bits())))
        });
        let is_local = self.source.variables[assignment.variable.id].argument.is_none();
        let is_fixed = |&id: &BindingId| {
            self.read
                .binding(id)
                .operands
                .iter()
                .all(|&(name, _)| self.names.immediate(name).is_some())
        };
        let home = binding.filter(|id| is_declaration && is_local && is_fixed(id));
        self.assign(index, variable, assignment.fragment, binding, home);
    }

    /// Assigns a value that legalising split, a fragment for each limb.
    fn assign_limbs(
        &mut self,
        index: usize,
        variable: u32,
        assignment: &Assignment,
        whole: Value,
        limbs: &[Value],
    ) {
        let source = self.source;
        let bits = self.names.values.ty(whole).bits();
        let covered = assignment.fragment.unwrap_or_else(|| {
            let size =
                source.variables[assignment.variable.id].ty.and_then(|ty| source.size_in_bits(ty));
            Fragment { offset: 0, size: size.and_then(|size| size.try_into().ok()).unwrap_or(bits) }
        });
        self.assign(index, variable, assignment.fragment, None, None);
        for (start, &limb) in (0..covered.size).step_by(64).zip(limbs) {
            let Some(offset) = covered.offset.checked_add(start) else { break };
            let fragment = Fragment { offset, size: (covered.size - start).min(64) };
            let binding =
                self.bind(&Expression::VALUE, [(limb, (bits - start).min(fragment.size))]);
            self.assign(index, variable, Some(fragment), binding, None);
        }
    }

    fn bind(
        &mut self,
        expression: &Expression,
        operands: impl IntoIterator<Item = (Value, u32)>,
    ) -> Option<BindingId> {
        let mut binding = Binding { expression: expression.clone(), operands: smallvec![] };
        for (value, bits) in operands {
            let name = self.names.intern(value);
            if self.names.immediate(name) == Some(Immediate::Undefined)
                && !self.may_be_uninitialised
            {
                return None;
            }
            binding.operands.push((name, bits));
        }
        // Most names have only one binding, which is then found without hashing.
        if let Some(&(name, _)) = binding.operands.first() {
            match self.first_bindings[name] {
                None => {
                    return Some(*self.first_bindings[name].insert(self.read.add_binding(binding)));
                }
                Some(first) if *self.read.binding(first) == binding => return Some(first),
                Some(_) => {}
            }
        }
        let known = self.other_bindings.entry(binding);
        Some(*known.or_insert_with_key(|binding| self.read.add_binding(binding.clone())))
    }

    fn assign(
        &mut self,
        index: usize,
        variable: u32,
        fragment: Option<Fragment>,
        binding: Option<BindingId>,
        home: Option<BindingId>,
    ) {
        let Assignments { parts, siblings, actions, is_partial, .. } = &mut self.read;
        let siblings = &mut siblings[variable as usize];
        if siblings.len() > MAX_FRAGMENTS {
            *is_partial = true;
            return;
        }
        let part = siblings
            .iter()
            .copied()
            .find(|&part| parts[part as usize].1 == fragment)
            .unwrap_or_else(|| {
                siblings.push(parts.len() as Part);
                parts.push((variable, fragment));
                self.homes.push(home);
                parts.len() as Part - 1
            });
        self.homes[part as usize].take_if(|&mut known| Some(known) != home);
        actions.push((index, Action::Assign(part, binding)));
    }
}
