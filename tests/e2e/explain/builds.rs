//! `varloc explain` takes the command that builds a function, and shows the code that it would build.

use std::fs;

use anyhow::{Context, Result};
use serde_json::Value;
use testkit::shapes::SourceShape;
use testkit::{Build, Command, Rust, Target, fixture};

use super::{FUNCTIONS, require_line, require_pages_of, widest_line};

/// `varloc explain` for the command `varloc cc`, to which any arguments can be added.
fn explain_cc(build: &Build) -> Result<Command> {
    let explain = Command::varloc("explain")?.arg("cc").args(build.target().clang_args());
    Ok(explain.env("VARLOC_CLANG", "clang-22").dir(build.dir()))
}

#[test]
fn a_source_file_is_explained_as_cc_compiles_it() -> Result<()> {
    for (target, flags) in [
        (Target::Wasm32, &["-O2"][..]),
        (Target::Aarch64, &["-O2", "--varloc-level=g", "-gdwarf-5"]),
        (Target::Aarch64, &["-O2", "--varloc-optimiser=llvm"]),
    ] {
        let build = Build::new("explain-cc", target)?;
        fs::copy(fixture("explain/gaps.c"), build.dir().join("gaps.c"))?;
        let flags = [flags, &["-g", "-MD", "-c", "gaps.c"]].concat();
        let explain =
            explain_cc(&build)?.args(&flags).args(["--inlined", "--unfold", "--width=200"]);
        let pages = FUNCTIONS.map(|name| build.step(&explain.clone().args(["--function", name])));
        let pages = pages.into_iter().collect::<Result<Vec<_>>>()?;
        assert!(["gaps.o", "gaps.d"].iter().all(|name| !build.dir().join(name).exists()));

        build.step(&build.driver("cc")?.args(&flags))?;
        require_pages_of(&build, &build.dir().join("gaps.o"), &pages)?;
    }
    Ok(())
}

#[test]
fn the_files_of_a_build_stay_as_they_are() -> Result<()> {
    let build = Build::new("explain-side-files", Target::Aarch64)?;
    let folder = build.dir().join("project");
    fs::create_dir(&folder)?;
    fs::write(folder.join("x.c"), "int f(int fresh) { return fresh; }")?;
    fs::write(folder.join("flags"), "-save-temps=obj -MJ database.json")?;
    for name in ["database.json", "x.i", "x.gcno", "x.o", "x.d"] {
        fs::write(folder.join(name), "earlier")?;
    }
    let contents = || Command::new("sh").args(["-c", "head *"]).dir(&folder).run();
    let before = contents()?;
    for flags in [
        "@flags -MD --coverage -ftime-trace -save-stats -fstack-usage -gsplit-dwarf",
        "-save-temps -fsave-optimization-record --serialize-diagnostics x.dia -gen-cdb-fragment-path .",
    ] {
        let explain = explain_cc(&build)?.args(["-O2", "-c", "x.c", "--function=f"]).dir(&folder);
        require_line(&build.step(&explain.args(flags.split(' ')))?, "fresh in x0");
        assert_eq!(contents()?, before, "after {flags}");
    }
    Ok(())
}

/// At `-Og` a system header's code is optimised, and its functions yield their names to the user's.
#[test]
fn a_command_may_have_several_files_and_library_folders() -> Result<()> {
    let build = Build::new("explain-files", Target::Aarch64)?;
    fs::create_dir(build.dir().join("system"))?;
    let header = "namespace lib { inline int next(int n) { int step = n * 3; return step + 1; } }";
    build.write("system/lib.h", header)?;
    build.write("a.cpp", "int next(int); int main(int argc, char **) { return next(argc); }")?;
    build.write(
        "b.cpp",
        "#include <lib.h>\nint next(int seed) { static int n; return lib::next(seed + n++); }",
    )?;
    let flags = ["-Og", "-isystem", "system", "a.cpp", "b.cpp", "-o", "program"];
    let explain = Command::varloc("explain")?.args(["--function", "next", "c++"]);
    let explain = explain.args(build.target().clang_args()).env("VARLOC_CLANG", "clang-22");
    let page = build.step(&explain.args(flags).dir(build.dir()))?;

    build.step(&build.driver("c++")?.args(flags).arg("-g"))?;
    let function = measure(&build, "program", "next")?;
    require_line(&page, &format!("next b.cpp:2, aarch64 -Og, {} bytes", function["code_bytes"]));
    require_line(&page, "in lib::next");
    require_line(&page, "n at &global");
    require_line(&page, "<next(int)::n>");
    Ok(())
}

#[test]
fn source_without_its_command_gets_advice() -> Result<()> {
    for (input, advice) in [("x.c", "explain cc --target="), ("Cargo.toml", "explain cargo build")]
    {
        let output = Command::varloc("explain")?.args([input, "--function=f"]).output()?;
        assert!(
            output.status.code() == Some(2) && output.stderr.contains(advice),
            "{}",
            output.stderr
        );
    }
    Ok(())
}

/// What `varloc report` says of one function in a linked program.
fn measure(build: &Build, program: &str, function: &str) -> Result<Value> {
    let report = Command::varloc("report")?.args([program, "--json", "--function", function]);
    let mut report: Value = serde_json::from_str(&build.step(&report.dir(build.dir()))?)?;
    Ok(report["functions"][0].take())
}

/// A copy of the package `shop`.
struct Shop(Build);

impl Shop {
    fn new(test: &str, target: Target) -> Result<Self> {
        let build = Build::new(&format!("explain-{test}"), target)?;
        build.copy_in(&fixture("explain/shop"))?;
        Ok(Shop(build))
    }

    /// varloc with these arguments, which are separated by spaces.
    fn varloc(&self, arguments: &str) -> Result<Command> {
        let (command, rest) = arguments.split_once(' ').context("it has arguments")?;
        let command = Command::varloc(command)?.args(rest.split(' ')).dir(self.0.dir());
        let command = command.args(["--target", self.0.target().rust_triple()]);
        // Incremental builds are cargo's default, which CI turns off.
        let command = command.env("CARGO_PROFILE_DEV_INCREMENTAL", "true");
        Rust::get()?.provide(command.env("CARGO_TARGET_DIR", "out"))
    }
}

#[test]
fn a_package_is_explained_as_cargo_builds_it() -> Result<()> {
    let shop = Shop::new("package", Target::Aarch64)?;
    let explain = |rest: &str| shop.varloc(&format!("explain cargo build --release {rest}"));
    let page = |rest: &str| shop.0.step(&explain(rest)?);

    let gross = page("--function stock::total --variable gross")?;
    require_line(&gross, "29 │ let gross = tax::gross(*net);");
    require_line(&gross, "bl tax::gross");
    assert!(gross.contains("gross  in x") && !gross.contains("sum  "), "{gross}");
    let program = "out/varloc/aarch64-unknown-linux-gnu/release/shop";
    assert!(!shop.0.dir().join(program).exists());

    // `main` has a copy of a function from the library, and `largest` has its code in the program.
    let build = shop.varloc("cargo build --release")?.env("CARGO_PROFILE_RELEASE_DEBUG", "true");
    shop.0.step(&build)?;
    for name in ["crate::stock::total", "shop::main", "Price::fmt", "largest::<u8>", "tax::rounded"]
    {
        let output = shop.0.try_step(&explain(&format!("--function {name}"))?)?;
        assert!(!output.stderr.contains("Compiling"), "{}", output.stderr);
        let (page, function) = (output.success()?, measure(&shop.0, program, name)?);
        require_line(&page, &format!("aarch64 -O2, {} bytes", function["code_bytes"]));
        let variables = function["variables"].as_array().context("it has no variables")?;
        let own: Vec<_> = variables.iter().filter(|it| it["inlined_from"].is_null()).collect();
        assert_eq!(page.matches(['╭', '├']).count(), own.len(), "{page}");
        for variable in own {
            let coverage = variable["coverage"].as_f64().context("it has no coverage")?;
            let name = variable["name"].as_str().context("it has no name")?;
            require_line(&page, &format!("{name} {coverage:.0}%"));
        }
    }

    require_line(&page("--function doubled --in main")?, "inlined in shop::main");
    require_line(
        &page("--function total::{closure}")?,
        "shop::stock::total::{closure#0} lib.rs:28",
    );
    let error = |rest| anyhow::Ok(shop.0.try_step(&explain(rest)?)?.stderr);
    require_line(&error("--function largest")?, "shop::stock::largest<u32> (lib.rs:21)");
    assert!(error("--function largest<u8> --variable nxet")?.contains("add `::{closure}`"));
    assert!(error("--function totla")?.contains("names are:\n  shop::stock::total\n"));
    Ok(())
}

/// A dev build has many units. An edit, or another level, must leave no earlier IR to be explained.
#[test]
fn a_package_is_explained_as_it_is_now() -> Result<()> {
    let shop = Shop::new("edit", Target::Wasm32)?;
    let page = |rest: &str| shop.0.step(&shop.varloc(&format!("explain cargo {rest}"))?);
    require_line(&page("--lib --function doubled")?, "twice 100%");

    let source = fs::read_to_string(shop.0.dir().join("src/lib.rs"))?;
    shop.0.write("src/lib.rs", source.replace("twice", "double"))?;
    require_line(&page("build --lib --function doubled")?, "double 100%");
    require_line(&page("--lib --release --function doubled")?, "lib.rs:7, wasm32 -O2");
    require_line(&page("--lib --function doubled")?, "lib.rs:7, wasm32 -O0");
    require_line(&page("-q run --varloc-dir=. argument --function main")?, "shop::main main.rs:3");
    require_line(&page("test --lib filter --function doubled")?, "double 100%");
    Ok(())
}

/// `cargo xtask scale --explain` has the time, for more branches.
#[test]
fn ten_thousand_locals_get_a_short_page_in_little_memory() -> Result<()> {
    let build = Build::new("explain-locals", Target::Wasm32)?;
    let source = SourceShape::LiveLocals.source(100, &build)?;
    let explain = explain_cc(&build)?.arg(source).args(["-O2", "--function=f", "--width=80"]);
    let page = build.step(&explain.under(["time", "--format=%M", "--output=peak"]))?;
    assert!(page.lines().count() < 300 && widest_line(&page) <= 80, "{page}");
    require_line(&page, "no room for the lanes of 9,992 variables");
    let kibibytes: u64 = fs::read_to_string(build.dir().join("peak"))?.trim().parse()?;
    assert!(kibibytes * 1024 < 500_000_000, "{kibibytes} KiB");
    Ok(())
}
