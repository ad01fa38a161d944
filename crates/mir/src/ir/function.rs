//! Functions, their blocks and the edges between them.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};
use varloc_source::ScopeId;

use super::{
    Assembly, AssemblyId, Attribute, ExceptionTable, FactTable, Frame, Inst, Instrument, Opcode,
    Operand, Record, Signature, SignatureId, Symbol, Value, Values, sized_map,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// A constant that is too wide to be a field of an operation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Literal(u32);
entity_impl!(Literal, "literal");

#[derive(Clone, Debug)]
pub struct BlockData<Op> {
    /// The entry block's are the function's parameters.
    pub params: Vec<Operand>,
    pub insts: Vec<Inst<Op>>,
    /// Where the terminator may go. Its operation says which edge is which.
    pub edges: SmallVec<[Edge; 2]>,
    /// In the order that they take effect.
    pub records: Vec<Record>,
    /// Whether it is expected to run seldom. This is a hint, which a pass may drop.
    pub is_cold: bool,
}

impl<Op> Default for BlockData<Op> {
    fn default() -> Self {
        let (params, insts, edges, records) = Default::default();
        BlockData { params, insts, edges, records, is_cold: false }
    }
}

impl<Op> BlockData<Op> {
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator {
        self.edges.iter().map(|edge| edge.target)
    }

    pub fn param_values(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator {
        self.params.iter().map(|param| param.value)
    }

    /// The parameters, then the results of the instructions.
    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        self.param_values().chain(self.insts.iter().flat_map(Inst::result_values))
    }

    /// Each record, with the index of the instruction before which it takes effect.
    pub fn placed_records(&self) -> impl Iterator<Item = (usize, &Record)> {
        let (mut index, mut scanned) = (0, 0);
        self.records.iter().map(move |record| {
            while let Some(inst) = self.insts.get(scanned) {
                match inst.from.position {
                    Some(position) if position.get() > record.after => break,
                    Some(_) => index = scanned + 1,
                    None => {}
                }
                scanned += 1;
            }
            (index, record)
        })
    }
}

impl<Op: Opcode> BlockData<Op> {
    /// The index of the edge that an exception takes.
    pub fn unwind_edge(&self) -> Option<usize> {
        self.insts.last()?.op.unwind_edge().filter(|&index| index < self.edges.len())
    }

    /// The pad that the block unwinds to.
    pub fn pad(&self) -> Option<Block> {
        self.unwind_edge().map(|index| self.edges[index].target)
    }

    pub fn is_pad(&self) -> bool {
        let mut opening = self.insts.iter().skip_while(|it| it.op.is_marker() && !it.op.is_pad());
        opening.next().is_some_and(|first| first.op.is_pad())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: Block,
    /// One for each parameter of the target.
    pub args: SmallVec<[Value; 4]>,
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Edge { target, args: smallvec![] }
    }
}

#[derive(Clone, Debug)]
pub struct Function<Op> {
    pub symbol: Symbol,
    /// The line of the input file that the function starts on, for error messages.
    pub line: u32,
    pub signature: Signature,
    pub subprogram: Option<ScopeId>,
    pub attributes: Vec<Attribute>,
    /// The calls that `instrument` has yet to add.
    pub instruments: Vec<Instrument>,
    /// Whether following some variable took too long, for which a warning is due.
    pub has_untracked_variables: bool,
    /// The blocks that exist, in the order of their code. No edge leads to the first, the entry.
    pub layout: Vec<Block>,
    pub blocks: PrimaryMap<Block, BlockData<Op>>,
    pub values: Values,
    pub facts: FactTable<Op>,
    pub frame: Frame,
    pub signatures: PrimaryMap<SignatureId, Signature>,
    pub assemblies: PrimaryMap<AssemblyId, Assembly>,
    /// The bits of the constants that its machine code loads.
    pub literals: PrimaryMap<Literal, u128>,
    /// Present if it has a personality routine.
    pub exceptions: Option<Box<ExceptionTable>>,
}

impl<Op> Function<Op> {
    /// A function with no blocks yet.
    pub fn new(symbol: Symbol, signature: Signature) -> Self {
        Function {
            symbol,
            line: 0,
            signature,
            subprogram: None,
            attributes: Vec::new(),
            instruments: Vec::new(),
            has_untracked_variables: false,
            layout: Vec::new(),
            blocks: PrimaryMap::new(),
            values: Values::default(),
            facts: FactTable::default(),
            frame: Frame::default(),
            signatures: PrimaryMap::new(),
            assemblies: PrimaryMap::new(),
            literals: PrimaryMap::new(),
            exceptions: None,
        }
    }

    pub fn has(&self, attribute: Attribute) -> bool {
        self.attributes.contains(&attribute)
    }

    pub fn add_attribute(&mut self, attribute: Attribute) {
        if !self.has(attribute) {
            self.attributes.push(attribute);
        }
    }

    /// Removes an attribute, and says whether the function had it.
    pub fn take_attribute(&mut self, attribute: Attribute) -> bool {
        self.attributes.extract_if(.., |own| *own == attribute).count() > 0
    }

    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    /// A new, empty block, which is not in the layout yet.
    pub fn new_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Every instruction, in layout order.
    pub fn insts(&self) -> impl Iterator<Item = &Inst<Op>> {
        self.layout.iter().flat_map(|&block| &self.blocks[block].insts)
    }

    /// A map with room for all the blocks so far.
    pub fn block_map<T: Clone + Default>(&self) -> SecondaryMap<Block, T> {
        sized_map(self.blocks.len())
    }

    /// A map with room for all the values so far.
    pub fn value_map<T: Clone + Default>(&self) -> SecondaryMap<Value, T> {
        sized_map(self.values.count())
    }

    pub fn inst_count(&self) -> usize {
        self.layout.iter().map(|&block| self.blocks[block].insts.len()).sum()
    }

    /// Each block's index in the layout.
    pub fn layout_indices(&self) -> SecondaryMap<Block, u32> {
        let mut indices = self.block_map();
        (0..).zip(&self.layout).for_each(|(index, &block)| indices[block] = index);
        indices
    }

    /// Visits each argument of an instruction or an edge.
    pub fn for_each_use(&self, mut visit: impl FnMut(Value)) {
        for &block in &self.layout {
            let block = &self.blocks[block];
            for inst in &block.insts {
                inst.args().iter().filter_map(|arg| arg.name()).for_each(&mut visit);
            }
            block.edges.iter().for_each(|edge| edge.args.iter().copied().for_each(&mut visit));
        }
    }

    /// How many arguments of instructions and edges name each value.
    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut counts = self.value_map();
        self.for_each_use(|value| counts[value] += 1);
        counts
    }

    /// Makes the code use the [replacement](Values::replace) of each value that has one.
    pub fn apply_replacements(&mut self) {
        for &block in &self.layout {
            let block = &mut self.blocks[block];
            for inst in &mut block.insts {
                for arg in inst.equal_args_mut().iter_mut().filter(|arg| arg.name().is_some()) {
                    arg.value = self.values.resolve(arg.value);
                }
            }
            for edge in &mut block.edges {
                edge.args.iter_mut().for_each(|arg| *arg = self.values.resolve(*arg));
            }
        }
    }

    /// Parts the function from its instructions, so that selection can read those while it fills
    /// the same blocks with another set's.
    pub fn take_insts<New>(self) -> (Function<New>, PrimaryMap<Block, Vec<Inst<Op>>>) {
        let mut blocks = PrimaryMap::with_capacity(self.blocks.len());
        let mut code = PrimaryMap::with_capacity(self.blocks.len());
        for (_, BlockData { params, insts, edges, records, is_cold }) in self.blocks {
            blocks.push(BlockData { params, insts: Vec::new(), edges, records, is_cold });
            code.push(insts);
        }
        let function = Function {
            symbol: self.symbol,
            line: self.line,
            signature: self.signature,
            subprogram: self.subprogram,
            attributes: self.attributes,
            instruments: self.instruments,
            has_untracked_variables: self.has_untracked_variables,
            layout: self.layout,
            blocks,
            values: self.values,
            facts: FactTable::default(),
            frame: self.frame,
            signatures: self.signatures,
            assemblies: self.assemblies,
            literals: self.literals,
            exceptions: self.exceptions,
        };
        (function, code)
    }
}
