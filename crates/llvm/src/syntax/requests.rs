//! What the IR may ask of a back end that varloc cannot give, and must not pass over in silence:
//! hardening, instrumentation, and limits on the registers.

use std::fmt;
use std::ops::BitOrAssign;

use super::Cursor;

/// The name of an attribute, a module flag or a target feature, in which a final `*` stands for any
/// ending; and the option of clang's that makes it.
#[derive(Clone, Copy, Debug)]
pub struct Request(&'static str, &'static str);

/// The program could run wrongly without these, so they are errors.
const ESSENTIAL: [Request; 11] = [
    Request("safestack", "-fsanitize=safe-stack"),
    Request("shadowcallstack", "-fsanitize=shadow-call-stack"),
    Request("sanitize_memtag", "-fsanitize=memtag"),
    Request("split-stack", "-fsplit-stack"),
    Request("patchable-function-*", "-fpatchable-function-entry"),
    Request("ptrauth-calls", "-fptrauth-calls"),
    Request("ptrauth-returns", "-fptrauth-returns"),
    Request("stack-protector-guard*", "-mstack-protector-guard"),
    Request("kcfi", "-fsanitize=kcfi"),
    Request("+reserve-x*", "-ffixed-xN"),
    Request("-fp-armv8", "-mgeneral-regs-only"),
];

/// These get a warning.
const DISPENSABLE: [Request; 11] = [
    Request("branch-target-enforcement", "-mbranch-protection"),
    Request("sign-return-address", "-mbranch-protection"),
    Request("guarded-control-stack", "-mbranch-protection"),
    Request("zero-call-used-regs", "-fzero-call-used-regs"),
    Request("speculative_load_hardening", "-mspeculative-load-hardening"),
    Request("+harden-sls-*", "-mharden-sls"),
    Request("probe-stack", "-fstack-clash-protection"),
    Request("stack-probe-size", "-mstack-probe-size"),
    Request("instrument-function-*", "-pg or -finstrument-functions-after-inlining"),
    Request("function-instrument", "-fxray-instrument"),
    Request("xray-instruction-threshold", "-fxray-instrument"),
];

/// A set of requests, with a bit for each of the tables' rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requests(u32);

impl Requests {
    /// What an attribute or a module flag asks for. A keyword has an empty value.
    pub fn of(name: &[u8], value: &[u8]) -> Self {
        match (name, value) {
            (b"target-features", _) => {
                let features = value.split(|&byte| byte == b',').map(Self::named);
                Requests(features.fold(0, |all, one| all | one.0))
            }
            (_, b"false" | b"none" | b"skip" | b"0" | b"global" | b"xray-never") => Requests(0),
            (b"probe-stack", b"inline-asm") => Requests(0),
            (b"stack-probe-size", _) if Cursor::new(value).eat_number() >= Some(4096) => {
                Requests(0)
            }
            _ => Self::named(name),
        }
    }

    fn named(name: &[u8]) -> Self {
        let matches = |Request(pattern, _): &Request| match pattern.strip_suffix('*') {
            // varloc never uses that register.
            Some(start) => name.starts_with(start.as_bytes()) && name != b"+reserve-x18",
            None => name == pattern.as_bytes(),
        };
        Requests(ESSENTIAL.iter().chain(&DISPENSABLE).position(matches).map_or(0, |row| 1 << row))
    }

    /// The first that is an error.
    pub fn essential(self) -> Option<Request> {
        ESSENTIAL.get(self.0.trailing_zeros() as usize).copied()
    }

    pub fn dispensable(self) -> impl Iterator<Item = Request> {
        let rows = (ESSENTIAL.len()..).zip(DISPENSABLE);
        rows.filter(move |(row, _)| self.0 >> row & 1 == 1).map(|(_, request)| request)
    }
}

impl BitOrAssign for Requests {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` (clang's {})", self.0, self.1)
    }
}
