//! What is refused is named at its line of the source.

use anyhow::Result;
use testkit::{Command, Target};

use super::Folder;

/// Each has its fault on line 2.
const REFUSED: [(&str, &str); 8] = [
    ("`swiftcc`", "\n__attribute__((swiftcall)) void f(void) {}"),
    ("`swiftcc`", "__attribute__((swiftcall)) void g(void); void f(void) {\ng(); }"),
    ("address spaces", "\n__attribute__((address_space(3))) int v;"),
    (
        "address spaces",
        "extern __attribute__((address_space(3))) int v; int f(void) {\nreturn v; }",
    ),
    ("scalable vectors", "void f(void *p) {\n__SVInt8_t v = *(__SVInt8_t *)p; }"),
    ("patchable", "\n__attribute__((patchable_function_entry(2))) void f(void) {}"),
    ("1 GiB", "void g(char *);\nvoid f(void) { char a[1l << 31]; g(a); }"),
    ("floating-point", "\n__attribute__((target(\"nofp\"))) double f(double x) { return x; }"),
];

#[test]
fn an_error_has_its_line_without_debug_information() -> Result<()> {
    let folder = Folder::new("source-lines", Target::Aarch64, &[])?;
    for (name, source) in REFUSED {
        folder.0.write("x.c", source)?;
        let errors = folder.try_cc("-march=armv8-a+sve -c x.c")?.stderr;
        assert!(errors.contains(name) && errors.contains("at x.c:2"), "{source}: {errors}");
    }
    Ok(())
}

#[test]
fn an_error_in_text_has_its_line() -> Result<()> {
    let folder = Folder::new("source-lines-of-text", Target::Aarch64, &[])?;
    for (name, source) in &REFUSED[..4] {
        folder.0.write("x.c", source)?;
        folder.clang("-g -S -emit-llvm x.c")?;
        let compile = Command::varloc("compile")?.arg(folder.path("x.ll"));
        let errors = folder.0.try_step(&compile.arg("-o").arg(folder.path("x.o")))?.stderr;
        assert!(errors.contains(name) && errors.contains("at x.c:2"), "{source}: {errors}");
    }
    Ok(())
}
