//! `varloc cc` and `varloc c++` do what clang does with the same arguments, or say what differs.

mod dwarf;
mod flags;
mod fortify;
mod optimiser;
mod protector;
mod signals;
mod system;

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use anyhow::Result;
use testkit::{Build, Command, Output, Target, WasmEh, code_bytes, project};

const MAIN: &str = "#include <stdio.h>
#include \"shared.h\"
int main(int count, char **words) { printf(\"%d\\n\", scale(count + 6)); }\n";
const SCALE: &str = "#include \"shared.h\"
int factor = FACTOR;
int scale(int n) { int sum = 0; for (int i = 0; i < n; i++) sum += i * factor; return sum; }\n";
/// varloc has no patchable entries. The other function draws a warning.
const PATCHABLE: &str = "__attribute__((patchable_function_entry(2))) void hooked(void) {}
int main(void) { int unused; return 0; }\n";

/// A folder with the sources above.
struct Folder(Build);

impl Folder {
    fn new(name: &str, target: Target) -> Result<Self> {
        let build = Build::new(&format!("cc-{name}"), target)?;
        build.write("shared.h", "#define FACTOR 2\nint scale(int);\n")?;
        build.write("main.c", MAIN)?;
        build.write("scale.c", SCALE)?;
        build.write("hook.c", PATCHABLE)?;
        Ok(Self(build))
    }

    fn try_cc(&self, args: &str) -> Result<Output> {
        self.0.try_step(&self.0.driver("cc")?.args(args.split_whitespace()))
    }

    /// Requires success in silence, and gives the standard output.
    #[track_caller]
    fn cc(&self, args: &str) -> Result<String> {
        let output = self.try_cc(args)?;
        assert_eq!(output.stderr, "", "{args}");
        output.success()
    }

    fn clang(&self, args: &str) -> Result<Output> {
        let clang = Command::new("clang-22").args(self.0.target().clang_args());
        self.0.try_step(&clang.args(args.split_whitespace()).dir(self.0.dir()))
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.0.dir().join(name))?)
    }

    fn has(&self, name: &str) -> bool {
        self.0.dir().join(name).exists()
    }

    fn run(&self, name: &str) -> Result<String> {
        self.0.run(&self.0.dir().join(name))
    }

    fn units(&self, name: &str) -> Result<Vec<String>> {
        self.0.units_by_varloc(&self.0.dir().join(name))
    }
}

#[test]
fn sources_objects_archives_and_response_files_make_a_program() -> Result<()> {
    for target in Target::ALL {
        let folder = Folder::new("inputs", target)?;
        folder.cc("-g -O2 main.c scale.c")?;
        assert_eq!(folder.run("a.out")?, "42\n");
        assert_eq!(folder.units("a.out")?, ["main.c", "scale.c"]);

        folder.cc("-g -c main.c scale.c")?;
        let archive = Command::new("llvm-ar-22").args(["rc", "libscale.a", "scale.o"]);
        folder.0.step(&archive.dir(folder.0.dir()))?;
        folder.0.write("link.rsp", "main.o -L.\r\n-lscale -o 'a \"$b\" é'")?;
        folder.cc("@link.rsp")?;
        assert_eq!(folder.run("a \"$b\" é")?, "42\n");

        folder.clang("-g -O2 -c -emit-llvm scale.c")?.success()?;
        folder.cc("main.o scale.bc -o bitcode")?;
        assert_eq!(folder.run("bitcode")?, "42\n");
        assert_eq!(folder.units("bitcode")?, ["main.c", "scale.c"]);

        folder.clang("-S scale.c -o written.S")?.success()?;
        folder.cc("-g main.c written.S -o assembled")?;
        assert_eq!(folder.run("assembled")?, "42\n");
        assert_eq!(folder.units("assembled")?, ["main.c"]);
    }
    Ok(())
}

#[test]
fn an_object_is_what_varloc_compile_makes_of_clangs_ir() -> Result<()> {
    let folder = Folder::new("options", Target::Aarch64)?;
    for (clang, own, compile) in [
        ("", "", "-O0"),
        ("-O0 -Os", "", "-O2"),
        ("-Og", "", "-Og"),
        ("-O2", "--varloc-level=g --varloc-debugger=gdb --varloc-verify", "-Og --debugger gdb"),
        ("-O2 -gdwarf-5 -fPIC", "", "--dwarf-version 5"),
        ("-O2 -ffunction-sections", "", "--function-sections"),
        ("-O2 -fdata-sections -pthread -ffixed-x18", "", "--data-sections"),
    ] {
        folder.cc(&format!("-g {clang} -c scale.c {own} --varloc-optimiser=llvm"))?;
        folder.clang(&format!("-g {clang} -S -emit-llvm scale.c"))?.success()?;
        let args: Vec<_> = compile.split(' ').collect();
        let expected = folder.0.varloc(&folder.0.dir().join("scale.ll"), &args)?;
        let object = folder.read("scale.o")?;
        assert!(object == fs::read(expected)?, "{clang} {own}");
        let has = |name| String::from_utf8_lossy(&object).contains(name);
        assert_eq!(has(".text.scale"), clang.contains("-ffunction-sections"));
        assert_eq!(has(".data.factor"), clang.contains("-fdata-sections"));
    }
    Ok(())
}

#[test]
fn all_but_code_comes_from_clang() -> Result<()> {
    let folder = Folder::new("passed-on", Target::Aarch64)?;
    folder.0.write("wrong.c", "int f(void) { return missing; }")?;
    for args in [
        "-E scale.c",
        "-MM main.c scale.c",
        "-dumpmachine",
        "-print-libgcc-file-name",
        "-O1 -S -emit-llvm scale.c -o -",
        "-c scale.c -lm",
        "-c wrong.c",
        "-c absent.c main.c",
        "-c scale.c -fno-such-flag",
        "",
    ] {
        let parts = |it: Output| (it.status.code(), it.stdout, it.stderr);
        assert_eq!(parts(folder.try_cc(args)?), parts(folder.clang(args)?), "{args}");
    }
    let version = folder.cc("--version")?;
    let last = version.strip_prefix(&folder.clang("--version")?.stdout);
    assert!(last.is_some_and(|line| line.starts_with("Back end: varloc ")), "{version}");

    folder.cc("-MMD -MJ entry.json -c scale.c -o named.o")?;
    assert_eq!(folder.read("named.d")?, b"named.o: scale.c shared.h\n");
    assert!(String::from_utf8(folder.read("entry.json")?)?.contains("\"output\": \"named.o\""));

    assert_eq!(folder.try_cc("-c wrong.c main.c")?.status.code(), Some(1));
    assert!(folder.has("main.o") && !folder.has("wrong.o"));
    let unlinked = folder.try_cc("main.o")?;
    assert!(unlinked.status.code() == Some(1) && unlinked.stderr.contains("`scale'"));
    assert_eq!(folder.try_cc("-c scale.c -o ./scale.c")?.status.code(), Some(2));
    Ok(())
}

#[test]
fn a_file_that_varloc_cannot_compile_is_an_error_or_falls_back() -> Result<()> {
    let folder = Folder::new("fallback", Target::Aarch64)?;
    let Output { status, stderr, .. } = folder.try_cc("-g hook.c scale.c")?;
    assert!(status.code() == Some(1) && !folder.has("a.out"));
    for part in ["error: hook.c: unsupported: ", "patchable", "`hooked`", "--varloc-fallback"] {
        assert!(stderr.contains(part), "{stderr}");
    }

    let args = ["-g", "-Wall", "--varloc-fallback", "-xc", "-", "scale.c"];
    let mut command = folder.0.driver("cc")?.args(args).to_std();
    let output = command.stdin(File::open(folder.0.dir().join("hook.c"))?).output()?;
    let stderr = String::from_utf8(output.stderr)?;
    assert!(stderr.contains("warning: <stdin>: unsupported: "), "{stderr}");
    assert_eq!(stderr.matches("-Wunused-variable").count(), 1, "{stderr}");
    assert_eq!(folder.run("a.out")?, "");
    assert_eq!(folder.units("a.out")?, ["scale.c"]);
    Ok(())
}

#[test]
fn a_wasm_link_runs_no_wasm_opt_and_completes_compiler_rt() -> Result<()> {
    let folder = Folder::new("link", Target::Wasm32)?;
    let source = "int main(int n, char **v) { return ((__int128)n << 70) % (n + 2) != 1; }";
    folder.0.write("wide.c", source)?;
    // clang looks for its tools in a `-B` folder first.
    symlink("/bin/false", folder.0.dir().join("wasm-opt"))?;
    assert!(folder.clang("-O2 -B. main.c scale.c")?.stderr.contains("failed with exit code 1"));
    folder.cc("-O2 -B. wide.c")?;
    assert_eq!(folder.run("a.out")?, "");
    Ok(())
}

/// Each engine runs only its own encoding.
#[test]
fn wasm_exceptions_have_the_encoding_that_clangs_would() -> Result<()> {
    let source = "#include <stdio.h>
        [[gnu::noinline]] void fail(int code) { throw code; }
        int main(int n, char **) { try { fail(n + 6); } catch (int code) { printf(\"%d\", code); } }";
    for (encoding, option) in [
        (WasmEh::Legacy, ""),
        (WasmEh::Exnref, "-mllvm -wasm-use-legacy-eh=false"),
        (WasmEh::Exnref, "-mllvm --wasm-use-legacy-eh=0"),
    ] {
        let build = Build::new("cc-exceptions", Target::Wasm32)?.with_wasm_eh(encoding);
        let cxx = build.driver("c++")?.args(["-O2", "-fwasm-exceptions"]);
        let cxx = cxx.args(option.split_whitespace()).args(encoding.runtime()?);
        let output = build.try_step(&cxx.arg(build.write("throw.cpp", source)?))?;
        assert_eq!(output.stderr, "");
        assert_eq!(build.run(&build.dir().join("a.out"))?, "7");
    }
    Ok(())
}

#[test]
fn a_link_may_be_too_long_for_a_command_line() -> Result<()> {
    let folder = Folder::new("long", Target::Wasm32)?;
    // Linux takes no argument of over 128 KiB.
    folder.0.write("long.rsp", format!("-Wl,--export-if-defined={}", "x".repeat(1 << 18)))?;
    folder.cc("main.c scale.c @long.rsp")?;
    assert_eq!(folder.run("a.out")?, "42\n");
    Ok(())
}

#[test]
fn clang_is_found_by_the_variable_then_its_name_then_its_version() -> Result<()> {
    let Folder(build) = Folder::new("search", Target::Wasm32)?;
    let link = |name: &str, to: &str| symlink(to, build.dir().join(name));
    let varloc = Command::varloc("cc")?.dir(build.dir());
    let varloc = varloc.env("PATH", build.dir()).env("VARLOC_CLANG", "");
    let version = |varloc: &Command| build.step(&varloc.clone().arg("-dumpversion"));

    assert!(build.try_step(&varloc)?.stderr.contains("cannot find clang"));
    link("clang-9", "/usr/bin/clang-14")?;
    link("clang-22", "/usr/bin/clang-22")?;
    link("clang-tidy-23", "/bin/false")?;
    assert!(version(&varloc)?.starts_with("22."));
    link("clang", "/usr/bin/clang-14")?;
    assert!(version(&varloc)?.starts_with("14."));
    assert!(version(&varloc.clone().env("VARLOC_CLANG", "clang-22"))?.starts_with("22."));

    let compile = varloc.args(["--target=wasm32", "-g", "-c", "scale.c"]);
    build.step(&compile)?;
    assert_eq!(build.units_by_varloc(&build.dir().join("scale.o"))?, ["scale.c"]);
    assert_eq!(build.try_step(&compile.clone().arg("-fno-such-flag"))?.status.code(), Some(1));

    symlink(project::varloc()?, build.dir().join("varloc-cc"))?;
    let gcc = "/usr/bin/aarch64-linux-gnu-gcc";
    for (wrong, message) in [("varloc-cc", "not varloc"), (gcc, "is not clang")] {
        let stderr = build.try_step(&compile.clone().env("VARLOC_CLANG", wrong))?.stderr;
        assert!(stderr.contains(message), "{stderr}");
    }
    Ok(())
}

#[test]
fn a_one_word_name_may_start_with_the_triple() -> Result<()> {
    let folder = Folder::new("names", Target::Aarch64)?;
    let name = folder.0.dir().join("aarch64-linux-gnu-varloc-c++");
    symlink(project::varloc()?, &name)?;
    folder.0.write("new.cpp", "int main() { int *volatile p = new int(0); return *p; }")?;
    let command = Command::new(name).env("VARLOC_CLANG", "clang-22").dir(folder.0.dir());
    folder.0.step(&command.args(["new.cpp", "-o", "named"]))?;
    assert_eq!(folder.run("named")?, "");
    folder.0.step(&folder.0.driver("c++")?.arg("new.cpp"))?;
    let code = |name| code_bytes(&folder.0.dir().join(name));
    assert!(code("a.out")? == code("named")?);
    Ok(())
}

#[test]
fn a_percent_sign_in_the_folders_name_does_not_stop_a_link() -> Result<()> {
    let folder = Folder::new("feature%2Fparser", Target::Aarch64)?;
    folder.cc("-fuse-ld=lld main.c scale.c")?;
    assert_eq!(folder.run("a.out")?, "42\n");
    Ok(())
}
