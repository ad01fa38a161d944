//! A small structure that AArch64 passes in registers is shown where a debugger stops in its function.

use anyhow::Result;
use testkit::{Build, Debugger, Target, require_in_order};

const SOURCE: &str = "
typedef struct { char kind; int size; long payload; } value;
typedef struct { int x, y, z; } triple;
#define APART __attribute__((noinline))
volatile int sink;
APART void stop(void) { sink++; }
APART int use(value v) { return sink + v.size + v.payload; }
APART int sum(triple t) { return sink + t.x + t.y + t.z; }
APART int tested(value v) {
    if (v.kind == 3)
        stop();
    return use(v);
}
APART int passed_on(int n, triple t) {
    sink = sum(t);
    return n;
}
APART int replaced(value v, value w) {
    value old = v;
    v = w;
    stop();
    return use(v) + use(old);
}
int main(void) {
    value v = {3, sink + 40, 500}, w = {4, sink + 41, 501};
    return tested(v) + passed_on(sink, (triple){6, sink, 8}) + replaced(v, w) == 0;
}";

#[test]
fn whoever_optimises() -> Result<()> {
    for flags in ["-O0", "-Og", "-O2", "-O2 --varloc-optimiser=llvm"] {
        let build = Build::new("parameters", Target::Aarch64)?;
        let source = build.write("x.c", SOURCE)?;
        let cc = build.driver("cc")?.args(["-g", "-c", "--varloc-verify"]).args(flags.split(' '));
        let program = build.link(&[build.make(cc.arg(&source), &source, "o")?], &[])?;
        let commands = [
            &["b tested", "b passed_on", "b x.c:21"][..],
            &["continue", "print v", "continue", "print t", "continue", "print v"],
        ];
        let transcript = build.debug(Debugger::Gdb, &program, &commands.concat())?;
        let first =
            ["$1 = {kind = 3 '\\003', size = 40, payload = 500}", "$2 = {x = 6, y = 1, z = 8}"];
        require_in_order(&transcript, &first)?;
        // LLVM leaves no sign that `v` was assigned.
        let last = if flags.ends_with("llvm") { "$3 = <optimized out>" } else { "size = 41" };
        require_in_order(&transcript, &["$2", last])?;
    }
    Ok(())
}
