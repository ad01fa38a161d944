//! Loads, stores and prefetches.

use super::operand::{Term, View};
use super::{Attempt, Refusal, checked, encode};
use crate::aarch64::isa::{Access, Extend, Indexing, Op, OrderedOp, Register, Size};
use crate::text::Field;

/// The bit that makes an exclusive access an acquire or a release.
const ORDERED: u32 = 1 << 15;
/// The bit by which `prfm` differs from the store of an `X` register.
const PREFETCH: u32 = 1 << 23;

pub fn assemble(name: &str, terms: &[Term<'_>]) -> Attempt {
    let is_load = name.starts_with("ld");
    let stems = ["ldr", "ldur", "str", "stur", "ldar", "stlr", "ldaxr", "stlxr", "ldxr", "stxr"];
    let split = stems.into_iter().find_map(|stem| Some((stem, name.strip_prefix(stem)?)));
    checked(match (name, split) {
        ("ldp" | "stp", _) => pair(is_load, terms),
        ("prfm" | "prfum", _) => prefetch(terms),
        (_, Some((stem, suffix @ ("" | "b" | "h" | "sb" | "sh" | "sw")))) => match stem {
            "ldr" | "ldur" | "str" | "stur" => single(is_load, suffix, terms),
            "ldxr" => ordered(OrderedOp::LoadExclusive, suffix, terms).map(|word| word - ORDERED),
            "stxr" => ordered(OrderedOp::StoreExclusive, suffix, terms).map(|word| word - ORDERED),
            _ => OrderedOp::named(stem).and_then(|op| ordered(op, suffix, terms)),
        },
        _ => return Err(Refusal::Unknown),
    })
}

/// What an instruction whose name ends in `suffix` moves to or from `data`.
fn access_of(suffix: &str, data: &Term<'_>) -> Option<(Access, Register)> {
    let &Term::Register(View { register, bits }) = data else { return None };
    let access = match (suffix, data.size(), bits) {
        ("", Some(size), _) => Access::of(size.ty()),
        ("", None, 8) => Access::B,
        ("", None, 16) => Access::H,
        ("", None, 32) => Access::S,
        ("", None, 64) => Access::D,
        ("", None, _) => Access::Q,
        ("b", Some(Size::W), _) => Access::Byte,
        ("h", Some(Size::W), _) => Access::Half,
        ("sb", Some(Size::W), _) => Access::SignedByteToW,
        ("sh", Some(Size::W), _) => Access::SignedHalfToW,
        ("sb", Some(Size::X), _) => Access::SignedByteToX,
        ("sh", Some(Size::X), _) => Access::SignedHalfToX,
        ("sw", Some(Size::X), _) => Access::SignedWToX,
        _ => return None,
    };
    Some((access, register))
}

/// `[base]`, `[base, #n]`, `[base, #n]!` or `[base], #n`.
fn displaced(terms: &[Term<'_>]) -> Option<(Register, i32, Indexing)> {
    let [Term::Address(inside, writes_back), after @ ..] = terms else { return None };
    let (offset, indexing) = match (inside.get(1..)?, writes_back, after) {
        ([], false, []) => (0, Indexing::Offset),
        (&[Term::Number(offset)], false, []) => (offset, Indexing::Offset),
        (&[Term::Number(offset)], true, []) => (offset, Indexing::Pre),
        ([], false, &[Term::Number(offset)]) => (offset, Indexing::Post),
        _ => return None,
    };
    Some((inside[0].sized(Size::X)?, offset.try_into().ok()?, indexing))
}

/// `op` on `data` and `base`, which it may also write.
fn transfer(op: Op, is_load: bool, data: &[Register], base: Register) -> Option<u32> {
    let new_base = &[base][..op.writes_back().into()];
    let parts = if is_load { [data, new_base, &[base]] } else { [new_base, data, &[base]] };
    encode(op, &parts.concat())
}

fn single(is_load: bool, suffix: &str, terms: &[Term<'_>]) -> Option<u32> {
    let (access, data) = access_of(suffix, terms.first()?)?;
    at_address(is_load, access, data, &terms[1..])
}

fn at_address(is_load: bool, access: Access, data: Register, terms: &[Term<'_>]) -> Option<u32> {
    if let Some((base, offset, indexing)) = displaced(terms) {
        let op = match is_load {
            true => Op::Load { access, offset, indexing, volatile: true },
            false => Op::Store { access, offset, indexing, volatile: true },
        };
        return transfer(op, is_load, &[data], base);
    }
    let [Term::Address(inside, false)] = terms else { return None };
    let (name, amount) = match inside.get(2..)? {
        [] => ("lsl".into(), 0),
        [Term::Modifier(name, amount)] => (name.clone(), *amount),
        [name] => (name.keyword()?, 0),
        _ => return None,
    };
    let extend = if name == "lsl" { Extend::Uxtx } else { Extend::named(&name)? };
    let scaled = (amount == 0 || amount == access.log2_bytes().into()).then_some(amount != 0)?;
    let index = inside[1].sized(if extend.bits() == 64 { Size::X } else { Size::W })?;
    let op = match is_load {
        true => Op::LoadIndexed { access, extend, scaled, volatile: true },
        false => Op::StoreIndexed { access, extend, scaled },
    };
    encode(op, &[data, inside[0].sized(Size::X)?, index])
}

fn pair(is_load: bool, terms: &[Term<'_>]) -> Option<u32> {
    let [first, second, address @ ..] = terms else { return None };
    let ((access, first), (other, second)) = (access_of("", first)?, access_of("", second)?);
    let (base, offset, indexing) = displaced(address).filter(|_| access == other)?;
    let op = match is_load {
        true => Op::LoadPair { access, offset, indexing },
        false => Op::StorePair { access, offset, indexing },
    };
    transfer(op, is_load, &[first, second], base)
}

fn ordered(op: OrderedOp, suffix: &str, terms: &[Term<'_>]) -> Option<u32> {
    let (status, terms) = terms.split_at_checked((op == OrderedOp::StoreExclusive).into())?;
    let (access, data) = access_of(suffix, terms.first()?)?;
    let (base, 0, Indexing::Offset) = displaced(&terms[1..])? else { return None };
    let status = status.iter().map(|status| status.sized(Size::W));
    let registers: Vec<_> = status.chain([Some(data), Some(base)]).collect::<Option<_>>()?;
    encode(Op::Ordered { op, access }, &registers)
}

/// The hint goes where a store has its register.
fn prefetch(terms: &[Term<'_>]) -> Option<u32> {
    let (hint, address) = terms.split_first()?;
    let named = || {
        let name = hint.keyword()?;
        let (purpose, rest) = name.split_at_checked(3)?;
        let (level, policy) = rest.split_at_checked(2)?;
        let among = |choices: &[&str], word| choices.iter().position(|&choice| choice == word);
        let purpose = among(&["pld", "pli", "pst"], purpose)?;
        let level = among(&["l1", "l2", "l3"], level)?;
        Some((purpose << 3 | level << 1 | among(&["keep", "strm"], policy)?) as u32)
    };
    let writes_back = displaced(address).is_some_and(|(.., indexing)| indexing != Indexing::Offset);
    let store =
        at_address(false, Access::X, Register::general(0), address).filter(|_| !writes_back)?;
    Some(store | PREFETCH | hint.below(32).or_else(named)?)
}
