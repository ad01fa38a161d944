//! AArch64's intrinsics that say more than a row of its tables can: which register, which kind of
//! prefetch, or how wide an exclusive access.

use varloc_mir::generic::{Inst, Op};
use varloc_mir::intrinsics::Intrinsic;
use varloc_mir::ir::Constraint::General;
use varloc_mir::ir::{Assembly, Constraint, Type, Value};

use super::Call;
use crate::error::{Result, quoted};
use crate::lower::body::call::CallSite;
use crate::lower::body::{Lowering, Members, Typed};
use crate::model::metadata::{Field, Kind, Reference};
use crate::model::{self, Argument, Attribute, Class, Scalar, Ty};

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

/// The parts of the processor's state that `msr` sets to a constant.
const STATE_FIELDS: [&str; 10] =
    ["allint", "daifclr", "daifset", "dit", "pan", "pm", "spsel", "ssbs", "tco", "uao"];

/// The integer registers that hold no values, and so can be global variables.
const RESERVED: [&str; 7] = ["w18", "x18", "x29", "x30", "fp", "lr", "sp"];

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
            System::ReadRegister => self.read_register(&self.register_name(site)?, call),
            System::WriteRegister => self.write_register(&self.register_name(site)?, call),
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
                let assembly =
                    Assembly { template, clobbers: vec!["x16".to_owned()], ..reading(General) };
                Ok(self.assembled(assembly, &[mask]))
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

    /// The register that the first argument names, as assembly spells it.
    fn register_name(&self, site: &CallSite) -> Result<String> {
        let malformed = || self.malformed("expected metadata that names a register");
        let Some(model::Value::Metadata(at)) = site.arguments.first().map(|it| it.value) else {
            return Err(malformed());
        };
        let tuple = Reference { at, id: 0, kind: Kind::Tuple };
        let elements = self.input.decoder.metadata().elements(tuple).map_err(|_| malformed())?;
        let [Field::Text(text)] = &elements[..] else { return Err(malformed()) };
        let name = String::from_utf8_lossy(text).to_ascii_lowercase();
        let name = match name.split(':').collect::<Vec<_>>()[..] {
            // Only the low bit of the first number counts.
            ["0" | "2", op1, n, m, op2] => format!("s2_{op1}_c{n}_c{m}_{op2}"),
            ["1" | "3", op1, n, m, op2] => format!("s3_{op1}_c{n}_c{m}_{op2}"),
            _ => name,
        };
        let is_word = name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        if name.is_empty() || !is_word || is_general(&name) && !RESERVED.contains(&&*name) {
            return Err(self.unsupported(format!("the register {}", quoted(text))));
        }
        Ok(name)
    }

    fn read_register(&mut self, name: &str, call: &Call) -> Result<Typed> {
        let ty = self.register_type(self.integer_result(call)?)?;
        let assembly = match is_general(name) {
            true => reading(Constraint::Named(name.to_owned())),
            false => Assembly { template: format!("mrs ${{0}}, {name}"), ..reading(General) },
        };
        let value = self.assembled(assembly, &[]).members[0];
        Ok(self.computed(|b| b.resize(value, ty, false)))
    }

    fn write_register(&mut self, name: &str, call: &Call) -> Result<Typed> {
        let value = self.scalar_argument(call, 1, Class::Integer)?;
        self.register_type(self.b.ty(value))?;
        let value = self.b.resize(value, Type::I64, false);
        let template = match self.b.as_constant(value) {
            _ if matches!(name, "w18" | "x18") => "mov x18, ${0}".to_owned(),
            // The frame depends on the others.
            _ if is_general(name) => {
                return Err(self.unsupported(format!("an assignment to the register `{name}`")));
            }
            Some(constant @ ..16) if STATE_FIELDS.contains(&name) => {
                format!("msr {name}, #{constant}")
            }
            _ => format!("msr {name}, ${{0}}"),
        };
        Ok(self.assembled(Assembly { template, ..Assembly::default() }, &[value]))
    }

    fn register_type(&self, ty: Type) -> Result<Type> {
        match ty {
            Type::I32 | Type::I64 => Ok(ty),
            _ => Err(self.unsupported(format!("a register of {} bits", ty.bits()))),
        }
    }

    /// Runs `assembly` on `args`, in integer registers. It has at most one output, of 64 bits.
    fn assembled(&mut self, mut assembly: Assembly, args: &[Value]) -> Typed {
        let values = &mut self.b.function.values;
        let members: Members = assembly.outputs.iter().map(|_| values.fresh(Type::I64)).collect();
        assembly.inputs = vec![General; args.len()];
        let assembly = self.b.function.assemblies.push(assembly);
        self.b.push(Inst::new(Op::Assembly { assembly }, &members, args, self.b.from));
        Typed { ty: if members.is_empty() { Ty::Void } else { Type::I64.into() }, members }
    }
}

/// Assembly with one output, and no instructions yet.
fn reading(output: Constraint) -> Assembly {
    Assembly { outputs: vec![output], ..Assembly::default() }
}

/// Whether `name` is an integer register, and not a system register.
fn is_general(name: &str) -> bool {
    let is_number = |number: &str| number.parse::<u8>().is_ok();
    matches!(name, "sp" | "fp" | "lr") || name.strip_prefix(['x', 'w']).is_some_and(is_number)
}
