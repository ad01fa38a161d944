//! A build that reuses objects gives the program that a clean build does.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use testkit::{Command, Target, files_under};

use super::Package;

const LIBRARY: &str = "pub mod one; pub mod two; pub mod three;";

/// A library of three modules, and a program that prints what two of them give.
fn package(name: &str, target: Target, manifest: &str) -> Result<Package> {
    let package = Package::new(name, target, manifest)?;
    package.write("src/lib.rs", LIBRARY)?;
    for (module, value) in [("one", 1), ("two", 20), ("three", 300)] {
        package.write(&format!("src/{module}.rs"), &function(value))?;
    }
    let main = "#[unsafe(no_mangle)] extern \"C\" fn sum() -> u32 { x::one::get() + x::two::get() }
        fn main() { println!(\"{}\", sum()) }";
    package.write("src/main.rs", main)?;
    Ok(package)
}

fn function(value: u32) -> String {
    format!("#[inline(never)] pub fn get() -> u32 {{ let value = {value}; value }}")
}

/// What a build has left in one target folder.
struct Built {
    program: PathBuf,
    /// varloc's objects, with the time at which each was written.
    cached: BTreeMap<PathBuf, SystemTime>,
    folder: PathBuf,
}

impl Package {
    fn build_in(&self, folder: &str, options: &str) -> Result<Built> {
        let triple = self.build.target().rust_triple();
        let cargo = self.cargo(&format!("build --target {triple} --target-dir {folder} {options}"));
        self.build.step(&cargo?)?;
        let results = self.build.dir().join(folder).join("varloc").join(triple).join("debug");
        let (folder, mut cached) = (results.join("incremental"), BTreeMap::new());
        for file in files_under(&folder)? {
            if file.parent().is_some_and(|it| it.to_string_lossy().ends_with("-varloc")) {
                cached.insert(file.strip_prefix(&folder)?.into(), file.metadata()?.modified()?);
            }
        }
        let name = if self.build.target() == Target::Wasm32 { "x.wasm" } else { "x" };
        Ok(Built { program: results.join(name), cached, folder })
    }

    /// Builds, and requires the program that a clean build gives, and no more objects in the cache.
    fn rebuild(&self, options: &str) -> Result<Built> {
        let (again, clean) = (self.build_in("out", options)?, self.build_in("clean", options)?);
        assert!(fs::read(&again.program)? == fs::read(&clean.program)?, "{options}");
        assert_eq!(again.cached.len(), clean.cached.len());
        fs::remove_dir_all(self.build.dir().join("clean"))?;
        Ok(again)
    }

    /// How many of the program's units are the library's, and have varloc's code.
    fn library_units(&self, built: &Built) -> Result<usize> {
        let units = self.build.units_by_varloc(&built.program)?;
        Ok(units.iter().filter(|name| name.starts_with("src/lib.rs")).count())
    }

    fn sum(&self, built: &Built) -> Result<String> {
        match self.build.target() {
            Target::Wasm32 => {
                let run = Command::varloc_debug("run")?.arg(&built.program);
                self.build.step(&run.args(["--invoke", "sum"]))
            }
            Target::Aarch64 => self.build.run(&built.program),
        }
    }
}

impl Built {
    /// How many objects have been compiled since `earlier`.
    fn compiled_since(&self, earlier: &Self) -> usize {
        self.cached.iter().filter(|&(name, time)| earlier.cached.get(name) != Some(time)).count()
    }
}

#[test]
fn an_edit_compiles_only_its_unit() -> Result<()> {
    for target in Target::ALL {
        let package = package("edit", target, "")?;
        let first = package.build_in("out", "")?;
        assert_eq!(package.sum(&first)?, "21\n");

        package.write("src/two.rs", &function(50))?;
        let edited = package.rebuild("")?;
        assert_eq!(package.sum(&edited)?, "51\n");
        assert_eq!(edited.compiled_since(&first), 1);
        assert_eq!(edited.cached.len(), first.cached.len());
        assert_eq!(package.library_units(&edited)?, 2);
    }
    Ok(())
}

#[test]
fn no_object_outlives_its_unit_or_its_options() -> Result<()> {
    let package = package("stale", Target::Wasm32, "[profile.dev]\ncodegen-units = 256")?;
    let first = package.build_in("out", "")?;

    package.write("src/lib.rs", "pub mod one; pub mod three; pub use three as two;")?;
    let smaller = package.rebuild("")?;
    assert_eq!(package.sum(&smaller)?, "301\n");
    assert_eq!(smaller.cached.len(), first.cached.len() - 1);

    for (index, name) in smaller.cached.keys().enumerate() {
        let path = smaller.folder.join(name);
        let mut bytes = fs::read(&path)?;
        let middle = bytes.len() / 2;
        if index % 2 == 0 {
            bytes[middle] ^= 1
        } else {
            bytes.truncate(middle)
        }
        fs::write(path, bytes)?;
    }
    package.write("src/one.rs", &function(2))?;
    let mended = package.rebuild("")?;

    // The next option changes no unit's bitcode.
    let earlier = fs::read(&mended.program)?;
    let verified = package.build_in("out", "--varloc-verify")?;
    assert_eq!(verified.compiled_since(&mended), mended.cached.len());

    let optimised = package.rebuild("--varloc-level=g")?;
    assert!(fs::read(&optimised.program)? != earlier);
    assert_eq!(optimised.compiled_since(&mended), mended.cached.len());
    assert_eq!(package.sum(&optimised)?, "302\n");
    Ok(())
}

/// varloc's inliner sees one unit at a time.
#[test]
fn optimised_code_is_one_unit() -> Result<()> {
    let package = package("whole", Target::Wasm32, "")?;
    let built = package.build_in("out", "--varloc-level=g")?;
    assert_eq!(package.library_units(&built)?, 1);
    Ok(())
}

#[test]
fn assembly_is_never_kept() -> Result<()> {
    let package = package("assembly", Target::Aarch64, "")?;
    let source = r#"std::arch::global_asm!(".global DATA; .data; DATA: .incbin \"data\"; .text");
        unsafe extern "C" { safe static DATA: u8; }
        pub fn get() -> u32 { DATA.into() }"#;
    package.write("src/two.rs", source)?;
    for (data, sum) in [("A", "66\n"), ("B", "67\n")] {
        package.write("data", data)?;
        package.write("src/lib.rs", LIBRARY)?;
        assert_eq!(package.sum(&package.build_in("out", "")?)?, sum);
    }
    Ok(())
}

/// In those cases rustc's objects are LLVM's code, and the bitcode is in other files.
#[test]
fn with_no_builtins_or_a_fallback() -> Result<()> {
    let manifest = "[lib]\ncrate-type = ['cdylib', 'rlib']";
    for (attribute, options) in [("#![no_builtins]", ""), ("", "--varloc-fallback")] {
        let package = package("bitcode", Target::Aarch64, manifest)?;
        package.write("src/lib.rs", &format!("{attribute} {LIBRARY}"))?;
        let first = package.build_in("out", options)?;
        package.write("src/two.rs", &function(50))?;
        let edited = package.build_in("out", options)?;
        assert_eq!(package.sum(&edited)?, "51\n");
        assert!(edited.compiled_since(&first) <= 2, "the unit, and perhaps the library's shims");
        assert_eq!(package.library_units(&edited)?, 2);
        let files = files_under(&edited.program.with_file_name("deps"))?;
        assert!(!files.iter().any(|file| file.extension().is_some_and(|it| it == "bc")));
    }
    Ok(())
}

#[test]
fn a_build_directory_that_plain_cargo_would_share_is_refused() -> Result<()> {
    let package = package("shared-folder", Target::Wasm32, "")?;
    let output = package.cargo("build --config build.build-dir='shared'")?.output()?;
    let is_explained = output.stderr.contains("set CARGO_BUILD_BUILD_DIR");
    assert!(!output.status.success() && is_explained, "{}", output.stderr);
    Ok(())
}
