//! The calling conventions that preserve other registers than the usual ones.

use anyhow::Result;
use testkit::{Debugger, Target, require_in_order};

use super::Folder;

/// Each with a bit for every `x` register, and then every `v` register, that it keeps whole.
const CONVENTIONS: [(&str, u64); 4] = [
    ("preserve_most", 0x1ff8_fe00),
    ("preserve_all", 0xffff_ff00_1ff8_fe00),
    ("preserve_none", 0),
    ("aarch64_vector_pcs", 0x00ff_ff00_1ff8_0000),
];

#[test]
fn our_callers_and_callees_work_with_clangs() -> Result<()> {
    let folder = Folder::new("conventions", Target::Aarch64, &[])?;
    folder.clang("-c conventions.s -o probes.o")?;
    for (name, preserved) in CONVENTIONS {
        // clang has no tail calls in the vector convention.
        let tail = if name.ends_with("pcs") { "" } else { "__attribute__((musttail))" };
        let compile = format!(
            "-DCONVENTION={name} -DPRESERVED={preserved}ul -DTAIL={tail} -O2 -c conventions.c"
        );
        folder.clang(&format!("{compile} -o their-callers.o"))?;
        folder.clang(&format!("{compile} -DCALLEES -o their-callees.o"))?;
        folder.cc(&format!("{compile} -g -o callers.o"))?;
        folder.cc(&format!("{compile} -g -DCALLEES -o callees.o"))?;
        for objects in ["callers.o their-callees.o", "their-callers.o callees.o"] {
            assert_eq!(
                folder.clangs_output_of(&format!("{objects} probes.o"))?,
                "-1168751450724998157 500500 264777690432\n9 20 6 7 11 \nlost 0\nlost 0",
                "{name}: {objects}"
            );
        }
        // Lazy binding would destroy some of those registers.
        let symbols = folder.tool("llvm-readelf-22 --syms callers.o")?;
        let is_marked =
            |name| symbols.lines().any(|it| it.ends_with(name) && it.contains("VARIANT_PCS"));
        assert!(is_marked(" many") && !is_marked(" printf"), "{symbols}");
    }
    Ok(())
}

const NESTED: &str = "void destroy(void);
volatile long seed = 5;
__attribute__((noinline)) void stop(void) { seed++; }
__attribute__((CONVENTION, noinline)) void middle(void) { destroy(); stop(); seed++; }
__attribute__((noinline)) long outer(long whole, double real) {
  long product = whole * seed;
  double half = real / 2;
  middle();
  return product + (long)half;
}
int main(void) { return outer(seed + 2, seed) != 37; }";

#[test]
fn a_callers_variables_are_found_through_such_a_frame() -> Result<()> {
    let folder = Folder::new("convention-frames", Target::Aarch64, &[("x.c", NESTED)])?;
    folder.clang("-c conventions.s -o probes.o")?;
    for (name, _) in &CONVENTIONS[1..3] {
        folder.output_of(&format!("-DCONVENTION={name} -O2 -g -static x.c probes.o"))?;
        let commands = ["break stop", "continue", "backtrace", "frame 2", "info locals"];
        let transcript = folder.0.debug(Debugger::Gdb, &folder.path("a.out"), &commands)?;
        require_in_order(&transcript, &["middle", "outer", "main", "product = 35", "half = 2.5"])?;
    }
    Ok(())
}

#[test]
fn an_exception_passes_through_such_a_frame() -> Result<()> {
    let source = r#"extern "C" int printf(const char *, ...);
    extern "C" void destroy();
    volatile long seed = 5;
    __attribute__((CONVENTION, noinline)) void fail() { destroy(); if (seed) throw 1; }
    int main() {
      long whole = seed * 3;
      double real = seed / 2.0;
      try { fail(); } catch (int) { printf("%ld %g", whole, real); }
    }"#;
    let folder = Folder::new("convention-exceptions", Target::Aarch64, &[("x.cpp", source)])?;
    folder.clang("-c conventions.s -o probes.o")?;
    for (name, _) in &CONVENTIONS[1..3] {
        let args = format!("-DCONVENTION={name} -O2 x.cpp probes.o -lstdc++");
        assert_eq!(folder.output_of(&args)?, "15 2.5", "{name}");
    }
    Ok(())
}
