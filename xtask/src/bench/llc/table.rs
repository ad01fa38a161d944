//! Lays out the back ends' figures as Markdown.

use testkit::{Level, Target};

use super::{BackEnd, Figures, Group};

/// A column's heading, its decimal places and its figure.
type Column = (&'static str, usize, fn(&Figures) -> f64);

const COLUMNS: [Column; 7] = [
    ("CPU s", 2, |figures| figures.compile.cpu_seconds),
    ("Wall s", 2, |figures| figures.compile.wall_seconds),
    ("Peak MB", 0, |figures| figures.compile.peak_bytes / 1e6),
    ("Code kB", 0, |figures| figures.code_bytes as f64 / 1e3),
    ("Run s", 3, |figures| figures.run_seconds),
    ("DWARF kB", 0, |figures| figures.debug_bytes as f64 / 1e3),
    ("Locations kB", 0, |figures| figures.location_bytes as f64 / 1e3),
];

pub(super) fn heading() -> String {
    heading_of("Program | Target | Back end", COLUMNS.map(|(name, ..)| name))
}

fn heading_of(labels: &str, columns: [&str; COLUMNS.len()]) -> String {
    let (columns, rule) = (columns.join(" | "), "--:|".repeat(COLUMNS.len() + 2));
    format!("| {labels} | {columns} | Coverage | Two cores |\n|---|---|---|{rule}\n")
}

pub(super) fn rows(group: &Group) -> String {
    let row = |(back_end, figures): &(BackEnd, Figures)| {
        let labels = [group.library.to_string(), group.target.to_string(), back_end.name()];
        row(labels, figures, back_end.peer().and_then(|peer| group.figures(peer)))
    };
    group.rows.iter().map(row).collect()
}

/// The geometric means of the ratios over the libraries, and the mean lead in coverage.
pub(super) fn means(groups: &[Group]) -> String {
    let without_units = COLUMNS.map(|(name, ..)| name.split(' ').next().unwrap_or(name));
    let mut table = heading_of("Target | Back end | Against", without_units);
    let [fast, optimised, debuggable] = Level::ALL.map(BackEnd::Varloc);
    let against_llc =
        [fast, optimised, debuggable].map(|ours| ours.peer().map(|peer| (ours, peer)));
    for target in Target::ALL {
        for (ours, peer) in against_llc.into_iter().flatten().chain([(debuggable, optimised)]) {
            let groups = groups.iter().filter(|group| group.target == target);
            let pairs: Vec<_> =
                groups.filter_map(|group| group.figures(ours).zip(group.figures(peer))).collect();
            if pairs.is_empty() {
                continue;
            }
            let mean = |of: &dyn Fn(&Figures) -> f64| {
                let differences = pairs.iter().map(|(ours, peer)| of(ours) - of(peer));
                differences.sum::<f64>() / pairs.len() as f64
            };
            let ratios = COLUMNS.map(|(.., of)| match mean(&|it| of(it).ln()).exp() {
                ratio if ratio.is_finite() => format!("{ratio:.2}×"),
                // `llc -O0` may write no location lists.
                _ => String::new(),
            });
            let (ratios, lead) = (ratios.join(" | "), mean(&|figures| figures.coverage));
            let speed_ups: f64 = pairs.iter().filter_map(|(ours, _)| ours.speed_up).product();
            let speed_up = speed_ups.powf(1.0 / pairs.len() as f64);
            let labels = format!("{target} | {} | {}", ours.name(), peer.name());
            table += &format!("| {labels} | {ratios} | {lead:+.1} | {speed_up:.2}× |\n");
        }
    }
    table
}

/// A row, with each figure's ratio to the peer's if there is one.
fn row(labels: [String; 3], figures: &Figures, peer: Option<&Figures>) -> String {
    let cells = COLUMNS.map(|(_, places, figure)| {
        let peer = peer.map(figure).filter(|&peer| peer > 0.0);
        let ratio = peer.map(|peer| format!(" ({:.2}×)", figure(figures) / peer));
        format!("{:.places$}{}", figure(figures), ratio.unwrap_or_default())
    });
    let lead =
        peer.map(|peer| format!(" ({:+.1})", figures.coverage - peer.coverage)).unwrap_or_default();
    let speed_up = figures.speed_up.map(|ratio| format!("{ratio:.2}×")).unwrap_or_default();
    let (labels, cells) = (labels.join(" | "), cells.join(" | "));
    format!("| {labels} | {cells} | {:.1}%{lead} | {speed_up} |\n", figures.coverage)
}
