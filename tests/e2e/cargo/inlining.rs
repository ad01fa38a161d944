//! A crate inlines the instances that its dependencies have of generic functions.

use anyhow::Result;
use testkit::{Debugger, Target};

use super::Package;

const MANIFEST: &str = "[dependencies]\nmiddle.path = 'middle'\n[profile.release]\ndebug = true";

const INNER: &str = "pub struct Pair<T> { pub left: T, pub right: T }
impl<T: Copy + Into<u32>> Pair<T> {
    pub fn weigh(&self, table: &[u32]) -> u32 {
        let index = self.left.into() * 2;
        table[index as usize] + self.right.into()
    }
}
pub fn own(pair: &Pair<u8>) -> u32 { pair.weigh(&[1]) }";

const MAIN: &str = "use std::hint::black_box;
#[inline(never)] fn user(pair: &middle::Pair<u8>, table: &[u32]) -> u32 { pair.weigh(table) + 1 }
fn main() {
    let pair = middle::Pair { left: 1, right: 7 };
    assert_eq!(user(black_box(&pair), black_box(&[10, 20, 30])), 38);
}";

#[test]
fn an_instance_from_two_crates_away_is_a_true_inlined_frame() -> Result<()> {
    for target in Target::ALL {
        let package = Package::new("inlining", target, MANIFEST)?;
        package.write("inner/Cargo.toml", &manifest_of("inner"))?;
        package.write("inner/src/lib.rs", INNER)?;
        let middle = manifest_of("middle") + "[dependencies]\ninner.path = '../inner'";
        package.write("middle/Cargo.toml", &middle)?;
        package.write("middle/src/lib.rs", "pub use inner::Pair;")?;
        package.write("src/main.rs", MAIN)?;
        let (build, triple) = (&package.build, target.rust_triple());
        let cargo = package.cargo(&format!("build --release --varloc-verify --target {triple}"))?;
        let is_wasm = target == Target::Wasm32;
        let flags = if is_wasm { "" } else { "-Ctarget-feature=+crt-static" };
        build.step(&cargo.env("RUSTFLAGS", flags))?;

        let results = build.dir().join("out/varloc").join(triple).join("release");
        let program = results.join(if is_wasm { "x.wasm" } else { "x" });
        let commands = ["b inner/src/lib.rs:5", "continue", "bt 2", "frame variable index *self"];
        let seen = match target {
            Target::Aarch64 => build.debug(Debugger::Lldb, &program, &commands)?,
            Target::Wasm32 => {
                let serve = build.serve(&program, &commands)?;
                build.step(&serve.args(["--invoke", "main", "--", "0", "0"]))?
            }
        };
        let place = seen.lines().find(|line| line.starts_with("Breakpoint 1")).unwrap_or_default();
        assert!(place.contains("x::user") && place.contains("[inlined] inner::Pair"), "{seen}");
        for text in ["at main.rs:2", "index = 2", "right = '\\a'"] {
            assert!(seen.contains(text), "{text} in {seen}");
        }
    }
    Ok(())
}

#[test]
fn inlined_code_can_call_an_instance_that_is_in_a_dylib() -> Result<()> {
    let manifest = "[dependencies]\ninner.path = 'inner'\nshared.path = 'shared'
        [profile.release]\ndebug = true";
    let package = Package::new("inlining-dylib", Target::Aarch64, manifest)?;
    package.write("inner/Cargo.toml", &manifest_of("inner"))?;
    package.write("inner/src/lib.rs", "pub fn sort(v: &mut [u32]) { v.sort_by_key(|x| x ^ 1) }")?;
    let shared = "[lib]\ncrate-type = ['dylib']\n[dependencies]\ninner.path = '../inner'";
    package.write("shared/Cargo.toml", &(manifest_of("shared") + shared))?;
    package.write("shared/src/lib.rs", "pub use inner::*;")?;
    let main = "use shared as _;
        fn main() { let mut v = [3, 1, 2]; inner::sort(&mut v); print!(\"{v:?}\") }";
    package.write("src/main.rs", main)?;
    let run = package.cargo("run --release --target aarch64-unknown-linux-gnu")?;
    assert_eq!(package.build.step(&run)?, "[1, 3, 2]");
    Ok(())
}

fn manifest_of(name: &str) -> String {
    format!("[package]\nname = '{name}'\nedition = '2024'\n")
}
