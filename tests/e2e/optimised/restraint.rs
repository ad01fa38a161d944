//! What the optimiser must leave alone. Where the code is inspected, a twin without the request
//! shows that it would otherwise have been changed.

use std::path::PathBuf;

use anyhow::{Context, Result};
use testkit::{Build, Target};

const LEVELS: [&str; 2] = ["-Og", "-O2"];

fn compile(build: &Build, name: &str, source: &str, flags: &[&str]) -> Result<PathBuf> {
    let source = build.write(name, source)?;
    let cc = build.driver("cc")?.args(["-g", "-c", "--varloc-verify"]).args(flags).arg(&source);
    build.make(cc, &source, "o")
}

/// The disassembly of a unit for AArch64.
struct Code(String);

impl Code {
    fn new(name: &str, source: &str, flags: &[&str]) -> Result<Self> {
        let build = Build::new(&format!("restraint-{name}"), Target::Aarch64)?;
        let flags = [flags, &["-ffunction-sections"]].concat();
        Ok(Self(build.disassemble(&compile(&build, "unit.c", source, &flags)?)?))
    }

    fn lines(&self, function: &str) -> Result<impl Iterator<Item = &str>> {
        let body = self.0.split_once(&format!("<{function}>:\n")).context("no such function")?.1;
        Ok(body.lines().take_while(|line| !line.is_empty()))
    }

    /// How many loads and how many stores a function has, outside its frame.
    fn accesses(&self, function: &str) -> Result<[usize; 2]> {
        let outside: Vec<_> =
            self.lines(function)?.filter(|it| it.contains("[x") && !it.contains("[x29")).collect();
        Ok(["\tld", "\tst"].map(|kind| outside.iter().filter(|it| it.contains(kind)).count()))
    }

    /// How many calls and tail calls a function has.
    fn calls(&self, function: &str) -> Result<usize> {
        let is_call = |line: &&str| line.contains("_CALL26") || line.contains("_JUMP26");
        Ok(self.lines(function)?.filter(is_call).count())
    }
}

/// What a program of these units prints, which must be the same at both levels.
fn output(name: &str, units: &[&str], flags: &[&str]) -> Result<String> {
    let build = Build::new(&format!("restraint-{name}"), Target::Aarch64)?;
    let [debuggable, fast] = LEVELS.map(|level| {
        let flags = [&[level], flags].concat();
        let objects = units.iter().map(|unit| compile(&build, "unit.c", unit, &flags));
        let program = build.link(&objects.collect::<Result<Vec<_>>>()?, &[])?;
        build.step(&build.runner(&program, &[])?.cpu_limit(10))
    });
    let fast = fast?;
    assert_eq!(debuggable?, fast);
    Ok(fast)
}

#[test]
fn every_volatile_access_happens() -> Result<()> {
    let source = "
        #define BODY { *p; *p = 1; *p = 1; return *p + *p; }
        int plain(int *p) BODY
        int device(volatile int *p) BODY
        static const volatile int preset = 3;
        int constant(void) { return preset; }";
    for level in LEVELS {
        let code = Code::new("volatile", source, &[level])?;
        assert_eq!(code.accesses("plain")?[0], 0);
        assert_eq!(code.accesses("device")?, [3, 2]);
        assert_eq!(code.accesses("constant")?, [1, 0]);
    }
    Ok(())
}

#[test]
fn no_load_is_shared_across_an_acquire() -> Result<()> {
    let source = "
        #define READ_TWICE(between) { int before = *data; between; return before + *data; }
        static void wait(long *flag) { __atomic_load_n(flag, __ATOMIC_ACQUIRE); }
        int plain(int *data, long *flag) READ_TWICE((void)0)
        int acquire(int *data, long *flag) READ_TWICE(__atomic_load_n(flag, __ATOMIC_ACQUIRE))
        int inlined(int *data, long *flag) READ_TWICE(wait(flag))
        int fence(int *data, long *flag) READ_TWICE(__atomic_thread_fence(__ATOMIC_ACQUIRE))
        int barrier(int *data, long *flag) READ_TWICE(__asm__ volatile(\"\" ::: \"memory\"))";
    let code = Code::new("acquire", source, &["-O2"])?;
    for (function, loads) in
        [("plain", 1), ("acquire", 3), ("inlined", 3), ("fence", 2), ("barrier", 2)]
    {
        assert_eq!(code.accesses(function)?, [loads, 0], "{function}");
    }
    Ok(())
}

#[test]
fn a_loop_sees_what_another_thread_stores() -> Result<()> {
    let source = r#"
        #include <pthread.h>
        #include <stdio.h>
        #include <unistd.h>
        static int data, relaxed, released;
        static volatile int raised;
        static void *send(void *unused) {
          usleep(20000), raised = 1;
          usleep(20000), __atomic_store_n(&relaxed, 1, __ATOMIC_RELAXED);
          usleep(20000), data = 42, __atomic_store_n(&released, 1, __ATOMIC_RELEASE);
          return unused;
        }
        __attribute__((noinline)) static int has_arrived(void) { return __atomic_load_n(&released, __ATOMIC_ACQUIRE); }
        int main(void) {
          pthread_t thread;
          data = 7;
          pthread_create(&thread, 0, send, 0);
          while (!raised) {}
          while (!__atomic_load_n(&relaxed, __ATOMIC_RELAXED)) {}
          while (!has_arrived()) {}
          printf("%d\n", data);
        }"#;
    assert_eq!(output("threads", &[source], &[])?, "42\n");
    Ok(())
}

#[test]
fn memory_is_read_again_after_a_second_return() -> Result<()> {
    let source = r#"
        #include <setjmp.h>
        #include <stdio.h>
        static jmp_buf buffer;
        static int global;
        static void leave(void) { longjmp(buffer, 1); }
        static inline int attempt(void) {
          volatile int own = 1;
          global = 1;
          if (setjmp(buffer)) return 10 * own + global;
          own = 2, global = 3, leave();
          return 0;
        }
        int main(void) {
          int sum = 0;
          for (int round = 0; round < 3; round++) sum += 100, sum += attempt();
          printf("%d\n", sum);
        }"#;
    assert_eq!(output("setjmp", &[source], &[])?, "369\n");
    Ok(())
}

#[test]
fn attributes_decide_what_is_inlined() -> Result<()> {
    let source = "
        #define TWICE(code) code code
        #define LONG(name) int name(int x) { TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(x = x * x + (x >> 3);))))))) return x; }
        static int small(int x) { return x + 1; }
        __attribute__((noinline)) static int kept(int x) { return x + 1; }
        __attribute__((optnone)) static int untouched(int *p) { return *p + *p + small(1); }
        static LONG(large)
        __attribute__((always_inline)) static inline LONG(forced)
        int of_small(int x) { return small(small(x)); }
        int of_kept(int x) { return kept(kept(x)); }
        int of_untouched(int *p) { return untouched(p); }
        int of_large(int x) { return large(large(x)); }
        int of_forced(int x) { return forced(forced(x)); }
        int at_the_call(int x) { [[clang::noinline]] return small(x); }
        __attribute__((optnone)) int forced_in_untouched(int x) { return forced(x); }";
    for level in LEVELS {
        let code = Code::new("attributes", source, &[level])?;
        let expected = [
            ("of_kept", 2),
            ("of_untouched", 1),
            ("untouched", 1),
            ("of_large", 2),
            ("of_forced", 0),
            ("at_the_call", 1),
            ("forced_in_untouched", 0),
        ];
        for (function, calls) in expected {
            assert_eq!(code.calls(function)?, calls, "{function} at {level}");
        }
        assert_eq!(code.accesses("untouched")?[0], 2);
        assert!(level == "-Og" || code.calls("of_small")? == 0);
    }
    Ok(())
}

#[test]
fn less_is_inlined_for_size() -> Result<()> {
    let source = "
        #define STEP x = x * x + (x >> 3);
        static inline int medium(int x) { STEP STEP STEP STEP STEP STEP return x; }
        int thrice(int x) { return medium(medium(medium(x))); }";
    assert_eq!(Code::new("size", source, &["-O2"])?.calls("thrice")?, 0);
    assert_eq!(Code::new("size", source, &["-Os"])?.calls("thrice")?, 3);
    Ok(())
}

#[test]
fn a_weak_definition_is_not_trusted() -> Result<()> {
    let weak = r#"
        int printf(const char *, ...), calls;
        __attribute__((weak)) int answer(void) { return 1; }
        __attribute__((weak)) const int limit = 1;
        __attribute__((weak)) extern int missing;
        static int fallback(void) { return 1; }
        __attribute__((weak, alias("fallback"))) int hook(void);
        int main(void) {
          calls = 0;
          int first = answer();
          printf("%d %d %d %d %d\n", first, calls, *&limit, hook(), &missing == 0);
        }"#;
    let strong = "
        extern int calls;
        int answer(void) { return calls++, 2; }
        const int limit = 3;
        int hook(void) { return 4; }";
    assert_eq!(output("weak", &[weak, strong], &[])?, "2 1 3 4 1\n");
    Ok(())
}

#[test]
fn a_program_can_interpose_on_a_library() -> Result<()> {
    let library = "int answer(void) { return 1; } int ask(void) { return answer(); }";
    let main = r#"
        int printf(const char *, ...), ask(void);
        int answer(void) { return 2; }
        int main(void) { printf("%d\n", ask()); }"#;
    let build = Build::new("restraint-interposed", Target::Aarch64)?;
    let main = compile(&build, "main.c", main, &["-O2"])?;
    for (flag, printed) in
        [("-fsemantic-interposition", "2\n"), ("-fno-semantic-interposition", "1\n")]
    {
        let object = compile(&build, "library.c", library, &["-O2", "-fPIC", flag])?;
        let shared = build.link(&[object], &["-shared"])?;
        assert_eq!(build.run(&build.link(&[&main, &shared], &["-pie"])?)?, printed, "{flag}");
    }
    Ok(())
}

#[test]
fn without_builtins_a_name_means_nothing() -> Result<()> {
    let main = r#"
        int printf(const char *, ...), abs(int), calls;
        long labs(long);
        double fabs(double);
        int main(void) {
          long sum = abs(-1) + abs(-1) + labs(-1) + fabs(-1);
          printf("%ld %d\n", sum, calls);
        }"#;
    let own = "
        extern int calls;
        int abs(int x) { return calls++, 10; }
        long labs(long x) { return calls++, 100; }
        double fabs(double x) { return calls++, 1000; }";
    assert_eq!(output("no-builtin", &[main, own], &["-fno-builtin"])?, "1120 4\n");
    Ok(())
}
