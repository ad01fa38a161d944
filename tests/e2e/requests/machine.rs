//! Flags that say what the processor has, and which parts of it the code may use.

use anyhow::Result;
use testkit::{Target, fixture};

use super::Folder;

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|it: char| !it.is_ascii_alphanumeric() && it != '_')
}

/// Whether `code` names a register that starts with one of these `letters`, and has one of these numbers.
fn names_any(code: &str, letters: &str, numbers: std::ops::RangeInclusive<u8>) -> bool {
    let number = |word: &str| word.strip_prefix(|it| letters.contains(it))?.parse::<u8>().ok();
    words(code).filter_map(number).any(|number| numbers.contains(&number))
}

#[test]
fn strict_arithmetic_rounds_and_raises_as_clangs_does() -> Result<()> {
    let folder = Folder::new("rounding", Target::Aarch64, &[])?;
    let args = "-g -ffp-model=strict rounding.c -lm";
    let expected = folder.clangs_output_of(&format!("-O0 {args}"))?;
    assert!(expected.contains("0x1.5555555555556p-2") && expected.contains("nan < 1: 1"));
    for level in ["-O0", "-Og", "-O2", "-O2 --varloc-optimiser=llvm"] {
        assert_eq!(folder.output_of(&format!("{level} {args}"))?, expected, "{level}");
    }
    Ok(())
}

#[test]
fn wasm_has_one_rounding_mode() -> Result<()> {
    let source = r#"#include <stdio.h>
    volatile double one = 1;
    int main(void) { printf("%d %a %d", __builtin_flt_rounds(), one / 3, one < 2); }"#;
    let folder = Folder::new("rounding", Target::Wasm32, &[("x.c", source)])?;
    let args = "-O2 -frounding-math -Xclang -fexperimental-strict-floating-point x.c";
    assert_eq!(folder.output_of(args)?, "1 0x1.5555555555555p-2 1");
    Ok(())
}

#[test]
fn atomics_are_instructions_calls_or_loops() -> Result<()> {
    let source = "int take(int *p) { return __atomic_fetch_and(p, 6, __ATOMIC_ACQUIRE); }
    int swap(char *p, char *old) { return __atomic_compare_exchange_n(p, old, 1, 0, __ATOMIC_RELEASE, 0); }";
    let folder = Folder::new("atomics", Target::Aarch64, &[("x.c", source)])?;
    for (flags, expected) in [
        ("-march=armv8.1-a", ["ldclra", "caslb"]),
        ("-moutline-atomics", ["__aarch64_ldclr4_acq", "__aarch64_cas1_rel"]),
        ("-mno-outline-atomics", ["ldaxr", "stlxrb"]),
    ] {
        let code = folder.code_of(&format!("-O2 {flags}"))?;
        assert!(expected.iter().all(|&wanted| words(&code).any(|it| it == wanted)), "{code}");
    }
    // The programs' own test has the calls, which are clang's default.
    let program = format!("-O2 {} -latomic", fixture("programs/atomics.c").display());
    let expected = folder.clangs_output_of(&program)?;
    for flags in ["-march=armv8.1-a", "-mno-outline-atomics"] {
        assert_eq!(folder.output_of(&format!("{flags} {program}"))?, expected, "{flags}");
    }
    Ok(())
}

#[test]
fn atomic_updates_wrap_and_hold_back() -> Result<()> {
    let update = |op| {
        format!(
            "define i8 @{op}(ptr %p, i8 %x) {{\n%old = atomicrmw {op} ptr %p, i8 %x seq_cst\nret i8 %old\n}}\n"
        )
    };
    let ir = ["uinc_wrap", "udec_wrap", "usub_cond"].map(update).concat();
    let source = r#"#include <stdio.h>
    #define RUN(op, start) \
      unsigned char op(unsigned char *, unsigned char); \
      cell = start; for (int i = 0; i < 5; i++) printf("%d ", op(&cell, 2));
    int main(void) { unsigned char cell; RUN(uinc_wrap, 0) RUN(udec_wrap, 200) RUN(usub_cond, 5) }"#;
    for target in Target::ALL {
        let folder =
            Folder::new("wrapping-atomics", target, &[("x.c", source), ("updates.ll", &ir)])?;
        let output = folder.output_of("-Wno-override-module x.c updates.ll")?;
        assert_eq!(output, "0 1 2 0 1 200 2 1 0 2 5 3 1 1 1");
    }
    Ok(())
}

const PACKED: &str = "typedef int Four __attribute__((vector_size(16)));
struct __attribute__((packed)) Packed { char c; short s; long l; double d; long double q; Four v; };
void twice(struct Packed *p) { p->s *= -2, p->l *= 2, p->d *= 2, p->q = -p->q, p->v *= 2; }
void copy(char *to, char *from) { __builtin_memcpy(to, from, 7), __builtin_memset(from, 1, 6); }";

#[test]
fn strict_alignment_takes_packed_members_a_byte_at_a_time() -> Result<()> {
    let main = r#"#include <stdio.h>
    #include "x.c"
    int main(void) {
      struct Packed p = {1, 300, 1L << 40, 1.5, 2.5L, {1, 2, 3, -4}};
      char from[] = "abcdefg", to[8] = "";
      twice(&p), copy(to, from);
      printf("%d %lx %g %Lg %d %s %s", p.s, p.l, p.d, p.q, p.v[3], to, from + 6);
    }"#;
    let folder =
        Folder::new("strict-align", Target::Aarch64, &[("x.c", PACKED), ("main.c", main)])?;
    let has_wide_access = |flags| -> Result<bool> {
        let code = folder.code_of(flags)?;
        let accesses = code.lines().filter(|line| line.contains('[') && !line.contains("[sp"));
        let mut mnemonics = accesses.filter_map(|line| line.split_whitespace().next());
        Ok(mnemonics.any(|it| (it.starts_with("ld") || it.starts_with("st")) && !it.ends_with('b')))
    };
    assert!(has_wide_access("-O2")? && !has_wide_access("-O2 -mstrict-align")?);
    assert_eq!(
        folder.output_of("-O2 -mstrict-align main.c")?,
        "-600 20000000000 3 -2.5 -8 abcdefg g"
    );
    Ok(())
}

#[test]
fn general_registers_alone_serve_for_copies_counts_and_variable_arguments() -> Result<()> {
    let source = "typedef unsigned Four __attribute__((vector_size(16)));
    struct Big { long words[6]; double real; };
    long work(struct Big *to, struct Big *from, Four *four, ...) {
      __builtin_va_list rest;
      __builtin_va_start(rest, four);
      double moved = from->real;
      *to = *from, from->real = to[1].real, to[1].real = moved, *four += *four;
      return __builtin_popcountl(__builtin_va_arg(rest, long)) + __builtin_popcountg((unsigned __int128)to->words[5] << 60);
    }
    #ifdef FLOATS
    int halve(int x) { return x * 0.5; }
    #endif";
    let main = r#"#include <stdio.h>
    unsigned four[4] __attribute__((aligned(16))) = {1, 2, 3, 4};
    struct { long words[6]; double real; } to[2] = {[1].real = 1.5}, from = {{[5] = 255}, 2.5};
    long work(void *, void *, void *, ...);
    int main(void) {
      long count = work(to, &from, four, -2L);
      printf("%ld %g %g %d", count, from.real, to[1].real, four[3]);
    }"#;
    let folder =
        Folder::new("general-registers", Target::Aarch64, &[("x.c", source), ("main.c", main)])?;
    let has_floats = |flags| folder.code_of(flags).map(|code| names_any(&code, "vqdsh", 0..=31));
    assert!(has_floats("-O2")? && !has_floats("-O0 -mgeneral-regs-only")?);
    assert!(!has_floats("-O2 -g -mgeneral-regs-only -fzero-call-used-regs=all")?);
    assert_eq!(folder.output_of("main.c x.o")?, "71 1.5 2.5 8");
    let error = folder.try_cc("-g -mgeneral-regs-only -DFLOATS -c x.c")?.stderr;
    assert!(error.contains("-mgeneral-regs-only") && error.contains("x.c:11"), "{error}");
    Ok(())
}

#[test]
fn vectors_are_not_inlined_into_a_function_without_them() -> Result<()> {
    let source = r#"typedef signed char Bytes __attribute__((vector_size(16)));
    __attribute__((target("+simd"))) static void look_up(Bytes *p) {
      p[0] = (Bytes)__builtin_neon_vqtbl1q_v(p[1], p[2], 48);
    }
    void dispatch(void *p, int has_neon) { if (has_neon) look_up(p); }"#;
    let folder = Folder::new("without-simd", Target::Aarch64, &[("x.c", source)])?;
    assert!(folder.code_of("-O2 -march=armv8-a+nosimd")?.contains("<look_up>:"));
    Ok(())
}

#[test]
fn a_fixed_register_is_left_alone() -> Result<()> {
    let source = "void call(void);
    long busy(volatile long *p) {
      long a = p[0], b = p[1], c = p[2], d = p[3], e = p[4], f = p[5], g = p[6], h = p[7];
      call();
      return a * b + c * d + e * f + g * h + p[8] * p[9] + p[10] * p[11];
    }";
    let folder = Folder::new("fixed-registers", Target::Aarch64, &[("x.c", source)])?;
    for (flags, is_used) in [("-O2", true), ("-O2 -ffixed-x9 -ffixed-x20", false)] {
        let code = folder.code_of(flags)?;
        assert_eq!([9, 20].map(|it| names_any(&code, "xw", it..=it)), [is_used; 2], "{code}");
    }
    Ok(())
}

#[test]
fn a_fixed_register_can_be_a_global_variable() -> Result<()> {
    let source = r#"int printf(const char *, ...);
    register long kept __asm__("x20");
    __attribute__((noinline)) void add(long more) { kept += more; }
    int main(int count, char **words) {
      long before = kept;
      kept = 5;
      for (int i = 0; i < 3 + count; i++) add(i);
      printf("%ld", kept);
      kept = before;
    }"#;
    let folder = Folder::new("global-register", Target::Aarch64, &[("x.c", source)])?;
    assert_eq!(folder.output_of("-O2 -ffixed-x20 x.c")?, "11");
    Ok(())
}

#[test]
fn flags_count_for_ir_that_states_no_features() -> Result<()> {
    let ir = "define i32 @f(ptr %p) {\n %x = load i32, ptr %p, align 1\n ret i32 %x\n}";
    let folder = Folder::new("bare-features", Target::Aarch64, &[("x.ll", ir)])?;
    folder.cc("-O2 -mstrict-align -Wno-override-module -c x.ll")?;
    assert!(folder.tool("llvm-objdump-22 -d x.o")?.contains("ldrb"));
    Ok(())
}

#[test]
fn the_loader_picks_the_version_that_suits_the_processor() -> Result<()> {
    // This stands in for the part of compiler-rt that asks the system.
    let source = r#"unsigned long features __asm__("__aarch64_cpu_features");
    void find(void) __asm__("__init_cpu_features_resolver");
    void find(void) { features = FEATURES; }"#;
    let versions = r#"int printf(const char *, ...);
    __attribute__((target_version("default"))) int version(void) { return 1; }
    __attribute__((target_version("lse"))) int version(void) { return 2; }
    __attribute__((target_clones("sve2", "default"))) static int cloned(int x) { return x + 5; }
    int (*volatile pointer)(void) = version;
    int main(void) { printf("%d %d %d", version(), pointer(), cloned(1)); }"#;
    let folder =
        Folder::new("versions", Target::Aarch64, &[("features.c", source), ("x.c", versions)])?;
    folder.cc("-O2 -g -fPIC --rtlib=compiler-rt -Wno-unused-command-line-argument -c x.c")?;
    assert_eq!(folder.output_of("-DFEATURES=0 features.c x.o")?, "1 1 6");
    assert_eq!(folder.output_of("-DFEATURES=-1 features.c x.o -static")?, "2 2 6");
    Ok(())
}

#[test]
fn plain_code_compiles_for_a_processor_with_scalable_vectors() -> Result<()> {
    let source =
        "void add(int *restrict x, int *y, int n) { for (int i = 0; i < n; i++) x[i] += y[i]; }
    unsigned common(unsigned char *a, unsigned char *b, unsigned i, unsigned n) {
      while (++i != n) if (a[i] != b[i]) break;
      return i;
    }";
    let folder = Folder::new("sve", Target::Aarch64, &[("x.c", source)])?;
    for optimiser in ["varloc", "llvm"] {
        let code =
            folder.code_of(&format!("-O3 -mcpu=neoverse-v1 --varloc-optimiser={optimiser}"))?;
        assert!(code.contains("<common>") && !names_any(&code, "z", 0..=31), "{code}");
    }
    Ok(())
}

#[test]
fn stack_usage_is_reported_on_both_targets() -> Result<()> {
    let source = "void g(char *);
    void fixed(void) { char a[1000]; g(a); }
    void variable(int n) { char a[n]; g(a); }
    int none(void) { return 1; }";
    for target in Target::ALL {
        let folder = Folder::new("stack-usage", target, &[("x.c", source)])?;
        folder.cc("-O2 -fstack-usage -c x.c")?;
        let (fixed, variable) = if target == Target::Aarch64 { (1024, 32) } else { (1008, 0) };
        assert_eq!(
            std::fs::read_to_string(folder.path("x.su"))?,
            format!(
                "x.c:2:fixed\t{fixed}\tstatic\nx.c:3:variable\t{variable}\tdynamic\n\
                 x.c:4:none\t0\tstatic\n"
            )
        );
    }
    Ok(())
}

/// musl and Bionic declare it so.
#[test]
fn a_setjmp_that_is_not_declared_nothrow_returns_twice() -> Result<()> {
    let source = r#"extern "C" {
      int printf(const char *, ...), _setjmp(long *) __attribute__((returns_twice));
      void longjmp(long *, int);
    }
    long buffer[64];
    struct Last { ~Last() { printf("end"); } };
    int main() {
      Last last;
      if (int value = _setjmp(buffer)) printf("%d ", value); else longjmp(buffer, 7);
    }"#;
    let folder = Folder::new("invoked-setjmp", Target::Aarch64, &[("x.cpp", source)])?;
    assert_eq!(folder.output_of("-O2 -g x.cpp -lstdc++")?, "7 end");
    Ok(())
}
