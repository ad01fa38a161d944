//! `setjmp` on wasm. Debian's wasi-libc has none, so its header and run time are those that come with Zig.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::{Entry, Llvm, Target, zig};

/// The option of LLVM's that makes `longjmp` throw a wasm exception.
pub(crate) const OPTION: &str = "-wasm-enable-sjlj";

/// What clang needs to compile a file that includes `<setjmp.h>`.
pub fn clang_args() -> Result<Vec<String>> {
    // Zig's other headers belong to its own build of the library.
    let all = zig::dir()?.join("lib/libc/include/wasm-wasi-musl");
    let entry = Entry::new("setjmp-headers", zig::PACKAGE)?;
    fs::create_dir_all(entry.dir().join("bits"))?;
    entry.file("setjmp.h", |path| {
        fs::copy(all.join("bits/setjmp.h"), entry.dir().join("bits/setjmp.h"))?;
        Ok(fs::copy(all.join("setjmp.h"), path).map(drop)?)
    })?;
    Ok(vec!["-mllvm".into(), OPTION.into(), format!("-I{}", entry.dir().display())])
}

/// The source of `__wasm_setjmp`, `__wasm_setjmp_test` and `__wasm_longjmp`.
pub fn source() -> Result<PathBuf> {
    Ok(zig::dir()?.join("lib/libc/wasi/libc-top-half/musl/src/setjmp/wasm32/rt.c"))
}

/// An object of that and of the tag, which suits both encodings of exceptions.
pub fn runtime() -> Result<PathBuf> {
    const TAG: &str = ".tagtype __c_longjmp i32\n.globl __c_longjmp\n__c_longjmp:\n";
    let entry = Entry::new("setjmp-runtime", (zig::PACKAGE, TAG))?;
    let tag = entry.file("tag.s", |path| Ok(fs::write(path, TAG)?))?;
    let clang =
        Llvm::V22.clang(Target::Wasm32).args(["-nostdlib", "-Wl,-r", "-mexception-handling"]);
    entry.output_of("setjmp.o", || Ok(clang.arg(source()?).arg(tag)))
}

/// Whether `flags` are those of [`clang_args`].
pub(crate) fn is_asked_for(flags: &[impl AsRef<str>]) -> bool {
    flags.iter().any(|flag| flag.as_ref() == OPTION)
}
