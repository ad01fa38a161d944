//! Lowers the body of one function to generic MIR, in one pass over its instructions.
//!
//! Pointers become integers, and an aggregate becomes one value for each member. Only phis wait
//! for the end. What takes a look at the whole function is left to passes on MIR.

mod aggregate;
mod arithmetic;
mod arrivals;
mod assembly;
mod atomic;
mod bfloat;
mod call;
mod cast;
mod context;
mod control;
mod exceptions;
mod expectations;
mod facts;
mod freeze;
mod intrinsic;
mod locals;
mod memory;
mod operand;
mod record;
mod references;
mod requests;
mod vector;

use smallvec::SmallVec;
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Builder, Function, Op};
use varloc_mir::ir::{
    Block, BlockData, Clause, ExceptionTable, Module, Position, Provenance, RecordKind, Value,
};

use super::addresses::Input;
use super::fold::Folder;
use super::function_attributes::{FramePointer, FunctionAttributes, Summaries};
use super::layout::Layouts;
use super::prototype::Prototype;
use super::signatures;
use crate::error::{Fault, Pos, Result};
use crate::model::{self, AttributeSet, Body, Instruction, Ty};
pub use assembly::assembly_text;
pub use atomic::{WIDE_EXCHANGE, declare_outlined_atomics};
pub use context::{Callee, Context, FunctionDefinition};
pub use exceptions::declare_wasm_runtime;
pub use intrinsic::{EMSCRIPTEN_RETURN_ADDRESS, Intrinsic, declare_library};
use locals::Locals;
pub use requests::{instruments, optimised_unit, routine_name};

/// The values of MIR for one of LLVM's: one for each scalar or vector that it is made of.
type Members = SmallVec<[Value; 4]>;

/// One value of LLVM's.
#[derive(Clone)]
struct Typed {
    ty: Ty,
    members: Members,
}

impl Typed {
    #[inline(always)]
    fn void() -> Self {
        Typed { ty: Ty::Void, members: Members::new() }
    }

    #[inline(always)]
    fn single(ty: Ty, value: Value) -> Self {
        Typed { ty, members: Members::from_buf_and_len([value; 4], 1) }
    }
}

struct Lowering<'a, 'f> {
    input: Input<'a>,
    body: &'a Body<'a>,
    definition: &'a FunctionDefinition,
    types: Layouts<'a>,
    context: &'a Context,
    /// Those of the sets of attributes that the body adds to its module's.
    summaries: &'a Summaries,
    b: Builder<'f>,
    locals: Locals,
    flow: control::Flow<'a>,
    handlers: exceptions::Handlers,
    promises: facts::Promises,
    links: Vec<record::PendingLink>,
    /// Whether a `tail` call may become a jump.
    allows_tail_calls: bool,
    /// The first of the blocks that the present block of the IR has become.
    head: Block,
    /// Where the present instruction is in the input.
    pos: Pos,
    /// The place of the present instruction in source order. Between instructions, that of the last.
    position: Position,
    frame_bytes: u64,
    /// The least size of an array that counts as a buffer.
    buffer_bytes: u64,
    /// The operands of `freeze`.
    frozen: Vec<Value>,
}

/// Decodes one function of `module`, and lowers it.
pub fn function(
    input: Input,
    definition: &FunctionDefinition,
    context: &Context,
    module: &Module,
) -> Result<Function> {
    let (global, table) =
        (&input.module.globals[definition.global], &input.module.tables.attributes);
    let heading = global.as_function().and_then(|function| function.definition);
    let (Some(heading), Callee::Function(prototype)) =
        (heading, &context.callees[definition.global])
    else {
        unreachable!("only functions with bodies have definitions");
    };
    let attributes = context.summaries.get(prototype.attributes, table)?;
    let body = input.decoder.body(input.module, definition.global)?;
    let types = Layouts::new(&body.tables.types, context.target, &context.layouts)?;
    let mut function =
        Function::new(definition.symbol, signatures::of_function(prototype, attributes, &types)?);
    (function.line, function.subprogram) = (heading.line, heading.subprogram);
    function.attributes.clone_from(&definition.attributes);
    function.instruments.clone_from(&definition.instruments);
    function.values.reserve(body.operands.len());
    function.facts.reserve(body.attachments.len() + body.instructions.len() / 4);
    function.blocks.reserve(body.blocks.len());
    function.layout.reserve(body.blocks.len());
    let entry = function.new_block();
    let mut lowering = Lowering {
        input,
        body: &body,
        definition,
        types,
        context,
        summaries: &Summaries::new(table.set_count()..body.tables.attributes.set_count()),
        b: Builder::new(module, &mut function, entry),
        locals: Locals::new(&body, entry),
        flow: control::Flow::default(),
        handlers: exceptions::Handlers::default(),
        promises: facts::Promises::new(entry),
        links: Vec::new(),
        allows_tail_calls: !attributes.has_no_tail_calls,
        head: entry,
        pos: global.pos,
        position: Position::MIN,
        frame_bytes: 0,
        buffer_bytes: attributes.buffer_bytes.unwrap_or(requests::BUFFER_BYTES),
        frozen: Vec::new(),
    };
    if let Some(personality) = heading.personality {
        let routine = lowering.folder().symbol(personality, global.pos)?;
        lowering.b.function.exceptions = routine.map(|routine| ExceptionTable::new(routine).into());
    }
    lowering.parameters(prototype)?;
    lowering.blocks()?;
    lowering.finish(prototype)?;
    references::settle(module, &mut function, global.pos)?;
    requests::note_stale_memory(&mut function, &module.source, context);
    function.frame.keeps_pointer = attributes.frame_pointer == FramePointer::Always;
    function.frame.is_probed = attributes.probes_stack;
    function.frame.reserved = definition.features.reserved;
    if attributes.is_naked {
        assembly::strip_naked(&mut function, global.pos)?;
    }
    Ok(function)
}

impl<'a> Lowering<'a, '_> {
    #[inline]
    fn folder(&self) -> Folder<'_, 'a> {
        let Lowering { body, types, context, input, .. } = self;
        Folder {
            constants: &body.tables.constants,
            types,
            addresses: &context.addresses,
            input: *input,
        }
    }

    /// What the attributes of a function or a call ask for.
    fn function_attributes(&self, set: AttributeSet) -> Result<&'a FunctionAttributes> {
        let summaries =
            if self.summaries.covers(set) { self.summaries } else { &self.context.summaries };
        summaries.get(set, &self.body.tables.attributes)
    }

    fn parameters(&mut self, prototype: &Prototype) -> Result<()> {
        self.b.from.position = Some(self.position);
        let Function { signature, values, blocks, .. } = &mut *self.b.function;
        let passed: Members = signature.params.iter().map(|param| values.fresh(param.ty)).collect();
        blocks[self.head].params = passed.iter().map(|&value| value.into()).collect();
        let mut passed = passed.into_iter();
        for formal in &prototype.parameters {
            let members: Members =
                passed.by_ref().take(self.types.value_count(formal.ty)).collect();
            self.locals.define(&members, self.b.function);
        }
        Ok(())
    }

    fn blocks(&mut self) -> Result<()> {
        let body = self.body;
        let (mut records, mut attachments) = (&body.records[..], &body.attachments[..]);
        for (id, block) in &body.blocks {
            self.open_block(id);
            for id in block.instruction_ids() {
                while let [record, rest @ ..] = records
                    && record.before == id
                {
                    self.record(record)?;
                    records = rest;
                }
                let instruction = &body.instructions[id];
                let at_site = |fault: Fault| fault.at_site(instruction.site.expand());
                self.statement(instruction).map_err(at_site)?;
                while let [(owner, attachment), rest @ ..] = attachments
                    && *owner == id
                {
                    self.attachment(attachment).map_err(at_site)?;
                    attachments = rest;
                }
                self.state_facts(instruction);
            }
        }
        Ok(())
    }

    #[inline]
    fn statement(&mut self, instruction: &Instruction) -> Result<()> {
        (self.pos, self.position) = (instruction.pos, self.position.saturating_add(1));
        self.b.from = Provenance { site: instruction.site, position: Some(self.position) };
        self.promises.facts.flags = facts::flags(instruction.flags);
        self.start_own_code();
        // The result is used where it lies, since copying what has just been written stalls.
        let outcome = self.instruction(instruction);
        let result = outcome.as_ref().map_err(Fault::clone)?;
        if instruction.ty != Ty::Void {
            self.locals.define(&result.members, self.b.function);
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<Typed> {
        use model::Op as Llvm;
        let &Instruction { op, flags, ty, operands, .. } = instruction;
        let operands = self.body.operands(operands);
        match op {
            Llvm::Binary(op) => self.binary(op, operands),
            Llvm::Float(op) => self.float(op, operands),
            Llvm::Negate => self.negate(&operands[0]),
            Llvm::Compare(predicate) => self.compare(predicate, ty, operands),
            Llvm::FloatCompare(predicate) => self.float_compare(predicate, ty, operands),
            Llvm::Select => self.select(operands),
            Llvm::Freeze => self.freeze(&operands[0]),
            Llvm::Cast(op, _) => self.cast(op, ty, &operands[0]),
            Llvm::Alloca { ty, align } => self.allocate(ty, operands.first(), align),
            Llvm::Load { align, atomicity, .. } => {
                self.load(ty, &operands[0], align, atomicity, flags)
            }
            Llvm::Store { align, atomicity } => self.store(operands, align, atomicity, flags),
            Llvm::GetElementPtr { source } => self.element_address(source, ty, operands, flags),
            Llvm::AtomicRmw { op, align, atomicity } => {
                self.atomic_update(op, operands, align, atomicity)
            }
            Llvm::CmpXchg { align, success, failure } => {
                self.compare_exchange(ty, operands, align, success, failure)
            }
            Llvm::Fence(atomicity) => self.fence(atomicity),
            Llvm::VaArg(_) => self.variable_argument(ty, &operands[0]),
            Llvm::ExtractValue => self.extract_value(ty, operands),
            Llvm::InsertValue => self.insert_value(operands),
            Llvm::ExtractElement => self.extract_element(ty, operands),
            Llvm::InsertElement => self.insert_element(operands),
            Llvm::ShuffleVector => self.shuffle(ty, operands),
            Llvm::Phi(_) => Ok(self.phi(ty, operands)),
            Llvm::Call(call) => self.call(&self.body.calls[call], operands),
            Llvm::Return => self.ret(operands.first()),
            Llvm::Jump => self.jump(&operands[0]),
            Llvm::Branch => self.branch(operands),
            Llvm::Switch => self.switch(operands),
            Llvm::IndirectBranch => self.indirect_branch(operands),
            Llvm::Unreachable => self.terminate(Op::Unreachable, &[], []),
            Llvm::LandingPad { is_cleanup, .. } => {
                self.landing_pad(ty, operands, is_cleanup.then_some(Clause::Cleanup))
            }
            Llvm::Resume => self.resume(&operands[0]),
            Llvm::CatchSwitch { has_unwind } => {
                let (parent_and_handlers, unwind) =
                    operands.split_at(operands.len() - usize::from(has_unwind));
                self.catch_switch(parent_and_handlers, unwind.first())
            }
            Llvm::CatchPad => self.catch_pad(operands),
            Llvm::CatchReturn => self.token(&operands[0]).and_then(|_| self.jump(&operands[1])),
            Llvm::CleanupPad => self.cleanup_pad(operands),
            Llvm::CleanupReturn => self.cleanup_return(operands),
        }
    }

    fn finish(mut self, prototype: &Prototype) -> Result<()> {
        self.connect_phis()?;
        self.settle_pads()?;
        self.add_links();
        self.restore_arrivals(prototype);
        let function = self.b.function;
        let cfg = Cfg::new(function);
        if cfg.order().len() < function.layout.len() {
            for block in function.layout.extract_if(.., |block| !cfg.is_reachable(*block)) {
                function.blocks[block] = BlockData::default();
            }
        }
        if self.locals.has_stand_ins {
            freeze::settle_stand_ins(&mut function.values, &self.frozen);
            function.apply_replacements();
            resolve_records(function);
        }
        freeze::settle_sources(function, &self.frozen);
        // `freeze` has become its operand, so nothing may make that poison.
        if !self.frozen.is_empty() {
            function.facts.forget_flags();
        }
        Ok(())
    }

    /// A fault with the present instruction as a whole.
    #[cold]
    fn malformed(&self, message: impl Into<String>) -> Fault {
        Fault::malformed(self.pos, message)
    }

    #[cold]
    fn unsupported(&self, construct: impl Into<String>) -> Fault {
        Fault::unsupported(self.pos, construct)
    }
}

/// Takes stand-ins out of the records, so that nothing names them any more.
fn resolve_records(function: &mut Function) {
    for record in function.blocks.values_mut().flat_map(|block| &mut block.records) {
        if let RecordKind::Assign(assignment) | RecordKind::Declare(assignment) = &mut record.kind {
            let operands = assignment.description.iter_mut().flat_map(|known| &mut known.operands);
            operands.for_each(|value| *value = function.values.resolve(*value));
        }
    }
}
