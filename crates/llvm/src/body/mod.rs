//! Lowers the text of one function to generic MIR, in one pass.
//!
//! Each instruction is checked and lowered as it is read. Pointers become integers, and aggregates
//! and vectors become lists of scalars. Only phis, dominance and `#dbg_assign` wait for the end.

mod arithmetic;
mod assembly;
mod assignments;
mod atomic;
mod call;
mod cast;
mod complaints;
mod control;
mod exceptions;
mod freeze;
mod instruments;
mod intrinsic;
mod locals;
mod memory;
mod operand;
mod protector;
mod record;
mod stale;
mod vector;
mod words;

use smallvec::SmallVec;
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Builder, Function, Op};
use varloc_mir::ir::{
    Block, BlockData, ExceptionTable, Module, Position, Provenance, RecordKind, Value,
};
use varloc_source::SiteId;

use crate::error::{Fault, Result, quoted};
use crate::model::metadata::{Kind, Reference};
use crate::module::{Body, Context};
use crate::syntax::function_attributes::FramePointer;
use crate::syntax::prototype::Prototype;
use crate::syntax::types::{Ty, Types};
use crate::syntax::{Cursor, Name, constant};
use crate::tables::METADATA_KINDS;
use crate::{Lowered, abi};
pub use atomic::WIDE_EXCHANGE;
pub use exceptions::declare_wasm_runtime;
pub use instruments::{declare_instruments, routine_name};
pub use intrinsic::{Intrinsic, declare_library};
use locals::Locals;
use protector::Protector;
pub use protector::declare_protector;

type Scalars = SmallVec<[Value; 4]>;

/// One value of LLVM's.
#[derive(Clone)]
struct Typed {
    ty: Ty,
    scalars: Scalars,
}

impl Typed {
    #[inline(always)]
    fn void() -> Self {
        Typed { ty: Ty::Void, scalars: Scalars::new() }
    }

    #[inline(always)]
    fn scalar(ty: Ty, value: Value) -> Self {
        Typed { ty, scalars: Scalars::from_buf_and_len([value; 4], 1) }
    }
}

struct Lowering<'a, 'f> {
    text: Cursor<'a>,
    types: Types<'a>,
    context: &'a Context<'a>,
    b: Builder<'f>,
    locals: Locals<'a>,
    flow: control::Flow<'a>,
    handlers: exceptions::Handlers,
    homes: assignments::Evidence,
    memory_uses: stale::Evidence,
    words: words::Words,
    name: &'a Name<'a>,
    result: Ty,
    /// Where the result goes, if it is [demoted](abi::is_demoted).
    result_address: Option<Value>,
    /// Whether a `tail` call may become a jump, and whether a `musttail` call may.
    allows_tail_calls: bool,
    has_tail_call_instruction: bool,
    complaints: Vec<complaints::Complaint<'a>>,
    /// The first of the blocks that the present block of the IR has become.
    head: Block,
    /// The offset of the present instruction.
    start: usize,
    /// The position of the present instruction or, between instructions, of the last.
    position: Position,
    frame_bytes: u64,
    protector: Protector,
    /// The operands of `freeze`.
    frozen: Vec<Value>,
}

pub fn lower<'a>(
    body: &'a Body<'a>,
    module: &Module,
    types: &'a Types<'a>,
    context: &'a Context<'a>,
) -> Result<Lowered> {
    let (mut text, mut types) = (body.text, Types::extending(types));
    let prototype = Prototype::parse(&mut text, &mut types, context)?;
    let mut function = Function::new(body.symbol, abi::signature(&prototype, &types)?);
    (function.line, function.subprogram) = (body.line, prototype.subprogram);
    function.attributes.clone_from(&body.attributes);
    function.exceptions = prototype.personality.map(|routine| ExceptionTable::new(routine).into());
    let entry = function.new_block();
    let mut lowering = Lowering {
        text,
        types,
        context,
        b: Builder::new(module, &mut function, entry),
        locals: Locals::new(text.rest().len()),
        flow: control::Flow::default(),
        handlers: exceptions::Handlers::new(body.features.has_wasm_exceptions),
        homes: assignments::Evidence::default(),
        memory_uses: stale::Evidence::new(&prototype.attributes),
        words: words::Words::default(),
        name: &body.name,
        result: prototype.result.ty,
        result_address: None,
        allows_tail_calls: !prototype.attributes.has_no_tail_calls,
        has_tail_call_instruction: !body.features.forbids_tail_calls,
        complaints: Vec::new(),
        head: entry,
        start: text.offset(),
        position: Position::MIN,
        frame_bytes: 0,
        protector: Protector::new(&prototype.attributes),
        frozen: Vec::new(),
    };
    lowering.parameters(&prototype)?;
    lowering.blocks()?;
    let protector = lowering.protector;
    let warnings = lowering.finish()?;
    instruments::add(&mut function, module, &prototype.attributes);
    protector.apply(&mut function, module);
    function.frame.keeps_pointer = match prototype.attributes.frame_pointer {
        FramePointer::Optional => false,
        FramePointer::UnlessLeaf => function.insts().any(|inst| matches!(inst.op, Op::Call { .. })),
        FramePointer::Always => true,
    };
    function.frame.is_probed = prototype.attributes.probes_stack;
    if prototype.attributes.is_naked {
        assembly::strip_naked(&mut function, module.architecture)
            .map_err(|construct| body.text.unsupported(construct))?;
    }
    Ok(Lowered { function, warnings })
}

impl<'a> Lowering<'a, '_> {
    fn parameters(&mut self, prototype: &Prototype<'a>) -> Result<()> {
        self.b.from.position = Some(self.position);
        let Function { signature, values, blocks, .. } = &mut *self.b.function;
        let passed: Scalars = signature.params.iter().map(|param| values.fresh(param.ty)).collect();
        blocks[self.head].params = passed.iter().map(|&value| value.into()).collect();
        let mut passed = passed.into_iter();
        if abi::is_demoted(&self.types, self.result) {
            self.result_address = passed.next();
        }
        if self.context.has_simd && !prototype.is_private() {
            let mut formals = prototype.parameters.iter().chain([&prototype.result]);
            formals.try_for_each(|it| abi::check_without_simd(&self.types, it.ty, it.offset))?;
        }
        for formal in &prototype.parameters {
            self.start = formal.offset;
            let value = self.receive(formal.ty, &mut passed);
            self.memory_uses.parameter(&value.scalars, &formal.attributes);
            self.define(formal.name.clone(), &value)?;
        }
        Ok(())
    }

    #[inline]
    fn define(&mut self, name: Option<Name<'a>>, value: &Typed) -> Result<()> {
        let id = self.locals.define(name, value.ty, self.start, &self.types)?;
        self.locals.bind(id, &value.scalars, self.b.block, self.b.function);
        Ok(())
    }

    fn blocks(&mut self) -> Result<()> {
        self.text.expect(b'{')?;
        loop {
            self.open_block()?;
            while self.flow.is_open {
                match self.text.peek() {
                    b'#' => self.record()?,
                    _ => self.statement()?,
                }
            }
            while self.text.eat_word("uselistorder") {
                self.text.skip_statement()?;
            }
            if self.text.eat(b'}') {
                return self.text.expect_end();
            }
        }
    }

    fn statement(&mut self) -> Result<()> {
        self.start = self.text.offset();
        let mut name = None;
        if self.text.peek() == b'%' {
            name = Some(match self.text.eat_numbered("%") {
                Some(number) => Name::Number(number),
                None => self.text.name(b'%')?,
            });
            self.text.expect(b'=')?;
        }
        self.position = self.position.saturating_add(1);
        self.b.from = Provenance { site: None.into(), position: Some(self.position) };
        let function = &*self.b.function;
        let mark = (function.layout.len() - 1, function.blocks[self.b.block].insts.len());
        // The result is used where it lies, since copying what has just been written stalls.
        let outcome = self.instruction();
        let result = outcome.as_ref().map_err(Fault::clone)?;
        if let Some(site) = self.attachments()? {
            self.attribute_to(site, mark);
        }
        match (result.ty, name) {
            (Ty::Void, None) => Ok(()),
            (Ty::Void, Some(_)) => Err(self.malformed("this instruction has no result to name")),
            (_, name) => self.define(name, result),
        }
    }

    fn instruction(&mut self) -> Result<Typed> {
        let start = self.text;
        let opcode = self.text.word();
        if opcode == b"phi" {
            return self.phi();
        }
        self.flow.admits_phis = false;
        match opcode {
            b"load" => self.load(),
            b"store" => self.store(),
            b"getelementptr" => self.element_address(),
            b"alloca" => self.allocate(),
            b"atomicrmw" => self.atomic_update(),
            b"cmpxchg" => self.compare_exchange(),
            b"fence" => self.fence(),
            b"va_arg" => self.variable_argument(),
            b"call" | b"tail" | b"musttail" | b"notail" | b"invoke" => self.call(opcode),
            b"br" => self.branch(),
            b"switch" => self.switch(),
            b"indirectbr" => self.indirect_branch(),
            b"ret" => self.ret(),
            b"unreachable" => self.terminate(Op::Unreachable, &[], []),
            b"icmp" => self.compare(),
            b"fcmp" => self.float_compare(),
            b"fadd" | b"fsub" | b"fmul" | b"fdiv" | b"frem" | b"fneg" => self.float(opcode),
            b"select" => self.select(),
            b"freeze" => self.freeze(),
            b"trunc" | b"zext" | b"sext" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr"
            | b"bitcast" | b"fptrunc" | b"fpext" | b"fptosi" | b"fptoui" | b"sitofp"
            | b"uitofp" => self.cast(opcode),
            b"extractvalue" => self.extract_value(),
            b"insertvalue" => self.insert_value(),
            b"extractelement" => self.extract_element(),
            b"insertelement" => self.insert_element(),
            b"shufflevector" => self.shuffle(),
            b"landingpad" => self.landing_pad(),
            b"resume" => self.resume(),
            b"catchswitch" => self.catch_switch(),
            b"catchpad" => self.catch_pad(),
            b"catchret" => self.catch_return(),
            b"cleanuppad" => self.cleanup_pad(),
            b"cleanupret" => self.cleanup_return(),
            b"callbr" | b"addrspacecast" => {
                Err(start.unsupported(format!("the instruction {}", quoted(opcode))))
            }
            _ => match constant::binary_op(opcode) {
                Some(op) => self.binary(op),
                None if opcode.is_empty() || self.text.peek() == b':' => {
                    Err(start.expected("an instruction, as the block has no terminator yet"))
                }
                None => Err(start.error(format!("unknown instruction {}", quoted(opcode)))),
            },
        }
    }

    /// Reads the metadata that ends an instruction, and gives its site. Few have any but these two.
    #[inline(always)]
    fn attachments(&mut self) -> Result<Option<SiteId>> {
        let index = &self.context.metadata;
        let site = index.eat_usual(&mut self.text, ", !dbg !", Kind::Site).map(Reference::id);
        index.eat_usual(&mut self.text, ", !tbaa !", Kind::Tuple);
        if self.text.peek() == b',' { self.other_attachments(site) } else { Ok(site) }
    }

    fn other_attachments(&mut self, mut site: Option<SiteId>) -> Result<Option<SiteId>> {
        while self.text.eat(b',') {
            let start = self.text.offset();
            match self.context.metadata.attachment(&mut self.text)? {
                (b"dbg", node) => site = Some(node.expect(Kind::Site, start)?),
                (b"DIAssignID", id) => self.homes.tag(self.b.block, self.position, id),
                (b"noalias", _) => self.memory_uses.restrict(self.position),
                (kind, _) => METADATA_KINDS.pass_over(kind, start)?,
            }
        }
        Ok(site)
    }

    /// Gives a site to all instructions from this place in the layout and in that block.
    fn attribute_to(&mut self, site: SiteId, (first_block, mut first_inst): (usize, usize)) {
        let Function { layout, blocks, .. } = &mut *self.b.function;
        for &block in &layout[first_block..] {
            let insts = &mut blocks[block].insts[std::mem::take(&mut first_inst)..];
            insts.iter_mut().for_each(|inst| inst.from.site = site.into());
        }
    }

    /// Gives the warnings.
    fn finish(mut self) -> Result<Vec<String>> {
        self.locals.check_all_defined(self.text)?;
        self.connect_phis()?;
        let warnings = self.complain()?;
        self.settle_pads()?;
        let function = self.b.function;
        let cfg = Cfg::new(function);
        self.locals.check_dominance(function, &cfg, self.text)?;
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
        let debug = &self.context.debug;
        let mut survey = stale::Survey::new(function, &cfg, &self.memory_uses, self.b.module);
        assignments::lower(function, &cfg, &self.homes, survey.as_mut(), debug, self.b.module);
        if let Some(survey) = survey {
            survey.hide(function, &cfg);
        }
        if function.exceptions.is_some() {
            exceptions::move_records_past_invokes(function);
        }
        Ok(warnings)
    }

    /// A fault with the present instruction as a whole.
    #[cold]
    fn malformed(&self, message: impl Into<String>) -> Fault {
        Fault::malformed(self.start, message)
    }

    #[cold]
    fn unsupported(&self, construct: impl Into<String>) -> Fault {
        Fault::unsupported(self.start, construct)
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
