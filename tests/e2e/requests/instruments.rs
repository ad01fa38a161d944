//! Calls and checks that the back end adds.

use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use testkit::Target;

use super::Folder;

const SIGTRAP: i32 = 5;

#[test]
fn functions_report_their_entries_and_exits() -> Result<()> {
    for target in Target::ALL {
        let folder = Folder::new("traced", target, &[])?;
        for (flags, calls) in [
            ("-O0 -finstrument-functions", "+outer +sum -sum -outer"),
            ("-O2 -finstrument-functions-after-inlining", "+outer +sum -sum -outer"),
            ("-O2 -finstrument-function-entry-bare", "bare bare"),
        ] {
            assert_eq!(folder.output_of(&format!("-g {flags} traced.c"))?, format!("{calls} 115"));
        }
    }
    Ok(())
}

#[test]
fn mcount_is_told_who_called() -> Result<()> {
    let folder = Folder::new("mcount", Target::Aarch64, &[])?;
    // It must get an address without a signature.
    folder.cc("-O0 -pg -mbranch-protection=standard -c traced.c")?;
    assert_eq!(folder.output_of("traced.o")?, "from-main from-outer 115");
    Ok(())
}

#[test]
fn a_trap_calls_the_function_that_is_named() -> Result<()> {
    let source = r#"#include <stdio.h>
    #include <stdlib.h>
    volatile int large = 2147483647;
    #ifdef CHECK
    void trapped(int check) { printf("check %d", check); exit(0); }
    int main(void) { return large - -1; }
    #else
    void trapped(void) { printf("trap"); exit(0); }
    int main(void) { __builtin_trap(); }
    #endif"#;
    for target in Target::ALL {
        let folder = Folder::new("trap", target, &[("x.c", source)])?;
        assert_eq!(folder.output_of("-O2 -ftrap-function=trapped x.c")?, "trap");
        let sanitized = "-DCHECK -fsanitize=signed-integer-overflow -fsanitize-trap=all x.c";
        assert_eq!(folder.output_of(&format!("-ftrap-function=trapped {sanitized}"))?, "check 21");
        if target == Target::Aarch64 {
            folder.cc(&format!("-c {sanitized}"))?;
            assert!(folder.0.disassemble(&folder.path("x.o"))?.contains("brk\t#0x5515"));
        }
    }
    Ok(())
}

#[test]
fn a_call_through_the_wrong_type_traps() -> Result<()> {
    let source = "__attribute__((aligned(64))) int same(int x) { return x; }
    void *volatile pointer = same;
    int main(void) { return ((TYPE (*)(TYPE))pointer)(0) || (long)pointer % 64; }";
    let folder = Folder::new("function-types", Target::Aarch64, &[("x.c", source)])?;
    let flags = "-O2 -g -fsanitize=function -fsanitize-trap=function -fuse-ld=lld x.c";
    folder.output_of(&format!("-DTYPE=int {flags}"))?;
    folder.0.verify(&folder.path("a.out"))?;
    folder.cc(&format!("-DTYPE=long {flags}"))?;
    assert_eq!(folder.try_run("a.out")?.status.signal(), Some(SIGTRAP));
    Ok(())
}

#[test]
fn a_call_that_must_not_remain_is_reported() -> Result<()> {
    let source = r#"__attribute__((KIND("too big a copy"))) void bad(void);
    void checked(char *p) { if (__builtin_object_size(p, 0) < 4) bad(); }
    void reached(int n) { if (n > LIMIT) bad(); }"#;
    for target in Target::ALL {
        let folder = Folder::new("attribute-error", target, &[("x.c", source)])?;
        folder.cc("-O2 -DKIND=error -DLIMIT=2147483647 -c x.c")?;
        for (kind, is_fatal) in [("error", true), ("warning", false)] {
            let output = folder.try_cc(&format!("-O0 -g -DKIND={kind} -DLIMIT=4 -c x.c"))?;
            let message =
                format!("call of `bad` at x.c:3, which has the attribute `{kind}`: too big a copy");
            assert!(
                output.stderr.starts_with(kind) && output.stderr.contains(&message),
                "{}",
                output.stderr
            );
            assert_eq!(
                (output.status.success(), output.stderr.matches("too big").count()),
                (!is_fatal, 1)
            );
        }
    }
    Ok(())
}
