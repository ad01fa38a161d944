//! Operations that C cannot ask for on both targets give the same results as in llc's build.

mod patterns;
mod random;

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use testkit::{Build, Command, STRICT, Target, fixture, target_lines};

/// Instructions that compute `%r` from `%a`, `%b` and `%c`.
struct Operation {
    operand: String,
    result: String,
    code: String,
}

fn operation(operand: &str, result: &str, code: &str) -> Operation {
    Operation { operand: operand.into(), result: result.into(), code: code.into() }
}

fn call(operand: &str, result: &str, name: &str, count: usize) -> Operation {
    let args: Vec<_> = ["a", "b", "c"][..count].iter().map(|x| format!("{operand} %{x}")).collect();
    operation(operand, result, &format!("%r = call {result} @{name}({})", args.join(", ")))
}

/// The table that `operations.c` runs. Any NaN counts as any other.
fn module(operations: &[Operation]) -> Result<String> {
    let (mut text, mut table) = (String::new(), String::new());
    for (index, Operation { operand, result, code }) in operations.iter().enumerate() {
        writeln!(text, "define void @run{index}(ptr %out, ptr %pa, ptr %pb, ptr %pc) {{")?;
        for name in ["a", "b", "c"] {
            writeln!(text, "%{name} = load {operand}, ptr %p{name}")?;
        }
        writeln!(text, "{}", code.replace(';', "\n"))?;
        if ["half", "float", "double", "fp128"].contains(&&**result) {
            writeln!(text, "%nan = fcmp uno {result} %r, %r")?;
            writeln!(text, "%kept = select i1 %nan, {result} zeroinitializer, {result} %r")?;
            writeln!(text, "%flag = getelementptr i8, ptr %out, i32 16\nstore i1 %nan, ptr %flag")?;
            writeln!(text, "store {result} %kept, ptr %out")?;
        } else {
            writeln!(text, "store {result} %r, ptr %out")?;
        }
        writeln!(text, "ret void\n}}")?;
        writeln!(text, "@name{index} = constant [{} x i8] c\"{code}\\00\"", code.len() + 1)?;
        write!(table, "ptr @name{index}, ptr @run{index}, ")?;
    }
    let count = 2 * operations.len() + 2;
    writeln!(text, "@operations = constant [{count} x ptr] [{table} ptr null, ptr null]")?;
    Ok(text)
}

/// A build with the driver in it.
struct Bench {
    build: Build,
    heading: String,
    driver: PathBuf,
    /// Those of every function, such as `+simd128`.
    features: &'static str,
}

impl Bench {
    fn new(name: &str, target: Target) -> Result<Self> {
        let build = Build::new(&format!("operations-{name}"), target)?;
        let ir = build.clang(&fixture("languages/operations.c"), &[STRICT, &["-O1"]].concat())?;
        Ok(Bench { driver: build.llc(&ir, &[])?, heading: target_lines(&ir)?, build, features: "" })
    }

    fn with_features(self, features: &'static str) -> Self {
        let is_later = features.contains("+fullfp16");
        let build = if is_later { self.build.on_newest_processor() } else { self.build };
        Bench { build, features, ..self }
    }

    /// Has `opt` declare the intrinsics, and do what these arguments say.
    fn complete(&self, name: &str, text: &str, args: &[&str]) -> Result<PathBuf> {
        let written = self.build.write(
            name,
            format!(
                "{}
{text}",
                self.heading
            ),
        )?;
        self.build.make(Command::new("opt-22").arg("-S").args(args).arg(&written), &written, "ll")
    }

    /// Gives varloc's object at each level, after the IR that they are from.
    fn compile_ours(&self, name: &str, text: &str) -> Result<(PathBuf, [PathBuf; 2])> {
        let ir = self.complete(name, text, &[&format!("-mattr={}", self.features)])?;
        let [fast, optimised] = ["-O0", "-O2"].map(|it| self.build.varloc(&ir, &[it, "--verify"]));
        Ok((ir, [fast?, optimised?]))
    }

    /// Gives llc's object, and varloc's at each level.
    fn compile(&self, name: &str, text: &str) -> Result<(PathBuf, [PathBuf; 2])> {
        let (ir, ours) = self.compile_ours(name, text)?;
        Ok((self.build.llc(&ir, &["-O2"])?, ours))
    }

    fn run(&self, objects: &[&PathBuf]) -> Result<String> {
        self.build.run(&self.build.link(&[objects, &[&self.driver]].concat(), &[])?)
    }
}

fn assert_same(found: &str, expected: &str) {
    let wrong: Vec<_> = found.lines().zip(expected.lines()).filter(|(a, b)| a != b).collect();
    assert!(wrong.is_empty() && found == expected && !found.is_empty(), "{wrong:#?}");
}

fn compare(name: &str, target: Target, operations: &[Operation]) -> Result<()> {
    let bench = Bench::new(name, target)?;
    let (reference, ours) = bench.compile("table.ll", &module(operations)?)?;
    let expected = bench.run(&[&reference])?;
    for object in &ours {
        assert_same(&bench.run(&[object])?, &expected);
    }
    Ok(())
}

#[test]
fn half() -> Result<()> {
    let mut all = vec![operation("half", "half", "%r = fneg half %a")];
    for op in ["fadd", "fsub", "fmul", "fdiv", "frem"] {
        all.push(operation("half", "half", &format!("%r = {op} half %a, %b")));
    }
    for relation in ["oeq", "olt", "uge", "one"] {
        all.push(operation("half", "i1", &format!("%r = fcmp {relation} half %a, %b")));
    }
    for (name, count) in [
        ("fabs", 1),
        ("sqrt", 1),
        ("floor", 1),
        ("round", 1),
        ("copysign", 2),
        ("minimum", 2),
        ("fma", 3),
    ] {
        all.push(call("half", "half", &format!("llvm.{name}"), count));
    }
    all.extend(["i8", "i32"].map(|ty| call("half", ty, "llvm.fptosi.sat", 1)));
    all.extend(
        ["i16", "i64"].map(|ty| operation(ty, "half", &format!("%r = sitofp {ty} %a to half"))),
    );
    all.push(operation("half", "half", "%r = fadd half %a, 0xH3555"));
    all.push(operation("half", "i1", "%r = call i1 @llvm.is.fpclass(half %a, i32 408)"));
    for (float, bits, dropped) in [("float", 32, 13), ("double", 64, 42), ("fp128", 128, 102)] {
        all.push(operation("half", float, &format!("%r = fpext half %a to {float}")));
        all.push(operation(float, "half", &format!("%r = fptrunc {float} %a to half")));
        // Numbers at, and on either side of, the points halfway between two halves.
        let near_ties = format!(
            "%real = fcmp ord half %a, %a; %x = select i1 %real, half %a, half 0xH7BFF;\
             %wide = fpext half %x to {float}; %bits = bitcast {float} %wide to i{bits};\
             %noise = bitcast half %b to i16; %more = zext i16 %noise to i{bits};\
             %low = and i{bits} %more, 1; %two = lshr i{bits} %more, 14;\
             %high = shl i{bits} %two, {}; %step = sub i{bits} %high, %low;\
             %sum = add i{bits} %bits, %step; %near = bitcast i{bits} %sum to {float};\
             %r = fptrunc {float} %near to half",
            dropped - 1
        );
        all.push(operation("half", "half", &near_ties));
    }
    compare("half", Target::Aarch64, &all)?;
    // llc's build would need a routine that compiler-rt lacks on wasm.
    all.retain(|operation| !operation.code.contains("fptrunc fp128"));
    compare("half", Target::Wasm32, &all)
}

#[test]
fn neon() -> Result<()> {
    let mut all = Vec::new();
    let mut add = |operand: &str, result: &str, name: &str, count| {
        all.push(call(operand, result, &format!("llvm.aarch64.neon.{name}"), count));
    };
    for sign in ["s", "u"] {
        for name in ["min", "max", "qadd", "qsub", "minp", "maxp", "abd"] {
            add("<8 x i8>", "<8 x i8>", &format!("{sign}{name}"), 2);
        }
        for name in ["minv", "maxv", "addlv"] {
            add("<4 x i16>", "i32", &format!("{sign}{name}"), 1);
        }
        add("<4 x i32>", "i32", &format!("{sign}addv"), 1);
        add("<8 x i8>", "<4 x i16>", &format!("{sign}addlp"), 1);
        add("<2 x i32>", "<2 x i64>", &format!("{sign}mull"), 2);
    }
    add("<2 x i64>", "<2 x i64>", "addp", 2);
    add("<8 x i16>", "<8 x i16>", "sqdmulh", 2);
    add("<2 x i32>", "<2 x i32>", "sqdmulh", 2);
    add("<16 x i8>", "<16 x i8>", "tbl1", 2);
    add("<16 x i8>", "<16 x i8>", "tbl2", 3);
    for (name, ty, result, count) in [
        ("interleave2", "<4 x i16>", "<8 x i16>", 2),
        ("interleave3", "<4 x i16>", "<12 x i16>", 3),
        ("reverse", "<4 x i16>", "<4 x i16>", 1),
    ] {
        all.push(call(ty, result, &format!("llvm.vector.{name}"), count));
    }
    for code in [
        "%r = call <8 x i16> @llvm.vector.splice(<8 x i16> %a, <8 x i16> %b, i32 -3)",
        "%r = call <8 x i16> @llvm.vector.splice(<8 x i16> %a, <8 x i16> %b, i32 2)",
        "%both = call {<4 x i16>, <4 x i16>} @llvm.vector.deinterleave2(<8 x i16> %a);\
         %odd = extractvalue {<4 x i16>, <4 x i16>} %both, 1;\
         %r = call <8 x i16> @llvm.vector.insert(<8 x i16> %b, <4 x i16> %odd, i64 4)",
        "%part = call <2 x i16> @llvm.vector.extract(<8 x i16> %a, i64 6);\
         %steps = call <8 x i16> @llvm.stepvector();\
         %r = call <8 x i16> @llvm.vector.insert(<8 x i16> %steps, <2 x i16> %part, i64 2)",
    ] {
        all.push(operation("<8 x i16>", "<8 x i16>", code));
    }
    let first_greater = "%set = icmp ugt <4 x i16> %a, %b;\
                         %r = call i64 @llvm.experimental.cttz.elts(<4 x i1> %set, i1 false)";
    all.push(operation("<4 x i16>", "i64", first_greater));
    compare("neon", Target::Aarch64, &all)
}

#[test]
fn intrinsics_and_addresses_on_whole_vectors() -> Result<()> {
    let (ints, floats) = ("<4 x i16>", "<2 x float>");
    let mut all = Vec::new();
    for (name, count) in [("smin", 2), ("usub.sat", 2), ("sadd.sat", 2), ("fshr", 3), ("bswap", 1)]
    {
        all.push(call(ints, ints, &format!("llvm.{name}"), count));
    }
    for name in ["add", "mul", "xor", "smax", "umin"] {
        all.push(call(ints, "i16", &format!("llvm.vector.reduce.{name}"), 1));
    }
    all.push(call(ints, "<4 x i8>", "llvm.scmp", 2));
    all.push(call(floats, "<2 x i8>", "llvm.fptosi.sat", 1));
    all.push(call("<2 x double>", "double", "llvm.vector.reduce.fmaximum", 1));
    let counts = "<4 x i16> <i16 0, i16 1, i16 15, i16 21>";
    for (operand, result, code) in [
        (ints, ints, format!("%r = call {ints} @llvm.fshl({ints} %a, {ints} %a, {counts})")),
        (ints, ints, format!("%r = call {ints} @llvm.fshl({ints} %a, {ints} %b, {counts})")),
        (
            "<2 x i32>",
            "<2 x i32>",
            "%pair = call { <2 x i32>, <2 x i1> } @llvm.smul.with.overflow(<2 x i32> %a, <2 x i32> %b);\
             %flags = extractvalue { <2 x i32>, <2 x i1> } %pair, 1;\
             %r = sext <2 x i1> %flags to <2 x i32>"
                .into(),
        ),
        (
            floats,
            "<2 x i8>",
            format!(
                "%is = call <2 x i1> @llvm.is.fpclass({floats} %a, i32 411);\
                 %r = zext <2 x i1> %is to <2 x i8>"
            ),
        ),
        (
            "<3 x float>",
            "float",
            "%r = call float @llvm.vector.reduce.fadd(float 1.0, <3 x float> %a)".into(),
        ),
        (
            ints,
            "<4 x i32>",
            format!(
                "%p = getelementptr [3 x {{ i8, i32 }}], ptr null, {ints} %a, i32 2, i32 1;\
                 %r = ptrtoint <4 x ptr> %p to <4 x i32>"
            ),
        ),
        ("<16 x i8>", "i128", "%r = bitcast <16 x i8> %a to i128".into()),
        ("i192", "<8 x i24>", "%r = bitcast i192 %a to <8 x i24>".into()),
    ] {
        all.push(operation(operand, result, &code));
    }
    Target::ALL.into_iter().try_for_each(|target| compare("vectors", target, &all))
}

/// Each callee gives back its last argument, with enough before it to fill the registers or not.
#[test]
fn vectors_and_halves_cross_calls_as_in_llc() -> Result<()> {
    let mut types = vec!["half".to_owned(), "{ half, i32, half }".to_owned()];
    for (lane, counts) in [
        ("i8", &[1, 2, 3, 5, 12, 17, 32][..]),
        ("i16", &[1, 3, 6, 9]),
        ("i32", &[1, 3, 5, 8]),
        ("i64", &[1, 3, 4, 5]),
        ("ptr", &[3]),
        ("i128", &[1, 2]),
        ("half", &[1, 2, 3, 5, 8, 16]),
        ("float", &[1, 3, 6]),
        ("double", &[1, 3]),
    ] {
        types.extend(counts.iter().map(|count| format!("<{count} x {lane}>")));
    }
    let (mut callees, mut declarations, mut calls) = (String::new(), String::new(), Vec::new());
    for (index, ty) in types.iter().enumerate() {
        // llc crashes where the second of these is on the stack.
        let crowded = if ty.starts_with('{') || ty == "<3 x float>" { 2 } else { 8 };
        for before in [0, crowded] {
            let name = format!("@pass{index}.{before}");
            let heading = format!("{ty} {name}({}{ty} %last)", format!("{ty}, ").repeat(before));
            writeln!(callees, "define {heading} {{\nret {ty} %last\n}}")?;
            writeln!(declarations, "declare {heading}")?;
            let others = format!("{ty} %b, ").repeat(before);
            calls.push(operation(ty, ty, &format!("%r = call {ty} {name}({others}{ty} %a)")));
        }
    }
    for count in [1, 2, 3, 5, 8, 16, 24, 32] {
        let (ty, bits) = (format!("<{count} x i1>"), format!("i{count}"));
        let heading = format!("{bits} @mask{count}({ty} %mask)");
        writeln!(
            callees,
            "define {heading} {{\n%r = bitcast {ty} %mask to {bits}\nret {bits} %r\n}}"
        )?;
        writeln!(declarations, "declare {heading}")?;
        let code =
            format!("%m = icmp ult <{count} x i8> %a, %b; %r = call {bits} @mask{count}({ty} %m)");
        calls.push(operation(&format!("<{count} x i8>"), &bits, &code));
    }
    for (target, features) in
        [(Target::Wasm32, ""), (Target::Wasm32, "+simd128"), (Target::Aarch64, "")]
    {
        let bench = Bench::new("calls", target)?.with_features(features);
        let (their_callers, our_callers) =
            bench.compile("callers.ll", &(module(&calls)? + &declarations))?;
        let (their_callees, our_callees) = bench.compile("callees.ll", &callees)?;
        let expected = bench.run(&[&their_callers, &their_callees])?;
        assert_same(&bench.run(&[&our_callers[0], &their_callees])?, &expected);
        assert_same(&bench.run(&[&their_callers, &our_callees[1]])?, &expected);
    }
    Ok(())
}
