//! On AArch64, each pattern of vector operations becomes its instruction, and gives llc's results.

use anyhow::{Context, Result, ensure};
use testkit::Target;

use super::{Bench, Operation, module, operation};

/// The instruction, the type of the operands and of the result, and the code. In those:
///
/// | | Stands for |
/// |---|---|
/// | `$T`, `$L` | a vector, and its lane |
/// | `$W`, `$K` | the same at twice the width |
/// | `$M` | as many truth values |
/// | `$BITS`, `$LAST` | the width of `$L`, and the last lane's number |
/// | `$SMAX`, `$SMIN`, `$UMAX` | the limits of `$L` |
/// | `$ZEXT`, `$SEXT` | the code that extends `%a` and `%b` to `%x` and `%y`, and loads a `$W` as `%z` |
type Pattern = (&'static str, &'static str, &'static str, &'static str);

/// For lanes of 8, 16 and 32 bits.
#[rustfmt::skip]
const PATTERNS: &[Pattern] = &[
    ("neg", "$T", "$T", "%r = sub $T zeroinitializer, %a"),
    ("mla", "$T", "$T", "%p = mul $T %a, %b;%r = add $T %p, %c"),
    ("mls", "$T", "$T", "%p = mul $T %a, %b;%r = sub $T %c, %p"),
    ("usra", "$T", "$T", "%p = lshr $T %a, splat ($L 5);%r = add $T %p, %b"),
    ("sshl", "$T", "$T", "%n = and $T %b, splat ($L 7);%r = ashr $T %a, %n"),
    ("neg", "$T", "$T", "%n = and $T %b, splat ($L 7);br label %next;next:;%p = lshr $T %a, %n;%r = ashr $T %p, %n"),
    ("sri", "$T", "$T", "%r = call $T @llvm.fshr($T %a, $T %b, $T splat ($L 5))"),
    ("orn", "$T", "$T", "%n = xor $T %a, splat ($L -1);%r = or $T %n, %b"),
    ("b", "$T", "$T", "%n = xor $T %a, splat ($L -1);%p = and $T %a, %b;%q = and $T %n, %c;%r = or $T %p, %q"),
    ("b", "$T", "$T", "%p = xor $T %b, %c;%q = and $T %p, %a;%r = xor $T %q, %c"),
    ("b", "$T", "$T", "%p = and $T %a, splat ($L 5);%q = and $T %b, splat ($L -6);%r = or $T %p, %q"),
    ("bic", "$T", "$T", "%m = icmp ult $T %a, %b;%r = select $M %m, $T zeroinitializer, $T %c"),
    ("orr", "$T", "$T", "%m = icmp ne $T %a, %b;%r = select $M %m, $T %c, $T splat ($L -1)"),
    ("cmtst", "$T", "$T", "%p = and $T %a, %b;%m = icmp ne $T %p, zeroinitializer;%r = sext $M %m to $T"),
    ("cmge", "$T", "$T", "%m = icmp sgt $T %a, splat ($L -1);%r = sext $M %m to $T"),
    ("cmle", "$T", "$T", "%m = icmp sle $T %a, zeroinitializer;%r = sext $M %m to $T"),
    ("ushll", "$T", "$W", "%m = icmp ugt $T %a, %b;%r = zext $M %m to $W"),
    ("cnt", "$T", "$T", "%r = call $T @llvm.ctpop($T %a)"),
    ("rbit", "$T", "$T", "%r = call $T @llvm.cttz($T %a, i1 0)"),
    ("umull", "$T", "$T", "%r = udiv $T %a, splat ($L 7)"),
    ("umull", "$T", "$T", "%r = urem $T %a, splat ($L 255)"),
    ("smull", "$T", "$T", "%r = sdiv $T %a, splat ($L 7)"),
    ("smull", "$T", "$T", "%r = sdiv $T %a, splat ($L 2)"),
    ("smull", "$T", "$T", "%r = srem $T %a, splat ($L 100)"),
    ("uaddl", "$T", "$W", "$ZEXT;%r = add $W %x, %y"),
    ("ssubw", "$T", "$W", "$SEXT;%r = sub $W %z, %y"),
    ("smull", "$T", "$W", "$SEXT;%r = mul $W %x, splat ($K -101)"),
    ("umlal", "$T", "$W", "$ZEXT;%p = mul $W %x, %y;%r = add $W %z, %p"),
    ("smlsl", "$T", "$W", "$SEXT;%p = mul $W %x, %y;%r = sub $W %z, %p"),
    ("shll", "$T", "$W", "$SEXT;%r = shl $W %x, splat ($K $BITS)"),
    ("uabd", "$T", "$W", "$ZEXT;%p = sub $W %x, %y;%r = call $W @llvm.abs($W %p, i1 0)"),
    ("sab", "$T", "$W", "$SEXT;%p = sub $W %x, %y;%q = call $W @llvm.abs($W %p, i1 0);%r = add $W %z, %q"),
    ("shadd", "$T", "$T", "$SEXT;%p = add $W %x, %y;%q = lshr $W %p, splat ($K 1);%r = trunc $W %q to $T"),
    ("urhadd", "$T", "$T", "$ZEXT;%o = add $W %x, splat ($K 1);%p = add $W %o, %y;%q = lshr $W %p, splat ($K 1);%r = trunc $W %q to $T"),
    ("shrn", "$W", "$T", "%p = ashr $W %a, splat ($K 3);%r = trunc $W %p to $T"),
    ("addhn", "$W", "$T", "%p = add $W %a, %b;%q = lshr $W %p, splat ($K $BITS);%r = trunc $W %q to $T"),
    ("uqxtn", "$W", "$T", "%p = call $W @llvm.umin($W %a, $W splat ($K $UMAX));%r = trunc $W %p to $T"),
    ("sqxtn", "$W", "$T", "%p = call $W @llvm.smin($W %a, $W splat ($K $SMAX));%q = call $W @llvm.smax($W %p, $W splat ($K $SMIN));%r = trunc $W %q to $T"),
    ("sqxtun", "$W", "$T", "%p = call $W @llvm.smax($W %a, $W zeroinitializer);%q = call $W @llvm.smin($W %p, $W splat ($K $UMAX));%r = trunc $W %q to $T"),
    ("ld1r", "$T", "$T", "%s = load $L, ptr %pb;%p = insertelement $T poison, $L %s, i32 0;%r = shufflevector $T %p, $T poison, $INDICES zeroinitializer"),
    ("ld1", "$T", "$T", "%s = load $L, ptr %pb;%r = insertelement $T %a, $L %s, i32 $LAST"),
    ("st1", "$T", "$L", "%p = add $T %a, %b;%r = extractelement $T %p, i32 $LAST"),
    ("smin", "$T", "$L", "%r = call $L @llvm.vector.reduce.smin($T %a)"),
];

/// A vector of so many `lanes`, each of so many `bits`.
#[derive(Clone, Copy)]
struct Shape {
    lanes: u32,
    bits: u32,
}

impl Shape {
    fn all() -> impl Iterator<Item = Shape> {
        [8, 16, 32]
            .into_iter()
            .flat_map(|bits| [64, 128].map(|all| Shape { lanes: all / bits, bits }))
    }

    fn fill_in(self, template: &str) -> String {
        let Shape { lanes, bits } = self;
        let extend =
            |op| format!("%x = {op} $T %a to $W;%y = {op} $T %b to $W;%z = load $W, ptr %pc");
        let words = [
            ("$ZEXT", extend("zext")),
            ("$SEXT", extend("sext")),
            ("$BITS", bits.to_string()),
            ("$LAST", (lanes - 1).to_string()),
            ("$SMAX", ((1i64 << (bits - 1)) - 1).to_string()),
            ("$SMIN", (-1i64 << (bits - 1)).to_string()),
            ("$UMAX", ((1i64 << bits) - 1).to_string()),
            ("$INDICES", format!("<{lanes} x i32>")),
            ("$T", format!("<{lanes} x $L>")),
            ("$W", format!("<{lanes} x $K>")),
            ("$M", format!("<{lanes} x i1>")),
            ("$L", format!("i{bits}")),
            ("$K", format!("i{}", 2 * bits)),
        ];
        words.iter().fold(template.into(), |text, (word, meaning)| text.replace(word, meaning))
    }

    /// The shuffle of `%a` and `%b` to so many `lanes`, each from where `source` says.
    fn shuffle(self, lanes: u32, source: impl Fn(u32) -> u32) -> Operation {
        let indices: Vec<_> = (0..lanes).map(|lane| format!("i32 {}", source(lane))).collect();
        let code =
            format!("%r = shufflevector $T %a, $T %b, <{lanes} x i32> <{}>", indices.join(", "));
        let result = Shape { lanes, ..self }.fill_in("$T");
        operation(&self.fill_in("$T"), &result, &self.fill_in(&code))
    }
}

/// Compares the results with llc's, and requires each function to have an instruction that starts
/// with its mnemonic.
fn check(bench: &Bench, cases: Vec<(&str, Operation)>) -> Result<()> {
    let (mnemonics, operations): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let (reference, ours) = bench.compile("table.ll", &module(&operations)?)?;
    let expected = bench.run(&[&reference])?;
    for object in &ours {
        super::assert_same(&bench.run(&[object])?, &expected);
    }
    let listing = bench.build.disassemble(&ours[1])?;
    for (index, (mnemonic, operation)) in mnemonics.iter().zip(&operations).enumerate() {
        let (_, rest) = listing.split_once(&format!("<run{index}>:")).context("no function")?;
        let code = rest.split("\n\n").next().unwrap_or_default();
        ensure!(
            code.contains(&format!("\t{mnemonic}")),
            "no {mnemonic} for {}{code}",
            operation.code
        );
    }
    Ok(())
}

#[test]
fn in_arithmetic() -> Result<()> {
    let mut cases = Vec::new();
    for shape in Shape::all() {
        for &(mnemonic, operand, result, code) in PATTERNS {
            let [operand, result, code] = [operand, result, code].map(|it| shape.fill_in(it));
            cases.push((mnemonic, Operation { operand, result, code }));
        }
    }
    let (long, float) = ("<2 x i64>", "<4 x float>");
    let halves =
        "%p = and <2 x i64> %a, splat (i64 4294967295);%q = lshr <2 x i64> %b, splat (i64 32)";
    let by_lane = "%n = fneg <4 x float> %a;\
        %s = shufflevector <4 x float> %b, <4 x float> poison, <4 x i32> splat (i32 3);\
        %p = call <4 x float> @llvm.fma(<4 x float> %n, <4 x float> %s, <4 x float> %c);\
        %r = call <4 x i32> @llvm.fptosi.sat(<4 x float> %p)";
    cases.extend([
        ("umlal", operation(long, long, "%r = mul <2 x i64> %a, %b")),
        ("umull", operation(long, long, &format!("{halves};%r = mul <2 x i64> %p, %q"))),
        ("fmls", operation(float, "<4 x i32>", by_lane)),
    ]);
    check(&Bench::new("patterns", Target::Aarch64)?, cases)
}

#[test]
fn in_shuffles() -> Result<()> {
    let mut cases = Vec::new();
    for shape in Shape::all().filter(|shape| shape.lanes >= 4) {
        let n = shape.lanes;
        cases.extend([
            ("zip1", shape.shuffle(n, |at| at / 2 + at % 2 * n)),
            ("zip2", shape.shuffle(n, |at| (n + at) / 2 + (1 - at % 2) * n)),
            ("uzp2", shape.shuffle(n, |at| 2 * at + 1)),
            ("trn1", shape.shuffle(n, |at| at - at % 2 + at % 2 * n)),
            ("ext", shape.shuffle(n, |at| (at + n + 3) % (2 * n))),
            ("rev", shape.shuffle(n, |at| at ^ 1)),
            ("rev64", shape.shuffle(n, |at| n - 1 - at)),
            ("dup", shape.shuffle(n, |_| n - 1)),
            ("mov", shape.shuffle(n, |at| if at == 1 { n + 2 } else { at })),
        ]);
        if n >= 8 {
            cases.push(("tbl", shape.shuffle(n, |at| (at * 5 + 3) % (2 * n))));
        }
        for (count, load, store) in [(3, "ld3", "st3"), (4, "ld4", "st4")] {
            let all = Shape { lanes: count * n, ..shape };
            cases.push((load, all.shuffle(n, |at| count * at + 1)));
            let pairs = Shape { lanes: 2 * n, ..shape };
            cases.push((store, pairs.shuffle(count * n, |at| at % count * n + at / count)));
        }
    }
    check(&Bench::new("shuffles", Target::Aarch64)?, cases)
}

#[test]
fn in_constants() -> Result<()> {
    let adding = |constant| {
        operation("<4 x i32>", "<4 x i32>", &format!("%r = add <4 x i32> %a, {constant}"))
    };
    for (features, literal) in [("", "ldr\td"), ("+execute-only", "fmov")] {
        let cases = vec![
            ("mvni", adding("splat (i32 -513)")),
            ("dup", adding("splat (i32 305419896)")),
            (literal, adding("<i32 1, i32 2, i32 0, i32 0>")),
            ("add", adding("<i32 1, i32 -2, i32 3, i32 123456789>")),
        ];
        let bench = Bench::new(&format!("constants{features}"), Target::Aarch64)?;
        check(&bench.with_features(features), cases)?;
    }
    Ok(())
}

#[test]
fn in_halves() -> Result<()> {
    let fused = "%p = call <8 x half> @llvm.fma(<8 x half> %a, <8 x half> %b, <8 x half> %c);\
        %r = call <8 x i16> @llvm.fptosi.sat(<8 x half> %p)";
    let cases = vec![
        ("fdiv", operation("half", "half", "%r = fdiv half %a, %b")),
        ("fmla", super::call("half", "half", "llvm.fma", 3)),
        ("fcvtxn", operation("double", "half", "%r = fptrunc double %a to half")),
        ("fcvtl", operation("half", "double", "%r = fpext half %a to double")),
        ("fmla", operation("<8 x half>", "<8 x i16>", fused)),
    ];
    check(&Bench::new("fullfp16", Target::Aarch64)?.with_features("+fullfp16"), cases)
}
