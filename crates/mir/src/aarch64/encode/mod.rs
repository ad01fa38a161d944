//! Turns finished MIR into bytes, relocations and unwinding rules, and into the trace of effects
//! that value tracking reads.

mod addresses;
mod effects;
mod fields;
mod intrinsic;
mod landings;
mod literals;
mod memory;
mod simd;
mod tables;
#[cfg(test)]
mod tests;
mod word;

use cranelift_entity::SecondaryMap;
use varloc_emit::{Aarch64Field, FrameRule, Reference, Relocation};

use self::effects::Effects;
use self::fields::Fields;
use self::landings::Landings;
use self::literals::LiteralLoad;
use super::assembly;
use super::branches::{CONDITIONAL_BITS, Flow, JUMP_BITS, conditional_bits, is_bypassed};
use super::isa::{Condition, Function, HintOp, Inst, Op, Reach, Register, immediate};
use crate::ir::{AssemblyId, Attribute, Block, Opcode, Operand, Symbol};
use crate::output::Statement;
use crate::track::Trace;
use crate::{Error, Result, output};

const JUMP: u32 = 0x1400_0000;

pub fn run(function: &Function) -> Result<(varloc_emit::Function, Vec<Statement>, Trace)> {
    let code = Vec::with_capacity(4 * function.inst_count());
    let mut encoder = Encoder {
        function,
        statements: Vec::new(),
        flow: Flow::new(function),
        output: varloc_emit::Function::new(function.symbol.into(), code),
        starts: function.block_map(),
        branches: Vec::with_capacity(function.layout.len()),
        landings: Landings::default(),
        lookups: Vec::new(),
        literals: Vec::new(),
        is_in_epilogue: false,
    };
    let mut effects = Effects::new(function);
    for &block in &function.layout {
        encoder.start_block(block);
        for inst in &function.blocks[block].insts {
            encoder.encode(block, inst).map_err(|error| error.at(inst.from.site.expand()))?;
            effects.add(inst, encoder.offset());
        }
        effects.end_block(block)?;
    }
    encoder.resolve_branches()?;
    encoder.add_tables()?;
    encoder.add_literals()?;
    encoder.output.exceptions = function.exceptions.as_deref().map(output::exception_table);
    if let Some(table) = &mut encoder.output.exceptions {
        table.landings = encoder.landings.resolve(&encoder.starts);
    }
    Ok((encoder.output, encoder.statements, effects.finish()))
}

struct Encoder<'a> {
    function: &'a Function,
    statements: Vec<Statement>,
    flow: Flow,
    output: varloc_emit::Function,
    starts: SecondaryMap<Block, u32>,
    branches: Vec<Branch>,
    landings: Landings,
    /// The offset of each `adr` of a table, and the block that has the table.
    lookups: Vec<(u32, Block)>,
    literals: Vec<LiteralLoad>,
    is_in_epilogue: bool,
}

/// An instruction that still lacks its distance.
struct Branch {
    offset: u32,
    target: Block,
    bits: u32,
}

impl Encoder<'_> {
    fn offset(&self) -> u32 {
        self.output.code.len() as u32
    }

    fn push(&mut self, word: u32) {
        self.output.code.extend_from_slice(&word.to_le_bytes());
    }

    fn add_rule(&mut self, rule: FrameRule) {
        self.output.frame_rules.push((self.offset(), rule));
    }

    fn start_block(&mut self, block: Block) {
        self.starts[block] = self.offset();
        if !is_bypassed(&self.function.blocks[block]) && std::mem::take(&mut self.is_in_epilogue) {
            self.add_rule(FrameRule::RestoreState);
        }
    }

    fn encode(&mut self, block: Block, inst: &Inst) -> Result<()> {
        let dwarf_number =
            |operand: &Operand| Register::of(*operand).map_or(0, Register::dwarf_number);
        match inst.op {
            Op::Undefined
            | Op::Receive
            | Op::Rename
            | Op::Keep
            | Op::Stop { nop: false }
            | Op::NoReturn
            | Op::FrameBuilt
            | Op::FrameReleased => {}
            Op::Assembly { assembly } => self.make_room(inst, assembly)?,
            Op::Cfa { offset } => {
                self.add_rule(FrameRule::Cfa(dwarf_number(&inst.args()[0]), offset))
            }
            Op::Saved { offset } => {
                self.add_rule(FrameRule::Saved(dwarf_number(&inst.args()[0]), offset))
            }
            Op::Restored => {
                inst.args()
                    .iter()
                    .for_each(|arg| self.add_rule(FrameRule::Restored(dwarf_number(arg))));
            }
            Op::Epilogue => {
                self.is_in_epilogue = true;
                self.add_rule(FrameRule::RememberState);
            }
            Op::LoadLiteral { access, bits } => {
                self.load_literal(inst, access, bits).ok_or_else(|| unencodable(inst))?;
            }
            Op::Hint { op } => self.hint(op),
            Op::Stop { nop: true } => self.hint(HintOp::Nothing),
            op if op.is_terminator() && !self.function.blocks[block].edges.is_empty() => {
                self.branch(block, inst).ok_or_else(|| unencodable(inst))?;
            }
            op => {
                if let Some((field, symbol, addend)) = relocation(op) {
                    let address = output::address(symbol, addend);
                    let reference =
                        Reference::Aarch64(field.ok_or_else(|| unencodable(inst))?, address);
                    self.output.relocations.push(Relocation { offset: self.offset(), reference });
                }
                self.push(word::encode(inst).ok_or_else(|| unencodable(inst))?);
                if op.is_call() {
                    self.landings.add_call(self.offset());
                }
            }
        }
        Ok(())
    }

    /// Leaves `nop`s where the assembler will put a statement's code.
    fn make_room(&mut self, inst: &Inst, id: AssemblyId) -> Result<()> {
        let assembly = &self.function.assemblies[id];
        let spell = |number: usize, modifier: &str| {
            let register = inst.operands().get(number).and_then(|&operand| Register::of(operand));
            assembly::view(
                register.ok_or_else(|| Error::invalid("assembly names no operand"))?,
                modifier,
            )
        };
        if !assembly.template.is_empty() {
            let room = (self.offset(), assembly::size(assembly));
            let earlier = self.statements.len();
            self.statements.push(Statement::new(self.function, (inst, id), earlier, room, spell)?);
        }
        (0..assembly::words(assembly)).for_each(|_| self.hint(HintOp::Nothing));
        if assembly.unwinds {
            self.landings.add_call(self.offset());
        }
        Ok(())
    }

    /// An unwinder must know where the return address is signed, and with which key.
    fn hint(&mut self, op: HintOp) {
        use HintOp::{AuthenticateWithA, AuthenticateWithB, SignWithA, SignWithB};
        self.push(word::hint(op));
        self.output.signs_with_key_b |= op == SignWithB;
        if matches!(op, SignWithA | SignWithB | AuthenticateWithA | AuthenticateWithB) {
            self.add_rule(FrameRule::ToggleSignature);
        }
    }

    fn branch(&mut self, block: Block, inst: &Inst) -> Option<()> {
        let mut targets = self.function.blocks[block].successors();
        match inst.op {
            Op::Bypassed => {}
            Op::Jump => self.leave(block, targets.next()?),
            Op::JumpOrUnwind { action } => {
                let (next, pad) = (targets.next()?, targets.next()?);
                self.landings.unwind_to(self.flow.destination(pad), action);
                self.leave(block, next);
            }
            Op::Table { unchecked } => {
                if !unchecked {
                    let test = word::conditional_branch(Condition::Hs);
                    self.branch_to(test, CONDITIONAL_BITS, targets.next()?);
                }
                self.look_up(block)?;
            }
            Op::JumpThroughTable => self.look_up(self.flow.destination(targets.next()?))?,
            Op::Dispatch { unchecked } => {
                if !unchecked {
                    self.push(word::conditional_branch(Condition::Hs) | 2 << 5);
                }
                self.push(word::INDIRECT_JUMP | Fields::of(inst).general(0)? << 5);
                self.branch_to(JUMP, JUMP_BITS, targets.next()?);
                for target in targets {
                    if self.function.has(Attribute::BranchTargets) {
                        self.hint(HintOp::JumpTarget);
                    }
                    self.branch_to(JUMP, JUMP_BITS, target);
                }
            }
            op => {
                let (first, second) = (targets.next()?, targets.next()?);
                // Where neither follows, the way round a loop is the one to take in a single step.
                let goes_back = self.starts[self.flow.destination(second)] > 0;
                let is_inverted = self.flow.falls_through(block, first) || goes_back;
                let (taken, other) = if is_inverted { (second, first) } else { (first, second) };
                self.branch_to(word::test(inst, is_inverted)?, conditional_bits(op)?, taken);
                self.leave(block, other);
            }
        }
        Some(())
    }

    fn leave(&mut self, block: Block, target: Block) {
        if !self.flow.falls_through(block, target) {
            self.branch_to(JUMP, JUMP_BITS, target);
        }
    }

    fn branch_to(&mut self, word: u32, bits: u32, target: Block) {
        let target = self.flow.destination(target);
        self.branches.push(Branch { offset: self.offset(), target, bits });
        self.push(word);
    }

    fn resolve_branches(&mut self) -> Result<()> {
        for &Branch { offset, target, bits } in &self.branches {
            aim(&mut self.output.code, offset, self.starts[target], bits)?;
        }
        Ok(())
    }
}

/// Gives the instruction at `offset` its distance to `target`, in a field of so many `bits`.
fn aim(code: &mut [u8], offset: u32, target: u32, bits: u32) -> Result<()> {
    let distance = (i64::from(target) - i64::from(offset)) / 4;
    let field = immediate::signed(distance, bits).ok_or_else(out_of_reach)?;
    let field = if bits == JUMP_BITS { field } else { field << 5 };
    let bytes = code[offset as usize..].iter_mut();
    bytes.zip(field.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
    Ok(())
}

fn out_of_reach() -> Error {
    Error::invalid("a branch cannot reach its target")
}

fn unencodable(inst: &Inst) -> Error {
    Error::invalid(format!("no instruction has these fields and registers: {:?}", inst.op))
}

/// The symbol that `op` refers to, with its addend, and the kind of relocation if there is one.
fn relocation(op: Op) -> Option<(Option<Aarch64Field>, Symbol, i32)> {
    use Aarch64Field as Field;
    Some(match op {
        Op::Call { symbol, .. } => (Some(Field::Call), symbol, 0),
        Op::TailCall { symbol } => (Some(Field::Jump), symbol, 0),
        Op::CallDescriptor { symbol } => (Some(Field::DescriptorCall), symbol, 0),
        Op::AddHigh { symbol } => (Some(Field::LocalExecHigh), symbol, 0),
        Op::Page { symbol, offset, reach } => {
            let field = match reach {
                Reach::Direct => Some(Field::Page),
                Reach::Got => Some(Field::GotPage),
                Reach::InitialExec => Some(Field::InitialExecPage),
                Reach::Descriptor => Some(Field::DescriptorPage),
                Reach::LocalExec => None,
            };
            (field, symbol, offset)
        }
        Op::AddLow { symbol, offset, reach } => {
            let field = match reach {
                Reach::Direct => Some(Field::AddLow),
                Reach::LocalExec => Some(Field::LocalExecLow),
                Reach::Descriptor => Some(Field::DescriptorAdd),
                Reach::Got | Reach::InitialExec => None,
            };
            (field, symbol, offset)
        }
        Op::LoadLow { access, symbol, offset, reach: Reach::Direct, .. }
        | Op::StoreLow { access, symbol, offset } => {
            let by_width = [
                Field::Access8Low,
                Field::Access16Low,
                Field::Access32Low,
                Field::Access64Low,
                Field::Access128Low,
            ];
            (Some(by_width[access.log2_bytes() as usize]), symbol, offset)
        }
        Op::LoadLow { symbol, offset, reach, .. } => {
            let field = match reach {
                Reach::Got => Some(Field::GotLow),
                Reach::InitialExec => Some(Field::InitialExecLow),
                Reach::Descriptor => Some(Field::DescriptorLoad),
                Reach::Direct | Reach::LocalExec => None,
            };
            (field, symbol, offset)
        }
        _ => return None,
    })
}
