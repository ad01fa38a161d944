//! System calls, hints, barriers and system registers, for which the compiler has no operations.

use super::operand::Term;
use super::{Attempt, Refusal, checked};
use crate::aarch64::isa::Size;

const HINT: u32 = 0xd503_201f;
const HINTS: [(&str, u32); 8] = [
    ("nop", 0),
    ("yield", 1),
    ("wfe", 2),
    ("wfi", 3),
    ("sev", 4),
    ("sevl", 5),
    ("xpaclri", 7),
    ("csdb", 20),
];

/// What a barrier waits for, in order of number.
const DOMAINS: [&str; 16] = [
    "", "oshld", "oshst", "osh", "", "nshld", "nshst", "nsh", "", "ishld", "ishst", "ish", "",
    "ld", "st", "sy",
];
const EVERYTHING: u32 = 15;

/// The registers that a program on Linux may read, each with its generic name.
const REGISTERS: [(&str, &str); 16] = [
    ("cntfrq_el0", "s3_3_c14_c0_0"),
    ("cntpct_el0", "s3_3_c14_c0_1"),
    ("cntvct_el0", "s3_3_c14_c0_2"),
    ("ctr_el0", "s3_3_c0_c0_1"),
    ("dczid_el0", "s3_3_c0_c0_7"),
    ("fpcr", "s3_3_c4_c4_0"),
    ("fpsr", "s3_3_c4_c4_1"),
    ("id_aa64isar0_el1", "s3_0_c0_c6_0"),
    ("id_aa64isar1_el1", "s3_0_c0_c6_1"),
    ("id_aa64mmfr2_el1", "s3_0_c0_c7_2"),
    ("id_aa64pfr0_el1", "s3_0_c0_c4_0"),
    ("id_aa64pfr1_el1", "s3_0_c0_c4_1"),
    ("midr_el1", "s3_0_c0_c0_0"),
    ("nzcv", "s3_3_c4_c2_0"),
    ("tpidr_el0", "s3_3_c13_c0_2"),
    ("tpidrro_el0", "s3_3_c13_c0_3"),
];

pub fn assemble(name: &str, terms: &[Term<'_>]) -> Attempt {
    let numbered = |word: u32, limit, shift: u32| match terms {
        [number] => Some(word | number.below(limit)? << shift),
        _ => None,
    };
    checked(match name {
        "svc" => numbered(0xd400_0001, 1 << 16, 5),
        "brk" => numbered(0xd420_0000, 1 << 16, 5),
        "udf" => numbered(0, 1 << 16, 0),
        "hint" => numbered(HINT, 128, 5),
        "clrex" => barrier(0xd503_305f, terms, Some(EVERYTHING)),
        "dsb" => barrier(0xd503_309f, terms, None),
        "dmb" => barrier(0xd503_30bf, terms, None),
        "isb" => barrier(0xd503_30df, terms, Some(EVERYTHING)),
        "mrs" => transfer(0xd520_0000, terms.iter()),
        "msr" => transfer(0xd500_0000, terms.iter().rev()),
        ".inst" | ".word" | ".long" => match *terms {
            [Term::Number(word)] => word.try_into().ok(),
            _ => None,
        },
        _ => {
            let (_, number) = HINTS.iter().find(|hint| hint.0 == name).ok_or(Refusal::Unknown)?;
            terms.is_empty().then_some(HINT | number << 5)
        }
    })
}

fn barrier(word: u32, terms: &[Term<'_>], default: Option<u32>) -> Option<u32> {
    let domain = match terms {
        [] => default?,
        [domain] => domain.below(16).or_else(|| {
            let name = domain.keyword().filter(|name| !name.is_empty())?;
            Some(DOMAINS.iter().position(|&known| known == name)? as u32)
        })?,
        _ => return None,
    };
    Some(word | domain << 8)
}

/// `terms` are an integer register and then a system register.
fn transfer<'t>(word: u32, mut terms: impl Iterator<Item = &'t Term<'t>>) -> Option<u32> {
    let (register, name) = (terms.next()?.field(Size::X)?, terms.next()?.keyword()?);
    let generic = REGISTERS.iter().find(|known| known.0 == name).map_or(&*name, |known| known.1);
    let mut parts = generic.split('_');
    let mut number = 0;
    for (prefix, bits) in [("s", 2), ("", 3), ("c", 4), ("c", 4), ("", 3)] {
        let part: u32 = parts.next()?.strip_prefix(prefix)?.parse().ok()?;
        number = number << bits | Some(part).filter(|part| part >> bits == 0)?;
    }
    (parts.next().is_none() && terms.next().is_none()).then_some(word | number << 5 | register)
}
