//! The guard that a link gives to WebAssembly's stack protector.

use anyhow::Result;
use testkit::{Command, Target};
use wasmparser::{Parser, Payload};

use super::Folder;

/// Prints the guard as the earliest constructor that C allows sees it, and as `main` does.
const SHOW: &str = r#"#include <stdio.h>
#include <string.h>
extern unsigned __stack_chk_guard;
static volatile unsigned early;
__attribute__((constructor(101))) static void look(void) { early = __stack_chk_guard; }
int main(int count, char **words) {
    char buffer[8];
    strcpy(buffer, count > 1 ? words[1] : "");
    printf("%08x %08x%.0s", early, __stack_chk_guard, buffer);
}
"#;

fn imports_randomness(folder: &Folder) -> Result<bool> {
    for payload in Parser::new(0).parse_all(&folder.read("a.out")?) {
        if let Payload::ImportSection(section) = payload? {
            return Ok(section.into_imports().flatten().any(|import| import.name == "random_get"));
        }
    }
    Ok(false)
}

#[test]
fn it_is_random_on_wasi_unless_the_program_has_its_own() -> Result<()> {
    let folder = Folder::new("guard", Target::Wasm32)?;
    folder.0.write("show.c", SHOW)?;
    folder.cc("-fstack-protector-strong show.c")?;
    assert!(imports_randomness(&folder)?);
    // Three runs agree once in 2^48.
    let runs = [folder.run("a.out")?, folder.run("a.out")?, folder.run("a.out")?];
    assert!(runs.iter().any(|run| *run != runs[0]), "{runs:?}");
    assert!(runs.iter().all(|run| run[..8] == run[9..] && run.ends_with("00")), "{runs:?}");
    let overflow = folder.0.runner(&folder.0.dir().join("a.out"), &[&"x".repeat(64)])?;
    assert!(folder.0.try_step(&overflow)?.stderr.contains("__stack_chk_fail"));

    folder.0.write("own.c", "unsigned __stack_chk_guard = 0x12345678;")?;
    folder.cc("-c own.c")?;
    let archive = Command::new("llvm-ar-22").args(["rc", "libown.a", "own.o"]);
    folder.0.step(&archive.dir(folder.0.dir()))?;
    folder.cc("-fstack-protector-strong -L. -lown show.c")?;
    assert_eq!(folder.run("a.out")?, "12345678 12345678");
    assert!(!imports_randomness(&folder)?);
    Ok(())
}

#[test]
fn no_other_program_imports_randomness() -> Result<()> {
    let folder = Folder::new("no-guard", Target::Wasm32)?;
    folder.cc("main.c scale.c")?;
    assert!(!imports_randomness(&folder)?);

    let builtins = folder.cc("-print-libgcc-file-name")?;
    let bare = "--target=wasm32-unknown-unknown -nostdlib -Wl,--no-entry,--export=scale";
    folder.cc(&format!("{bare} -fstack-protector-all scale.c {builtins}"))?;
    let run = Command::varloc_debug("run")?.arg(folder.0.dir().join("a.out"));
    assert_eq!(folder.0.step(&run.args(["--invoke", "scale", "--", "7"]))?, "42\n");
    assert!(!imports_randomness(&folder)?);
    Ok(())
}
