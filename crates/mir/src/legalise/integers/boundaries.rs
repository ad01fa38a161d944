//! Values that cross into another block or function, where both sides must agree on the upper bits.
//!
//! Between blocks they are zero. Between functions they are as the signature says.

use smallvec::SmallVec;

use super::{Legaliser, registers};
use crate::generic::{Inst, Op};
use crate::ir::{
    Align, Architecture, Convention, Extension, Operand, Parameter, Passing, Signature, Type, Value,
};
use crate::{Error, Result};

/// The signature with a parameter for each register.
pub fn legal_signature(signature: Signature, architecture: Architecture) -> Signature {
    let limbs = |params: &[Parameter]| -> u32 {
        params.iter().map(|param| registers(param.ty, architecture).1).sum()
    };
    let legalise = |params: Vec<Parameter>| {
        if params.iter().all(|param| registers(param.ty, architecture).0 == param.ty) {
            return params;
        }
        let mut legal = Vec::new();
        let mut group_end = 0;
        for (index, param) in params.iter().enumerate() {
            let (ty, count) = registers(param.ty, architecture);
            let first = match param.passing {
                Passing::Group { count, align } => {
                    group_end = params.len().min(index + usize::from(count));
                    Passing::Group { count: limbs(&params[index..group_end]) as u16, align }
                }
                _ if count > 1 && index >= group_end => {
                    Passing::Group { count: count as u16, align: Align::STACK }
                }
                // This convention treats narrow integers differently, so they stay recognisable.
                Passing::Direct
                    if signature.convention == Convention::PreserveNone
                        && matches!(param.ty, Type::Int(_))
                        && param.ty.bytes() <= 2 =>
                {
                    Passing::Group { count: 1, align: Align::of(param.ty) }
                }
                other => other,
            };
            legal.extend((0..count).map(|limb| Parameter {
                passing: if limb == 0 { first } else { Passing::Direct },
                offset: param.offset + 8 * limb,
                ..ty.into()
            }));
        }
        legal
    };
    Signature {
        fixed: signature.fixed.map(|fixed| limbs(&signature.params[..fixed as usize])),
        params: legalise(signature.params),
        results: legalise(signature.results),
        ..signature
    }
}

/// How the sender fills a parameter's upper bits. Every ABI has a truth value be 0 or 1.
fn sent(param: &Parameter) -> Extension {
    match param.extension {
        Extension::None if param.ty == Type::I1 => Extension::Zero,
        extension => extension,
    }
}

impl Legaliser<'_> {
    /// Legalises the parameters of the current block.
    pub(super) fn parameters(&mut self) {
        let (block, entry) = (self.b.block, self.b.function.entry());
        if self.b.function.blocks[block].param_values().all(|param| self.is_legal(param)) {
            return;
        }
        let mut legal = Vec::new();
        for (index, param) in
            std::mem::take(&mut self.b.function.blocks[block].params).iter().enumerate()
        {
            let extension = match block == entry {
                true if self.b.module.target().extends_arguments => {
                    self.b.function.signature.params[index].extension
                }
                true => Extension::None,
                false => Extension::Zero,
            };
            legal.extend(self.allocate(param.value, extension).into_iter().map(Operand::from));
        }
        self.b.function.blocks[block].params = legal;
    }

    /// Legalises the arguments of the current block's edges, ahead of its terminator.
    pub(super) fn edges(&mut self) {
        let block = self.b.block;
        for index in 0..self.b.function.blocks[block].edges.len() {
            if self.b.function.blocks[block].edges[index].args.is_empty() {
                continue;
            }
            let mut args = SmallVec::new();
            for arg in std::mem::take(&mut self.b.function.blocks[block].edges[index].args) {
                match self.bits(arg) {
                    ..=64 => args.push(self.extend_narrow(arg, Extension::Zero)),
                    _ => args.extend(self.extend(arg, Extension::Zero)),
                }
            }
            self.b.function.blocks[block].edges[index].args = args;
        }
    }

    pub(super) fn branch(&mut self, mut inst: Inst) {
        for truth in inst.args_mut() {
            truth.value = self.extend_narrow(truth.value, Extension::Zero);
        }
        self.b.push(inst);
    }

    /// A call, a return, or another instruction that only hands its operands on.
    pub(super) fn boundary(&mut self, inst: &Inst) -> Result<()> {
        type Extensions = SmallVec<[Extension; 8]>;
        let function = &self.b.function;
        let (sending, receiving): (Extensions, Extensions) = match inst.op {
            Op::Call { signature, .. } => {
                let Signature { params, results, .. } = &function.signatures[signature];
                let callee = [Extension::None].into_iter();
                (
                    callee.chain(params.iter().map(sent)).collect(),
                    results.iter().map(|r| r.extension).collect(),
                )
            }
            Op::Return => {
                (function.signature.results.iter().map(sent).collect(), Extensions::new())
            }
            _ => Default::default(),
        };
        let nth = |extensions: &[Extension], index: usize| {
            extensions.get(index).copied().unwrap_or_default()
        };
        let (mut args, mut results) =
            (SmallVec::<[Value; 8]>::new(), SmallVec::<[Value; 2]>::new());
        for (index, arg) in inst.arg_values().enumerate() {
            args.extend(self.extend(arg, nth(&sending, index)));
        }
        for (index, result) in inst.result_values().enumerate() {
            results.extend(self.allocate(result, nth(&receiving, index)));
        }
        if matches!(inst.op, Op::Assembly { .. })
            && args.len() + results.len() > inst.operands().len()
        {
            return Err(Error::unsupported(
                "an operand of inline assembly that needs several registers",
            ));
        }
        self.b.push(Inst::new(inst.op, &results, &args, inst.from));
        Ok(())
    }
}
