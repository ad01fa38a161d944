//! Each mistake in MIR text gets its own error, at the place that `^` marks here.

use varloc::{Language, Options, Place};

const HEADER: &str = "mir 1\ntarget wasm32\n";

#[track_caller]
fn assert_refused(marked: &str, cause: &str) {
    let (before, after) = marked.split_once('^').expect("a mark");
    let line = before.split('\n').count() as u32;
    let column = before.rsplit('\n').next().unwrap().chars().count() as u32 + 1;
    let mut options = Options::default();
    options.language = Some(Language::Mir);
    let error = varloc::compile([before, after].concat().as_bytes(), &options).expect_err(marked);
    assert!(error.message().contains(cause), "{marked}\ngave: {error}");
    assert_eq!(error.place(), Some(Place { line, column }), "{marked}\ngave: {error}");
}

/// Each case has ` | ` between its lines.
#[track_caller]
fn assert_items_refused(cases: &[(&str, &str)]) {
    for (items, cause) in cases {
        assert_refused(&format!("{HEADER}{}\n", items.replace(" | ", "\n")), cause);
    }
}

/// Each case is the lines after a function's first label.
#[track_caller]
fn assert_code_refused(stage: &str, cases: &[(&str, &str)]) {
    for (code, cause) in cases {
        let function = format!(
            "stage {stage} | function @f (i32, i64, f64) {{ | entry(%a: i32, %wide: i64, %real: f64): \
             | {code} | }} | !v = variable | !s = subprogram"
        );
        assert_items_refused(&[(&function, cause)]);
    }
}

#[test]
fn headers() {
    assert_refused("^", "expected `mir 1`");
    assert_refused("; comment\n^target wasm32", "expected `mir 1`");
    assert_refused("mir ^2\ntarget wasm32", "up to version 1");
    assert_refused("mir 1\ntarget ^x86", "one of `wasm32`, `aarch64`");
    assert_refused("mir 1\ntarget wasm32\nstage ^late", "one of `input`, `");
}

#[test]
fn declarations() {
    assert_items_refused(&[
        ("^define @f", "expected `function`, `data`"),
        ("data @d | extern ^@d", "declared already"),
        ("data @d ^colour=3", "expected a field (binding, visibility,"),
        ("data @d size=1 ^size=2", "given twice"),
        ("data @d align=^3", "a power of two"),
        ("data @d bytes=^\"é", "no closing quote"),
        ("data @d section=\"é\" bytes=^\"\\n\"", "two hex digits"),
        ("data ^@d size=1 bytes=\"ab\"", "more bytes than its size"),
        ("data ^@d size=6 relocations=[pointer offset=4 to=@d]", "beyond the end"),
        ("data ^@d size=8 relocations=[pointer to=@d, pointer offset=2 to=@d]", "not overlap"),
        ("data @d size=4 relocations=[pointer^]", "the field `to`"),
        ("data @d size=4 relocations=[pointer to=^@e]", "`@e` is not declared"),
        ("alias ^@a of=@a", "an alias must name"),
        ("data @d | ^constructor @d", "only a function"),
        ("function ^@f (i32 group(2, 4))", "a group of 2"),
        ("function ^@f (i64 sret)", "need an i32"),
        ("function @f (^i0)", "expected a type"),
        ("!a = block | ^!a = block", "declared twice"),
        ("!a = ^blocks", "a kind of"),
        ("!v = variable type=^!v", "`!v` is not a type"),
        ("^!a = block in=!b | !b = struct in=!a", "inside itself"),
        ("^!a = call inlined=!a", "inlined into itself"),
        ("^!f = subprogram unit=!f", "must be a unit"),
        ("function ^@f { subprogram=!b | b: | return | } | !b = block", "must be a subprogram"),
        ("function ^@f { | }", "at least one block"),
        ("function @f (i32) { | ^b: | return | }", "expected parameters (i32), found ()"),
        ("function @f { | &^local1: size=4 | b: | return | }", "already names a place"),
    ]);
    let nested =
        format!("!t = struct template={}^{}", "[pack of=".repeat(32), "[pack of=".repeat(99));
    assert_items_refused(&[(&nested, "nested too deeply")]);
}

#[test]
fn syntax_of_code() {
    assert_code_refused(
        "input",
        &[
            ("%x: i32 = ^frob %a", "expected an operation, found `frob`"),
            ("%x: i32 = cmp ^%a, %a", "one of `eq`, `ne`"),
            ("keep ^%b", "`%b` is never defined"),
            ("%x: i32 = add %a, 1 | ^%x: i64 = add %wide, 1", "`%x` is an i32 above"),
            ("keep ^256:i8", "`256` is not an i8"),
            ("keep ^-129:i8", "`-129` is not an i8"),
            ("keep ^1.5", "`1.5` is not an i32"),
            ("keep &^slot0", "a declared slot"),
            ("keep %a^@x0", "a register, local"),
            ("keep %a ^%a", "the end of the line"),
            ("jump -> ^nowhere", "a block of this function"),
            ("fence ^-> entry", "only a terminator"),
            ("return | ^entry: | return", "already a block"),
            ("^+ return", "`+` must follow"),
            ("fence | #assign !v lost | ^+ return", "`+` must follow"),
            ("~ fence | ^#assign !v lost | return", "this `~` instruction"),
            ("#assign ^!s lost", "not a variable"),
            ("return | where | %x: i128 = ^split %wide", "wrong operands"),
        ],
    );
}

#[test]
fn structure() {
    assert_code_refused(
        "input",
        &[
            ("return | ^b: | fence", "no terminator"),
            ("return | ^fence", "nothing may follow"),
            ("return | ^#assign !v = %a", "nothing may follow"),
            ("^jump", "one edge"),
            ("^branch 1 -> b | b: | return", "expected 2 edges, found 1"),
            ("^return -> b | b: | return", "expected 0 edges"),
            ("^jump -> entry(%a, %wide, %real)", "the entry block"),
            ("^jump -> b(%a) | b: | return", "passes 1 arguments to a block that takes 0"),
            ("^jump -> b(%a) | b(%x: i64): | return", "passes an i32 to a parameter of type i64"),
            ("^jump -> b(%wide) | b(%x: i32): | return", "an edge to pass (i32), found (i64)"),
            ("^table %a -> b(1) | b(%x: i32): | return", "no arguments"),
            ("^%a: i32 = add %a, 1 | return", "second time"),
            ("^%x: i32 = add %x, 1 | return", "every path"),
            (
                "branch 1 -> b, c | b: | %x: i32 = clz %a | jump -> c | c: | ^keep %x | return",
                "every path",
            ),
            ("^keep %x | return | where | %x: i32 = deleted", "no definition"),
        ],
    );
}

#[test]
fn types() {
    assert_code_refused(
        "input",
        &[
            (
                "^%x: i32 = add %a, %wide | return",
                "two integers of its own type, but has (i32, i64)",
            ),
            ("^%x: i32 = add %a | return", "two integers"),
            ("^%x: f64 = add %real, %real | return", "two integers"),
            ("^%x: i32 = fneg %a | return", "a float"),
            ("^%x: i32 = cmp eq %a, %a | return", "a truth value"),
            ("^%x: i32 = select %a, %a, %a | return", "a truth value"),
            ("^%x: i32 = zext %wide | return", "a wider one"),
            ("^%x: i64 = trunc %a | return", "a narrower one"),
            ("^%x: f64 = bitcast %a | return", "of its size"),
            ("^%x: i32 = sextlow %a | return", "8, 16 or 32"),
            ("^%x: i32 = load i64 %a | return", "holds what it loads"),
            ("^store i32 %wide, %a | return", "an address"),
            ("^%x: i32 = atomic add i7 %a, 1 | return", "an address and an integer"),
            ("^call (i64) @f, %a | return", "expected arguments (i32, i64), found (i32, i32)"),
            ("^call () -> i32 @f | return", "expected results (i32), found ()"),
            ("^call () musttail @f | unreachable", "must follow a `musttail`"),
            ("^asm { inputs=[general] } | return", "each constraint"),
            ("^vastart %a | return", "not variadic"),
            ("^%x: i32 = threadlocal symbol=@f | return", "not thread-local"),
            ("^keep @f:i64 | return", "an address is an i32"),
            ("^keep %a@local0 | return", "no places"),
            ("^return %a", "expected arguments ()"),
            ("^switch %a, %a -> b, b | b: | return", "must be constants"),
            ("^switch %a, 1, 1 -> b, b, b | b: | return", "are equal"),
        ],
    );
}

#[test]
fn records_and_origins() {
    assert_code_refused(
        "input",
        &[
            ("^#assign !v = %a, %wide [$0, $1, add] | return", "equal widths"),
            ("^#assign !v = %a [$1] | return", "find its operands"),
            ("^#assign !v = | return", "find its operands"),
            ("^#assign !v fragment=(8, 0) lost | return", "at least one bit"),
            ("^#declare !v = %a | return", "gives an address"),
            ("return | where | ^%x: i32 = copy %y | %y: i32 = replaced %x", "from itself"),
            ("return | where | ^%x: i64 = replaced %a", "narrower"),
            ("return | where | ^%x: i64 = add %a, 1", "does not fit"),
            ("^keep %x | return | where | %x: i32 = replaced %a", "still in the code"),
        ],
    );
}

#[test]
fn what_passes_leave_true() {
    assert_code_refused("simplify-flow", &[("return | ^b: | return", "no unreachable block")]);
    assert_code_refused("expand-operations", &[("^%x: i128 = udiv 1, 2 | return", "no such")]);
    assert_code_refused("lower-switches", &[("^switch %a -> b | b: | return", "no switch")]);
    assert_code_refused(
        "legalise-integers",
        &[
            ("^%x: i1 = cmp eq %a, 0 | return", "leaves no i1"),
            ("^%x: i32 = load i24 %a | return", "holds what it loads"),
        ],
    );
}

#[test]
fn vectors() {
    assert_code_refused(
        "input",
        &[
            ("%x: ^i32x4097 = splat %a | return", "a vector such as"),
            ("^%x: i32x2 = add %a, %a | return", "equally many lanes"),
            ("^%x: i32x2 = select <1, 0, 1>, 1, 2 | return", "equally many lanes"),
            ("^%x: f64x2 = add 1, 2 | return", "two integers"),
            ("^%x: i32x2 = build %a | return", "a scalar for each lane"),
            ("^%x: i32 = extract %a, 0 | return", "a vector and an integer"),
            ("^%x: i32x2 = shuffle 1, 2, <0, 4> | return", "a constant below 4"),
            ("^%x: i32 = reduce fadd 1:i32x2 | return", "a vector that suits it"),
            ("^%x: i8x4 = load i8x4 seqcst %a | return", "holds what it loads"),
            ("keep <1, ^%a> | return", "must be a constant i32"),
            ("keep ^<1, 2>:i32x3 | return", "don't fit their type"),
            ("^#assign !v at 1:i32x2 | return", "only give a vector as it is"),
            ("return | where | ^%x: i32x2 = replaced %wide", "one of its type"),
        ],
    );
    assert_code_refused(
        "lower-vector-abi",
        &[("^call (i8x2) %a, 0 | return", "no such vector is passed")],
    );
    assert_code_refused(
        "split-vectors",
        &[
            ("^keep 0:i8x2 | return", "leaves no i8x2"),
            ("^%x: i32 = extract 1:i32x4, %a | return", "leaves no such operation"),
            ("^%x: f32x4 = cmp eq 1:i32x4, 2:i32x4 | return", "a mask has integer lanes"),
            ("^%x: i32x4 = widen high 1:i16x4 | return", "a vector with that half"),
        ],
    );
    assert_items_refused(&[(
        "stage lower-vector-abi | function @g (^i8x2)",
        "no such vector is left",
    )]);
}

#[test]
fn facts() {
    assert_code_refused(
        "input",
        &[
            ("^%b: i32 = xor nsw %a, 1 | return", "cannot have these flags"),
            ("^%b: i32 = add nnan %a, 1 | return", "cannot have these flags"),
            ("^%b: i32 = add noalias=[(0, 0)] %a, 1 | return", "accesses no memory"),
            ("^%b: i32 = add assignment=0 %a, 1 | return", "cannot be part of an assignment"),
            ("^%b: i32 = load i32 release %a | return", "cannot have this ordering"),
            ("^fence monotonic | return", "cannot have this ordering"),
            ("%b: i32 = load i32 tbaa=^0 %a | return", "an earlier `tbaa` line"),
            ("^#declare !v at %a assignment=0 | return", "only an `#assign`"),
        ],
    );
    assert_code_refused("drop-lifetimes", &[("^lifetime-end %a | return", "leaves no such")]);
    assert_code_refused("drop-queries", &[("^%b: i1 = isconstant %a | return", "leaves no such")]);
    assert_items_refused(&[
        ("tbaa 0 \"int\" members=[(0, ^0)]", "an earlier `tbaa` line"),
        (
            "stage simplify-flow | function ^@f { attributes=[ssp] | b: | return | }",
            "leaves no request",
        ),
        ("tbaa ^1 \"int\"", "expected `0`"),
        ("function ^@f (f32 noalias)", "an f32 is no pointer"),
    ]);
}
