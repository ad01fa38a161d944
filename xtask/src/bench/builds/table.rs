//! Lays out the figures of whole builds as Markdown.

use testkit::differential::corpus::Library;
use testkit::differential::source::Compiler;
use testkit::{Level, Target};

use super::{Figures, Group};

pub(super) const HEADING: &str = "| Program | Target | Compiler | Build s | Peak MB | Run s | Code kB |\n\
                                  |---|---|---|--:|--:|--:|--:|\n";

/// A figure, and the compiler with whose figure it is compared.
#[derive(Clone, Copy)]
pub(super) struct Column {
    figure: fn(&Figures) -> f64,
    decimal_places: usize,
    against: Compiler,
}

/// A build should cost no more than the peer's quickest, and its result be near the peer's best.
const QUICKEST: Compiler = Compiler::Peer(Level::O0);
const BEST: Compiler = Compiler::Peer(Level::O2);

pub(super) const BUILD: Column =
    Column { figure: |it| it.build.cpu_seconds, decimal_places: 2, against: QUICKEST };
const PEAK: Column =
    Column { figure: |it| it.build.peak_bytes / 1e6, decimal_places: 0, against: QUICKEST };
pub(super) const RUN: Column =
    Column { figure: |it| it.run_seconds, decimal_places: 3, against: BEST };
const CODE: Column =
    Column { figure: |it| it.code_bytes as f64 / 1e3, decimal_places: 0, against: BEST };
const SPEED_UP: Column = Column { figure: |it| it.run_seconds.recip(), against: QUICKEST, ..RUN };

impl Column {
    fn ratio(self, group: &Group, compiler: Compiler) -> Option<f64> {
        let figure = |compiler| group.figures(compiler).map(self.figure);
        Some(figure(compiler)? / figure(self.against)?)
    }

    /// The geometric mean of the ratios, as a cell. It is empty if one of them was not measured.
    pub(super) fn mean(self, groups: &[&Group], compiler: Compiler) -> String {
        let product = groups.iter().map(|it| self.ratio(it, compiler)).product::<Option<f64>>();
        let mean = product.map(|product| product.powf(1.0 / groups.len() as f64));
        mean.map(|mean| format!("{mean:.2}×")).unwrap_or_default()
    }
}

pub(super) fn rows(group: &Group) -> String {
    let row = |(compiler, figures): &(Compiler, Figures)| {
        let cells = [BUILD, PEAK, RUN, CODE].map(|column| {
            let ratio = column.ratio(group, *compiler).filter(|_| *compiler != column.against);
            let ratio = ratio.map(|ratio| format!(" ({ratio:.2}×)")).unwrap_or_default();
            format!("{:.*}{ratio}", column.decimal_places, (column.figure)(figures))
        });
        format!("| {} | {} | {compiler} | {} |\n", group.library, group.target, cells.join(" | "))
    };
    group.rows.iter().map(row).collect()
}

/// The geometric means for each family of languages and each target.
pub(super) fn means(groups: &[Group]) -> String {
    let mut table = "| Language | Target | Compiler | Build, of `-O0`'s | Peak, of `-O0`'s \
                     | Run, of `-O2`'s | Code, of `-O2`'s | Faster than `-O0` |\n\
                     |---|---|---|--:|--:|--:|--:|--:|\n"
        .to_owned();
    for (family, libraries) in [("C", &Library::C[..]), ("C++ and Rust", &Library::CXX_AND_RUST)] {
        for target in Target::ALL {
            let is_chosen = |it: &&Group| it.target == target && libraries.contains(&it.library);
            let groups: Vec<_> = groups.iter().filter(is_chosen).collect();
            for &(compiler, _) in groups.first().into_iter().flat_map(|group| &group.rows) {
                let cells = [BUILD, PEAK, RUN, CODE, SPEED_UP].map(|it| it.mean(&groups, compiler));
                table += &format!("| {family} | {target} | {compiler} | {} |\n", cells.join(" | "));
            }
        }
    }
    table
}
