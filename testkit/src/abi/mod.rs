//! `cargo xtask abi`: calls with random signatures, between varloc's objects and other compilers'.

mod sources;
mod types;

use std::fmt;
use std::path::Path;

use anyhow::Result;

use self::sources::{JUDGE, Sources};
use crate::differential::Matrix;
use crate::jobs::{ensure_same_text, run_all};
use crate::toolkit::{Llvm, STRICT};
use crate::{Build, Command, Level, Target};

/// What `cargo xtask abi` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// How many programs, each of twenty signatures
    #[arg(long, default_value_t = 50)]
    pub count: u32,
    /// The first program's seed; the others follow it
    #[arg(long, default_value_t = 1)]
    pub seed: u32,
    /// The targets and levels
    #[command(flatten)]
    pub matrix: Matrix,
}

/// Checks that varloc's callers agree with clang's and GCC's callees, and the other way round.
pub fn run(options: &Options) -> Result<()> {
    let seeds = options.matrix.with_seeds(options.seed, options.count);
    let cases: Vec<_> = seeds.map(|(seed, target)| Case { seed, target }).collect();
    let checks: usize = run_all(&cases, |case| case.check(&options.matrix.levels))?.iter().sum();
    println!("caller and callee agree on {checks} values");
    Ok(())
}

struct Case {
    seed: u32,
    target: Target,
}

impl Case {
    /// Returns the number of values that crossed a call.
    fn check(&self, levels: &[Level]) -> Result<usize> {
        let sources = Sources::generate(self.seed, self.target)?;
        let build = Build::new(&format!("abi-{}", self.seed), self.target)?;
        build.write("abi.h", &sources.header)?;
        let sides =
            [build.write("caller.c", &sources.caller)?, build.write("callee.c", &sources.callee)?];
        let compile = |peer: &Command, source: &Path| {
            build.make(peer.clone().args(["-O2", "-c"]).args(STRICT).arg(source), source, "peer.o")
        };

        let mut peers = vec![Llvm::V22.clang(self.target)];
        if self.target == Target::Aarch64 {
            // With strict aliasing, GCC 12 miscompiles `va_arg` of a struct of vectors.
            let flags = ["-fno-strict-aliasing", "-Wno-psabi", "-Wno-packed-not-aligned"];
            peers.push(Command::new("aarch64-linux-gnu-gcc").args(flags));
        }
        let judge = compile(&peers[0], &build.write("judge.c", JUDGE)?)?;
        let ir_level = if self.seed.is_multiple_of(3) { Level::O0 } else { Level::O2 };
        let expected = format!("{} checks passed\n", sources.checks);
        let mut runs = 0;
        for (our_side, their_side) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
            let ir = build.clang(our_side, &[ir_level.flag()])?;
            let theirs =
                peers.iter().map(|peer| compile(peer, their_side)).collect::<Result<Vec<_>>>()?;
            for level in levels {
                let ours = build.varloc(&ir, &[level.flag(), "--verify"])?;
                build.verify(&ours)?;
                for theirs in &theirs {
                    let printed = build.run(&build.link(&[&ours, theirs, &judge], &[])?)?;
                    build.explain(ensure_same_text(&expected, &printed))?;
                    runs += 1;
                }
            }
        }
        build.remove()?;
        Ok(runs * sources.checks)
    }
}

/// The arguments that select this case alone.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "abi --seed {} --count 1 --target {}", self.seed, self.target)
    }
}
