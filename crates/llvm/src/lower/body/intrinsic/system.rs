//! AArch64's intrinsics that say more than a row of its tables can: which register, which kind of
//! prefetch, or how wide an exclusive access.

use varloc_mir::generic::{Inst, Op};
use varloc_mir::intrinsics::Intrinsic;
use varloc_mir::ir::Constraint::General;
use varloc_mir::ir::{Assembly, Type, Value};

use super::Call;
use crate::error::Result;
use crate::lower::body::call::CallSite;
use crate::lower::body::{Lowering, Members, Typed};
use crate::model::{Argument, Attribute, Scalar, Ty};

#[derive(Clone, Copy, Debug)]
pub enum System {
    ReadRegister,
    WriteRegister,
    /// `llvm.prefetch`: address, whether for writing, locality, whether of data.
    Prefetch,
    /// `llvm.aarch64.prefetch`: address, whether for writing, level, whether streaming, whether of data.
    PrefetchToLevel,
    /// A row whose overload is the type in memory. With typed pointers, the name gives its width.
    Exclusive {
        row: &'static str,
        bits: Option<u16>,
    },
    CheckFeatures,
}

impl System {
    /// `name` is what follows `llvm.`, up to `types`.
    pub fn named(name: &str, types: &str) -> Option<System> {
        Some(match name {
            "read_register" | "read_volatile_register" => System::ReadRegister,
            "write_register" => System::WriteRegister,
            "prefetch" => System::Prefetch,
            "aarch64.prefetch" => System::PrefetchToLevel,
            "aarch64.ldxr" | "aarch64.ldaxr" | "aarch64.stxr" | "aarch64.stlxr" => {
                let bits = types.strip_prefix(".p0i").and_then(|bits| bits.parse().ok());
                System::Exclusive { row: Intrinsic::overloads(name).next()?.name(), bits }
            }
            "aarch64.chkfeat" => System::CheckFeatures,
            _ => return None,
        })
    }
}

impl Lowering<'_, '_> {
    pub(super) fn system(&mut self, which: System, site: &CallSite, call: &Call) -> Result<Typed> {
        let field = |index| Ok(self.constant_argument(call, index)? & 3);
        match which {
            System::ReadRegister => self.read_register(site, call),
            System::WriteRegister => self.write_register(site, call),
            System::Prefetch => {
                let (locality, is_data) = (field(2)?, field(3)?);
                let (level, is_streaming) = if locality == 0 { (0, 1) } else { (3 - locality, 0) };
                self.prefetch(call, [field(1)?, level, is_streaming, is_data])
            }
            System::PrefetchToLevel => {
                self.prefetch(call, [field(1)?, field(2)?, field(3)?, field(4)?])
            }
            System::Exclusive { row, bits } => {
                let memory = self.element_type(site).or(bits.map(Type::Int));
                let sized = Intrinsic::overloads(row).filter(|it| Some(it.overload()) == memory);
                self.first_that_suits(row, sized, call.result, &call.values())
            }
            System::CheckFeatures => {
                let mask = self.argument_as(call, 0, Type::I64.into())?.members[0];
                let template = "mov x16, ${1}\nhint #40\nmov ${0}, x16".to_owned();
                let (outputs, clobbers) = (vec![General], vec!["x16".to_owned()]);
                let assembly = Assembly { template, outputs, clobbers, ..Assembly::default() };
                self.assembled(assembly, &[mask])
            }
        }
    }

    fn prefetch(&mut self, call: &Call, fields: [u64; 4]) -> Result<Typed> {
        let [is_write, level, is_streaming, is_data] = fields;
        let kind = if is_data == 0 { 1 } else { 2 * is_write };
        let operation = self.b.constant(Type::I32, kind << 3 | level << 1 | is_streaming);
        self.tabled("aarch64.prfm", Ty::Void, &[self.pointer_argument(call, 0)?, operation])
    }

    /// The `elementtype` of the last argument, if it is an integer.
    fn element_type(&self, site: &CallSite) -> Option<Type> {
        let attributes = self.body.tables.attributes.get(site.arguments.last()?.attributes);
        attributes.iter().find_map(|attribute| match *attribute {
            Attribute::Keyword {
                name: b"elementtype",
                argument: Argument::Type(Ty::Scalar(Scalar::Int(bits))),
                ..
            } => Some(Type::int(bits.into())),
            _ => None,
        })
    }

    /// Runs `assembly` on `args`, in integer registers. It has at most one output, of 64 bits.
    pub(super) fn assembled(&mut self, mut assembly: Assembly, args: &[Value]) -> Result<Typed> {
        let values = &mut self.b.function.values;
        let members: Members = assembly.outputs.iter().map(|_| values.fresh(Type::I64)).collect();
        assembly.inputs = vec![General; args.len()];
        let op = Op::Assembly { assembly: self.add_assembly(assembly)?, invoke: false };
        self.b.push(Inst::new(op, &members, args, self.b.from));
        Ok(Typed { ty: if members.is_empty() { Ty::Void } else { Type::I64.into() }, members })
    }
}
