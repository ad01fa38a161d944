//! A program gets the folders, variables and input that it is granted, and nothing else.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::Result;
use testkit::{Build, Command, Output, Rust, Target, fixture, require_in_order};

const GRANTS: [&str; 4] = ["--dir", ".", "--env", "DISCOUNT=2"];
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// A folder with the file that the programs read, and what they are to get as input.
fn shop(name: &str, target: Target) -> Result<Build> {
    let build = Build::new(&format!("world-{name}"), target)?;
    build.write("price.txt", "14\n")?;
    build.write("count.txt", "3\n")?;
    Ok(build)
}

fn c_program(build: &Build) -> Result<PathBuf> {
    let cc = build.driver("cc")?.args(["-O2", "-g", "--varloc-level=g", "-static", "-o", "price"]);
    build.step(&cc.arg(fixture("world/price.c")))?;
    Ok(build.dir().join("price"))
}

/// Builds the package in `fixtures/world/`.
pub fn rust_program(build: &Build, triple: &str) -> Result<PathBuf> {
    build.copy_in(&fixture("world/package"))?;
    let cargo = Rust::with_wasi()?.provide(Command::varloc("cargo")?.dir(build.dir()))?;
    let cargo = cargo.env("CARGO_TARGET_DIR", "out").args(["build", "--release"]);
    build.step(&cargo.args(["--target", triple, "--varloc-level=g"]))?;
    let name = if triple.starts_with("wasm") { "price.wasm" } else { "price" };
    Ok(build.dir().join(format!("out/varloc/{triple}/release/{name}")))
}

/// Runs a command in the folder, as the `"$@"` of a line of shell.
fn in_shell(build: &Build, line: &str, command: Command) -> Result<Output> {
    build.try_step(&command.under(["sh", "-c", line, "sh"]).dir(build.dir()).timeout(PATIENCE))
}

fn tool(name: &str, program: &Path) -> Result<Command> {
    Ok(Command::varloc_debug(name)?.arg(program))
}

/// lldb shows what the program has read, first with everything granted and then with nothing.
fn stops_with_the_right_values(build: &Build, program: &Path, line: &str) -> Result<()> {
    let commands = [&format!("b {line}"), "continue", "frame variable *order", "continue"];
    let serve = build.serve(program, &commands)?.env("DISCOUNT", "5");
    let granted = in_shell(build, "echo 3 | \"$@\"", serve.clone().args(GRANTS))?.success()?;
    require_in_order(&granted, &[line, "price = 14", "count = 3", "discount = 2", "status = 0"])?;
    require_in_order(&granted, &["14 * 3 - 2 = 40\n"])?;
    let bare = in_shell(build, "\"$@\"", serve)?.success()?;
    require_in_order(&bare, &[line, "price = -1", "count = -1", "discount = -1"])
}

#[test]
fn a_c_program_reads_its_world_under_lldb() -> Result<()> {
    let build = shop("c", Target::Wasm32)?;
    stops_with_the_right_values(&build, &c_program(&build)?, "price.c:16")
}

#[test]
fn a_rust_program_reads_its_world_under_lldb() -> Result<()> {
    let build = shop("rust", Target::Wasm32)?;
    stops_with_the_right_values(&build, &rust_program(&build, "wasm32-wasip1")?, "main.rs:23")
}

#[test]
fn a_component_runs_and_is_debugged() -> Result<()> {
    let build = shop("component", Target::Wasm32)?;
    let program = rust_program(&build, "wasm32-wasip2")?;
    assert_eq!(fs::read(&program)?[6], 1, "the layer of a component");
    stops_with_the_right_values(&build, &program, "main.rs:23")?;

    let watch = tool("watch", &program)?.args(GRANTS).args(["--break", "main.rs:23"]);
    let shown = in_shell(&build, "\"$@\" < count.txt", watch)?.success()?;
    require_in_order(&shown, &["in total", "in main", "price = 14", "count = 3", "discount = 2"])?;

    let Output { status, stderr, .. } =
        in_shell(&build, "echo 0 | \"$@\"", tool("run", &program)?)?;
    assert_eq!(status.code(), Some(1));
    let frames = [
        "an empty order",
        " core::panicking::panic_fmt at ",
        " price::gross [inlined] at src/main.rs:17\n",
        " price::total at src/main.rs:23\n",
        " price::main at src/main.rs:31\n",
    ];
    require_in_order(&stderr, &frames)?;

    let report = build.step(&Command::varloc("report")?.arg(&program))?;
    require_in_order(&report, &["variables"])
}

#[test]
fn a_program_opens_only_what_is_below_its_folders() -> Result<()> {
    let build = shop("folders", Target::Wasm32)?;
    let program = c_program(&build)?;
    fs::create_dir(build.dir().join("inner"))?;
    build.write("inner/own.txt", "7\n")?;
    symlink("../price.txt", build.dir().join("inner/link"))?;
    let price = |options: &[&str], file: &str| {
        let run = tool("run", &program)?.args(options).args(["--", file]).dir(build.dir());
        anyhow::Ok(build.step(&run)?.split(' ').next().unwrap_or_default().to_owned())
    };
    assert_eq!(price(&["--dir", "inner"], "inner/own.txt")?, "7");
    assert_eq!(price(&["--dir", "inner::/data"], "/data/own.txt")?, "7");
    let absolute = build.dir().join("price.txt").display().to_string();
    for outside in ["price.txt", "inner/../price.txt", "inner/link", &absolute] {
        assert_eq!(price(&["--dir", "inner"], outside)?, "-1", "{outside}");
        assert_eq!(price(&[], outside)?, "-1", "{outside}");
    }

    let run = tool("run", &program)?.env("DISCOUNT", "5");
    let passed_on =
        run.clone().args(["--env", "DISCOUNT=4", "--env", "DISCOUNT", "--env", "UNSET"]);
    assert_eq!(build.step(&passed_on)?, "-1 * -1 - 5 = -4\n");
    let Output { stderr, .. } = build.try_step(&run.args(["--dir", "absent"]))?;
    require_in_order(&stderr, &["--dir absent: No such file"])
}

/// `script` lends the command a terminal, and types what it reads.
#[test]
fn lldb_has_the_terminal_while_the_program_reads_a_file() -> Result<()> {
    let build = shop("terminal", Target::Wasm32)?;
    let serve = build.with_own_lldb(tool("serve", &c_program(&build)?)?.args(GRANTS))?;
    let serve = serve.args(["--lldb", "-o", "b total", "-o", "continue"]);
    let script = Command::new("script").args(["--quiet", "--return", "/dev/null", "--command"]);
    let script = script.arg(format!("{serve} < count.txt")).env("TERM", "dumb");
    // Until lldb has quit, the terminal stays open and the commands are typed again.
    let typist = "while printf 'p order->count + 1000\\nkill\\nquit\\n'; do sleep 1; done | \"$@\"";
    require_in_order(&in_shell(&build, typist, script)?.success()?, &["1003"])
}

#[test]
fn qemu_gets_variables_input_and_a_folder_to_start_in() -> Result<()> {
    let build = shop("qemu", Target::Aarch64)?;
    let watch = tool("watch", &c_program(&build)?)?.args(["--break", "total"]);
    let shown = in_shell(&build, "echo 3 | \"$@\"", watch.clone().args(GRANTS))?.success()?;
    require_in_order(&shown, &["order.price = 14", "order.count = 3", "order.discount = 2"])?;
    let serve = build.serve(&build.dir().join("price"), &["continue"])?;
    let granted = in_shell(&build, "echo 3 | \"$@\"", serve.clone().args(GRANTS))?.success()?;
    require_in_order(&granted, &["14 * 3 - 2 = 40\n"])?;
    require_in_order(&in_shell(&build, "\"$@\"", serve)?.success()?, &["-1 * -1"])?;
    let Output { stderr, .. } = in_shell(&build, "\"$@\"", watch.args(["--dir", ".::/data"]))?;
    require_in_order(&stderr, &["qemu can't confine or rename folders"])
}

/// The program aborts unless it finds the file as it was at first, and all its input.
#[test]
fn each_run_of_check_starts_from_the_same_world() -> Result<()> {
    for (target, against) in
        [(Target::Wasm32, "source"), (Target::Aarch64, "source"), (Target::Aarch64, "ir")]
    {
        let build = Build::new(&format!("world-check-{against}"), target)?;
        fs::create_dir(build.dir().join("books"))?;
        let ledger = build.write("books/ledger.txt", "41\n")?;
        let check = tool("check", &fixture("world/ledger.c"))?
            .args(["--target", &target.to_string(), "--against", against])
            .args(["--dir", "books::.", "--env", "NAMES=a,b"]);
        in_shell(&build, "head -c 200000 /dev/zero | \"$@\"", check)?.success()?;
        assert_eq!(fs::read_to_string(ledger)?, "41\n");
    }
    Ok(())
}

#[test]
fn check_refuses_to_copy_a_huge_folder() -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::File::create(folder.path().join("sparse"))?.set_len(1 << 30)?;
    let check = tool("check", &fixture("world/ledger.c"))?.arg("--dir").arg(folder.path());
    require_in_order(&check.output()?.stderr, &["more than 256 MiB", "give --dir a smaller one"])
}

#[test]
fn check_does_not_wait_for_input_that_the_program_never_reads() -> Result<()> {
    let build = Build::new("world-silent", Target::Wasm32)?;
    let source = build.write("silent.c", "int main(int n, char **v) { return n - 1; }")?;
    let (input, _held_open) = io::pipe()?;
    let check = tool("check", &source)?.under(["timeout", &PATIENCE.as_secs().to_string()]);
    let output = check.to_std().stdin(input).output()?;
    assert!(output.status.success(), "{output:?}");
    Ok(())
}
