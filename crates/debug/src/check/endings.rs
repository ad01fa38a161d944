//! Compares what two builds of a program did.

use anyhow::{Result, bail, ensure};

use crate::machine::Ending;

pub(super) const DIVERGED: &str = "the program diverges from its twin, so either it is miscompiled \
    or it depends on addresses or on undefined behaviour";

/// Fails unless both printed the same, and ended in the same way.
pub(super) fn compare(program: &Ending, twin: &Ending) -> Result<()> {
    let describe = |ending: &Ending| match &ending.status {
        Ok(status) => format!("exit status {status}"),
        Err(death) => death.to_string(),
    };
    let (ours, theirs) = (describe(program), describe(twin));
    ensure!(ours == theirs, "its twin ended with {theirs}, but it with {ours}");
    let lines = |ending: &Ending| -> Vec<String> {
        ending
            .output
            .split(|&byte| byte == b'\n')
            .map(|line| line.escape_ascii().to_string())
            .collect()
    };
    let (ours, theirs) = (lines(program), lines(twin));
    if let Some((ours, theirs)) = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs) {
        bail!("it printed `{ours}` where its twin printed `{theirs}`");
    }
    ensure!(
        ours.len() == theirs.len(),
        "it printed {} lines, but its twin {}",
        ours.len(),
        theirs.len()
    );
    Ok(())
}
