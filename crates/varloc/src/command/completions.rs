//! `varloc completions`.

use std::path::Path;

use anyhow::Result;
use clap_complete::Shell;

use super::files;

const EXAMPLES: &str = "\
Examples:
  source <(varloc completions bash)                  in ~/.bashrc
  varloc completions fish | source                   in ~/.config/fish/config.fish";

/// Print the script with which a shell completes varloc's commands and options.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    shell: Shell,
}

pub fn run(Arguments { shell }: Arguments, mut varloc: clap::Command) -> Result<()> {
    // The generator would panic if it could not write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut varloc, "varloc", &mut script);
    files::write(Path::new("-"), &script)
}
