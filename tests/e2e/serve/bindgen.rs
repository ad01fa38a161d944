//! A Rust library is debugged in node, after the real wasm-bindgen has rewritten it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use testkit::{Bindgen, Build, Command, Target, require_in_order};

use super::converse_with;

const SCRIPT: &str = "
    const library = require('./library.js');
    globalThis.weigh = value => library.triple(value) + 1;
    globalThis.report = (low, high) => console.log(`from ${low} to ${high}`);
    console.log(library.summarise('ages', [3, 14, 15, 92], 0.5));
    library.check('a long text');";

/// The library as Cargo has built it.
struct Library {
    build: Build,
    bindgen: Bindgen,
    module: PathBuf,
}

/// What wasm-bindgen has made of it.
struct Package {
    module: PathBuf,
    script: String,
}

impl Library {
    fn new(bindgen: Bindgen) -> Result<Library> {
        let build = Build::new(&format!("serve-bindgen-{bindgen:?}"), Target::Wasm32)?;
        Ok(Library { module: bindgen.library(&build)?, build, bindgen })
    }

    fn package(&self, name: &str, flags: &[&str]) -> Result<Package> {
        let dir = self.build.dir().join(name);
        let bindgen =
            Command::new(self.bindgen.command()?).args(["--target", "nodejs", "--out-dir"]);
        self.build.step(&bindgen.arg(&dir).args(flags).arg(&self.module))?;
        let script = self.build.write(&format!("{name}/main.js"), SCRIPT)?.display().to_string();
        Ok(Package { module: dir.join("library_bg.wasm"), script })
    }

    /// Reads each kind of location, in a frame and in its callers.
    fn debug(&self, module: &Path, package: &Package) -> Result<()> {
        let dwarf = self.build.dwarfdump(module, &["--name=span", "--show-children"])?;
        let (_, low) = dwarf.split_once("(\"low\")").context("no variable `low`")?;
        let low = low.split("DW_TAG").next().unwrap_or_default();
        let kinds: Vec<_> = low.split("DW_OP_WASM_location ").skip(1).map(|it| &it[..3]).collect();
        ensure!(kinds == ["0x2"], "`low` is not just on the operand stack: {low}");

        let summary = ["name = \"ages\"", "[3] = 92", "scale = 0.5", "total = 376", "mean = 47"];
        let script: &[(&str, &[&str])] = &[
            ("breakpoint set --one-shot true --name library::start", &[]),
            ("continue", &["one-shot breakpoint 1"]),
            ("b lib.rs:38", &[]),
            ("continue", &["span", "lib.rs:38"]),
            ("frame variable", &["first = 3", "second = 14", "low = 10", "high = 43"]),
            ("target variable --raw library::CALLS", &["value = 106"]),
            ("up", &["summarise", "lib.rs:29"]),
            ("frame variable", &summary),
            ("down", &[]),
            ("next", &["step over", "lib.rs:39"]),
            ("continue", &["nothing will catch this exception"]),
            ("bt", &["check", "lib.rs:57", "JavaScript"]),
        ];
        let transcript = converse_with(&self.build, module, &["--node", &package.script], script)?;
        require_in_order(&transcript, &["from 10 to 43\n", "ages\n", "423\n"])
    }

    /// Requires that neither command shows the package's own DWARF.
    fn require_refused(&self, package: &Package) -> Result<()> {
        let serve = self.build.serve(&package.module, &[])?.args(["--node", &package.script]);
        let watch = Command::varloc_debug("watch")?.arg(&package.module).arg("--break=span");
        for command in [serve, watch] {
            let output = self.build.try_step(&command)?;
            assert_eq!(output.status.code(), Some(1));
            require_in_order(&output.stderr, &["wrong values", "the module that Cargo built"])?;
        }
        Ok(())
    }
}

/// One test, since the library takes long to build.
#[test]
fn a_library_shows_true_values_or_none() -> Result<()> {
    let library = Library::new(Bindgen::Locked)?;
    let kept = library.package("kept", &["--keep-debug"])?;
    library.debug(&kept.module, &kept)?;
    let stripped = library.package("stripped", &[])?;
    library.debug(&library.module, &stripped)?;

    let unknown = library.package("unknown", &["--keep-debug", "--remove-producers-section"])?;
    library.require_refused(&unknown)?;

    // As if `value * 3` had been edited, and wasm-bindgen not run again.
    let mut bytes = fs::read(&library.module)?;
    let triples = |code: &[u8]| code == b"\x20\x00\x41\x03\x6c";
    let at = bytes.windows(5).position(triples).context("`triple` has other code")?;
    bytes[at + 3] = 4;
    let edited = library.build.write("edited.wasm", bytes)?;
    let serve = library.build.serve(&edited, &["b lib.rs:38", "continue"])?;
    let output = library.build.try_step(&serve.args(["--node", &stripped.script]))?;
    require_in_order(&output.stderr, &["`triple` differs", "run wasm-bindgen again"])?;
    require_in_order(&output.stdout, &["423\n", "exited with status = 1"])
}

#[test]
#[ignore = "takes minutes"]
fn dwarf_that_an_old_release_spoils_is_taken_from_the_linkers_module() -> Result<()> {
    let library = Library::new(Bindgen::Oldest)?;
    let kept = library.package("kept", &["--keep-debug"])?;
    library.require_refused(&kept)?;
    library.debug(&library.module, &kept)
}
