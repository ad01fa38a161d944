//! AArch64's registers by name: `llvm.read_register` and `llvm.write_register`.

use varloc_mir::ir::{Assembly, Constraint, Type};

use super::Call;
use crate::error::{Result, quoted};
use crate::lower::body::call::CallSite;
use crate::lower::body::{Lowering, Typed};
use crate::model::metadata::{Field, Kind, Reference};
use crate::model::{Class, Ty, Value};

/// The system registers that a program on Linux may use, with `op0`, `op1`, `CRn`, `CRm` and `op2`.
const SYSTEM: &[(&str, [u8; 5])] = &[
    ("cntfrq_el0", [3, 3, 14, 0, 0]),
    ("cntpct_el0", [3, 3, 14, 0, 1]),
    ("cntvct_el0", [3, 3, 14, 0, 2]),
    ("ctr_el0", [3, 3, 0, 0, 1]),
    ("daif", [3, 3, 4, 2, 1]),
    ("dczid_el0", [3, 3, 0, 0, 7]),
    ("dit", [3, 3, 4, 2, 5]),
    ("fpcr", [3, 3, 4, 4, 0]),
    ("fpsr", [3, 3, 4, 4, 1]),
    ("id_aa64isar0_el1", [3, 0, 0, 6, 0]),
    ("id_aa64isar1_el1", [3, 0, 0, 6, 1]),
    ("id_aa64isar2_el1", [3, 0, 0, 6, 2]),
    ("id_aa64mmfr0_el1", [3, 0, 0, 7, 0]),
    ("id_aa64mmfr1_el1", [3, 0, 0, 7, 1]),
    ("id_aa64mmfr2_el1", [3, 0, 0, 7, 2]),
    ("id_aa64pfr0_el1", [3, 0, 0, 4, 0]),
    ("id_aa64pfr1_el1", [3, 0, 0, 4, 1]),
    ("midr_el1", [3, 0, 0, 0, 0]),
    ("mpidr_el1", [3, 0, 0, 0, 5]),
    ("nzcv", [3, 3, 4, 2, 0]),
    ("pmccntr_el0", [3, 3, 9, 13, 0]),
    ("revidr_el1", [3, 0, 0, 0, 6]),
    ("ssbs", [3, 3, 4, 2, 6]),
    ("tco", [3, 3, 4, 2, 7]),
    ("tpidr2_el0", [3, 3, 13, 0, 5]),
    ("tpidr_el0", [3, 3, 13, 0, 2]),
    ("tpidrro_el0", [3, 3, 13, 0, 3]),
];

/// The parts of the processor's state that `msr` sets to a constant.
const STATE_FIELDS: [&str; 10] =
    ["allint", "daifclr", "daifset", "dit", "pan", "pm", "spsel", "ssbs", "tco", "uao"];

/// The integer registers that the frame depends on. They can be read as global variables.
const OF_FRAME: [&str; 5] = ["x29", "x30", "fp", "lr", "sp"];

impl Lowering<'_, '_> {
    pub(super) fn read_register(&mut self, site: &CallSite, call: &Call) -> Result<Typed> {
        let (name, ty) = (self.register_name(site)?, self.integer_result(call)?);
        self.check_width(ty)?;
        let read = self.read_named(name)?;
        Ok(self.computed(|b| b.resize(read.members[0], ty, false)))
    }

    /// All 64 bits of the register.
    pub(super) fn read_named(&mut self, name: String) -> Result<Typed> {
        Ok(match system_number(&name) {
            Some(number) => {
                let number = self.b.constant(Type::I32, number);
                self.tabled("aarch64.mrs", Type::I64.into(), &[number])?
            }
            None if name == "pc" => self.tabled("aarch64.pc", Type::I64.into(), &[])?,
            None => {
                let (template, output) = match is_general(&name) {
                    true => (String::new(), Constraint::Named(name)),
                    false => (format!("mrs ${{0}}, {name}"), Constraint::General),
                };
                let outputs = vec![output];
                self.assembled(Assembly { template, outputs, ..Assembly::default() }, &[])?
            }
        })
    }

    pub(super) fn write_register(&mut self, site: &CallSite, call: &Call) -> Result<Typed> {
        let (name, value) =
            (self.register_name(site)?, self.scalar_argument(call, 1, Class::Integer)?);
        self.check_width(self.b.ty(value))?;
        let value = self.b.resize(value, Type::I64, false);
        let template = match (self.b.as_constant(value), system_number(&name)) {
            (Some(constant @ ..16), _) if STATE_FIELDS.contains(&&*name) => {
                format!("msr {name}, #{constant}")
            }
            (_, Some(number)) => {
                let number = self.b.constant(Type::I32, number);
                return self.tabled("aarch64.msr", Ty::Void, &[number, value]);
            }
            _ if let Some(number) = self.set_aside(&name) => format!("mov x{number}, ${{0}}"),
            // The frame depends on the others.
            _ if is_general(&name) => {
                return Err(self.unsupported(format!("an assignment to the register `{name}`")));
            }
            _ => format!("msr {name}, ${{0}}"),
        };
        self.assembled(Assembly { template, ..Assembly::default() }, &[value])
    }

    /// The register that the first argument names, in lower case.
    fn register_name(&self, site: &CallSite) -> Result<String> {
        let malformed = || self.malformed("expected metadata that names a register");
        let Some(Value::Metadata(at)) = site.arguments.first().map(|it| it.value) else {
            return Err(malformed());
        };
        let tuple = Reference { at, id: 0, kind: Kind::Tuple };
        let elements = self.input.decoder.metadata().elements(tuple).map_err(|_| malformed())?;
        let [Field::Text(text)] = &elements[..] else { return Err(malformed()) };
        let name = String::from_utf8_lossy(text).to_ascii_lowercase();
        let is_word = name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        let is_usable = match is_general(&name) {
            true => OF_FRAME.contains(&&*name) || self.set_aside(&name).is_some(),
            false => is_word && !name.is_empty() || system_number(&name).is_some(),
        };
        if is_usable {
            Ok(name)
        } else {
            Err(self.unsupported(format!("the register {}", quoted(text))))
        }
    }

    /// The number of the register `name`, if the compiler leaves that one to the program.
    fn set_aside(&self, name: &str) -> Option<u8> {
        let number = name.strip_prefix(['x', 'w'])?.parse().ok().filter(|&it| it < 32)?;
        ((self.definition.features.reserved | 1 << 18) >> number & 1 != 0).then_some(number)
    }

    fn check_width(&self, ty: Type) -> Result<()> {
        match ty {
            Type::I32 | Type::I64 => Ok(()),
            _ => Err(self.unsupported(format!("a register of {} bits", ty.bits()))),
        }
    }
}

/// Whether `name` is an integer register, and not a system register.
fn is_general(name: &str) -> bool {
    let is_number = |number: &str| number.parse::<u8>().is_ok();
    matches!(name, "sp" | "fp" | "lr") || name.strip_prefix(['x', 'w']).is_some_and(is_number)
}

/// The 15 bits that stand for `fpcr`, `3:3:4:4:0` or `s3_3_c4_c4_0`. Only the assembler knows more names.
fn system_number(name: &str) -> Option<u64> {
    let spelt = || {
        let parts = name.split([':', '_']).map(|it| it.trim_start_matches(['s', 'c']).parse().ok());
        parts.collect::<Option<Vec<u8>>>()?.try_into().ok()
    };
    let fields = SYSTEM.iter().find(|it| it.0 == name).map(|it| it.1).or_else(spelt)?;
    let number = fields.into_iter().zip([2, 3, 4, 4, 3]).try_fold(0, |number, (field, bits)| {
        (field >> bits == 0).then_some(number << bits | u64::from(field))
    })?;
    // The high bit of `op0` is part of the instruction.
    Some(number & 0x7fff)
}
