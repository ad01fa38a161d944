//! The command, as a person or a build system uses it.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use crate::SAMPLE;

const WASM: &str = "target triple = \"wasm32-unknown-wasi\"\n";
const EARLIER: &[u8] = b"an earlier output";

struct Folder(TempDir);

impl Folder {
    /// A folder in which `x.ll` holds the sample, for WebAssembly.
    fn new() -> Self {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("x.ll", [WASM, SAMPLE].concat());
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_varloc"));
        command.current_dir(self.0.path()).arg("compile").args(args.split_whitespace());
        command
    }

    #[track_caller]
    fn succeed(&self, args: &str) -> Output {
        let output = self.command(args).output().unwrap();
        assert!(output.status.success(), "{args}: {}", text(&output.stderr));
        output
    }

    /// Gives the message.
    #[track_caller]
    fn fail(&self, args: &str, status: i32) -> String {
        let before = self.names();
        let output = self.command(args).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{args}: {}", text(&output.stderr));
        assert_eq!((self.names(), output.stdout), (before, Vec::new()), "{args}");
        text(&output.stderr)
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

#[test]
fn bad_input_gets_its_place_and_cause_and_no_output() {
    let function =
        |line: &str| format!("{WASM}define i32 @f(i64 %x) {{\n  {line}\n  ret i32 0\n}}\n");
    let whole = function("%y = add i64 %x, 1");
    let cases: [(Vec<u8>, &str, &str); 7] = [
        (whole[..whole.find(", 1").unwrap()].into(), "bad.ll:", "ends"),
        (function("%y = add i32 %x, 1").into(), "bad.ll:3:16: ", "i64"),
        (function("%y = frobnicate i64 %x").into(), "bad.ll:3:8: ", "frobnicate"),
        (b"BC\xc0\xde\x35\x14\0\0".into(), "bad.ll: ", "truncated"),
        (b"int main(void) { return 0; }\n".into(), "bad.ll:1:1: ", "-emit-llvm"),
        (b"#include <stdio.h>\n".into(), "bad.ll:1:1: ", "-emit-llvm"),
        (b"\ntarget triple = \"x86_64-pc-linux-gnu\"\n".into(), "bad.ll:2:", "x86_64-pc-linux-gnu"),
    ];
    for (input, place, cause) in cases {
        let folder = Folder::new();
        folder.write("bad.ll", input);
        let message = folder.fail("bad.ll", 1);
        assert!(message.starts_with(&format!("error: {place}")), "{message}");
        assert!(message.contains(cause) && message.lines().count() == 1, "{message}");

        folder.write("bad.o", EARLIER);
        assert_eq!(folder.fail("bad.ll", 1), message);
        assert_eq!(folder.read("bad.o"), EARLIER);
    }
}

#[test]
fn an_error_in_a_pass_names_the_function_and_its_source_line() {
    let folder = Folder::new();
    let code = "%x: i128 = load i128 seqcst 16 at 7:3\nreturn";
    let source = "!f = subprogram file=!c\n!c = file \"wide.c\"";
    folder.write(
        "wide.mir",
        format!("mir 1\ntarget aarch64\nfunction @f {{ subprogram=!f\nb:\n{code}\n}}\n{source}"),
    );
    assert_eq!(
        folder.fail("wide.mir", 1),
        "error: wide.mir:3:1: unsupported: an atomic access of 16 bytes \
         (in function `f`, at wide.c:7)\n"
    );
}

#[test]
fn the_way_a_file_was_saved_or_named_changes_nothing() {
    let folder = Folder::new();
    let clean = folder.succeed("x.ll -o -").stdout;
    let ir = text(&folder.read("x.ll"));
    fs::create_dir(folder.0.path().join("répertoire")).unwrap();
    for (name, contents) in [
        ("marked.ll", format!("\u{feff}{ir}")),
        ("windows.ll", ir.replace('\n', "\r\n")),
        ("returns.ll", ir.replace('\n', "\r")),
        ("names.ll", ir.replace("%more", "%\"größer\"").replace("%next", "%\"\\E6\\AC\\A1\"")),
        ("répertoire/入力.ll", ir.clone()),
        ("no-extension", ir.clone()),
        // A large file is read in chunks, and this one's first ends in the code.
        ("large.ll", format!(";{}\n{ir}", " ".repeat((2 << 20) - ir.len() / 2))),
    ] {
        folder.write(name, contents);
        folder.succeed(name);
        assert!(
            folder.read(Path::new(name).with_extension("o").to_str().unwrap()) == clean,
            "{name}"
        );
    }
}

#[test]
fn a_symbol_keeps_a_name_that_is_not_ascii() {
    let folder = Folder::new();
    folder.write("named.ll", [WASM, &SAMPLE.replace("@choose", "@\"w\\C3\\A4hle\"")].concat());
    assert!(text(&folder.succeed("named.ll -o -").stdout).contains("wähle"));
    folder.succeed("named.ll --stop-after select -o named.mir");
    assert!(folder.succeed("named.mir -o -").stdout == folder.succeed("named.ll -o -").stdout);
}

#[test]
fn the_output_is_named_after_the_input() {
    let folder = Folder::new();
    folder.succeed("x.ll");
    folder.succeed("x.ll --emit module");
    assert!(folder.succeed("x.ll --emit mir").stdout.starts_with(b"mir 1\n"));
    assert_eq!(folder.names(), ["x.ll", "x.o", "x.wasm"]);
    assert!(text(&folder.read("x.o")).contains("linking"));
    assert!(!text(&folder.read("x.wasm")).contains("linking"));
}

#[test]
fn either_language_comes_through_standard_input() {
    let folder = Folder::new();
    folder.succeed("x.ll");
    folder.succeed("x.ll --stop-after select -o x.mir");
    for name in ["x.ll", "x.mir"] {
        let input = Stdio::from(fs::File::open(folder.0.path().join(name)).unwrap());
        assert!(folder.command("-").stdin(input).output().unwrap().stdout == folder.read("x.o"));
    }
}

#[cfg(unix)]
#[test]
fn devices_and_links_are_written_through() {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

    let folder = Folder::new();
    let path = |name| folder.0.path().join(name);
    let object = folder.succeed("x.ll -o /dev/stdout").stdout;
    assert!(object.starts_with(b"\0asm"));
    folder.succeed("x.ll -o /dev/null");
    assert!(fs::metadata("/dev/null").unwrap().file_type().is_char_device());

    folder.write("real.o", EARLIER);
    symlink("real.o", path("link.o")).unwrap();
    folder.succeed("x.ll -o link.o");
    assert!(path("link.o").is_symlink() && folder.read("real.o") == object);
    let mode = |name| fs::metadata(path(name)).unwrap().permissions().mode();
    assert_eq!(mode("real.o"), mode("x.ll"));
}

#[test]
fn files_that_cannot_be_used_are_named() {
    let folder = Folder::new();
    assert!(folder.fail("missing.ll", 1).starts_with("error: cannot read missing.ll: "));
    assert!(folder.fail("x.ll -o missing/x.o", 1).starts_with("error: cannot write missing/x.o: "));
    assert!(folder.fail("x.ll -o .", 1).starts_with("error: cannot write .: "));
    assert!(folder.fail("x.ll --target aarch64-linux-gnu", 1).starts_with("error: x.ll:1:"));
}

#[test]
fn bad_usage_has_status_2() {
    let folder = Folder::new();
    folder.write("sample.ll", SAMPLE);
    folder.succeed("x.ll --stop-after select -o x.mir");
    for (args, advice) in [
        ("", "<INPUT>"),
        ("x.ll -O4", "possible values: 0, 1, 2"),
        ("x.ll -j 0", "--jobs"),
        ("x.ll --dwarf-version 3", "possible values: 4, 5"),
        ("x.ll --target x86_64-linux-gnu", "wasm32"),
        ("x.ll --target aarch64-apple-darwin", "ELF"),
        ("x.ll --stop-after nothing", "its stages are input, "),
        ("x.ll --stop-after select --emit obj", "only emit mir"),
        ("x.ll --run-pass reg-stackify", "stage `select` or later"),
        ("x.ll --stop-after input --print-after select", "will not run"),
        ("x.mir --stop-after input", "is at stage `select`"),
        ("x.mir --run-pass select", "is at stage `select`"),
        ("x.ll -o ./x.ll", "is the input"),
        ("sample.ll --target aarch64 --emit module", "only WebAssembly"),
    ] {
        let message = folder.fail(args, 2);
        assert!(message.contains(advice), "{args}: {message}");
    }
}

#[test]
fn options_take_effect() {
    let folder = Folder::new();
    let object = |args: &str| folder.succeed(&format!("x.ll -o - {args}")).stdout;
    let usual = object("");
    for same in ["-O1", "-O2", "-O3", "-Os", "-Oz", "-O0 -O2", "--verify", "--target wasm32-wasi"] {
        assert!(object(same) == usual, "{same}");
    }
    assert!(object("-O0") != usual);
    assert!(text(&object("--wasm-abi multivalue")).contains("multivalue"));
    assert!(text(&object("--dwarf-version 5")).contains(".debug_loclists"));
    assert!(text(&usual).contains(".debug_loc") && !text(&usual).contains(".debug_loclists"));
}

#[test]
fn looking_inside_leaves_the_output_alone() {
    let folder = Folder::new();
    let stage = |name: &str| text(&folder.succeed(&format!("x.ll --stop-after {name}")).stdout);
    let printed = folder.succeed("x.ll -o - --print-after select,input");
    assert_eq!(text(&printed.stderr), stage("input") + &stage("select"));

    let counted = folder.succeed("x.ll -o - --stats");
    let table = text(&counted.stderr);
    assert!(table.contains(" ms  select\n") && table.contains(" 2     functions\n"), "{table}");
    assert!(
        printed.stdout == counted.stdout && counted.stdout == folder.succeed("x.ll -o -").stdout
    );
}

#[test]
fn the_first_error_in_the_input_is_the_one_shown() {
    let folder = Folder::new();
    let functions = (0..200).map(|n| {
        format!("define void @f{n}() {{\n  {} void\n}}\n", if n < 90 { "ret" } else { "rot" })
    });
    folder.write("many.ll", WASM.to_owned() + &functions.collect::<String>());
    for jobs in [1, 2, 7] {
        assert!(folder.fail(&format!("many.ll -j {jobs}"), 1).contains("`f90`"));
    }
}
