//! The shapes in which many paths join with many variables, and so could copy each on each edge.
//!
//! The source of each grows with its size. Where the variables are used after the join, its phis
//! grow with the square of that.

use super::text::{Node, Text};
use crate::Target;

/// The most variables that join with no phi. Tracking takes a step for each of them on each edge.
const MOST_UNUSED: usize = 100;

/// Variables, each with the value that it has now.
#[derive(Clone)]
struct Locals {
    variables: Vec<Node>,
    values: Vec<String>,
}

/// A block, and the values with which it leads to a join.
type Path = (String, Vec<String>);

impl Locals {
    /// They all start as zero.
    fn new(text: &mut Text, count: usize) -> Self {
        let variables = text.variables(count.max(1));
        variables.iter().for_each(|&variable| text.assign(variable, "0"));
        Locals { values: vec!["0".into(); variables.len()], variables }
    }

    fn get(&self, index: usize) -> &str {
        &self.values[index % self.values.len()]
    }

    fn set(&mut self, text: &mut Text, index: usize, value: String) {
        let index = index % self.values.len();
        text.assign(self.variables[index], &value);
        self.values[index] = value;
    }

    /// Sets one of them from another.
    fn step(&mut self, text: &mut Text, step: usize) {
        text.inst(format!(
            "%w{step} = call i32 @work(i32 {}, i32 {step})",
            self.get(13 * step + 5)
        ));
        self.set(text, step, format!("%w{step}"));
    }

    fn path(&self, block: impl Into<String>) -> Path {
        (block.into(), self.values.clone())
    }

    /// What they are at the start of a block that joins paths.
    fn at(&self, block: &str) -> Self {
        let values = (0..self.values.len()).map(|index| format!("%{block}.{index}")).collect();
        Locals { variables: self.variables.clone(), values }
    }

    /// Starts `block` with a phi for each, and then with `first` if that is an instruction.
    fn join(&mut self, text: &mut Text, block: &str, paths: &[Path], first: Option<&str>) {
        text.block(block);
        *self = self.at(block);
        for (index, value) in self.values.iter().enumerate() {
            text.phi(value, paths.iter().map(|(source, values)| (&values[index], source)));
        }
        first.into_iter().for_each(|first| text.inst(first));
        self.variables.iter().zip(&self.values).for_each(|(&it, value)| text.assign(it, value));
    }

    fn output(&self, text: &mut Text, bundle: &str) {
        self.values.iter().for_each(|it| text.inst(format!("call void @output(i32 {it}){bundle}")));
    }
}

/// Leaves for `exit` if the value of this step is zero, and otherwise goes on in a new block.
fn check(text: &mut Text, step: usize, exit: &str) {
    text.inst(format!("%c{step} = icmp eq i32 %w{step}, 0"));
    text.inst(format!("br i1 %c{step}, label %{exit}, label %step{}", step + 1));
    text.block(format!("step{}", step + 1));
}

fn start_steps(text: &mut Text) {
    text.inst("br label %step0");
    text.block("step0");
}

pub(super) fn interpreter(text: &mut Text, size: usize) {
    run_cases(text, size, |text| {
        let cases = (0..size).map(|case| format!("i32 {case}, label %case{case} "));
        text.inst(format!("switch i32 %op, label %exit [ {}]", cases.collect::<String>()));
    });
}

pub(super) fn computed_goto(text: &mut Text, size: usize) {
    let labels: Vec<_> =
        (0..size).map(|case| format!("%case{case}")).chain(["%exit".into()]).collect();
    let addresses: Vec<_> = labels.iter().map(|it| format!("ptr blockaddress(@f, {it})")).collect();
    text.globals +=
        &format!("@labels = internal constant [{} x ptr] [{}]\n", size + 1, addresses.join(", "));
    run_cases(text, size, |text| {
        text.inst("%slot = getelementptr ptr, ptr @labels, i32 %op");
        text.inst("%label = load ptr, ptr %slot");
        text.inst(format!("indirectbr ptr %label, [label {}]", labels.join(", label ")));
    });
}

pub(super) fn setjmp(text: &mut Text, size: usize) {
    // Wasm has no such call.
    if text.target == Target::Aarch64 {
        text.globals += "declare i32 @_setjmp(ptr) returns_twice\n";
        text.inst("%again = call i32 @_setjmp(ptr %p) returns_twice");
    }
    interpreter(text, size);
}

/// A loop in which `dispatch` leads from `%op` to one of the cases, or to the exit.
fn run_cases(text: &mut Text, size: usize, dispatch: impl FnOnce(&mut Text)) {
    let mut locals = Locals::new(text, size / 2);
    text.inst("br label %start");
    text.block("start");
    let rounds = [locals.path("start"), locals.at("latch").path("latch")];
    text.inst("br label %head");
    locals.join(text, "head", &rounds, None);
    text.inst(format!("%op = call i32 @choose(i32 {size})"));
    dispatch(text);
    text.block("exit");
    locals.output(text, "");
    text.inst("ret i32 0");
    let case = |case| {
        let mut locals = locals.clone();
        text.block(format!("case{case}"));
        locals.step(text, case);
        text.inst("br label %latch");
        locals.path(format!("case{case}"))
    };
    let paths: Vec<_> = (0..size).map(case).collect();
    locals.join(text, "latch", &paths, None);
    text.inst("br label %head");
}

/// Each state leads to the next, or to one at random.
pub(super) fn state_machine(text: &mut Text, size: usize) {
    let (mut locals, mut random) = (Locals::new(text, size / 2), fastrand::Rng::with_seed(1));
    let others: Vec<_> = (0..size).map(|_| random.usize(..size)).collect();
    let mut paths = vec![Vec::new(); size + 1];
    paths[0].push(locals.path("entry"));
    for (state, &other) in others.iter().enumerate() {
        let (block, mut values) = locals.at(&format!("state{state}")).path(format!("state{state}"));
        values[state % locals.values.len()] = format!("%w{state}");
        [state + 1, other]
            .into_iter()
            .for_each(|it| paths[it].push((block.clone(), values.clone())));
    }
    text.inst("br label %state0");
    for (state, other) in others.into_iter().enumerate() {
        locals.join(text, &format!("state{state}"), &paths[state], None);
        locals.step(text, state);
        text.inst(format!("%c{state} = icmp slt i32 %w{state}, 0"));
        text.inst(format!("br i1 %c{state}, label %state{other}, label %state{}", state + 1));
    }
    locals.join(text, &format!("state{size}"), &paths[size], None);
    locals.output(text, "");
    text.inst("ret i32 0");
}

/// Only `-Og` joins the variables. Each value outlives its variable in a second one.
pub(super) fn checks(text: &mut Text, size: usize) {
    let [mut locals, mut previous] = [(); 2].map(|()| Locals::new(text, MOST_UNUSED.min(size / 5)));
    start_steps(text);
    for step in 0..size {
        previous.set(text, step, locals.get(step).into());
        locals.step(text, step);
        check(text, step, "exit");
    }
    text.inst("br label %exit");
    text.block("exit");
    text.inst("call void @output(i32 %x)");
    text.inst("ret i32 0");
}

/// A variable that its check has found to be zero is passed as that constant.
pub(super) fn clean_up(text: &mut Text, size: usize) {
    let (mut locals, mut paths) = (Locals::new(text, size), Vec::new());
    start_steps(text);
    for step in 0..size {
        paths.push(locals.path(format!("step{step}")));
        locals.step(text, step);
        check(text, step, "exit");
    }
    paths.push(locals.path(format!("step{size}")));
    text.inst("br label %exit");
    locals.join(text, "exit", &paths, None);
    locals.output(text, "");
    text.inst("ret i32 0");
}

/// Only `-Og` joins the variables, at each rung.
pub(super) fn ladder(text: &mut Text, size: usize) {
    let mut locals = Locals::new(text, MOST_UNUSED.min(size));
    start_steps(text);
    for step in 0..size {
        locals.step(text, step);
        check(text, step, &format!("undo{step}"));
    }
    for step in (0..size).rev() {
        text.inst(format!("call void @output(i32 %w{step})"));
        text.inst(format!("br label %undo{step}"));
        text.block(format!("undo{step}"));
    }
    text.inst("ret i32 0");
}

pub(super) fn invokes(text: &mut Text, size: usize) {
    let (personality, pad, bundle, resume) = match text.target {
        Target::Wasm32 => (
            "__gxx_wasm_personality_v0",
            "%caught = cleanuppad within none []",
            r#" [ "funclet"(token %caught) ]"#,
            "cleanupret from %caught unwind to caller",
        ),
        Target::Aarch64 => (
            "__gxx_personality_v0",
            "%caught = landingpad { ptr, i32 } cleanup",
            "",
            "resume { ptr, i32 } %caught",
        ),
    };
    text.globals += &format!("declare i32 @{personality}(...)\n");
    text.attributes = format!("personality ptr @{personality}");
    let (mut locals, mut paths) = (Locals::new(text, size / 2), Vec::new());
    start_steps(text);
    for step in 0..size {
        paths.push(locals.path(format!("step{step}")));
        let (read, next) = (locals.get(13 * step + 5), format!("step{}", step + 1));
        text.inst(format!(
            "%w{step} = invoke i32 @risk(i32 {read}) to label %{next} unwind label %pad"
        ));
        text.block(next);
        locals.set(text, step, format!("%w{step}"));
    }
    text.inst("ret i32 0");
    locals.join(text, "pad", &paths, Some(pad));
    locals.output(text, bundle);
    text.inst(resume);
}
