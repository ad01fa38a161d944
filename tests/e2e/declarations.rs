//! What varloc's DWARF says of C++ declarations is what llc's says, entry by entry.
//!
//! Each entry becomes one line, which names it by its ancestors and lists its attributes, with those
//! of its specification or origin. That leaves out order, forms and all that depends on the code.

mod calls;
mod layouts;
mod thread_locals;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use gimli::constants::*;
use gimli::{AttributeValue, EndianSlice, LittleEndian};
use testkit::{Build, Command, Debugger, STRICT, Target, debug_sections, fixture};

/// Entries and attributes that describe code, or that only help to read the file.
const IGNORED_TAGS: [DwTag; 5] = [
    DW_TAG_call_site,
    DW_TAG_call_site_parameter,
    DW_TAG_GNU_call_site,
    DW_TAG_GNU_call_site_parameter,
    DW_TAG_inlined_subroutine,
];
const IGNORED: [DwAt; 7] = [
    DW_AT_low_pc,
    DW_AT_high_pc,
    DW_AT_ranges,
    DW_AT_frame_base,
    DW_AT_call_all_calls,
    DW_AT_GNU_all_call_sites,
    DW_AT_inline,
];

enum Value {
    Text(String),
    Entry(usize),
}

struct Entry {
    tag: DwTag,
    parent: Option<usize>,
    /// Its place among its parent's parameters.
    place: usize,
    attributes: BTreeMap<DwAt, Value>,
}

/// The entries of our units, by offset.
struct Entries(BTreeMap<usize, Entry>);

impl Entries {
    fn read(program: &Path) -> Result<Self> {
        let file = fs::read(program)?;
        let sections = debug_sections(&file)?;
        let section = |id: gimli::SectionId| sections.get(id.name()).copied().unwrap_or_default();
        let dwarf =
            gimli::Dwarf::load(|id| anyhow::Ok(EndianSlice::new(section(id), LittleEndian)))?;
        let mut all = BTreeMap::new();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            if unit.name.is_some_and(|name| name.to_string_lossy().contains("declarations")) {
                read_unit(unit.unit_ref(&dwarf), &mut all)?;
            }
        }
        Ok(Self(all))
    }

    /// An entry, then what it specifies or is a copy of.
    fn origins<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        std::iter::successors(Some(entry), |entry| {
            let names = [DW_AT_specification, DW_AT_abstract_origin];
            match names.iter().find_map(|name| entry.attributes.get(name))? {
                Value::Entry(origin) => Some(&self.0[origin]),
                Value::Text(_) => None,
            }
        })
    }

    fn show(&self, value: &Value) -> String {
        match value {
            Value::Text(text) => text.clone(),
            Value::Entry(entry) => format!("<{}>", self.path(&self.0[entry])),
        }
    }

    fn path(&self, entry: &Entry) -> String {
        let entry = self.origins(entry).last().unwrap_or(entry);
        let outer = entry.parent.map(|parent| self.path(&self.0[&parent])).unwrap_or_default();
        let first = |names: &[DwAt]| {
            let value = names.iter().find_map(|name| entry.attributes.get(name));
            value.map(|value| self.show(value)).unwrap_or_default()
        };
        let name = match entry.tag {
            gimli::DW_TAG_compile_unit | gimli::DW_TAG_lexical_block => return outer,
            gimli::DW_TAG_formal_parameter => entry.place.to_string(),
            gimli::DW_TAG_subrange_type => first(&[DW_AT_count]),
            _ => first(&[DW_AT_name, DW_AT_type, DW_AT_decl_line]),
        };
        format!("{outer}/{} {name}", entry.tag).replace("DW_TAG_", "")
    }

    /// A line for each entry, and one for each of its attributes.
    fn facts(&self) -> BTreeSet<String> {
        let mut facts = BTreeSet::new();
        for entry in self.0.values().filter(|entry| entry.tag != DW_TAG_compile_unit) {
            let path = self.path(entry);
            for (&name, value) in &entry.attributes {
                if ![DW_AT_specification, DW_AT_abstract_origin].contains(&name) {
                    facts.insert(format!("{path}: {name} {}", self.show(value)));
                }
            }
            facts.insert(path);
        }
        facts
    }
}

fn read_unit(
    unit: gimli::UnitRef<'_, EndianSlice<'_, LittleEndian>>,
    all: &mut BTreeMap<usize, Entry>,
) -> Result<()> {
    let start = unit.header.offset().0;
    // Each open entry, with how many parameters it has so far. None inside one that is ignored.
    let mut open: Vec<Option<(usize, usize)>> = Vec::new();
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        open.truncate(entry.depth() as usize);
        if IGNORED_TAGS.contains(&entry.tag()) || open.last() == Some(&None) {
            open.push(None);
            continue;
        }
        let mut attributes = BTreeMap::new();
        for attribute in entry.attrs().iter().filter(|it| !IGNORED.contains(&it.name())) {
            let text = match attribute.value() {
                _ if attribute.name() == DW_AT_location => Some(String::new()),
                AttributeValue::UnitRef(offset) => {
                    attributes.insert(attribute.name(), Value::Entry(start + offset.0));
                    None
                }
                AttributeValue::DebugInfoRef(offset) => {
                    attributes.insert(attribute.name(), Value::Entry(offset.0));
                    None
                }
                AttributeValue::FileIndex(index) => {
                    let file = unit.line_program.as_ref().and_then(|it| it.header().file(index));
                    let name = file.map(|file| unit.attr_string(file.path_name())).transpose()?;
                    name.and_then(|name| name.to_string_lossy().rsplit('/').next().map(Into::into))
                }
                AttributeValue::Sdata(number) => Some(number.to_string()),
                AttributeValue::Exprloc(expression) => Some(format!("{:x?}", expression.0.slice())),
                value => Some(match (unit.attr_string(value), value.udata_value()) {
                    (Ok(text), _) => text.to_string_lossy().into(),
                    (_, Some(number)) => number.to_string(),
                    _ => format!("{value:?}"),
                }),
            };
            attributes.extend(text.map(|text| (attribute.name(), Value::Text(text))));
        }
        let (offset, tag) = (start + entry.offset().0, entry.tag());
        let (parent, place) = match open.last_mut() {
            Some(Some((parent, parameters))) => {
                *parameters += usize::from(tag == DW_TAG_formal_parameter);
                (Some(*parent), *parameters)
            }
            _ => (None, 0),
        };
        all.insert(offset, Entry { tag, parent, place, attributes });
        open.push(Some((offset, 0)));
    }
    Ok(())
}

/// llc's build and varloc's, of two compile units in one module.
fn programs(build: &Build, version: u8) -> Result<[PathBuf; 2]> {
    let dwarf = format!("-gdwarf-{version}");
    let flags = [STRICT, &["-O0", &dwarf, "-fno-exceptions"]].concat();
    let unit = |name| build.clang(&fixture("cxx").join(name), &flags);
    let units = [unit("declarations.cpp")?, unit("declarations.other.cpp")?];
    let module =
        build.make(Command::new("llvm-link-22").arg("-S").args(&units), &units[0], "ll")?;
    let link = |object| {
        let program = build.link_cxx(&[object], &[])?;
        build.run(&program).map(|_| program)
    };
    let ours =
        build.varloc(&module, &["-O0", "--verify", &format!("--dwarf-version={version}")])?;
    let programs = [link(build.llc(&module, &["-O0"])?)?, link(ours)?];
    build.verify(&programs[1])?;
    Ok(programs)
}

/// Facts of llc's that no debugger needs, or that varloc puts in another way.
const ONLY_LLC: [&str; 3] = [
    // The type of an array's index.
    "__ARRAY_SIZE_TYPE__",
    // The address that is a template's argument, which is in the template's name too.
    "template_value_parameter Address: DW_AT_location",
    // varloc names the namespace itself.
    "DW_AT_import </imported_declaration geo>",
];
const ONLY_VARLOC: [&str; 8] = [
    "DW_AT_import </namespace geometry>",
    // True, and left out by llc.
    "DW_AT_prototyped",
    "DW_AT_deleted",
    "enumeration_type Opaque: DW_AT_decl_",
    "/variable per_thread: DW_AT_location",
    "/variable per_thread_point: DW_AT_location",
    // What expressions and call sites refer to.
    "/base_type __uint64",
    "/subprogram _Z",
];

#[test]
fn cxx_entries_say_what_those_of_llc_do() -> Result<()> {
    for (target, version) in [(Target::Wasm32, 4), (Target::Aarch64, 5)] {
        let [theirs, ours] = programs(&Build::new("declarations", target)?, version)?;
        let [theirs, ours] = [Entries::read(&theirs)?.facts(), Entries::read(&ours)?.facts()];
        assert!(theirs.len() > 1000, "only {} facts are compared", theirs.len());
        for (who, these, those, excused) in
            [("llc", &theirs, &ours, &ONLY_LLC[..]), ("varloc", &ours, &theirs, &ONLY_VARLOC)]
        {
            let only = these.difference(those).map(String::as_str);
            let only: Vec<_> =
                only.filter(|fact| !excused.iter().any(|part| fact.contains(part))).collect();
            ensure!(only.is_empty(), "on {target}, only {who} says\n{}", only.join("\n"));
        }
    }
    Ok(())
}

/// What a session prints from the line `start` on, without its addresses.
fn printed(transcript: &str, start: &str) -> String {
    let lines = transcript.lines().skip_while(|line| !line.starts_with(start));
    let words = lines.flat_map(str::split_whitespace);
    words.filter(|word| !word.contains("0x")).collect::<Vec<_>>().join(" ")
}

/// Requires that commands print the same for both builds, and that this includes `expected`.
fn session(target: Target, debugger: Debugger, commands: &[&str], expected: &[&str]) -> Result<()> {
    let build = Build::new(&format!("cxx-objects-{debugger:?}"), target)?;
    let start = if debugger == Debugger::Lldb { "(lldb) frame variable" } else { "$1" };
    let commands = [&["b stop", "continue", "up"], commands].concat();
    let [theirs, ours] = programs(&build, 4)?.map(|it| build.debug(debugger, &it, &commands));
    let ours = printed(&ours?, start);
    assert_eq!(ours, printed(&theirs?, start));
    expected.iter().for_each(|part| assert!(ours.contains(part), "no `{part}` in\n{ours}"));
    Ok(())
}

#[test]
fn lldb_prints_cxx_objects_as_for_llc_on_aarch64() -> Result<()> {
    let commands = [
        "frame variable square flags wrapper cursor values sign opaque lambda x y calls",
        "frame variable --dynamic-type no-run-target --ptr-depth 1 shape",
        "target variable geometry::Shape::made geometry::unit hidden",
        "type lookup geometry::Shape",
    ];
    let expected = [
        "square = { geometry::Shape = { id = 2 next = nullptr colour = green }",
        "geometry::Tagged = (tag = 11)",
        "(geometry::Square &) shape",
        "level = -3",
        "Shape::made = 7",
        "virtual int area() const",
    ];
    session(Target::Aarch64, Debugger::Lldb, &commands, &expected)
}

#[test]
fn lldb_prints_cxx_objects_as_for_llc_on_wasm32() -> Result<()> {
    let commands =
        ["frame variable square.corner flags wrapper", "expression (geometry::Shape &)square"];
    let expected = ["{ id = 2", "corner = (x = 3, y = -4)", "level = -3"];
    session(Target::Wasm32, Debugger::Lldb, &commands, &expected)
}

#[test]
fn gdb_prints_cxx_objects_as_for_llc() -> Result<()> {
    let commands = ["p square", "p flags", "p field", "p moved.*field", "p unit", "ptype shape"];
    let expected = ["<geometry::Tagged> = {tag = 11}", "$3 = &geometry::Point::y $4 = 8 $5 = 1"];
    session(Target::Aarch64, Debugger::Gdb, &commands, &expected)
}
