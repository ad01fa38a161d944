//! Programs and tests run, and start under lldb, with nothing configured.

use std::time::Duration;

use anyhow::Result;
use testkit::{Command, Output, Rust, Target, require_in_order};

use super::Package;

const AARCH64: &str = "aarch64-unknown-linux-gnu";
const BARE: &str = "wasm32-unknown-unknown";

const MAIN: &str = r#"fn main() -> std::process::ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let file = std::fs::read_to_string("data").ok();
    let colour = std::env::var("COLOUR").ok();
    println!("{arguments:?} {file:?} {colour:?}");
    (arguments.len() as u8).into()
}"#;

const TESTS: &str = r#"/// ```
/// assert_eq!(x::sum(&[1]), 1);
/// ```
pub fn sum(items: &[u32]) -> u32 {
    let copy = items.to_vec();
    copy.iter().sum()
}
#[test] fn adds() { assert_eq!(sum(&[3, 4]), 7); }
#[test] fn second() { assert_eq!(sum(&[5]), if cfg!(feature = "bad") { 6 } else { 5 }, "bad sum"); }
"#;

fn package(name: &str, file: &str, source: &str) -> Result<Package> {
    Rust::with_wasi()?;
    let package = Package::new(name, Target::Wasm32, "[features]\nbad = []")?;
    package.write(file, source)?;
    package.write("data", "text")?;
    Ok(package)
}

impl Package {
    fn output(&self, arguments: &str) -> Result<Output> {
        self.build.try_step(&self.cargo(arguments)?.env("COLOUR", "red"))
    }

    /// `varloc cargo debug`, with commands for lldb.
    fn debugger(&self, commands: &[&str], arguments: &str) -> Result<Command> {
        let commands = commands.iter().flat_map(|command| ["-o", command]);
        let debug = self.cargo("debug --batch")?.args(commands).args(arguments.split(' '));
        let debug = self.build.with_own_lldb(debug)?;
        Ok(debug.timeout(Duration::from_secs(10 * 60)))
    }
}

#[test]
fn a_program_has_only_what_is_granted() -> Result<()> {
    let package = package("run", "src/main.rs", MAIN)?;
    let all = "[] Some(\"text\") Some(\"red\")\n";
    for triple in ["wasm32-wasip1", "wasm32-wasip2"] {
        let plain = package.output(&format!("run --target {triple} -- -- --dir=."))?;
        assert_eq!(plain.stdout, "[\"--\", \"--dir=.\"] None None\n", "{}", plain.stderr);
        assert!(!plain.status.success());

        let grants = "--varloc-dir=. --varloc-env=COLOUR";
        let granted = package.output(&format!("run --target {triple} {grants}"))?;
        assert!(!granted.stderr.contains("Compiling"), "{}", granted.stderr);
        assert_eq!(granted.success()?, all);
    }
    assert_eq!(package.output(&format!("run --target {AARCH64}"))?.success()?, all);
    assert_eq!(package.output(&format!("run --target {AARCH64} a b c"))?.status.code(), Some(3));

    package.write("src/main.rs", "fn main() -> std::process::ExitCode { 7.into() }")?;
    let bare = package.output(&format!("run --target {BARE}"))?;
    assert!(!bare.status.success() && bare.stdout.is_empty(), "{}", bare.stderr);
    Ok(())
}

#[test]
fn a_failing_test_fails_and_says_where() -> Result<()> {
    let package = package("test", "src/lib.rs", TESTS)?;
    for (triple, said) in [
        ("wasm32-wasip2", &["src/lib.rs:9", "bad sum"][..]),
        (AARCH64, &["src/lib.rs:9", "bad sum"]),
        (BARE, &["x::second", "src/lib.rs:9"]),
    ] {
        let failed = package.output(&format!("test --target {triple} --features bad"))?;
        assert!(!failed.status.success());
        require_in_order(&(failed.stdout + &failed.stderr), said)?;
    }
    let chosen = package.output("test --target wasm32-wasip2 --features bad --lib adds")?;
    require_in_order(&chosen.success()?, &["test adds ... ok", "1 filtered out"])?;
    let documented = package.output(&format!("test --target {AARCH64} --features bad --doc"))?;
    require_in_order(&documented.success()?, &["sum (line 1) ... ok"])?;

    require_in_order(
        &package.output(&format!("test --target {BARE} --lib -q"))?.messages()?,
        &["no test failed"],
    )?;
    let filtered = package.output(&format!("test --target {BARE} --lib adds"))?;
    assert!(!filtered.status.success());
    require_in_order(&filtered.stderr, &["cannot pass `adds`"])
}

#[test]
fn the_users_own_runner_wins() -> Result<()> {
    let package = package("runners", "src/main.rs", "fn main() {}")?;
    let ran = |options: &str, variable: Option<&str>| {
        let cargo = package.cargo(&format!("{options} --target {BARE}"))?;
        let name = "CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER";
        let cargo = variable.into_iter().fold(cargo, |cargo, value| cargo.env(name, value));
        let output = package.build.step(&cargo)?;
        anyhow::Ok(output.split(' ').next().unwrap_or_default().to_owned())
    };
    assert_eq!(ran("run", Some("echo variable"))?, "variable");
    let option = "--config=target.'cfg(target_family=\"wasm\")'.runner=['echo','option']";
    assert_eq!(ran(&format!("run {option}"), None)?, "option");
    assert_eq!(ran(&format!("{option} run"), None)?, "option");
    // These leave it to varloc, which prints nothing.
    assert_eq!(ran("run --config=target.'cfg(windows)'.runner='false'", None)?, "");
    package.write(".cargo/config.toml", "alias.go = 'run'")?;
    assert_eq!(ran("go --config=term.verbose=false", None)?, "");

    for target in [BARE, "'cfg(target_arch = \"wasm32\")'"] {
        package.write(".cargo/config.toml", &format!("[target.{target}]\nrunner = 'echo file'"))?;
        assert_eq!(ran("run", None)?, "file");
    }
    Ok(())
}

#[test]
fn one_command_debugs_a_named_test() -> Result<()> {
    let package = package("debug-test", "src/lib.rs", TESTS)?;
    package.write("tests/other.rs", "#[test] fn adds_nothing() {}")?;
    let commands = ["b lib.rs:6", "continue", "frame variable copy", "continue"];
    for triple in ["wasm32-wasip1", AARCH64] {
        let debug = package.debugger(&commands, &format!("second --target {triple}"))?;
        require_in_order(&package.build.step(&debug)?, &["copy = size=1", "[0] = 5", "1 passed"])?;
    }
    for (filter, said) in
        [("adds", "choose one with\n  --lib\n  --test other"), ("third", "no test has")]
    {
        let refused = package.debugger(&[], &format!("--target {AARCH64} {filter}"))?.output()?;
        assert!(!refused.status.success() && refused.stderr.contains(said), "{}", refused.stderr);
    }
    Ok(())
}

#[test]
fn one_command_debugs_a_program() -> Result<()> {
    let package = package("debug-program", "src/main.rs", MAIN)?;
    let commands = ["b main.rs:5", "continue", "frame variable arguments file colour"];
    for triple in ["wasm32-wasip1", AARCH64] {
        let arguments =
            format!("--target {triple} --varloc-dir=. --varloc-env=COLOUR=blue -- $HOME`1`");
        let transcript = package.build.step(&package.debugger(&commands, &arguments)?)?;
        require_in_order(&transcript, &["[0] = \"$HOME`1`\"", "\"text\"", "\"blue\""])?;
    }
    Ok(())
}
