//! Declares locals, and encodes the instructions that read and write them.

use wasm_encoder::{Encode, ValType};

use super::Encoder;
use crate::ir::{Operand, Place, Type};
use crate::track::{Effect, Trace};
use crate::wasm::{Function, Inst, Op};

const GET: u8 = 0x20;
const SET: u8 = 0x21;
const TEE: u8 = 0x22;

/// The bytes that declare the locals after the parameters, in runs of one type, and the number of
/// locals before those of inline assembly.
pub fn declarations(function: &Function) -> (Vec<u8>, u32) {
    let (mut types, mut of_assembly) = (Vec::new(), Vec::new());
    function.insts().for_each(|inst| {
        if let Op::SetOperand { local } | Op::GetOperand { local } = inst.op {
            of_assembly.resize(of_assembly.len().max(local as usize + 1), None);
            of_assembly[local as usize] = Some(function.values.ty(inst.operands()[0].value));
        }
        for operand in inst.operands() {
            let Some(Place::Local(index)) = operand.place else { continue };
            if types.len() <= index as usize {
                types.resize(index as usize + 1, None);
            }
            types[index as usize].get_or_insert_with(|| function.values.ty(operand.value));
        }
    });
    let ordinary = types.len().max(function.signature.params.len());
    types.resize(ordinary, None);
    types.extend(of_assembly);
    let own = &types[function.signature.params.len()..];
    let runs: Vec<_> = own.chunk_by(|a, b| a == b).collect();
    let mut bytes = Vec::new();
    runs.len().encode(&mut bytes);
    for run in runs {
        run.len().encode(&mut bytes);
        let ty = match run[0] {
            Some(Type::I64) => ValType::I64,
            Some(Type::F32) => ValType::F32,
            Some(Type::F64) => ValType::F64,
            Some(Type::Vector(_)) => ValType::V128,
            Some(Type::Exception) => ValType::EXNREF,
            Some(Type::ExternRef) => ValType::EXTERNREF,
            Some(Type::FuncRef) => ValType::FUNCREF,
            _ => ValType::I32,
        };
        ty.encode(&mut bytes);
    }
    (bytes, ordinary as u32)
}

impl Encoder<'_> {
    /// Encodes and traces `inst` if it accesses a local, as about half of all instructions do.
    #[inline]
    pub(super) fn access_local(&mut self, inst: &Inst, trace: &mut Trace) -> bool {
        let [.., Operand { place: Some(to), .. }, Operand { place: Some(from), .. }] =
            *inst.operands()
        else {
            return false;
        };
        let (opcode, local) = match (&inst.op, to, from) {
            (Op::LocalGet, _, Place::Local(local)) => (GET, local),
            (Op::LocalSet, Place::Local(local), _) => (SET, local),
            (Op::Tee, Place::Local(local), _) => (TEE, local),
            _ => return false,
        };
        self.bytes.push(opcode);
        match local {
            ..0x80 => self.bytes.push(local as u8),
            _ => local.encode(&mut self.bytes),
        }
        trace.add(Effect::Copy { to, from, bits: 128 });
        if self.function.frame.base.is_some_and(|base| base.place == Some(to)) {
            trace.add(Effect::FrameBuilt);
        }
        if let (SET, Place::Stack(depth)) = (opcode, from) {
            trace.add(Effect::Pop { depth });
        }
        true
    }
}
