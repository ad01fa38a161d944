//! Above level 0, varloc's optimiser takes the front end's IR, and LLVM only lowers and instruments.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use testkit::Target::{Aarch64, Wasm32};
use testkit::{Command, Target};

use super::Folder;

impl Folder {
    /// The letter that `nm` gives a symbol of an object, if it is there.
    pub(super) fn symbol_kind(&self, object: &str, symbol: &str) -> Result<Option<char>> {
        let table = self.0.step(&Command::new("llvm-nm-22").arg(object).dir(self.0.dir()))?;
        let row = table.lines().find_map(|row| row.strip_suffix(symbol)?.strip_suffix(' '));
        Ok(row.and_then(|row| row.chars().last()))
    }

    /// The arguments of each start of clang, in a run of `varloc cc`.
    fn starts_of_clang(&self, args: &str) -> Result<Vec<String>> {
        let spy = self.0.write("spy", "#!/bin/sh\necho \"$@\" >>starts\nexec clang-22 \"$@\"\n")?;
        fs::set_permissions(&spy, fs::Permissions::from_mode(0o755))?;
        self.0.write("starts", "")?;
        self.0.step(&self.0.driver("cc")?.env("VARLOC_CLANG", spy).args(args.split(' ')))?;
        Ok(String::from_utf8(self.read("starts")?)?.lines().map(String::from).collect())
    }
}

/// LLVM deletes the first store, and with it the only use of `first`.
#[test]
fn llvms_optimiser_runs_only_if_it_is_asked_for() -> Result<()> {
    let folder = Folder::new("choice", Aarch64)?;
    let source = "extern int first, second; int *p; void f(void) { p = &first; p = &second; }";
    folder.0.write("x.c", source)?;
    for (args, has_store) in [
        ("-O2", true),
        ("-Os -fsanitize=undefined", true),
        ("-O2 --varloc-level=0", true),
        ("-O2 --varloc-optimiser=llvm", false),
    ] {
        folder.cc(&format!("-g -c x.c {args}"))?;
        assert_eq!(folder.symbol_kind("x.o", "first")?.is_some(), has_store, "{args}");
    }
    let tuned = "-O2 -c x.c -mllvm -inline-threshold=5";
    assert!(folder.try_cc(tuned)?.stderr.contains("-inline-threshold=5 is not followed"));
    folder.cc(&format!("{tuned} --varloc-optimiser=llvm")).map(drop)
}

/// `-xc` is no everyday flag, so it makes varloc ask for a plan.
#[test]
fn a_plain_command_starts_clang_once_and_gives_the_same_files() -> Result<()> {
    for (target, flags) in [
        (Aarch64, "-O0 -g -MMD"),
        (Aarch64, "-Og -g -fPIC -Wall -MD -MP -MT other.o"),
        (Aarch64, "-O3 -gdwarf-5 -ffunction-sections -fstack-protector-strong -MD -MF out.d"),
        (Aarch64, "-O2 -g -fomit-frame-pointer -MMD --varloc-optimiser=llvm"),
        (Wasm32, "-Oz -g -I . -D X=1 -MMD"),
    ] {
        let folder = Folder::new("plain", target)?;
        let files = || anyhow::Ok((folder.read("out.o")?, folder.read("out.d")?));
        let starts = folder.starts_of_clang(&format!("{flags} -c scale.c -o out.o"))?;
        assert!(matches!(&starts[..], [only] if !only.contains("-###")), "{starts:?}");
        let plain = files()?;
        let starts = folder.starts_of_clang(&format!("{flags} -c -xc scale.c -o out.o"))?;
        assert!(starts[0].contains("-###") && files()? == plain, "{flags}");
    }
    Ok(())
}

#[test]
fn llvm_still_lowers_coroutines() -> Result<()> {
    let source = r#"
        #include <coroutine>
        #include <stdio.h>
        struct Counter {
            struct promise_type {
                int value;
                Counter get_return_object() { return {Handle::from_promise(*this)}; }
                std::suspend_always initial_suspend() { return {}; }
                std::suspend_always final_suspend() noexcept { return {}; }
                std::suspend_always yield_value(int next) { value = next; return {}; }
                void return_void() {}
                void unhandled_exception() {}
            };
            using Handle = std::coroutine_handle<promise_type>;
            Handle handle;
        };
        Counter squares(int n) { for (int i = 1; i <= n; i++) co_yield i * i; }
        int main() {
            auto handle = squares(3).handle;
            for (handle.resume(); !handle.done(); handle.resume()) printf("%d ", handle.promise().value);
            handle.destroy();
        }"#;
    for (target, flags) in [(Aarch64, "-O2"), (Wasm32, "-Og -fno-exceptions")] {
        let folder = Folder::new("coroutines", target)?;
        folder.0.write("x.cpp", source)?;
        folder.cc(&format!("-std=c++20 -g {flags} --varloc-verify -c x.cpp"))?;
        folder.0.step(&folder.0.driver("c++")?.arg("x.o"))?;
        assert_eq!(folder.run("a.out")?, "1 4 9 ");
    }
    Ok(())
}

#[test]
fn llvm_still_instruments() -> Result<()> {
    let folder = Folder::new("instruments", Aarch64)?;
    for (flag, name) in [
        ("-fsanitize=address", "__asan_report_load4"),
        ("-fsanitize=thread", "__tsan_read4"),
        ("-fsanitize-coverage=trace-pc", "__sanitizer_cov_trace_pc"),
        ("--coverage", "llvm_gcda_emit_arcs"),
    ] {
        folder.0.write("x.c", "int peek(int *p) { return *p; }")?;
        folder.cc(&format!("-O2 -g {flag} --varloc-verify -c x.c"))?;
        let object = String::from_utf8_lossy(&folder.read("x.o")?).into_owned();
        assert!(object.contains(name), "{flag}");
    }
    assert!(folder.has("x.gcno"));
    Ok(())
}

/// The body in a header is only for inlining. Another file has the real one.
#[test]
fn an_inline_definition_is_never_emitted() -> Result<()> {
    for target in Target::ALL {
        let folder = Folder::new("advisory", target)?;
        let inline = "inline int twice(int n) { return 2 * n; }\n";
        let user = "int (*volatile p)(int) = twice; int main(void) { return twice(1) - p(1); }";
        folder.0.write("user.c", [inline, user].concat())?;
        folder.0.write("owner.c", [inline, "extern int twice(int);"].concat())?;
        folder.cc("-O2 -g --varloc-verify -c user.c owner.c")?;
        assert_eq!(folder.symbol_kind("user.o", "twice")?, Some('U'));
        folder.cc("user.o owner.o")?;
        assert_eq!(folder.run("a.out")?, "");
        folder.0.write("caller.c", [inline, "int f(int n) { return twice(n); }"].concat())?;
        folder.cc("-O2 -c caller.c")?;
        assert_eq!(folder.symbol_kind("caller.o", "twice")?, None);
    }
    Ok(())
}

/// Only a function that LLVM has optimised may lack stores.
#[test]
fn compile_tells_unoptimised_ir_from_optimised() -> Result<()> {
    let folder = Folder::new("recognition", Aarch64)?;
    let source = "void use(int *); void stop(void);
        void no_sign(void) { int a[2] = {1, 2}; use(a); a[0] = 3; stop(); }
        int sign(int n) { use(0); return n + 1; }";
    folder.0.write("x.c", source)?;
    for (flags, doubts) in [
        ("-O2 -Xclang -disable-llvm-passes", 0),
        ("-O1", 2),
        ("-O2 -Xclang -fexperimental-assignment-tracking=disabled", 2),
        ("-O2 -fsanitize=address", 2),
    ] {
        folder.clang(&format!("-g {flags} -c -emit-llvm x.c"))?.success()?;
        let varloc = Command::varloc("compile")?.dir(folder.0.dir());
        let mir = folder.0.step(&varloc.args(["x.bc", "--optimise", "--stop-after=input"]))?;
        assert_eq!(mir.matches("stale-memory").count(), doubts, "{flags}");
    }
    Ok(())
}

#[test]
fn an_operand_of_assembly_may_become_a_constant_by_inlining() -> Result<()> {
    let folder = Folder::new("late-constant", Aarch64)?;
    let source = r#"static inline __attribute__((always_inline)) long number(short n) {
            long result;
            __asm__("mov %0, %1" : "=r"(result) : "i"(n));
            return result;
        }
        int main(int count, char **words) { return number(7) + number(ARGUMENT) != 4; }"#;
    folder.0.write("x.c", source)?;
    for level in ["-Og", "-O2"] {
        folder.cc(&format!("{level} -g -w --varloc-verify -DARGUMENT=-3 x.c"))?;
        assert_eq!(folder.run("a.out")?, "");
    }
    assert!(folder.try_cc("-O2 -DARGUMENT=count -c x.c")?.stderr.contains("must be a constant"));
    Ok(())
}

#[test]
fn a_function_that_is_marked_as_used_stays() -> Result<()> {
    for target in Target::ALL {
        let folder = Folder::new("used", target)?;
        folder.0.write("x.c", "__attribute__((used)) static int kept(void) { return 1; }")?;
        folder.cc("-O2 -c x.c")?;
        assert_eq!(folder.symbol_kind("x.o", "kept")?, Some('t'), "{target}");
    }
    Ok(())
}
