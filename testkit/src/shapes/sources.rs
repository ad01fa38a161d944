//! The shapes of program that make optimisers quadratic or worse, as C and C++ of any size.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use crate::toolkit::cxx;
use crate::{Build, Llvm};

const PRELUDE: &str = "unsigned input(void), work(unsigned, unsigned);\nvoid output(unsigned);\n";

/// A family of programs, each of which can be made in any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum SourceShape {
    /// 5,000 small functions that each call the one before.
    CallChain,
    /// 2,000 small functions that each call the one before twice.
    CallTree,
    /// 5,000 functions that each only return what the one before does.
    Wrappers,
    /// A function that calls 5,000 others, which have no other caller.
    WideFan,
    /// A function that calls one small function 10,000 times.
    ManyCalls,
    /// One block that fills a table by 5,000 inlined calls, which all get one string.
    Initialiser,
    /// 5,000 small functions that call each other at random.
    Recursion,
    /// 2,000 objects in one scope, whose destructors are inline.
    Destructors,
    /// 2,000 locals, which are assigned in 4,000 branches.
    ManyLocals,
    /// One block that sets 10,000 locals, and then uses each.
    LiveLocals,
    /// 10,000 short scopes, each with a structure whose address is taken.
    ManyScopes,
    /// A structure of 2,000 members, which is copied 2,000 times.
    LargeStructure,
    /// One block of 20,000 stores and loads, all at different places.
    ManyStores,
    /// One block of 10,000 calls of `sqrt`, each of which becomes a branch.
    SquareRoots,
    /// 5,000 branches that store, between loads of other places.
    StoresInBranches,
    /// 5,000 branches, each of which is decided once the one before is.
    ConstantBranches,
    /// 5,000 branches on a flag that the branch before has just set.
    Flags,
    /// A loop round a switch of 3,000 cases, with 200 locals.
    Dispatch,
    /// 2,000 labels that lead to each other at random, with 20 locals.
    Gotos,
    /// Loops 500 deep, each with an invariant.
    LoopNest,
    /// 3,000 loops, one after another.
    ManyLoops,
}

impl SourceShape {
    /// The front end's unoptimised bitcode for the shape, at this many hundredths of its full size.
    pub fn bitcode(self, percent: usize, build: &Build) -> Result<PathBuf> {
        let source = self.source(percent, build)?;
        let clang = Llvm::V22.clang_to_unoptimised_bitcode(build.target()).arg("-w");
        build.make(clang.args(cxx::clang_args(&source, build.target())).arg(&source), &source, "bc")
    }

    /// Writes its source, in which the one external function is `f`.
    pub fn source(self, percent: usize, build: &Build) -> Result<PathBuf> {
        let (write, size): (fn(usize) -> String, usize) = match self {
            Self::CallChain => (call_chain, 5_000),
            Self::CallTree => (call_tree, 2_000),
            Self::Wrappers => (wrappers, 5_000),
            Self::WideFan => (wide_fan, 5_000),
            Self::ManyCalls => (many_calls, 10_000),
            Self::Initialiser => (initialiser, 5_000),
            Self::Recursion => (recursion, 5_000),
            Self::Destructors => (destructors, 2_000),
            Self::ManyLocals => (many_locals, 2_000),
            Self::LiveLocals => (live_locals, 10_000),
            Self::ManyScopes => (many_scopes, 10_000),
            Self::LargeStructure => (large_structure, 2_000),
            Self::ManyStores => (many_stores, 10_000),
            Self::SquareRoots => (square_roots, 10_000),
            Self::StoresInBranches => (stores_in_branches, 5_000),
            Self::ConstantBranches => (constant_branches, 5_000),
            Self::Flags => (flags, 5_000),
            Self::Dispatch => (dispatch, 3_000),
            Self::Gotos => (gotos, 2_000),
            Self::LoopNest => (loop_nest, 500),
            Self::ManyLoops => (many_loops, 3_000),
        };
        let extension = if self == Self::Destructors { "cpp" } else { "c" };
        let text = PRELUDE.to_owned() + &write(size * percent / 100);
        build.write(&format!("{percent}.{extension}"), text)
    }
}

/// A line for each number below `count`.
fn lines(count: usize, line: impl FnMut(usize) -> String) -> String {
    (0..count).map(line).map(|line| line + "\n").collect()
}

/// The one external function.
fn entry(body: &str) -> String {
    format!("unsigned f(unsigned x, unsigned *p) {{\n{body}return x;\n}}\n")
}

/// Functions that each return an expression, in which `g` is the function before.
fn chain(size: usize, expression: &str) -> String {
    let link = |n| {
        let expression = expression.replace('g', &format!("g{n}"));
        format!("static inline unsigned g{}(unsigned a) {{ return {expression}; }}", n + 1)
    };
    let first = "static unsigned g0(unsigned a) { return work(a, 1); }\n";
    format!("{first}{}{}", lines(size, link), entry(&format!("x = g{size}(x);\n")))
}

fn call_chain(size: usize) -> String {
    chain(size, "g(a + 1) ^ a")
}

fn call_tree(size: usize) -> String {
    chain(size, "g(g(a))")
}

fn wrappers(size: usize) -> String {
    chain(size, "g(a)")
}

fn wide_fan(size: usize) -> String {
    let callee = |n| {
        format!(
            "static unsigned g{n}(unsigned a) {{ if (a > {n}) output(a); return a * 3 + {n}; }}"
        )
    };
    lines(size, callee) + &entry(&lines(size, |n| format!("x = g{n}(x);")))
}

fn many_calls(size: usize) -> String {
    let callee = "static inline void g(unsigned *a, unsigned b) { if (*a > b) *a = input(); }\n";
    callee.to_owned() + &entry(&lines(size, |n| format!("g(&x, {n});")))
}

fn initialiser(size: usize) -> String {
    let table = format!("const char *names[{size}];\n");
    let callee = "static inline void g(const char **to, const char *name) { *to = name; }\n";
    table + callee + &entry(&lines(size, |n| format!("g(&names[{n}], \"none\");")))
}

fn recursion(size: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let function = |n| {
        let (next, other) = ((n + 1) % size, random.usize(..size));
        format!("static unsigned g{n}(unsigned a) {{ return a ? g{next}(g{other}(a - 1)) : {n}; }}")
    };
    let declarations = lines(size, |n| format!("static unsigned g{n}(unsigned);"));
    declarations + &lines(size, function) + &entry("x = g0(x);\n")
}

fn destructors(size: usize) -> String {
    let class = "struct Guard { unsigned held; ~Guard() { if (held) output(held); } };\n";
    class.to_owned() + &entry(&lines(size, |n| format!("Guard v{n}{{input()}};")))
}

/// `body` between the declarations of `count` locals and a use of each.
fn with_locals(count: usize, body: &str) -> String {
    let declarations = lines(count, |n| format!("unsigned v{n} = {n};"));
    entry(&(declarations + body + &lines(count, |n| format!("output(v{n});"))))
}

/// Sets one of `count` locals from another.
fn step(n: usize, count: usize) -> String {
    format!("v{} = work(v{}, {n});", n % count, (13 * n + 5) % count)
}

fn many_locals(size: usize) -> String {
    with_locals(size, &lines(2 * size, |n| format!("if (input()) {}", step(n, size))))
}

fn live_locals(size: usize) -> String {
    let declarations = lines(size, |n| format!("unsigned v{n} = input();"));
    entry(&(declarations + &lines(size, |n| format!("output(v{n});"))))
}

fn many_scopes(size: usize) -> String {
    let scope = |n| format!("{{ struct pair v = {{x, {n}}}, *to = &v; x = work(to->a, to->b); }}");
    "struct pair { unsigned a, b; };\n".to_owned() + &entry(&lines(size, scope))
}

fn large_structure(size: usize) -> String {
    let members = lines(size, |n| format!("unsigned m{n};"));
    let copies = lines(size, |n| format!("a.m{n} = work(b.m{}, x), b = a;", n / 2));
    let body = format!("struct large a = {{0}}, b = {{0}};\n{copies}");
    format!("struct large {{\n{members}}};\n{}", entry(&body))
}

fn many_stores(size: usize) -> String {
    entry(&lines(size, |n| format!("p[{n}] = x, x = x * 3 + p[{}];", size + n)))
}

fn square_roots(size: usize) -> String {
    entry(&lines(size, |n| format!("x = __builtin_sqrt((int)x - {n});")))
}

fn stores_in_branches(size: usize) -> String {
    entry(&lines(size, |n| format!("if (x & 1) p[{n}] = x; x = x * 3 + p[{}];", size + n / 2)))
}

fn constant_branches(size: usize) -> String {
    with_locals(1, &lines(size, |n| format!("if (v0 == {n}) v0++, output(x); else v0 = input();")))
}

fn flags(size: usize) -> String {
    let branch = |n| format!("if (v0) output({n}), v0 = 0; else if (input()) v0 = 1;");
    with_locals(1, &lines(size, branch))
}

fn dispatch(size: usize) -> String {
    let cases = lines(size, |n| format!("case {n}: {} break;", step(n, 200)));
    with_locals(200, &format!("while ((x = input())) switch (x) {{\n{cases}}}\n"))
}

fn gotos(size: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let state = |n| format!("l{n}: {} if (input()) goto l{};", step(n, 20), random.usize(..size));
    with_locals(20, &lines(size, state))
}

fn loop_nest(size: usize) -> String {
    let header = |n| format!("for (unsigned i{n} = 0; p[i{n}] += x * {n}, i{n} < x + {n}; i{n}++)");
    entry(&(lines(size, header) + "output(x);\n"))
}

fn many_loops(size: usize) -> String {
    entry(&lines(size, |n| {
        format!("for (unsigned i = 0; i < p[0]; i++) x += p[i] * (p[1] + {n});")
    }))
}
