//! No folder inside a crate depends on a folder that depends on it.
//!
//! At the top of a crate, a file counts as a folder. `lib.rs` and `main.rs` depend on everything,
//! so nothing may use what they define. Further down, only a folder's subfolders are compared.
//! A re-export counts as the module that it comes from. Modules called `tests` don't count.

mod graph;
mod paths;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use testkit::{files_under, project};

use graph::Crate;

#[test]
fn no_crate_has_a_cycle() -> Result<()> {
    let root = project::root();
    let mut folders = Vec::from(["fuzz", "testkit", "xtask"].map(|name| root.join(name)));
    for entry in fs::read_dir(root.join("crates"))? {
        folders.push(entry?.path());
    }
    let mut report = String::new();
    for folder in folders {
        let name = folder.strip_prefix(root)?.display().to_string();
        let cycles = read(&folder.join("src"))?.cycles();
        report.extend(cycles.iter().map(|cycle| format!("\nin {name}:\n{cycle}")));
    }
    ensure!(report.is_empty(), "these folders depend on each other:{report}");
    Ok(())
}

/// `varloc-debug` judges the compiler, so a fault must not be able to hide in both.
#[test]
fn the_judge_shares_no_crate_with_the_compiler() -> Result<()> {
    let tree = ["tree", "--package=varloc-debug", "--edges=normal", "--prefix=none"];
    let tree = project::cargo().args(tree).run()?;
    let names = tree.lines().filter_map(|line| line.split(' ').next());
    let ours: Vec<_> = names.filter(|name| name.starts_with("varloc")).collect();
    assert_eq!(ours, ["varloc-debug", "varloc-binary"]);
    Ok(())
}

fn read(src: &Path) -> Result<Crate> {
    let mut krate = Crate::default();
    for file in files_under(src)?.iter().filter(|file| file.extension() == Some("rs".as_ref())) {
        let name = file.strip_prefix(src)?.display().to_string();
        krate.add(&name, &fs::read_to_string(file)?).with_context(|| file.display().to_string())?;
    }
    Ok(krate)
}

fn cycles(files: &[(&str, &str)]) -> String {
    let mut krate = Crate::default();
    for (name, text) in files {
        krate.add(name, text).expect("the text is Rust");
    }
    krate.cycles().concat()
}

#[test]
fn a_cycle_is_shown_with_the_cause_of_each_arrow() {
    let files = [
        ("a/mod.rs", "use crate::{b::{self, B}, d};"),
        ("b.rs", "fn f() { assert!(super::c::C::new()); }"),
        ("c/inner.rs", "mod nested { use super::super::super::a::*; }"),
        ("d.rs", ""),
    ];
    let expected = "  a -> b: a/mod.rs uses b\n  b -> c: b.rs uses c::C::new\n  \
                    c -> a: c/inner.rs uses a\n";
    assert_eq!(cycles(&files), expected);
}

#[test]
fn the_root_hides_no_cycle() {
    let (a, b) = (("a.rs", "use crate::Renamed;"), ("b.rs", "use crate::a::A;"));
    let re_export = ("lib.rs", "pub use self::b::B as Renamed;");
    assert_eq!(cycles(&[re_export, a, b]), "  a -> b: a.rs uses b::B\n  b -> a: b.rs uses a::A\n");
    assert_eq!(cycles(&[re_export, a, ("b.rs", "")]), "");

    let definition = ("lib.rs", "pub struct Renamed(a::A);");
    let expected = "  a -> the root: a.rs uses Renamed\n  the root -> a: it declares that\n";
    assert_eq!(cycles(&[definition, a]), expected);
}

#[test]
fn subfolders_are_compared_but_not_the_files_beside_them() {
    let parent = ("p/mod.rs", "use y::Y;");
    let folders = [parent, ("p/x/mod.rs", "use super::Y;"), ("p/y/mod.rs", "use crate::p::x::X;")];
    let expected =
        "  p::x -> p::y: p/x/mod.rs uses p::y::Y\n  p::y -> p::x: p/y/mod.rs uses p::x::X\n";
    assert_eq!(cycles(&folders), expected);
    assert_eq!(cycles(&[parent, ("p/x.rs", "use super::Y;"), ("p/y.rs", "use super::x::X;")]), "");
}

#[test]
fn comments_strings_and_tests_are_no_dependency() {
    let a = r#"/// [`crate::b::B`]
               pub(crate) const A: &str = "crate::b";
               mod tests { use crate::b::B; }"#;
    assert_eq!(cycles(&[("a.rs", a), ("b.rs", "use crate::a::A;")]), "");
}
