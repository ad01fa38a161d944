//! Bitcode that is damaged or unsupported gets an error, and never causes a panic.

use std::io::Write;
use std::panic;
use std::process::{Command, Stdio};

use varloc::{Error, ErrorKind, Target};

use crate::{SAMPLE, TARGETS, options_for};

/// How many mutants to make of each file, unless `VARLOC_MUTANTS` asks for a longer search.
const MUTANTS: u32 = 1000;

/// What the sample lacks: constants with parts, attributes, exceptions, atomics and vectors.
const MORE: &str = r#"
    source_filename = "more.c"
    %pair = type { i32, ptr }
    $table = comdat any
    @table = weak_odr constant [2 x %pair] [%pair { i32 1, ptr @text }, %pair { i32 -1,
        ptr getelementptr inbounds (i8, ptr @text, i32 2) }], comdat, section ".rodata.table"
    @text = private constant [4 x i8] c"abc\00"
    @other = alias i32, ptr @table
    declare signext i8 @callee(ptr byval(%pair) align 8, ...) "key"="value" memory(read)
    declare i32 @personality(...)
    define i128 @f(ptr %p, <4 x i16> %v) personality ptr @personality {
      %old = atomicrmw add ptr %p, i32 1 acq_rel
      %both = cmpxchg weak ptr %p, i32 %old, i32 7 seq_cst monotonic
      %mixed = shufflevector <4 x i16> %v, <4 x i16> <i16 1, i16 2, i16 3, i16 4>, <2 x i32> <i32 5, i32 0>
      %word = bitcast <2 x i16> %mixed to i32
      %byte = invoke i8 (ptr, ...) @callee(ptr byval(%pair) align 8 @table, i32 %word, double 1.5)
          to label %next unwind label %pad
    next:
      switch i8 %byte, label %done [ i8 1, label %next  i8 -2, label %done ]
    pad:
      %thrown = landingpad { ptr, i32 } cleanup catch ptr null
      resume { ptr, i32 } %thrown
    done:
      ret i128 -18446744073709551617
    }"#;

/// Without its check, `llvm-as` keeps debug information that lacks a version.
pub fn assembled(text: &str) -> Vec<u8> {
    let mut command = Command::new("llvm-as-22");
    command.args(["-disable-verify", "-disable-auto-upgrade-debug-info"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("llvm-as-22");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "llvm-as refuses {text}");
    output.stdout
}

fn compile(file: &[u8]) -> Result<Vec<u8>, Error> {
    varloc::compile(file, &options_for(Target::Aarch64))
}

#[test]
fn a_wrapper_and_padding_change_nothing() {
    let bitcode = assembled(MORE);
    let header = [0x0b17_c0de, 0, 20, bitcode.len() as u32, 0].map(u32::to_le_bytes);
    let expected = compile(MORE.as_bytes()).unwrap();
    for (before, after) in [(&[][..], &[][..]), (header.as_flattened(), b"junk"), (&[], &[0; 64])] {
        assert_eq!(compile(&[before, &bitcode, after].concat()).as_ref(), Ok(&expected));
    }
}

#[test]
fn every_truncation_is_an_error() {
    let bitcode = assembled(SAMPLE);
    for end in 4..bitcode.len() {
        let error = compile(&bitcode[..end]).expect_err("a part of the file compiles");
        assert!(error.message().contains("truncated") && error.place().is_none(), "{end}: {error}");
    }
}

#[test]
fn mutants_are_refused_or_give_valid_code() {
    let count = std::env::var("VARLOC_MUTANTS").map_or(MUTANTS, |count| count.parse().unwrap());
    let (mut accepted, mut failures) = (0, Vec::new());
    for (index, (text, target)) in [SAMPLE, MORE].into_iter().zip(TARGETS).enumerate() {
        let bitcode = assembled(text);
        for seed in 0..count {
            let mut mutant = bitcode.clone();
            varloc_fuzz::flip_bits(&mut mutant, seed);
            // Lowering is what bad bitcode could mislead, and the verifier follows it.
            let mut options = options_for(target);
            options.emit = varloc::Emit::Mir(varloc::Passes::Through("input".into()));
            match panic::catch_unwind(|| varloc::compile(&mutant, &options)) {
                Ok(result) => accepted += u32::from(result.is_ok()),
                Err(_) => {
                    let path = format!("{}/mutant-{index}-{seed}.bc", env!("CARGO_TARGET_TMPDIR"));
                    std::fs::write(&path, mutant).unwrap();
                    failures.push(path);
                }
            }
        }
    }
    assert!(failures.is_empty(), "these fail: {failures:#?}");
    assert!((count / 5..count * 9 / 5).contains(&accepted), "{accepted} of {} compiled", 2 * count);
}

#[test]
fn an_error_names_the_function_and_the_source_line() {
    for (instruction, named) in [
        ("%x = addrspacecast ptr %values to ptr addrspace(1)", "`addrspacecast`"),
        ("%x = va_arg ptr %values, i32", "`va_arg`"),
    ] {
        let before = "  %square = mul";
        let text = SAMPLE.replacen(before, &format!("{instruction}, !dbg !23\n{before}"), 1);
        let error = compile(&assembled(&text)).unwrap_err();
        assert_eq!((error.kind(), error.function()), (ErrorKind::Unsupported, Some("sum")));
        assert!(error.place().is_none() && error.message().contains(named), "{error}");
        assert!(error.to_string().contains("sample.c:3"), "{error}");
    }
}

/// Writes a bitstream that no tool would. Its abbreviation ids have two bits, or three in a block.
#[derive(Default)]
struct Stream(Vec<bool>);

impl Stream {
    fn fixed(mut self, value: u64, width: u32) -> Self {
        self.0.extend((0..width).map(|bit| value >> bit & 1 == 1));
        self
    }

    fn variable(self, value: u64, width: u32) -> Self {
        let more = 1 << (width - 1);
        match value / more {
            0 => self.fixed(value, width),
            rest => self.fixed(value % more + more, width).variable(rest, width),
        }
    }

    fn aligned(mut self) -> Self {
        self.0.resize(self.0.len().next_multiple_of(32), false);
        self
    }

    fn record(self, code: u64, operands: &[u64]) -> Self {
        let head = self.fixed(3, 3).variable(code, 6).variable(operands.len() as u64, 6);
        operands.iter().fold(head, |stream, &operand| stream.variable(operand, 6))
    }

    /// What follows the abbreviation id of a block.
    fn contents(self, id: u64, inner: Stream) -> Self {
        let inner = inner.fixed(0, 3).aligned().0;
        let mut stream =
            self.variable(id, 8).variable(3, 4).aligned().fixed(inner.len() as u64 / 32, 32);
        stream.0.extend(inner);
        stream
    }

    fn block(self, id: u64, inner: Stream) -> Self {
        self.fixed(1, 3).contents(id, inner)
    }

    /// The error for a file that has this as its module.
    fn error(self) -> Error {
        let bits = Stream::default().fixed(0xdec0_4342, 32).fixed(1, 2).contents(8, self).0;
        let byte = |bits: &[bool]| bits.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit));
        compile(&bits.chunks(8).map(byte).collect::<Vec<_>>()).expect_err("this compiles")
    }
}

#[test]
fn hostile_streams_are_named() {
    let new = Stream::default;
    // The types are `i32`, `void` and `void ()`.
    let types = || new().block(17, new().record(7, &[32]).record(2, &[]).record(21, &[0, 1]));
    let variable = || types().record(7, &[0, 0, 0, 2, 2, 0, 0, 0]);
    let function = |attributes| types().record(8, &[0, 0, 2, 0, 0, 0, attributes, 0, 0]);
    let definition = |count| new().fixed(2, 3).variable(count, 5);
    let literal = |stream: Stream, _| stream.fixed(1, 1).variable(3, 8);
    let array_of =
        |width| literal(definition(3), 0).fixed(3 << 1, 4).fixed(1 << 1, 4).variable(width, 5);
    let doubling =
        (2..100).fold(new().record(1, &[0]), |all, next| all.record(10, &[0, next, next]));
    let group = new().record(3, &[1, u32::MAX.into(), 0, 999]);
    let body = || new().record(15, &[]);
    for (module, kind, words) in [
        (new().record(99, &[]), ErrorKind::Unsupported, "module record with code 99"),
        (new().block(77, new()), ErrorKind::Unsupported, "block with code 77"),
        (
            new().block(15, new().record(90, &[])),
            ErrorKind::Unsupported,
            "metadata record with code 90",
        ),
        (
            function(0).block(12, new().record(80, &[])),
            ErrorKind::Unsupported,
            "instruction record with code 80",
        ),
        (
            variable().block(11, new().record(70, &[])),
            ErrorKind::Unsupported,
            "constant record with code 70",
        ),
        (
            function(1).block(10, group).block(9, new().record(2, &[1])).block(12, body()),
            ErrorKind::Unsupported,
            "attribute with code 999",
        ),
        (function(0), ErrorKind::Invalid, "a function with no body"),
        (array_of(0).fixed(4, 3).variable(9, 6), ErrorKind::Invalid, "damaged"),
        (array_of(1).fixed(4, 3).variable(1 << 60, 6), ErrorKind::Invalid, "damaged"),
        (definition(1 << 60), ErrorKind::Invalid, "abbreviation"),
        ((0..1000).fold(definition(1000), literal), ErrorKind::Limit, "1000 literals"),
        (variable().block(11, new().record(10, &[0, 1, 1])), ErrorKind::Invalid, "contains itself"),
        (variable().block(11, doubling.record(4, &[2])), ErrorKind::Limit, "a constant of over"),
        (new().block(15, new().record(35, &[1 << 60, 0])), ErrorKind::Invalid, "strings"),
    ] {
        let error = module.error();
        assert!(error.kind() == kind && error.message().contains(words), "{words}: {error}");
    }
}
