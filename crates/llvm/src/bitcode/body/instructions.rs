//! The records of instructions, of which `calls` reads some. Each pushes its operands in the model's order.

use super::BodyDecoder;
use crate::bitcode::codes::function as code;
use crate::bitcode::operations::{self, alignment, coded, fast_math};
use crate::bitcode::stream::{Record, narrow, signed};
use crate::bitcode::types::check_address_space;
use crate::error::{Fault, Pos, Result};
use crate::model::{Atomicity, Flags, Op, Operand, Ordering, SyncScope, Ty, UpdateOp, Value};

impl BodyDecoder<'_> {
    pub(super) fn instruction(&mut self, record: &mut Record) -> Result<()> {
        let (op, flags) = match record.code {
            code::CALL | code::INVOKE | code::CALL_BRANCH => return self.call(record),
            code::ALLOCA => (self.alloca(record)?, Flags::empty()),
            code::LOAD | code::ATOMIC_LOAD => self.load(record)?,
            code::STORE | code::ATOMIC_STORE => self.store(record)?,
            code::COMPARE_EXCHANGE => self.compare_exchange(record)?,
            code::ATOMIC_UPDATE => self.atomic_update(record)?,
            code::GEP => self.element_address(record)?,
            code::PHI => self.phi(record)?,
            code::SELECT => self.select(record)?,
            code::CAST => self.cast(record)?,
            code::UNARY | code::BINARY | code::COMPARE => self.arithmetic(record)?,
            _ => (self.without_flags(record)?, Flags::empty()),
        };
        self.add(op, flags, record.pos)
    }

    #[inline]
    pub(super) fn add(&mut self, op: Op, flags: Flags, pos: Pos) -> Result<()> {
        let id = self.builder.body().instructions.next_key();
        self.written.push(Some(id));
        self.builder.instruction(op, flags, pos)?;
        if let Some(site) = self.site {
            self.builder.set_site(id, site);
        }
        Ok(())
    }

    fn arithmetic(&mut self, record: &mut Record) -> Result<(Op, Flags)> {
        let (ty, pos) = (self.push_operand(record)?, record.pos);
        if record.code != code::UNARY {
            self.push_operand_of(record, ty)?;
        }
        let (opcode, [flags]) = (record.take()?, record.padded());
        match record.code {
            code::UNARY => operations::unary(opcode, flags, pos),
            code::COMPARE => operations::comparison(opcode, flags, pos),
            _ => operations::binary(ty, opcode, flags, pos),
        }
    }

    fn cast(&mut self, record: &mut Record) -> Result<(Op, Flags)> {
        self.push_operand(record)?;
        let ([to, opcode], [flags]) = (record.take_array()?, record.padded());
        let (op, flags) = operations::cast(opcode, flags, record.pos)?;
        Ok((Op::Cast(op, self.bitcode.types.get(to, record.pos)?), flags))
    }

    /// The condition is written last.
    fn select(&mut self, record: &mut Record) -> Result<(Op, Flags)> {
        let if_true = self.take_operand(record)?;
        let if_false = self.take_operand_of(record, if_true.ty)?;
        self.push_operand(record)?;
        self.push(if_true)?;
        self.push(if_false)?;
        Ok((Op::Select, fast_math(record.take_optional().unwrap_or(0))))
    }

    /// Only a phi's distances are signed.
    fn phi(&mut self, record: &mut Record) -> Result<(Op, Flags)> {
        let (ty, pos) = (self.take_type(record)?, record.pos);
        let (inputs, flags) = record.operands.as_chunks();
        for &[distance, block] in inputs {
            self.push(self.operand_of(self.absolute(signed(distance) as u64), ty, pos)?)?;
            self.push_blocks(&[block], pos)?;
        }
        Ok((Op::Phi(ty), fast_math(flags.first().copied().unwrap_or(0))))
    }

    fn element_address(&mut self, record: &mut Record) -> Result<(Op, Flags)> {
        let (flags, source) = (operations::addressing(record.take()?), self.take_type(record)?);
        self.push_remaining(record).map(|()| (Op::GetElementPtr { source }, flags))
    }

    fn push_remaining(&mut self, record: &mut Record) -> Result<()> {
        while !record.is_empty() {
            self.push_operand(record)?;
        }
        Ok(())
    }

    fn alloca(&mut self, record: &mut Record) -> Result<Op> {
        const IN_ALLOCA: u64 = 1 << 5;
        const SWIFT_ERROR: u64 = 1 << 7;
        let ty = match self.take_type(record) {
            Err(fault) if fault.is_unsupported() => {
                self.postponed.get_or_insert(fault);
                Ty::POINTER
            }
            ty => ty?,
        };
        let (count_type, pos) = (self.take_type(record)?, record.pos);
        let [count, bits] = record.take_array()?;
        check_address_space(record.take_optional().unwrap_or(0), pos)?;
        if bits & (IN_ALLOCA | SWIFT_ERROR) != 0 {
            return Err(Fault::unsupported(pos, "this kind of `alloca`"));
        }
        self.push_absolute(count, count_type, pos)?;
        // The flags lie between the five low bits of the alignment and its three high ones.
        Ok(Op::Alloca { ty, align: alignment(bits & 0x1f | (bits >> 8 & 7) << 5, pos)? })
    }

    fn load(&mut self, record: &mut Record) -> Result<(Op, Flags)> {
        self.push_operand(record)?;
        let (ty, [align, is_volatile]) = (self.take_type(record)?, record.take_array()?);
        let atomicity =
            (record.code == code::ATOMIC_LOAD).then(|| atomicity(record)).transpose()?;
        Ok((
            Op::Load { ty, align: alignment(align, record.pos)?, atomicity },
            volatile(is_volatile),
        ))
    }

    fn store(&mut self, record: &mut Record) -> Result<(Op, Flags)> {
        let address = self.take_operand(record)?;
        self.push_operand(record)?;
        self.push(address)?;
        let [align, is_volatile] = record.take_array()?;
        let atomicity =
            (record.code == code::ATOMIC_STORE).then(|| atomicity(record)).transpose()?;
        Ok((Op::Store { align: alignment(align, record.pos)?, atomicity }, volatile(is_volatile)))
    }

    fn compare_exchange(&mut self, record: &mut Record) -> Result<(Op, Flags)> {
        self.push_operand(record)?;
        let (ty, pos) = (self.push_operand(record)?, record.pos);
        self.push_operand_of(record, ty)?;
        let (mut flags, success) = (volatile(record.take()?), atomicity(record)?);
        let [failure, is_weak, align] = record.padded();
        flags.set(Flags::WEAK, is_weak != 0);
        let (align, failure) = (alignment(align, pos)?, ordering(failure, pos)?);
        Ok((Op::CmpXchg { align, success, failure }, flags))
    }

    fn atomic_update(&mut self, record: &mut Record) -> Result<(Op, Flags)> {
        use UpdateOp::*;
        #[rustfmt::skip]
        const ALL: &[UpdateOp] = &[
            Exchange, Add, Sub, And, Nand, Or, Xor, Max, Min, UMax, UMin, FAdd, FSub, FMax, FMin,
            UIncWrap, UDecWrap, USubCond, USubSat, FMaximum, FMinimum,
        ];
        self.push_operand(record)?;
        self.push_operand(record)?;
        let ([opcode, is_volatile], pos) = (record.take_array()?, record.pos);
        let op = coded(ALL, opcode, "operation of `atomicrmw`", pos)?;
        let (atomicity, [align]) = (atomicity(record)?, record.padded());
        Ok((Op::AtomicRmw { op, align: alignment(align, pos)?, atomicity }, volatile(is_volatile)))
    }

    fn without_flags(&mut self, record: &mut Record) -> Result<Op> {
        let pos = record.pos;
        Ok(match record.code {
            code::FREEZE => self.push_operand(record).map(|_| Op::Freeze)?,
            code::FENCE => Op::Fence(atomicity(record)?),
            code::VA_ARG => {
                let list = self.take_type(record)?;
                self.push_operand_of(record, list)?;
                Op::VaArg(self.take_type(record)?)
            }
            code::EXTRACT_VALUE => {
                self.push_operand(record)?;
                self.push_indices(record).map(|()| Op::ExtractValue)?
            }
            code::INSERT_VALUE => {
                self.push_operand(record)?;
                self.push_operand(record)?;
                self.push_indices(record).map(|()| Op::InsertValue)?
            }
            code::EXTRACT_ELEMENT => self.push_remaining(record).map(|()| Op::ExtractElement)?,
            code::INSERT_ELEMENT => {
                let vector = self.push_operand(record)?;
                self.push_operand_of(record, vector.lane().map_or(vector, Ty::Scalar))?;
                self.push_operand(record).map(|_| Op::InsertElement)?
            }
            code::SHUFFLE => {
                let vector = self.push_operand(record)?;
                self.push_operand_of(record, vector)?;
                self.push_operand(record).map(|_| Op::ShuffleVector)?
            }
            code::RETURN => self.push_remaining(record).map(|()| Op::Return)?,
            code::BRANCH if record.operands.len() == 1 => {
                self.push_blocks(record.operands, pos).map(|()| Op::Jump)?
            }
            code::BRANCH => {
                let targets: [_; 2] = record.take_array()?;
                self.push_operand_of(record, Ty::I1)?;
                self.push_blocks(&targets, pos).map(|()| Op::Branch)?
            }
            code::SWITCH => self.switch(record)?,
            code::INDIRECT_BRANCH => {
                let address = self.take_type(record)?;
                self.push_operand_of(record, address)?;
                self.push_blocks(record.operands, pos).map(|()| Op::IndirectBranch)?
            }
            code::UNREACHABLE => Op::Unreachable,
            _ => self.exception_handling(record)?,
        })
    }

    fn push_indices(&mut self, record: &mut Record) -> Result<()> {
        for &index in record.take_rest() {
            self.push(Operand::new(Ty::Void, Value::Index(narrow(index)), record.pos))?;
        }
        Ok(())
    }

    fn switch(&mut self, record: &mut Record) -> Result<Op> {
        let (ty, pos) = (self.take_type(record)?, record.pos);
        self.push_operand_of(record, ty)?;
        self.push_blocks(&[record.take()?], pos)?;
        while !record.is_empty() {
            let [case, target] = record.take_array()?;
            self.push_absolute(case, ty, pos)?;
            self.push_blocks(&[target], pos)?;
        }
        Ok(Op::Switch)
    }

    fn exception_handling(&mut self, record: &mut Record) -> Result<Op> {
        let pos = record.pos;
        Ok(match record.code {
            code::LANDING_PAD => {
                let (ty, [is_cleanup, count]) = (self.take_type(record)?, record.take_array()?);
                for _ in 0..count {
                    // A clause's type tells a filter from a catch too.
                    let _is_filter = record.take()?;
                    self.push_operand(record)?;
                }
                Op::LandingPad { ty, is_cleanup: is_cleanup != 0 }
            }
            code::RESUME => self.push_operand(record).map(|_| Op::Resume)?,
            code::CATCH_SWITCH => {
                self.push_operand_of(record, Ty::Token)?;
                let handlers = record.take()?;
                self.push_blocks(record.take_many(handlers)?, pos)?;
                let unwind = record.take_optional();
                self.push_blocks(unwind.as_slice(), pos)?;
                Op::CatchSwitch { has_unwind: unwind.is_some() }
            }
            code::CATCH_PAD | code::CLEANUP_PAD => {
                self.push_operand_of(record, Ty::Token)?;
                let _count = record.take()?;
                self.push_remaining(record)?;
                if record.code == code::CATCH_PAD { Op::CatchPad } else { Op::CleanupPad }
            }
            code::CATCH_RETURN | code::CLEANUP_RETURN => {
                self.push_operand_of(record, Ty::Token)?;
                self.push_blocks(record.operands, pos)?;
                if record.code == code::CATCH_RETURN { Op::CatchReturn } else { Op::CleanupReturn }
            }
            _ => return Err(record.unknown("instruction")),
        })
    }
}

#[inline]
fn volatile(operand: u64) -> Flags {
    if operand == 0 { Flags::empty() } else { Flags::VOLATILE }
}

/// Takes an ordering and a scope.
fn atomicity(record: &mut Record) -> Result<Atomicity> {
    let [order, scope] = record.take_array()?;
    let scope = match scope {
        0 => SyncScope::SingleThread,
        1 => SyncScope::System,
        _ => SyncScope::Other,
    };
    Ok(Atomicity { ordering: ordering(order, record.pos)?, scope })
}

fn ordering(code: u64, pos: Pos) -> Result<Ordering> {
    use Ordering::*;
    const ALL: &[Ordering] =
        &[Unordered, Monotonic, Acquire, Release, AcquireRelease, SequentiallyConsistent];
    let index =
        code.checked_sub(1).ok_or_else(|| Fault::malformed(pos, "this needs an ordering"))?;
    coded(ALL, index, "ordering", pos)
}
