//! Operations that are only right if they become the instructions that LLVM chooses.

use std::fmt::Write;

use anyhow::Result;
use testkit::{Target, target_lines};

use super::Folder;

#[test]
fn under_aligned_atomics_work() -> Result<()> {
    let source = r#"#include <stdio.h>
    #define ORDER __ATOMIC_SEQ_CST
    #define CHECK(type) { \
      static struct __attribute__((packed, aligned(64))) { char padding[63]; type n; } s; \
      type wrong = 1, right = 42; \
      __atomic_store_n(&s.n, 40, ORDER); \
      printf("%d", (int)__atomic_fetch_add(&s.n, 2, ORDER)); \
      printf(" %d", __atomic_compare_exchange_n(&s.n, &wrong, 7, 0, ORDER, ORDER)); \
      printf(" %d", __atomic_compare_exchange_n(&s.n, &right, 8, 0, ORDER, ORDER)); \
      printf(" %d", (int)__atomic_exchange_n(&s.n, wrong, ORDER)); \
      printf(" %d\n", (int)__atomic_load_n(&s.n, __ATOMIC_RELAXED)); }
    int main(void) { CHECK(short) CHECK(int) CHECK(long) CHECK(__int128) }"#;
    let folder = Folder::new("atomics", Target::Aarch64, &[("x.c", source)])?;
    for level in ["-O0", "-O2"] {
        let expected = ["40 0 1 8 42"; 4].join("\n");
        assert_eq!(folder.output_of(&format!("{level} -w x.c -latomic"))?, expected);
    }
    Ok(())
}

#[test]
fn rounding_follows_the_mode_and_needs_no_library() -> Result<()> {
    let source = r#"#include <stdio.h>
    #define SHOW(type, suffix) { volatile type x = -2.5, y = 2.25; \
      printf("%g %g %g %g %ld %lld\n", (double)__builtin_round##suffix(x), \
        (double)__builtin_roundeven##suffix(x), (double)__builtin_rint##suffix(y), \
        (double)__builtin_nearbyint##suffix(y), __builtin_lround##suffix(x), __builtin_llrint##suffix(y)); }
    int main(void) {
      __asm__ volatile("msr fpcr, %0" :: "r"(1L << 22) : "memory"); // upwards
      SHOW(float, f) SHOW(double, )
    #ifdef QUAD
      SHOW(long double, l)
    #endif
    }"#;
    let folder = Folder::new("rounding", Target::Aarch64, &[("x.c", source)])?;
    for (flags, types) in [("", 2), ("-DQUAD -lm", 3)] {
        let expected = vec!["-3 -2 3 3 -3 3"; types].join("\n");
        assert_eq!(folder.output_of(&format!("-O2 -fno-math-errno x.c {flags}"))?, expected);
    }
    Ok(())
}

#[test]
fn inline_memory_operations_call_nothing() -> Result<()> {
    let ours = "void copy(void *to, const void *from) { __builtin_memcpy_inline(to, from, 515); }
    void fill(void *to, int byte) { __builtin_memset_inline(to, byte, 67); }";
    let main = r#"#include <stdio.h>
    #include <string.h>
    void copy(void *, const void *), fill(void *, int);
    char from[600], to[600];
    int main(void) {
      for (int i = 0; i < 599; i++) from[i] = 'a' + i % 23;
      copy(to + 1, from + 2);
      printf("%d %d %zu", to[0], memcmp(to + 1, from + 2, 515), strlen(to + 1));
      fill(to + 3, '!');
      printf(" %d %zu", to[2] == '!', strspn(to + 3, "!"));
    }"#;
    for target in Target::ALL {
        let folder = Folder::new("inline-memory", target, &[("x.c", ours), ("main.c", main)])?;
        for level in ["-O0", "-O2"] {
            folder.cc(&format!("{level} -g -c x.c"))?;
            assert!(!folder.tool("llvm-nm-22 --undefined-only x.o")?.contains("mem"));
            assert_eq!(folder.output_of("main.c x.o")?, "0 0 515 0 67");
        }
    }
    Ok(())
}

#[test]
fn a_true_constant_in_assembly_is_one() -> Result<()> {
    let source = r#"int printf(const char *, ...);
    int main(void) { int r; __asm__("mov %w0, %1" : "=r"(r) : "i"((_Bool)1)); printf("%d", r); }"#;
    assert_eq!(Folder::new("truth", Target::Aarch64, &[("x.c", source)])?.output_of("x.c")?, "1");
    Ok(())
}

#[test]
fn variable_arguments_on_wasm_lie_where_clang_looks_for_them() -> Result<()> {
    let types = "typedef int words __attribute__((vector_size(16)));
    typedef char bytes __attribute__((vector_size(8)));
    int sum(int, ...);";
    let callee = format!(
        "{types} int sum(int n, ...) {{
           __builtin_va_list list;
           __builtin_va_start(list, n);
           #define NEXT(type) (n += __builtin_va_arg(list, int), __builtin_va_arg(list, type))
           int a = NEXT(words)[3], b = NEXT(bytes)[5], c = NEXT(long double);
           return n + a + b + c;
         }}"
    );
    let caller = format!(
        "{types} int call(void) {{
           return sum(0, 1, (words){{0, 0, 0, 2000}}, 1, (bytes){{0, 0, 0, 0, 0, 70}}, 1, 500.0L);
         }}"
    );
    let main =
        r#"int call(void), printf(const char *, ...); int main(void) { printf("%d", call()); }"#;
    let files = [("callee.c", &*callee), ("caller.c", &caller), ("main.c", main)];
    let folder = Folder::new("varargs", Target::Wasm32, &files)?;
    // Emscripten aligns a `long double` to 8 bytes, and WASI to 16.
    for triple in ["wasm32-wasip1", "wasm32-emscripten"] {
        folder.clang(&format!("--target={triple} -O2 -c callee.c"))?;
        folder.cc(&format!("--target={triple} -O2 -msimd128 -c caller.c"))?;
        assert_eq!(folder.output_of("main.c caller.o callee.o")?, "2573", "{triple}");
    }
    Ok(())
}

/// llc's callers read each lane from varloc's callees, and the other way round.
#[test]
fn results_that_llvm_packs_are_returned_as_llc_returns_them() -> Result<()> {
    let vectors =
        [(2, "i1"), (4, "i1"), (7, "i1"), (16, "i1"), (32, "i1"), (64, "i1"), (4, "i4"), (4, "i8")];
    let (mut callees, mut callers, mut calls) = (String::new(), String::new(), String::new());
    let mut expected = Vec::new();
    for (n, (lanes, lane)) in vectors.into_iter().enumerate() {
        let values: Vec<_> = (0..lanes).map(|index| u32::from(index % 3 == 0)).collect();
        let written: Vec<_> = values.iter().map(|value| format!("{lane} {value}")).collect();
        let (vector, constant) =
            (format!("<{lanes} x {lane}>"), format!("<{}>", written.join(", ")));
        // Nine of them are more than AArch64 has registers for.
        for (name, ty, value, path) in [
            (format!("one{n}"), vector.clone(), constant.clone(), None),
            (
                format!("nine{n}"),
                format!("[9 x {vector}]"),
                format!("[{}]", vec![format!("{vector} {constant}"); 9].join(", ")),
                Some(8),
            ),
        ] {
            writeln!(callees, "define {ty} @{name}() {{ ret {ty} {value} }}")?;
            writeln!(callers, "declare {ty} @{name}()")?;
            match path {
                None => writeln!(calls, "%{name} = call {ty} @{name}()")?,
                Some(index) => writeln!(
                    calls,
                    "%{name}.all = call {ty} @{name}()\n%{name} = extractvalue {ty} %{name}.all, {index}"
                )?,
            }
            for index in 0..lanes {
                writeln!(calls, "%{name}.{index} = extractelement {vector} %{name}, i32 {index}")?;
                writeln!(calls, "%{name}.{index}.wide = zext {lane} %{name}.{index} to i32")?;
                writeln!(calls, "call void @show(i32 %{name}.{index}.wide)")?;
            }
            expected.extend(values.iter().map(u32::to_string));
        }
    }
    writeln!(callers, "declare void @show(i32)\ndefine void @test() {{\n{calls}ret void\n}}")?;
    let main = r#"int printf(const char *, ...);
    void test(void);
    void show(int lane) { printf("%d", lane); }
    int main(void) { test(); }"#;
    for target in Target::ALL {
        let build = Folder::new("packed-results", target, &[])?.0;
        let main = build.clang(&build.write("main.c", main)?, &[])?;
        let heading = target_lines(&main)?;
        let callees = build.write("callees.ll", format!("{heading}\n{callees}"))?;
        let callers = build.write("callers.ll", format!("{heading}\n{callers}"))?;
        let main = build.llc(&main, &[])?;
        for (ours, theirs) in [(&callees, &callers), (&callers, &callees)] {
            let objects =
                [main.clone(), build.varloc(ours, &["--verify"])?, build.llc(theirs, &[])?];
            assert_eq!(
                build.run(&build.link(&objects, &[])?)?,
                expected.concat(),
                "{}",
                ours.display()
            );
        }
    }
    Ok(())
}
