//! Threads that share a memory.

use anyhow::Result;
use testkit::{Build, Command, Target};

use super::{LEVELS, clang, object, varloc};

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
