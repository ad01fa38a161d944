//! The report as one page. It has no script and loads nothing, and its policy forbids both.
//!
//! Tables sort by CSS alone: each row carries its rank in each column, and the radio button in a
//! column's heading says which rank is the row's `order`.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::lanes::{Lane, WIDTH};
use super::{Figures, Function, Report, Variable};
use crate::terminal::{counted, grouped, label, printable};
use crate::variables::Kind;

/// How many variables have a row in the table of the worst. All have one under their function.
const WORST_VARIABLES: usize = 300;
const NAME_WIDTH: usize = 200;
const LANE_NAME_WIDTH: usize = 20;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const STYLE: &str = include_str!("page.css");

/// Each layer of a lane, with its class and its meaning.
const LAYERS: [(Option<Kind>, &str, &str); 8] = [
    (Some(Kind::Register), "r", "register or local"),
    (Some(Kind::OperandStack), "s", "operand stack"),
    (Some(Kind::Memory), "m", "memory"),
    (Some(Kind::Constant), "k", "constant"),
    (Some(Kind::Computed), "c", "computed"),
    (Some(Kind::EntryValue), "e", "entry value"),
    (Some(Kind::Partial), "p", "some pieces"),
    (None, "x", "missing"),
];

/// A row of a table that sorts.
struct Row {
    name: String,
    place: String,
    figures: Figures,
    /// What opens under the row.
    inside: String,
}

/// A column's heading, and the order that a first click on it gives.
type Column = (&'static str, fn(&Row, &Row) -> Ordering);

impl Report {
    /// The whole report as a self-contained page.
    pub fn html(&self) -> String {
        let functions = self.worst_functions().into_iter().map(|function| Row {
            name: function.name.clone(),
            place: function.source(),
            figures: function.figures,
            inside: self.lanes(function, &function.variables),
        });
        let variables = self.worst_variables().into_iter().take(WORST_VARIABLES);
        let variables = variables.map(|(function, variable)| Row {
            name: variable.name.clone(),
            place: label(&function.name, NAME_WIDTH),
            figures: variable.figures,
            inside: self.lanes(function, std::slice::from_ref(variable)),
        });
        let (functions, variables): (Vec<_>, Vec<_>) = (functions.collect(), variables.collect());
        let legend =
            LAYERS.map(|(_, class, meaning)| format!("<li><i class={class}></i>{meaning}"));
        format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{name} · varloc report</title>
<style>
{STYLE}</style>
<body>
<header><h1>{name}<small>The share of variables’ scopes in which a debugger can show them</small></h1>
<dl>{totals}</dl></header>
<nav><label><input type=radio name=tab id=by-function checked>Functions</label>
<label><input type=radio name=tab id=by-variable>Worst variables</label>
<ul>{legend}</ul></nav>
{functions}{variables}</body>
</html>
"#,
            name = escape(&self.name),
            totals = self.cards(),
            legend = legend.concat(),
            functions = self.sortable("functions", ["Function", "Source"], &functions),
            variables = self.sortable("variables", ["Variable", "Function"], &variables),
        )
    }

    fn cards(&self) -> String {
        let card = |term: &str, value: String| format!("<div><dt>{term}<dd>{value}</div>");
        let mut cards = card("Coverage", format!("{:.1}%", self.figures.own.percent()));
        if let Some(baseline) = &self.baseline {
            cards += &card(&format!("Against {}", escape(&baseline.name)), change(self.figures));
        }
        if let Some(llvm) = self.llvm_coverage {
            cards += &card("By LLVM’s count", format!("{llvm:.1}%"));
        }
        cards + &card("Variables", grouped(self.variable_count()))
    }

    fn sortable(&self, id: &str, [what, place]: [&'static str; 2], rows: &[Row]) -> String {
        let mut columns: Vec<Column> = vec![
            (what, |a, b| a.name.cmp(&b.name)),
            (place, |a, b| a.place.cmp(&b.place)),
            ("Coverage", |a, b| a.figures.own.percent().total_cmp(&b.figures.own.percent())),
            ("Bytes missing", |a, b| {
                b.figures.own.missing_bytes().cmp(&a.figures.own.missing_bytes())
            }),
        ];
        if self.baseline.is_some() {
            let by_change = |a: &Row, b: &Row| {
                a.figures.change().unwrap_or(0.0).total_cmp(&b.figures.change().unwrap_or(0.0))
            };
            columns.push(("Change", by_change));
        }

        let mut html = format!("<section id={id}><div class=head>");
        for (number, (heading, _)) in columns.iter().enumerate() {
            let is_current = *heading == "Bytes missing" && self.baseline.is_none();
            let checked = if is_current { " checked" } else { "" };
            html += &format!(
                "<span><label><input type=radio name={id} class=\"by{number} up\"{checked}>{heading}\
                 </label><label><input type=radio name={id} class=\"by{number} down\">{heading}\
                 </label></span>"
            );
        }
        html += "</div><div class=rows>\n";
        let ranks: Vec<_> = columns.iter().map(|&(_, order)| ranks(rows, order)).collect();
        for (index, Row { name, place, figures, inside }) in rows.iter().enumerate() {
            let ranks =
                (0..).zip(&ranks).map(|(number, of)| format!("--by{number}:{};", of[index]));
            let percent = figures.own.percent();
            html += &format!(
                "<details style=\"{ranks}\"{open}><summary><b>{name}</b><span>{place}</span>\
                 <span><i style=--covered:{percent:.0}%></i>{percent:.1}%</span>\
                 <span>{missing}</span>{change}</summary>{inside}</details>\n",
                ranks = ranks.collect::<String>(),
                open = if index == 0 { " open" } else { "" },
                name = escape(&label(name, NAME_WIDTH)),
                place = escape(place),
                missing = grouped(figures.own.missing_bytes()),
                change = self.change_cell(*figures),
            );
        }
        html + "</div></section>\n"
    }

    /// A lane for each of `variables`, across the code of their function. Names, lanes and figures are
    /// one element each, since a browser is slow with an element for each of thousands of variables.
    fn lanes(&self, function: &Function, variables: &[Variable]) -> String {
        let (mut names, mut figures, mut lanes) = (String::new(), String::new(), Vec::new());
        let mut group = None;
        for variable in variables {
            if std::mem::replace(&mut group, variable.inlined_from.as_ref()) != group {
                let owner = escape(&label(group.unwrap_or(&function.name), NAME_WIDTH));
                names += &format!("<em>{} {owner}</em>\n", group.map_or("in", |_| "inlined from"));
                figures += " \n";
                lanes.push(None);
            }
            let line = variable.line.map(|line| format!(":{line}")).unwrap_or_default();
            names += &format!("{}{line}\n", escape(&label(&variable.name, LANE_NAME_WIDTH)));
            let change = self.change_cell(variable.figures);
            figures += &format!("{:.0}%{change}\n", variable.figures.own.percent());
            lanes.push(Some(&variable.lane));
        }
        format!(
            "<div class=lanes><pre>{names}</pre>{}<pre>{figures}</pre><p>{} of code</div>",
            picture(&lanes),
            counted(function.code_bytes, "byte")
        )
    }

    fn change_cell(&self, figures: Figures) -> String {
        self.baseline.as_ref().map(|_| change(figures)).unwrap_or_default()
    }
}

fn change(figures: Figures) -> String {
    match figures.change() {
        None => "<span>new</span>".into(),
        Some(change @ ..=-0.05) => format!("<span class=worse>−{:.1}</span>", -change),
        Some(change @ 0.05..) => format!("<span class=better>+{change:.1}</span>"),
        Some(_) => "<span>0.0</span>".into(),
    }
}

/// Lanes one above another, with a path for each layer. Each lane is one unit high.
fn picture(lanes: &[Option<&Lane>]) -> String {
    let mut paths = BTreeMap::<Option<Kind>, String>::new();
    for (row, lane) in lanes.iter().enumerate() {
        for (kind, runs) in lane.iter().copied().flatten() {
            let strokes = runs.iter().map(|run| format!("M{} {row}H{}", run.start, run.end));
            paths.entry(*kind).or_default().extend(strokes);
        }
    }
    let paths = paths.into_iter().map(|(kind, path)| {
        let class = LAYERS.iter().find(|layer| layer.0 == kind).map_or("", |layer| layer.1);
        format!("<path class={class} d=\"{path}\"/>")
    });
    format!(
        "<svg viewBox=\"0 -.5 {WIDTH} {rows}\" preserveAspectRatio=none style=--rows:{rows}>{}</svg>",
        paths.collect::<String>(),
        rows = lanes.len()
    )
}

/// The place of each row when they are sorted.
fn ranks(rows: &[Row], order: fn(&Row, &Row) -> Ordering) -> Vec<usize> {
    let mut sorted: Vec<usize> = (0..rows.len()).collect();
    sorted.sort_by(|&a, &b| order(&rows[a], &rows[b]));
    let mut ranks = vec![0; rows.len()];
    sorted.into_iter().enumerate().for_each(|(rank, row)| ranks[row] = rank);
    ranks
}

/// Text for an element's content. No name from the input goes into an attribute.
fn escape(text: &str) -> String {
    let text = printable(text);
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
