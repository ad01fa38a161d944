//! The instructions of the threads proposal that access memory.

use wasm_encoder::Encode;

use super::{Encoder, memory_argument};
use crate::ir::{Align, Symbol, Type};
use crate::wasm::Inst;
use crate::wasm::op::AtomicAccess;
use crate::{Error, Result};

const PREFIX: u8 = 0xfe;

/// The types on the stack and in memory. Each kind of access has an opcode for each, in this order.
const FORMS: [(Type, Type); 7] = [
    (Type::I32, Type::I32),
    (Type::I64, Type::I64),
    (Type::I32, Type::I8),
    (Type::I32, Type::I16),
    (Type::I64, Type::I8),
    (Type::I64, Type::I16),
    (Type::I64, Type::I32),
];

impl Encoder<'_> {
    pub(super) fn atomic(
        &mut self,
        inst: &Inst,
        access: AtomicAccess,
        memory: Type,
        (symbol, offset): (Option<Symbol>, u32),
    ) -> Result<()> {
        let value = inst.args().get(1).or(inst.results().first());
        let types = value.map(|operand| (self.function.values.ty(operand.value), memory));
        let form = FORMS.iter().position(|&form| Some(form) == types);
        let form =
            form.ok_or_else(|| Error::invalid("wasm has no atomic access at these types"))?;
        self.bytes.extend([PREFIX, first_opcode(access) + form as u8]);
        memory_argument(Align::of(memory), symbol, offset).encode(&mut self.bytes);
        self.relocate_offset(symbol, offset);
        Ok(())
    }
}

fn first_opcode(access: AtomicAccess) -> u8 {
    match access {
        AtomicAccess::Notify => 0x00,
        AtomicAccess::Wait => 0x01,
        AtomicAccess::Load => 0x10,
        AtomicAccess::Store => 0x17,
        AtomicAccess::Add => 0x1e,
        AtomicAccess::Sub => 0x25,
        AtomicAccess::And => 0x2c,
        AtomicAccess::Or => 0x33,
        AtomicAccess::Xor => 0x3a,
        AtomicAccess::Exchange => 0x41,
        AtomicAccess::CompareExchange => 0x48,
    }
}
