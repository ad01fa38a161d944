//! Checks every encoding against LLVM's disassembler.
//!
//! Each case is an instruction and what it means, in assembly. `llvm-mc` decodes our bits and
//! reprints our assembly, and the two listings must be the same.

use std::io::Write;
use std::process::{Command, Stdio};

use cranelift_entity::EntityRef;

use super::word;
use crate::aarch64::isa::{
    Access, AluOp, BinaryOp, BitfieldOp, Condition, ConvertOp, Extend, FloatBinaryOp, FloatUnaryOp,
    Indexing, Inst, MoveOp, MultiplyOp, Op, OrderedOp, Precision, Reach, Register, SelectOp, Shift,
    Size, UnaryOp, UpdateOp, VectorOp, immediate,
};
use crate::generic::AtomicOrdering;
use crate::ir::{Convention, Keyword, Operand, Provenance, Symbol, low_bits};
use crate::text::Field;

#[derive(Default)]
pub(super) struct Cases {
    assembly: String,
    bytes: String,
}

impl Cases {
    /// `op` has the registers that `assembly` names, in that order.
    pub(super) fn add(&mut self, op: Op, assembly: &str) {
        self.add_with(op, &registers(assembly), assembly);
    }

    pub(super) fn add_with(&mut self, op: Op, operands: &[Operand], assembly: &str) {
        let word = word::encode(&inst(op, operands));
        self.add_word(word.unwrap_or_else(|| panic!("`{assembly}` has no encoding")), assembly);
    }

    fn add_word(&mut self, word: u32, assembly: &str) {
        self.assembly += &format!("{assembly}\n");
        self.bytes += &format!("{}\n", word.to_le_bytes().map(|byte| byte.to_string()).join(" "));
    }

    pub(super) fn check(self) {
        let meant = llvm_mc("--assemble", self.assembly.clone());
        let decoded = llvm_mc("--disassemble", self.bytes);
        assert_eq!(meant.len(), self.assembly.lines().count());
        assert_eq!(decoded.len(), meant.len());
        meant.iter().zip(decoded).for_each(|(meant, decoded)| assert_eq!(*meant, decoded));
    }
}

pub(super) fn registers(assembly: &str) -> Vec<Operand> {
    let words = assembly.split(|c: char| !c.is_ascii_alphanumeric()).skip(1);
    words.filter_map(Register::named).map(Operand::from).collect()
}

pub(super) fn inst(op: Op, operands: &[Operand]) -> Inst {
    let (results, args) = operands.split_at(op.arity().0.unwrap_or(0));
    Inst::new(op, results, args, Provenance::default())
}

pub(super) fn llvm_mc(action: &str, input: String) -> Vec<String> {
    let mut command = Command::new("llvm-mc-22");
    command.args(["--triple=aarch64", "--mattr=+all"]).args(action.split(' '));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().expect("llvm-mc-22 is installed");
    let mut stdin = child.stdin.take().unwrap();
    std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    let listing = String::from_utf8(output.stdout).unwrap();
    let code = listing.lines().map(|line| line.split("//").next().unwrap().trim());
    code.filter(|line| !line.is_empty() && !line.starts_with('.')).map(String::from).collect()
}

/// Every variant of a keyword, with its spelling.
macro_rules! every {
    ($keyword:ident: $($variant:ident)*) => {{
        let variants = [$($keyword::$variant),*];
        assert_eq!(variants.len(), $keyword::WORDS.len());
        variants.map(|variant| (variant, $keyword::WORDS[variant as usize]))
    }};
}

fn sizes() -> [(Size, &'static str); 2] {
    every!(Size: W X)
}

fn conditions() -> [(Condition, &'static str); 14] {
    every!(Condition: Eq Ne Hs Lo Mi Pl Vs Vc Hi Ls Ge Lt Gt Le)
}

#[test]
fn arithmetic_and_logic() {
    let mut cases = Cases::default();
    let ops =
        every!(AluOp: Add AddSetFlags Sub SubSetFlags And Or Xor AndSetFlags AndNot OrNot XorNot);
    for ((size, r), (op, name)) in sizes().into_iter().flat_map(|size| ops.map(|op| (size, op))) {
        for (shift, how) in every!(Shift: Left Right SignedRight Rotate) {
            if shift != Shift::Rotate || op.is_logical() {
                let amount = size.bits() as u8 - 3;
                let assembly = format!("{name} {r}1, {r}zr, {r}30, {how} #{amount}");
                cases.add(Op::Shifted { op, size, shift, amount }, &assembly);
            }
        }
        if op.is_logical() {
            if op.opposite().is_some() || op.sets_flags() {
                cases.add(
                    Op::Immediate { op, size, value: 0xff0 },
                    &format!("{name} {r}9, {r}22, #0xff0"),
                );
            }
            continue;
        }
        let stack = if size == Size::W { "wsp" } else { "sp" };
        for value in [0, 0xfff, 0x1000, 0xfff000] {
            cases
                .add(Op::Immediate { op, size, value }, &format!("{name} {r}9, {stack}, #{value}"));
        }
        for (extend, how) in every!(Extend: Uxtb Uxth Uxtw Uxtx Sxtb Sxth Sxtw) {
            let index = if extend == Extend::Uxtx { r } else { "w" };
            let assembly = format!("{name} {r}4, {stack}, {index}17, {how} #3");
            cases.add(Op::Extended { op, size, extend, amount: 3 }, &assembly);
        }
    }
    cases.check();
}

#[test]
fn every_logical_immediate() {
    let mut cases = Cases::default();
    for (size, r) in sizes() {
        let mut masks = std::collections::BTreeSet::new();
        for period in (1..=size.bits().ilog2()).map(|log| 1 << log) {
            for ones in 1..period {
                let runs =
                    (0..64).step_by(period as usize).map(|at| low_bits(u64::MAX, ones) << at);
                let pattern: u64 = runs.sum();
                masks.extend((0..period).map(|by| low_bits(pattern.rotate_left(by), size.bits())));
            }
        }
        for &value in &masks {
            cases.add(
                Op::Immediate { op: AluOp::And, size, value },
                &format!("and {r}0, {r}1, #{value:#x}"),
            );
            for near in (0..size.bits()).map(|bit| value ^ 1 << bit) {
                assert_eq!(
                    immediate::logical(size, near).is_some(),
                    masks.contains(&near),
                    "{near:#x}"
                );
            }
        }
    }
    cases.check();
}

#[test]
fn other_integer_operations() {
    let mut cases = Cases::default();
    for (size, r) in sizes() {
        let (two, three) = (format!("{r}3, {r}20"), format!("{r}3, {r}20, {r}13"));
        let last = size.bits() as u8 - 1;
        cases.add(Op::Copy { access: Access::of(size.ty()) }, &format!("mov {two}"));
        for (op, name) in every!(MoveOp: Not Zero Keep) {
            let (op, shift) = (|shift| Op::MoveWide { op, size, chunk: 0xabcd, shift }, last - 15);
            let assembly = format!("{name} {r}7, #0xabcd, lsl #{shift}");
            cases.add_with(op(shift), &registers(&assembly).repeat(2), &assembly);
        }
        let binary = every!(BinaryOp: UnsignedDivide SignedDivide ShiftLeft ShiftRight
            SignedShiftRight RotateRight SignedMultiplyHigh UnsignedMultiplyHigh);
        for (op, name) in
            binary.into_iter().filter(|(_, name)| size == Size::X || !name.ends_with('h'))
        {
            cases.add(Op::Binary { op, size }, &format!("{name} {three}"));
        }
        for (op, name) in every!(UnaryOp: ReverseBits ReverseBytes LeadingZeros) {
            cases.add(Op::Unary { op, size }, &format!("{name} {two}"));
        }
        for (op, name) in every!(MultiplyOp: Plain SignedLong UnsignedLong) {
            let (size, r, factor) =
                if op == MultiplyOp::Plain { (size, r, r) } else { (Size::X, "x", "w") };
            for (subtract, name) in [(false, name.into()), (true, name.replace("add", "sub"))] {
                cases.add(
                    Op::Multiply { op, size, subtract },
                    &format!("{name} {r}1, {factor}2, {factor}30, {r}24"),
                );
            }
        }
        for (op, name) in every!(BitfieldOp: Signed Unsigned) {
            cases.add(
                Op::Bitfield { op, size, rotation: last, top: 5 },
                &format!("{name} {two}, #{last}, #5"),
            );
        }
        for (shift, name) in every!(Shift: Left Right SignedRight Rotate).into_iter().take(3) {
            cases.add(Op::shift(size, shift, 7), &format!("{name} {two}, #7"));
        }
        cases.add(Op::Extract { size, start: last }, &format!("extr {three}, #{last}"));
        for (condition, when) in conditions() {
            for (op, name) in every!(SelectOp: Plain Increment Invert Negate) {
                cases.add(Op::Select { op, size, condition }, &format!("{name} {three}, {when}"));
            }
            cases.add(
                Op::CompareIf { size, condition, flags: 9 },
                &format!("ccmp {two}, #9, {when}"),
            );
            for (value, name) in [(31, "ccmp"), (-31, "ccmn")] {
                let op = Op::CompareImmediateIf { size, value, condition, flags: 6 };
                cases.add(op, &format!("{name} {r}5, #31, #6, {when}"));
            }
        }
    }
    cases.add(Op::Copy { access: Access::X }, "mov x3, sp");
    cases.check();
}

#[test]
fn floating_point() {
    let mut cases = Cases::default();
    for (precision, f) in every!(Precision: Single Double) {
        let (two, three) = (format!("{f}3, {f}20"), format!("{f}3, {f}20, {f}31"));
        for (op, name) in every!(FloatBinaryOp: Mul Div Add Sub Max Min) {
            cases.add(Op::FloatBinary { op, precision }, &format!("{name} {three}"));
        }
        for (op, name) in every!(FloatUnaryOp: Abs Neg Sqrt Convert Nearest Ceil Floor Trunc Round RoundExactly RoundQuietly)
        {
            let to = if op == FloatUnaryOp::Convert { ["d", "s"][precision as usize] } else { f };
            cases.add(Op::FloatUnary { op, precision }, &format!("{name} {to}3, {f}20"));
        }
        cases.add(
            Op::Copy { access: [Access::S, Access::D][precision as usize] },
            &format!("fmov {two}"),
        );
        cases.add(Op::FloatMultiplyAdd { precision }, &format!("fmadd {three}, {f}9"));
        cases.add(Op::FloatCompare { precision }, &format!("fcmp {two}"));
        cases.add_with(
            Op::FloatCompare { precision },
            &registers("_ v3 xzr"),
            &format!("fcmp {f}3, #0.0"),
        );
        for (condition, when) in conditions() {
            cases.add(Op::FloatSelect { precision, condition }, &format!("fcsel {three}, {when}"));
            cases.add(
                Op::FloatCompareIf { precision, condition, flags: 1 },
                &format!("fccmp {two}, #1, {when}"),
            );
        }
        for (op, name) in
            every!(ConvertOp: FromSigned FromUnsigned FromBits ToSigned ToUnsigned ToBits)
        {
            let mnemonic = &name[..name.find('-').unwrap_or(name.len())];
            for (size, r) in sizes() {
                let to_float = op as u32 <= ConvertOp::FromBits as u32;
                let operands =
                    if to_float { format!("{f}6, {r}25") } else { format!("{r}6, {f}25") };
                if mnemonic != "fmov" || size as u32 == precision as u32 {
                    cases.add(
                        Op::Convert { op, size, precision },
                        &format!("{mnemonic} {operands}"),
                    );
                }
            }
        }
        let encode = |value: f64| match precision {
            Precision::Single => immediate::float(precision, (value as f32).to_bits().into()),
            Precision::Double => immediate::float(precision, value.to_bits()),
        };
        for (sixteenths, exponent) in
            (16..32).flat_map(|n| (-4..=5).flat_map(move |e| [(n, e), (-n, e)]))
        {
            let value = f64::from(sixteenths) / 16.0 * 2f64.powi(exponent);
            assert_eq!(encode(value).is_some(), (-3..=4).contains(&exponent), "{value}");
            assert_eq!(encode(value * 1.001), None);
            if let Some(encoded) = encode(value) {
                cases.add(
                    Op::FloatImmediate { precision, encoded },
                    &format!("fmov {f}1, #{value:.8}"),
                );
            }
        }
    }
    cases.add(Op::Copy { access: Access::Q }, "mov v3.16b, v20.16b");
    cases.add(Op::Vector { op: VectorOp::CountOnes }, "cnt v3.8b, v20.8b");
    cases.add(Op::Vector { op: VectorOp::Sum }, "addv b3, v20.8b");
    cases.add_with(Op::InsertHigh, &registers("_ v3 v3 x20"), "fmov v3.d[1], x20");
    cases.check();
}

#[test]
fn loads_and_stores() {
    let mut cases = Cases::default();
    let accesses = every!(Access: Byte Half W X SignedByteToW SignedHalfToW SignedByteToX
        SignedHalfToX SignedWToX B H S D Q);
    let suffixes = ["b", "h", "", "", "sb", "sh", "sb", "sh", "sw", "", "", "", "", ""];
    let (symbol, volatile) = (Symbol::new(0), false);
    for (((access, _), suffix), r) in
        accesses.into_iter().zip(suffixes).zip("wwwxwwxxxbhsdq".chars())
    {
        let (width, can_store) = (access.bytes() as i32, !suffix.starts_with('s'));
        // `data` is loaded or stored, and `address` has a base and perhaps an index.
        let mut both = |load: Op, store: Op, form: &str, data: &str, address: &str| {
            let (data_registers, sources) =
                (registers(&format!("_ {data}")), registers(&format!("_{address}")));
            let new_base = &sources[..load.writes_back().into()];
            let operands = [&data_registers, new_base, &sources].concat();
            cases.add_with(load, &operands, &format!("ld{form}{suffix} {data}, {address}"));
            if can_store {
                let operands = [new_base, &data_registers, &sources].concat();
                cases.add_with(store, &operands, &format!("st{form}{suffix} {data}, {address}"));
            }
        };
        let (one, two) = (format!("{r}21"), format!("{r}21, {r}10"));
        for (indexing, _) in every!(Indexing: Offset Pre Post) {
            let address = |offset| match indexing {
                Indexing::Offset => format!("[sp, #{offset}]"),
                Indexing::Pre => format!("[x3, #{offset}]!"),
                Indexing::Post => format!("[sp], #{offset}"),
            };
            let far = (indexing == Indexing::Offset).then_some(4095 * width);
            for offset in [-256, 0, 255].into_iter().chain(far) {
                let load = Op::Load { access, offset, indexing, volatile };
                both(
                    load,
                    Op::Store { access, offset, indexing, volatile },
                    "r",
                    &one,
                    &address(offset),
                );
            }
            for offset in [-64 * width, 63 * width].into_iter().filter(|_| access.can_pair()) {
                let load = Op::LoadPair { access, offset, indexing };
                both(load, Op::StorePair { access, offset, indexing }, "p", &two, &address(offset));
            }
        }
        for (extend, index) in
            [(Extend::Uxtw, "w9, uxtw"), (Extend::Sxtw, "w9, sxtw"), (Extend::Uxtx, "x9, lsl")]
        {
            let scaled_address = format!("[x3, {index} #{}]", access.log2_bytes());
            let plain_address = format!("[x3, {}]", index.trim_end_matches(", lsl"));
            for (scaled, address) in [(true, scaled_address), (false, plain_address)] {
                let load = Op::LoadIndexed { access, extend, scaled, volatile };
                both(load, Op::StoreIndexed { access, extend, scaled }, "r", &one, &address);
            }
        }
        let load = Op::LoadLow { access, symbol, offset: 0, reach: Reach::Direct, volatile };
        both(load, Op::StoreLow { access, symbol, offset: 0 }, "r", &one, "[x3]");
        if can_store && !access.is_float() {
            for (op, name) in
                every!(OrderedOp: LoadAcquire StoreRelease LoadExclusive StoreExclusive)
            {
                let status = if op == OrderedOp::StoreExclusive { "w17," } else { "" };
                cases.add(
                    Op::Ordered { op, access },
                    &format!("{name}{suffix} {status} {one}, [x3]"),
                );
            }
        }
    }
    cases.check();
}

#[test]
fn branches_and_system() {
    let mut cases = Cases::default();
    let (symbol, offset, reach) = (Symbol::new(0), 0, Reach::Direct);
    let convention = Convention::Standard;
    for (op, assembly) in [
        (Op::FloatSignal { precision: Precision::Single }, "fcmpe s9, s22"),
        (Op::FloatSignal { precision: Precision::Double }, "fcmpe d9, d22"),
        (Op::Page { symbol, offset, reach }, "adrp x9, #0"),
        (Op::AddLow { symbol, offset, reach }, "add x9, x22, #0"),
        (Op::AddHigh { symbol }, "add x9, x22, #0, lsl #12"),
        (Op::ThreadPointer, "mrs x9, tpidr_el0"),
        (Op::Here { distance: 5 }, "adr x16, #20"),
        (Op::Barrier, "dmb ish"),
        (Op::Break { code: 0xf000 }, "brk #0xf000"),
        (Op::Unreachable, "brk #1"),
        (Op::RetryIf { distance: -3 }, "cbnz w17, #-12"),
        (Op::Call { symbol, returns_twice: false, convention }, "bl #0"),
        (Op::TailCall { symbol }, "b #0"),
        (Op::CallIndirect { returns_twice: false, convention }, "blr x22"),
        (Op::TailCallIndirect, "br x9"),
        (Op::Return, "ret"),
    ] {
        cases.add(op, assembly);
    }
    cases.add_with(Op::CallDescriptor { symbol }, &registers("_ x0 x1 x0"), "blr x1");
    for (condition, when) in conditions() {
        cases.add(Op::SkipIf { condition, distance: 2 }, &format!("b.{when} #8"));
        let inverse = word::test(&inst(Op::BranchIf { condition: condition.inverse() }, &[]), true);
        cases.add_word(inverse.unwrap(), &format!("b.{when} #0"));
    }
    for (is_inverted, test) in [(false, "z"), (true, "nz")] {
        for (size, r) in sizes() {
            let bit = size.bits() as u8 - 2;
            for (op, assembly) in [
                (Op::BranchIfZero { size }, format!("cb{test} {r}21, #0")),
                (Op::BranchIfClear { bit }, format!("tb{test} {r}21, #{bit}, #0")),
            ] {
                let word = word::test(&inst(op, &registers(&assembly)), is_inverted);
                cases.add_word(word.unwrap(), &assembly);
            }
        }
    }
    cases.check();
}

#[test]
fn what_does_not_fit_has_no_encoding() {
    let (op, size, indexing, volatile) = (AluOp::Add, Size::W, Indexing::Pre, false);
    for (op, operands) in [
        (Op::plain(op, size), "_ x0 sp x1"),
        (Op::plain(op, size), "_ x0 x1 v1"),
        (Op::Shifted { op, size, shift: Shift::Left, amount: 32 }, "_ x0 x1 x2"),
        (Op::Immediate { op, size, value: 1 }, "_ x0 xzr"),
        (Op::Immediate { op, size, value: 0x1001 }, "_ x0 x1"),
        (Op::Immediate { op: AluOp::And, size, value: 5 }, "_ x0 x1"),
        (Op::Load { access: Access::X, offset: 256, indexing, volatile }, "_ x0 x1 x1"),
        (Op::Load { access: Access::X, offset: 8, indexing, volatile }, "_ x0 x1 x2"),
        (Op::StorePair { access: Access::X, offset: 4, indexing }, "_ sp x0 x1 sp"),
    ] {
        assert_eq!(word::encode(&inst(op, &registers(operands))), None, "{op:?} {operands}");
    }
}

#[test]
fn atomics_of_one_instruction() {
    use AtomicOrdering::{Acquire, AcquireRelease, Monotonic, Release, SeqCst};
    let mut cases = Cases::default();
    let orderings =
        [(Monotonic, ""), (Acquire, "a"), (Release, "l"), (AcquireRelease, "al"), (SeqCst, "al")];
    let accesses = [
        (Access::Byte, "b", 'w'),
        (Access::Half, "h", 'w'),
        (Access::W, "", 'w'),
        (Access::X, "", 'x'),
    ];
    for (ordering, order) in orderings {
        for (access, width, r) in accesses {
            let rest = format!("{order}{width} {r}9, {r}22, [x21]");
            for &op in UpdateOp::ALL {
                let update = Op::Update { op, access, ordering };
                cases.add_with(update, &registers("_ x22 x9 x21"), &[op.word(), &rest].concat());
            }
            let swap = Op::CompareAndSwap { access, ordering };
            cases.add_with(swap, &registers("_ x9 x9 x22 x21"), &format!("cas{rest}"));
        }
    }
    cases.check();
}
