//! Threads that share a memory.

use anyhow::Result;
use testkit::{Build, Command, Target, project, require_in_order};

use super::{LEVELS, clang, object, source, varloc};

#[test]
fn four_threads_count_together_and_keep_their_own_variables() -> Result<()> {
    let build = Build::new("four-threads", Target::Wasm32)?;
    let expected = "128 -14464 80000 0 80000 40000 20002 80000 21000 41000 61000 81000 1 16 1 2 ";
    for level in LEVELS {
        let printed = build.run_four_threads(varloc(&build, level)?)?;
        assert_eq!(printed.replace('\n', " "), expected, "{level}");
    }
    assert_eq!(build.run_four_threads(clang("-O2"))?.replace('\n', " "), expected);
    Ok(())
}

/// The IR of such a file doesn't say which features it has.
#[test]
fn a_file_of_only_variables_follows_the_flags() -> Result<()> {
    let build = Build::new("only-variables", Target::Wasm32)?;
    let source = build.write("own.c", "_Thread_local int own = 1;")?;
    for (flags, may_share) in
        [("-pthread", true), ("", false), ("-matomics -mno-bulk-memory", false)]
    {
        let object = object(&build, varloc(&build, flags)?, &source)?;
        let link =
            Command::new("wasm-ld-22").args(["--no-entry", "--shared-memory", "-o", "own.wasm"]);
        let linked = build.try_step(&link.arg(object).dir(build.dir()))?;
        assert_eq!(linked.status.success(), may_share, "{flags}: {}", linked.stderr);
    }
    Ok(())
}

#[test]
fn lldb_finds_the_variables_of_the_present_thread() -> Result<()> {
    let build = Build::new("own-variables", Target::Wasm32)?;
    let source = source("own-variables.c");
    let link = "-Wl,--no-entry,--shared-memory,--max-memory=131072";
    let imported = "-fPIC -Wl,--import-memory,--export-memory";
    for flags in ["-Og", &format!("-O2 -gdwarf-5 {imported}")] {
        let compiler =
            varloc(&build, &format!("-DSECOND_BLOCK -pthread -nostdlib {link} {flags}"))?;
        let module = build.make(compiler.arg(&source), &source, "wasm")?;
        let show = ["target variable first pair shared", "frame variable calls", "continue"];
        let commands = [&["b own-variables.c:12", "continue"][..], &show, &show, &show].concat();
        let transcript = build.step(&build.serve(&module, &commands)?.args(["--invoke", "run"]))?;
        #[rustfmt::skip]
        require_in_order(&transcript, &[
            "first = 13", "b = 6", "shared = 6", "calls = 1",
            "first = 15", "b = 12", "shared = 7", "calls = 2",
            "first = 111", "b = 300", "shared = 8", "calls = 1",
        ])?;
    }
    Ok(())
}

/// A build whose variable starts with another value shows that `check` reads it.
#[test]
fn check_judges_thread_local_variables() -> Result<()> {
    for (target, flag) in [(Target::Wasm32, "-matomics"), (Target::Aarch64, "-fPIC")] {
        let build = Build::new("own-variables-checked", target)?;
        let source = source("own-variables.c");
        let check = Command::varloc_debug("check")?.env("VARLOC", project::varloc()?).arg(&source);
        let check = check.args([format!("--target={target}"), format!("--cflag={flag}")]);
        build.step(&check.clone().args(["-Og", "--strict"]))?;
        let liar = [&["cc", "-DSTART=2"], target.clang_args()].concat().join(" ");
        let liar = format!("--compiler={} {liar}", project::varloc()?.display());
        let judged = build.try_step(&check.args(["-O2", &liar]).env("VARLOC_CLANG", "clang-22"))?;
        assert!(
            !judged.status.success() && judged.stdout.contains("unheeded"),
            "{}",
            judged.stdout
        );
    }
    Ok(())
}
