//! Fetches the sources of a package into the cache, with its registry's own client.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Command, Entry, files_under, project};

/// A name and a version.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Package {
    /// A crate.
    Crate(&'static str, &'static str),
    /// A source distribution for Python.
    Python(&'static str, &'static str),
    /// What Debian has from the makers, without its patches. The version is theirs.
    Debian(&'static str, &'static str),
}

impl Package {
    /// The folder that has its files. Nothing may write there.
    pub fn dir(self) -> Result<PathBuf> {
        let (Self::Crate(name, version)
        | Self::Python(name, version)
        | Self::Debian(name, version)) = self;
        let fetched = Entry::new(name, self)?.file("package", |dir| {
            let temporary = tempfile::tempdir()?;
            let scratch = temporary.path();
            match self {
                Self::Crate(..) => {
                    let original = fetch_crate(name, version, scratch)?;
                    Command::new("cp").arg("-RT").arg(original).arg(dir).run().map(drop)
                }
                Self::Python(..) => unpack(&fetch_for_python(name, version, scratch)?, dir),
                Self::Debian(..) => unpack(&fetch_from_debian(name, version, scratch)?, dir),
            }
        });
        fetched.with_context(|| format!("cannot fetch {name} {version}"))
    }
}

/// Puts what is in an archive's one folder into `dir`.
pub(crate) fn unpack(archive: &Path, dir: &Path) -> Result<()> {
    fs::create_dir_all(dir)?;
    let tar = Command::new("tar").args(["--no-same-owner", "--strip-components=1", "-xf"]);
    tar.arg(archive).dir(dir).run().map(drop)
}

/// Cargo unpacks a crate that another depends on.
fn fetch_crate(name: &str, version: &str, scratch: &Path) -> Result<PathBuf> {
    let manifest = format!(
        "package = {{ name = 'fetch', edition = '2024' }}\n\
         lib.path = 'empty.rs'\n\
         dependencies.{name} = {{ version = '={version}', default-features = false }}\n"
    );
    fs::write(scratch.join("Cargo.toml"), manifest)?;
    let metadata = project::cargo().args(["metadata", "--format-version=1"]).dir(scratch).run()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages.find(|it| it["name"] == name && it["version"] == version);
    let dir = package.and_then(|it| Path::new(it["manifest_path"].as_str()?).parent());
    Ok(dir.context("Cargo has not fetched it")?.into())
}

fn fetch_for_python(name: &str, version: &str, scratch: &Path) -> Result<PathBuf> {
    let pip = Command::new("python3").args(["-m", "pip", "download", "--quiet", "--no-deps"]);
    pip.args(["--no-binary", name, &format!("{name}=={version}")]).dir(scratch).run()?;
    files_under(scratch)?.pop().context("pip has not fetched it")
}

/// Asks the machine's own mirrors, with lists of our own, so that it changes nothing and needs no root.
fn fetch_from_debian(name: &str, version: &str, scratch: &Path) -> Result<PathBuf> {
    let format = "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] \
                  $(REPO_URI) $(RELEASE) main";
    let targets =
        Command::new("apt-get").args(["indextargets", "--format", format, "Origin: Debian"]);
    let targets = targets.run()?;
    let sources: BTreeSet<_> = targets.split_inclusive('\n').collect();
    fs::write(scratch.join("sources.list"), sources.into_iter().collect::<String>())?;
    fs::create_dir_all(scratch.join("lists/partial"))?;
    let places = [
        ("Etc::SourceList", "sources.list"),
        ("Etc::SourceParts", "none"),
        ("State::Lists", "lists"),
        ("Cache", "cache"),
    ];
    let option = |(name, file)| format!("-oDir::{name}={}", scratch.join(file).display());
    let apt = Command::new("apt-get").args(places.map(option)).dir(scratch);
    apt.clone().arg("update").run()?;
    apt.args(["source", "--download-only", "--only-source", name]).run()?;
    let archives =
        ["gz", "xz", "bz2"].map(|it| scratch.join(format!("{name}_{version}.orig.tar.{it}")));
    let archive = archives.into_iter().find(|path| path.exists());
    archive.context("this release of Debian has another version")
}
