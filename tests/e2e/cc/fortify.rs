//! The optimiser answers `__builtin_object_size` and `__builtin_constant_p` as LLVM's does, so that
//! `_FORTIFY_SOURCE` protects as much. It knows the C library, unless it is told not to.

use anyhow::Result;
use testkit::Target::{self, Aarch64};

use super::Folder;

const QUERIES: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    #define INLINE static inline __attribute__((always_inline))
    INLINE long most(void *p) { return __builtin_object_size(p, 0); }
    INLINE long least(void *p) { return __builtin_object_size(p, 2); }
    INLINE long exact(void *p) { return __builtin_dynamic_object_size(p, 0); }
    INLINE int known(int n) { return __builtin_constant_p(n); }
    __attribute__((error("not a constant"))) int bad(void);
    INLINE int insist(int n) { return known(n) ? n : bad(); }
    __attribute__((alloc_size(2), noinline)) void *own(int fill, size_t n) { return calloc(n, fill); }
    char global[40];
    void *volatile unknown = global;
    int main(int one, char **words) {
        char small[10], large[20], grown[one + 30];
        char *either = one > 1 ? small : large + 4, *heap = malloc(one + 7);
        long answers[] = {
            most(small), most(small + 3), most(small + 10), most(global + 1), most(unknown),
            least(unknown), most(either), least(either), most(calloc(3, 5)), most(own(1, 9)),
            most(heap), exact(heap + 2), exact(large + one), exact(grown), exact(small + 11 * one),
            known(3), known(one), insist(2 * known(4)),
        };
        for (int i = 0; i < sizeof answers / sizeof *answers; i++) printf("%ld ", answers[i]);
    }"#;

#[test]
fn queries_are_answered_after_inlining() -> Result<()> {
    for (target, flags) in
        [(Aarch64, "-O2 --varloc-optimiser=llvm"), (Aarch64, "-Og"), (Target::Wasm32, "-O2")]
    {
        let folder = Folder::new("queries", target)?;
        folder.0.write("x.c", QUERIES)?;
        folder.cc(&format!("-g -w --varloc-verify {flags} x.c"))?;
        let answers = "10 7 0 39 -1 0 16 10 15 9 -1 6 19 31 0 1 0 2 ";
        assert_eq!(folder.run("a.out")?, answers, "{flags}");
    }
    Ok(())
}

/// A function that calls `setjmp` is not optimised, but must still be protected.
#[test]
fn an_overflow_ends_the_program() -> Result<()> {
    let source = r#"
        #include <setjmp.h>
        #include <stdlib.h>
        #include <string.h>
        volatile int length = 9;
        char text[16] = "123456789";
        int main(void) { jmp_buf again; char small[8], *heap = malloc(length - 1); CODE; return small[0] + *heap; }"#;
    let folder = Folder::new("fortify", Aarch64)?;
    for (flags, code) in [
        ("-O2 -D_FORTIFY_SOURCE=2", "memcpy(small, text, length)"),
        ("-Og -D_FORTIFY_SOURCE=2", "char *p = small + 1; strcpy(p, \"1234567\")"),
        ("-O2 -D_FORTIFY_SOURCE=2", "setjmp(again); memset(small, 1, length)"),
        ("-O2 -D_FORTIFY_SOURCE=3", "memmove(heap, text, length)"),
    ] {
        folder.0.write("x.c", source.replace("CODE", code))?;
        folder.cc(&format!("-g -w --varloc-verify {flags} x.c"))?;
        let output = folder.0.try_step(&folder.0.runner(&folder.0.dir().join("a.out"), &[])?)?;
        assert!(output.stderr.contains("buffer overflow detected"), "{code}: {}", output.stderr);
    }
    Ok(())
}

#[test]
fn library_calls_are_done_in_line_with_the_same_results() -> Result<()> {
    let source = r#"
        #include <errno.h>
        #include <math.h>
        #include <stdio.h>
        #include <string.h>
        static size_t length(const char *text) { return strlen(text); }
        static int same(const char *a, const char *b, int n) { return memcmp(a, b, n) == 0; }
        char a[] = "abcdefghijklmnopqrstuvwxyz", b[] = "abcdefghijklMnopqrstuvwxyz", to[8];
        volatile double x = 2.25;
        int main(void) {
            strcpy(to, "copied");
            printf("%zu %zu %s ", length("four"), length("ab\0cd" + 3), to);
            printf("%d%d%d%d%d ", same(a, b, 0), same(a, b, 12), same(a, b, 13), same(a + 10, b + 10, 3), same(a + 13, b + 13, 7));
            printf("%g %g %g ", sqrt(x), pow(x, 2), __builtin_powi(x, 5));
            errno = 0;
            int is_nan = isnan(sqrt(-x));
            printf("%d %d", !!is_nan, errno == EDOM || !(math_errhandling & MATH_ERRNO));
        }"#;
    for target in Target::ALL {
        let folder = Folder::new("library", target)?;
        folder.0.write("x.c", source)?;
        for (flags, has_calls) in [("", false), ("-fno-builtin", true)] {
            folder.cc(&format!("-O2 -g -w --varloc-verify -c x.c {flags}"))?;
            for routine in ["strlen", "memcmp", "strcpy", "pow"] {
                let is_called = folder.symbol_kind("x.o", routine)?.is_some();
                assert_eq!(is_called, has_calls, "{target}: {routine} {flags}");
            }
            folder.cc("x.o -lm")?;
            assert_eq!(folder.run("a.out")?, "4 2 copied 11001 1.5 5.0625 57.665 1 1");
        }
    }
    Ok(())
}
