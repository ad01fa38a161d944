//! Lua on WASI, with its own makefile and test suite. WASI is none of its platforms, so the flags
//! stand in for one.

use std::path::PathBuf;

use anyhow::Result;

use super::site::Site;
use super::{BuildSystem, Outcomes};
use crate::{node, setjmp};

/// WASI has no signals, no clock for a process, and no temporary files.
const DEFINES: &str = "-D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_PROCESS_CLOCKS -DL_tmpnam=32";
/// A call of `system`, `tmpfile` or `tmpnam` traps.
const LIBRARIES: &str = "-lwasi-emulated-signal -lwasi-emulated-process-clocks \
                         -Wl,--unresolved-symbols=ignore-all,-z,stack-size=1048576";

/// What `all.lua` runs in its portable mode, but for `files` and `verybig`, which need those, and for
/// those that do nothing without Lua's own checks.
const SCRIPTS: &str = "attrib bitwise calls closure constructs coroutine cstack db errors events gc \
                       gengc goto literals locals math nextvar pm sort strings tpack utf8 vararg";

/// Runs a WASI module that may read the working directory.
const WASI: &str = "
    const args = process.argv.slice(1), preopens = { '.': '.' };
    const wasi = new (require('wasi').WASI)({ version: 'preview1', args, preopens, returnOnExit: true });
    const code = new WebAssembly.Module(fs.readFileSync(args[0]));
    process.exitCode = wasi.start(new WebAssembly.Instance(code, wasi.getImportObject()));";

pub struct Lua;

impl BuildSystem for Lua {
    fn build(&self, site: &Site) -> Result<Vec<PathBuf>> {
        let (jumps, runtime) = (setjmp::clang_args()?.join(" "), setjmp::runtime()?);
        let make =
            site.command("make").args(["lua", "AR=llvm-ar-22 rc", "RANLIB=llvm-ranlib-22"]).args([
                format!("CC={}", site.cc()?),
                format!("CFLAGS={} {DEFINES} {jumps}", site.flags()),
                format!("MYLIBS={} {LIBRARIES}", runtime.display()),
                "MYLDFLAGS=".into(),
            ]);
        site.build.step(&make)?;
        Ok(vec![site.source.join("lua")])
    }

    fn test(&self, site: &Site, linked: &[PathBuf]) -> Result<Outcomes> {
        let test = |name: &str| {
            let lua = site.prepare(node(WASI)).dir(site.source.join("testes")).args(linked);
            let lua = lua.args(["-e", "_port = true; _soft = true", &format!("{name}.lua")]);
            Ok((name.into(), site.run_tests(name, &lua)?.status.success()))
        };
        SCRIPTS.split_whitespace().map(test).collect()
    }
}
