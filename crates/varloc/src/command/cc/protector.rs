//! The run-time part of a stack protector, for WebAssembly's C libraries that lack it.
//!
//! Debian's wasi-libc is one, although its compiler-rt is built with a protector. varloc calls
//! compiler-rt in places where LLVM doesn't, and a program that clang links must link here too.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;
use varloc::{Options, Target};

use super::job::Job;
use crate::command::{archive, files, threads};

const FAILURE: &str = "
    define weak hidden void @__stack_chk_fail() {
      unreachable
    }
";

/// Its bytes are those that end strings and lines: 0x00, 0x0d, 0x0a and 0xff.
const GUARD: &str = "@__stack_chk_guard = weak hidden global i32 -16118528, align 4";

/// The first constructor makes all but the guard's zero byte random. It acts only once, since a
/// module may run its constructors at each call of an export, with protected frames on the stack.
const RANDOMISER: &str = r#"
    %hook = type { i32, ptr, ptr }
    @llvm.global_ctors = appending global [1 x %hook] [%hook { i32 0, ptr @__stack_chk_init, ptr null }]

    declare i32 @__varloc_random_get(ptr, i32) #0
    attributes #0 = { "wasm-import-module"="wasi_snapshot_preview1" "wasm-import-name"="random_get" }

    define internal void @__stack_chk_init() {
      %guard = load i32, ptr @__stack_chk_guard
      %is_fixed = icmp eq i32 %guard, -16118528
      br i1 %is_fixed, label %fill, label %done
    fill:
      %rest = getelementptr i8, ptr @__stack_chk_guard, i32 1
      %errno = call i32 @__varloc_random_get(ptr %rest, i32 3)
      br label %done
    done:
      ret void
    }
"#;

/// The link `job`, with those parts after its own inputs, so that a C library's definitions win.
pub fn completed(job: &Job, triple: &str, scratch: &Path) -> Result<Job> {
    let mut job = job.clone();
    let has_builtins = job.arguments().iter().any(|word| {
        let name = Path::new(word).file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(b"libclang_rt.builtins")
    });
    if varloc::target_of(triple) != Some(Target::Wasm32) || !has_builtins {
        return Ok(job);
    }
    let is_wasi = triple.split('-').any(|part| part.starts_with("wasi"));
    let guard = object(&[GUARD, if is_wasi { RANDOMISER } else { "" }].concat())?;
    // From an archive, the constructor and its import reach only a program that uses the guard.
    let guard = archive::of_member("guard.o", &guard, "__stack_chk_guard");
    // CMake would take a name with `.a` for one of the system's libraries, and look for it later.
    for (name, bytes) in [("stack-guard", guard), ("stack-failure.o", object(FAILURE)?)] {
        let path = scratch.join(name);
        files::write(&path, &bytes)?;
        job.push(path);
    }
    Ok(job)
}

fn object(ir: &str) -> Result<Vec<u8>> {
    let mut options = Options::default();
    options.target = Some(Target::Wasm32);
    Ok(threads::run(NonZeroUsize::MIN, || varloc::compile(ir.as_bytes(), &options))?)
}
