//! Runs a copy of the module that can stop itself.
//!
//! Each function is cut into *runs*, of instructions that neither branch nor call. A run costs one
//! test of its flag. If no probe is in it, its instructions follow as they were. Otherwise it calls its
//! *slow path*, which is compiled when it is first needed, and can stop at each of them.
//!
//! ```text
//!                      if (flag of run 7)
//!                          store local 1;  call slow path 7;  load local 2
//! local.get 1          else
//! i32.load        ->       local.get 1;  i32.load;  local.set 2
//! local.set 2              store local 2, if the DWARF names it
//! call f               end
//!                      move the top of the shadow stack;  call f
//! ```
//!
//! The locals and operands that the DWARF names are stored in a shadow frame whenever they change. So
//! they can be read in callers, and after a trap has unwound the engine's own stack.
//!
//! | Module | Job |
//! |---|---|
//! | [`plan`] | finds the runs, and the places to keep |
//! | [`shadow`] | the memory that has the flags and the frames |
//! | [`module`], [`fast`] | write the copy of the module, and of each function |
//! | [`slow`] | writes slow paths |
//! | [`runtime`] | the host's side: it sets flags, compiles slow paths and reads frames |

mod fast;
mod module;
mod plan;
mod runtime;
mod shadow;
mod slow;

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Result;
use wasm_encoder::GlobalType;

use self::fast::{Body, Mark};
use self::plan::{Function, Run};
use self::shadow::{Layout, Number};
use super::control::Control;
use crate::dwarf::DebugInfo;
use crate::image::{Code, Image};
use crate::machine::wasm::code::Bodies;
use crate::machine::wasm::host::{self, Loaded};
use crate::run::Program;
use crate::world::Input;

/// The limits of engines.
const MAX_FUNCTION_BYTES: usize = 7_654_321;
const MAX_LOCALS: u32 = 50_000;

/// A frame has at least a return address and a frame pointer. A backtrace must have them all, since
/// shadow frames are found by counting from the outermost.
const MAX_FRAMES: usize = host::DEBUGGED_STACK_BYTES / 16;

/// The copy of a module, and how it corresponds to the original.
pub(super) struct Instrumented {
    original: Arc<Image>,
    copy: Image,
    layout: Layout,
    /// The rest have an entry for each of the original's functions, but for the globals' types.
    functions: Vec<Function>,
    first_runs: Vec<u32>,
    marks: Vec<Vec<Mark>>,
    global_types: Vec<Option<GlobalType>>,
}

impl Instrumented {
    /// None if the module must be run as it is.
    pub(super) fn new(image: &Arc<Image>, info: &DebugInfo) -> Result<Option<Instrumented>> {
        // The host can't reach a component's memories, nor give it a function.
        if image.component.is_some() || has_unread_dwarf(image, info) {
            return Ok(None);
        }
        let bodies = Bodies::validate(image)?;
        let types = bodies.types.as_ref();
        if types.memory_count() > 1
            || (0..types.memory_count()).any(|it| types.memory_at(it).memory64)
        {
            return Ok(None);
        }
        let plan = |code: &Code| {
            Function::plan(image, code, bodies.validator(code), info.functions_within(&code.range))
        };
        let functions: Vec<_> = image.functions().iter().map(plan).collect::<Result<_>>()?;

        let mut runs = 0;
        let count = |it: &Function| {
            let first = runs;
            runs += it.runs.len() as u32;
            first
        };
        let first_runs: Vec<u32> = functions.iter().map(count).collect();
        let places = functions.iter().map(|it| it.local_count().max(it.max_height())).max();
        let layout =
            Layout::new(places.unwrap_or(0), runs, functions.last().map_or(0, |it| it.code.end));
        let added = module::added(types, layout);
        let write = |(function, &first_run)| fast::write(image, function, first_run, added);
        let bodies: Vec<Body> =
            functions.iter().zip(&first_runs).map(write).collect::<Result<_>>()?;
        if bodies.iter().any(|it| it.bytes.len() > MAX_FUNCTION_BYTES || it.locals > MAX_LOCALS) {
            return Ok(None);
        }

        let global_type = |index| {
            let wasmparser::GlobalType { content_type, mutable, shared } = types.global_at(index);
            Some(GlobalType { val_type: Number::of(content_type)?.encoded(), mutable, shared })
        };
        Ok(Some(Instrumented {
            original: Arc::clone(image),
            copy: Image::new(&image.path, module::write(image, types, added, &bodies)?)?,
            layout,
            functions,
            first_runs,
            marks: bodies.into_iter().map(|body| body.marks).collect(),
            global_types: (0..types.global_count()).map(global_type).collect(),
        }))
    }

    pub(super) fn load(self, program: &Program, input: Input, control: Control) -> Result<Loaded> {
        let mut config = host::debugged_config();
        config.wasm_branch_hinting(true);
        config.wasm_backtrace_max_frames(NonZeroUsize::new(MAX_FRAMES));
        let mut loaded = program.load(&config, &self.copy, input)?;
        runtime::attach(&mut loaded, self, control)?;
        Ok(loaded)
    }

    /// A run, and the number of its function.
    fn run(&self, number: usize) -> (usize, &Run) {
        let function = self.first_runs.partition_point(|&first| first as usize <= number) - 1;
        (function, &self.functions[function].runs[number - self.first_runs[function] as usize])
    }

    /// The number of the run that has an instruction at one of the original's addresses.
    fn run_at(&self, pc: u64) -> Option<usize> {
        let function = self.functions.partition_point(|it| u64::from(it.code.end) <= pc);
        Some(self.functions.get(function)?.run_at(pc)? + self.first_runs[function] as usize)
    }

    /// The numbers of the function and the instruction that an offset in the copy stands for.
    fn instruction_at(&self, offset: usize) -> Option<(usize, usize)> {
        let pc = (offset as u64).checked_sub(self.copy.code_offset)?;
        let function = self.copy.functions().partition_point(|code| code.range.end <= pc);
        let marks = self.marks.get(function)?;
        let offset = pc.saturating_sub(self.copy.functions()[function].range.start);
        let after = marks.partition_point(|mark| u64::from(mark.offset) <= offset);
        Some((function, marks[..after].last().map_or(0, |mark| mark.instruction as usize)))
    }
}

/// Whether lldb may know of variables that we don't, whose places the copy would not keep.
fn has_unread_dwarf(image: &Image, info: &DebugInfo) -> bool {
    let has = |section| !image.section(section).1.is_empty();
    has("external_debug_info")
        || has(".debug_info") && (info.functions.is_empty() || info.has_skeletons)
}
