//! Protections, on a processor that enforces them.

use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use testkit::differential::corpus::Library;
use testkit::{Command, Debugger, Target, fixture, require_in_order};

use super::Folder;

const SIGILL: i32 = 4;

/// Debian 12's start files have no landing pads, so a library that enforces them goes without.
const GUARDED_LIBRARY: &str = "-shared -nostartfiles -fuse-ld=lld -Wl,-z,force-bti";

#[test]
fn every_indirect_branch_has_its_landing_pad_and_frames_are_signed() -> Result<()> {
    let folder = Folder::new("branches", Target::Aarch64, &[])?;
    folder.clang("-c branches.main.c")?;
    let run = |flags: &str| {
        folder.cc(&format!("{flags} -g -fPIC -c branches.cpp"))?;
        let link =
            folder.try_cc(&format!("{GUARDED_LIBRARY} branches.o -lstdc++ -o libbranches.so"))?;
        folder.clang("-fuse-ld=lld branches.main.o libbranches.so -Wl,-rpath,$ORIGIN")?;
        anyhow::Ok((link.messages()?, folder.try_run("a.out")?))
    };
    for (flags, frames, note) in [
        ("-O2 -mbranch-protection=standard", "signed", "BTI, PAC, GCS"),
        ("-O0 -mbranch-protection=bti+pac-ret+leaf+b-key", "signed", "BTI, PAC\n"),
        ("-Og -mbranch-protection=bti", "plain", "BTI\n"),
    ] {
        let (complaints, output) = run(flags)?;
        assert_eq!(complaints, "", "{flags}");
        assert_eq!(
            output.success()?,
            format!("42 2 12 10 1 143 20 1 10 19 26 30 30 17 23 {frames}\n")
        );
        require_in_order(&folder.tool("llvm-readelf-22 --notes branches.o")?, &[note])?;
    }
    // The pads are really checked.
    let (complaints, output) = run("-O2")?;
    assert!(complaints.contains("branches.o"), "{complaints}");
    assert_eq!(output.status.signal(), Some(SIGILL));
    Ok(())
}

#[test]
fn the_modules_flags_protect_the_functions_of_an_older_clang() -> Result<()> {
    let folder =
        Folder::new("old-flags", Target::Aarch64, &[("x.c", "int f(void) { return 1; }")])?;
    let flags = "--target=aarch64-linux-gnu -mbranch-protection=bti+pac-ret+leaf";
    folder.tool(&format!("clang-14 {flags} -S -emit-llvm x.c"))?;
    let object = folder.0.varloc(&folder.path("x.ll"), &[])?;
    require_in_order(&folder.0.disassemble(&object)?, &["paciasp", "autiasp", "ret"])
}

#[test]
fn the_chosen_registers_are_cleared() -> Result<()> {
    let source = r#"long probed(long a, long b, double c) {
        __asm__ volatile("mov x9, 1" ::: "x9");
        __asm__ volatile("" :: "w"(c));
        return a + b;
    }"#;
    let folder = Folder::new("registers", Target::Aarch64, &[("probed.c", source)])?;
    folder.clang("-c registers.main.c")?;
    let list = |prefix: &str, numbers: &mut dyn Iterator<Item = u32>| {
        numbers.map(|number| format!(" {prefix}{number}")).collect::<String>()
    };
    let all_floats = list("v", &mut (0..8).chain(16..32));
    for (flags, cleared) in [
        ("skip", String::new()),
        ("used-gpr-arg", " x1".into()),
        ("used", " x1 x9 v0".into()),
        ("all-arg", list("x", &mut (1..=8)) + &list("v", &mut (0..8))),
        ("all-gpr -ffixed-x18", list("x", &mut (1..=17))),
        ("all", list("x", &mut (1..=18)) + &all_floats),
    ] {
        let args = format!("-O2 -fzero-call-used-regs={flags} probed.c registers.main.o");
        assert_eq!(folder.output_of(&args)?, format!("14:{cleared}"), "{flags}");
    }
    Ok(())
}

#[test]
fn a_small_array_lies_between_the_guard_and_larger_objects() -> Result<()> {
    let source = r#"#include <stdio.h>
    #include <stdlib.h>
    struct large { long long a, b, c, d, e, f; };
    unsigned long __stack_chk_guard = 0x5a5a5a5a;
    void __stack_chk_fail(void) { puts("caught"); exit(0); }
    __attribute__((noinline)) void fill(char *to, struct large *other) { for (int i = 0; i < 12; i++) to[i] = other->a; }
    int main(void) {
      char small[8] __attribute__((aligned(8)));
      struct large other = {1};
      fill(small, &other);
      printf("%lld %lld %lld ", other.a, other.b, other.c);
    }"#;
    for target in Target::ALL {
        let folder = Folder::new("guard", target, &[("x.c", source)])?;
        assert_eq!(folder.output_of("-O0 -fstack-protector-strong x.c")?, "1 0 0 caught");
    }
    Ok(())
}

#[test]
fn requests_about_instructions_are_followed() -> Result<()> {
    let source = "int g(int);
    long fused(long *p, long a, long b) { return *p + a * b; }
    int choose(int n) { switch (n) { case 0: g(1); case 1: g(2); case 2: g(3); case 3: g(4); } return 0; }
    int pass_on(int n) { return g(n); }";
    let folder = Folder::new("instructions", Target::Aarch64, &[("x.c", source)])?;
    let listing = |flags: &str| {
        folder.cc(&format!("-O2 -fPIC {flags} -c x.c"))?;
        folder.tool("llvm-objdump-22 --disassemble --reloc --no-show-raw-insn x.o")
    };
    let plain = listing("")?;
    for (flag, instruction) in [
        ("-fno-jump-tables", "br\tx16"),
        ("-fno-plt", "R_AARCH64_CALL26"),
        ("-mfix-cortex-a53-835769", "nop"),
    ] {
        assert_ne!(listing(flag)?.contains(instruction), plain.contains(instruction), "{flag}");
    }
    folder.cc("-O2 -mexecute-only -c x.c")?;
    require_in_order(&folder.tool("llvm-readelf-22 --sections x.o")?, &[".text", " AXy "])
}

/// Builds `library` and its driver as Debian would with every protection, and stops in `function`.
fn check_hardened_build(library: Library, function: &str) -> Result<()> {
    let folder = Folder::new(&format!("hardened-{library}"), Target::Aarch64, &[])?;
    let flags = ["CPPFLAGS", "CFLAGS", "LDFLAGS"].map(|name| {
        let debian = Command::new("dpkg-buildflags").env("DEB_HOST_ARCH", "arm64");
        debian.env("DEB_BUILD_MAINT_OPTIONS", "hardening=+all").args(["--get", name]).run()
    });
    let [preprocessor, compiler, linker] = flags;
    let compiler = format!("{} {} -O2 -g -mbranch-protection=standard", preprocessor?, compiler?);
    let cc = |more: &str| {
        let flags = compiler.split_whitespace().chain(more.split_whitespace());
        anyhow::Ok(folder.0.driver("cc")?.args(flags).args(library.clang_args()?))
    };
    let linker = linker?;
    let shared = cc(&format!("{linker} -w -fPIC {GUARDED_LIBRARY} -o libours.so"))?;
    assert_eq!(folder.0.try_step(&shared.args(library.files()?))?.messages()?, "");
    require_in_order(&folder.tool("llvm-readelf-22 --notes libours.so")?, &["BTI, PAC"])?;

    let driver = fixture(format!("corpus/{library}-driver.c"));
    folder.0.step(&cc("-c -o driver.o")?.arg(driver))?;
    let link = format!("{linker} -fuse-ld=lld driver.o libours.so -Wl,-rpath,$ORIGIN -lm");
    let complaints = folder.try_cc(&format!("{link} -Wl,-z,force-bti"))?.messages()?;
    assert!(complaints.contains("crt1.o") && !complaints.contains("driver.o"), "{complaints}");
    folder.cc(&link)?;
    folder.0.run_with(&folder.path("a.out"), &["quick"])?;

    let search =
        format!("set solib-search-path {}:/usr/aarch64-linux-gnu/lib", folder.0.dir().display());
    let stop = format!("break {function}");
    let commands =
        ["set sysroot /nowhere", &search, "break main", "continue", &stop, "continue", "bt"];
    let transcript = folder.0.debug(Debugger::Gdb, &folder.path("a.out"), &commands)?;
    assert!(!transcript.contains("in ?? ()\n#"), "{transcript}");
    require_in_order(&transcript, &[&format!("#0  {function}"), "#2 ", "[PAC] in main"])
}

#[test]
fn zlib_builds_with_debians_hardening() -> Result<()> {
    check_hardened_build(Library::Zlib, "deflate_slow")
}

#[test]
#[ignore = "takes minutes"]
fn sqlite_builds_with_debians_hardening() -> Result<()> {
    check_hardened_build(Library::Sqlite, "sqlite3BtreeInsert")
}
