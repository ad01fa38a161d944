//! `varloc setup`: the part of an installation that cargo cannot make.
//!
//! cargo installs only programs, and rustc takes no `+` in the name of one.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::{Misuse, files};

const EXAMPLES: &str = "\
Examples:
  varloc setup
  make CC=\"ccache varloc-cc --target=aarch64-linux-gnu\"
  cmake -B build --toolchain ~/.cargo/share/varloc/wasm32-wasi.cmake";

const LINKS: [&str; 2] = ["varloc-cc", "varloc-c++"];

/// Each finds the links from its own place.
const TOOLCHAINS: [(&str, &str); 2] = [
    ("wasm32-wasi.cmake", include_str!("wasm32-wasi.cmake")),
    ("aarch64-linux-gnu.cmake", include_str!("aarch64-linux-gnu.cmake")),
];

/// Install varloc-cc, varloc-c++, and CMake's toolchain file for each target.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// They go in DIR/bin and DIR/share/varloc [default: the folder whose `bin` has varloc]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

pub fn run(Arguments { prefix }: Arguments) -> Result<()> {
    let varloc = env::current_exe().context("cannot find varloc's own file")?;
    let own_prefix =
        varloc.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    let Some(prefix) = prefix.as_deref().or(own_prefix) else {
        bail!(Misuse(format!("{} is not installed in a `bin`: give --prefix", varloc.display())));
    };
    let prefix = path::absolute(prefix)?;
    let [bin, share] = ["bin", "share/varloc"].map(|folder| prefix.join(folder));
    let links = LINKS.map(|name| bin.join(name));
    // A link that leads nowhere has no `original`.
    for (link, original) in links.iter().filter_map(|it| Some((it, fs::canonicalize(it).ok()?))) {
        let is_ours = link.is_symlink() && original.file_name() == varloc.file_name();
        ensure!(is_ours, "{} is in the way: it is not a link to varloc", link.display());
    }
    for folder in [&bin, &share] {
        fs::create_dir_all(folder).with_context(|| files::cannot_write(folder))?;
    }

    // A link to a neighbour still holds when the whole prefix is moved.
    let name = varloc.file_name().map(Path::new);
    let neighbour = name.filter(|name| files::are_the_same(&bin.join(name), &varloc));
    for link in &links {
        files::link(link, neighbour.unwrap_or(&varloc))?;
        files::print(&format!("{}\n", link.display()))?;
    }
    for (name, text) in TOOLCHAINS {
        files::write(&share.join(name), text.as_bytes())?;
        files::print(&format!("{}\n", share.join(name).display()))?;
    }
    Ok(())
}
