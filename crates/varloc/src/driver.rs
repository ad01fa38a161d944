//! Reads a module, takes its functions through the pipeline in parallel, and writes the result.
//!
//! On the way to an object, a function goes from text to machine code in one go. So each thread
//! holds the MIR of only one at a time, unless the optimiser runs, which needs them all.

use std::cell::Cell;

use rayon::prelude::*;
use varloc_emit::Emitter;
use varloc_llvm::Bodies;
use varloc_mir::aarch64::Aarch64;
use varloc_mir::generic::Function;
use varloc_mir::ir::{Architecture, Format, Module, Setjmp};
use varloc_mir::pass::{self, Context, Inquiry, Kept, Statistics};
use varloc_mir::pipeline::{self, Backend, Body, Finished, Stage, Text, Unit};
use varloc_mir::track::Described;
use varloc_mir::wasm::Wasm;
use varloc_mir::{output, prepare};
use varloc_optimise::{Failure, Optimiser};

use crate::assemble::{Encoded, Output};
use crate::exchange::{self, Exports};
use crate::plan::{ModuleStage, Plan};
use crate::{
    Emit, Error, ErrorKind, Language, Level, Message, Options, WasmAbi, WasmEh, WasmSetjmp,
};

type Log<'a> = &'a mut dyn FnMut(Message<'_>);

/// A way to take a function from one stage to a later one.
type Take<T> = fn(Body<T>, &Context<'_>, Stage<T>, Stage<T>) -> varloc_mir::Result<Body<T>>;

/// If there is a `dwo`, it gets the split unit in place of the object.
pub(crate) fn compile(
    input: &[u8],
    options: &Options,
    inquiry: Option<&Inquiry>,
    dwo: Option<&Cell<Vec<u8>>>,
    log: Log<'_>,
) -> Result<Vec<u8>, Error> {
    let statistics = options.statistics.then(Statistics::default);
    let level = match options.level {
        Level::Fast => pass::Level::Fast,
        Level::Optimised => pass::Level::Optimised,
        Level::Debuggable => pass::Level::Debuggable,
    };
    let multivalue = options.wasm_abi == WasmAbi::Multivalue;
    let driver = Driver {
        options,
        pass_options: pass::Options {
            level,
            multivalue,
            legacy_exceptions: options.wasm_eh == WasmEh::Legacy,
            verify: options.verify,
            ignored_rule: options.ignored_rule,
        },
        kept: Kept::default(),
        statistics: statistics.as_ref(),
        inquiry,
        input_size: input.len(),
    };
    let input = driver.timed("read", || open(input, options))?;
    let output = match input.architecture() {
        Architecture::Wasm32 => driver.compile::<Wasm>(input, dwo, log),
        Architecture::Aarch64 => driver.compile::<Aarch64>(input, dwo, log),
        newer => unreachable!("{newer:?} has no pipeline"),
    }?;
    statistics.inspect(|statistics| log(Message::Statistics(&statistics.to_string())));
    Ok(output)
}

/// An input that has been read far enough to know its target.
enum Input<'a> {
    LlvmIr(Box<(Module, Bodies<'a>)>),
    Mir(Text<'a>),
}

impl Input<'_> {
    fn architecture(&self) -> Architecture {
        match self {
            Input::LlvmIr(read) => read.0.architecture,
            Input::Mir(text) => text.architecture,
        }
    }
}

pub(crate) fn stages(target: crate::Target) -> Vec<&'static str> {
    match target {
        Architecture::Wasm32 => Stage::<Wasm>::names(),
        Architecture::Aarch64 => Stage::<Aarch64>::names(),
        newer => unreachable!("{newer:?} has no pipeline"),
    }
}

fn open<'a>(bytes: &'a [u8], options: &Options) -> Result<Input<'a>, Error> {
    let wanted = options.target;
    if options.language.map_or_else(|| Text::is_recognised(bytes), |it| it == Language::Mir) {
        Text::new(bytes, wanted).map(Input::Mir).map_err(Error::of_text)
    } else {
        let machine = &options.machine;
        let options = varloc_llvm::Options {
            architecture: wanted,
            has_multivalue: options.wasm_abi == WasmAbi::Multivalue,
            wasm_features: varloc_llvm::wasm_features(&machine.cpu, &machine.features),
            aarch64_features: varloc_llvm::FunctionFeatures::of_list(machine.features.as_bytes()),
            is_position_independent: machine.is_position_independent,
            setjmp: match options.wasm_setjmp {
                WasmSetjmp::None => Setjmp::Library,
                WasmSetjmp::Exceptions => Setjmp::Exceptions,
                WasmSetjmp::Emscripten => Setjmp::Emscripten,
            },
            has_emscripten_exceptions: options.wasm_eh == WasmEh::Emscripten,
            is_for_optimiser: ModuleStage::is_ahead(options),
            is_unoptimised: options.is_unoptimised,
        };
        varloc_llvm::read(bytes, options).map(Box::new).map(Input::LlvmIr).map_err(Error::of_reader)
    }
}

/// A module part of the way through the pipeline.
struct Progress<'a, T: Backend> {
    /// The functions that are still LLVM IR. They come before those of `unit`.
    unread: Option<Bodies<'a>>,
    unit: Unit<T>,
}

struct Driver<'a> {
    options: &'a Options,
    pass_options: pass::Options,
    kept: Kept,
    statistics: Option<&'a Statistics>,
    inquiry: Option<&'a Inquiry>,
    input_size: usize,
}

impl Driver<'_> {
    fn timed<R>(&self, name: &'static str, work: impl FnOnce() -> R) -> R {
        Statistics::timed(self.statistics, name, work)
    }

    fn context<'c>(&'c self, module: &'c Module) -> Context<'c> {
        Context {
            module,
            options: &self.pass_options,
            kept: &self.kept,
            statistics: self.statistics,
            inquiry: self.inquiry,
        }
    }

    fn compile<T: Backend>(
        mut self,
        input: Input<'_>,
        dwo: Option<&Cell<Vec<u8>>>,
        log: Log<'_>,
    ) -> Result<Vec<u8>, Error> {
        if self.options.emit == Emit::Module
            && input.architecture().description().format != Format::Wasm
        {
            let message = "only WebAssembly has finished modules: write an object and link it";
            return Err(Error::new(ErrorKind::Options, message));
        }
        let mut progress = self.read::<T>(input)?;
        for request in progress.unread.iter().flat_map(Bodies::unheeded_requests) {
            log(Message::NotFollowed(&request));
        }
        let plan = Plan::new(self.options, progress.unit.stage)?;
        let imported = match plan.module_stage {
            ModuleStage::Whole => self.timed("import", || {
                let module = &mut progress.unit.module;
                exchange::import::<T>(module, &self.options.imports, &self.pass_options)
            })?,
            ModuleStage::Skipped | ModuleStage::Only(_) => Vec::new(),
        };
        let source = &progress.unit.module.source;
        self.kept = Kept::new(self.pass_options.level, &self.options.library_paths, source);
        progress = self.optimise(progress, imported, plan.module_stage, log)?;
        if plan.first != progress.unit.stage {
            progress = self.advance(progress, plan.first, Body::skip, log)?;
        }
        for stage in plan.printed {
            progress = self.advance(progress, stage, Body::run, log)?;
            log(Message::Mir(&pipeline::print(&progress.unit)));
        }
        match self.options.emit {
            Emit::Mir(_) => {
                Ok(pipeline::print(&self.advance(progress, plan.last, Body::run, log)?.unit)
                    .into_bytes())
            }
            _ => self.emit(progress, dwo, log),
        }
    }

    fn read<'a, T: Backend>(&self, input: Input<'a>) -> Result<Progress<'a, T>, Error> {
        match input {
            Input::Mir(text) => {
                let unit = self.timed("read", || text.parse(&self.pass_options));
                Ok(Progress { unread: None, unit: unit.map_err(Error::of_text)? })
            }
            Input::LlvmIr(read) => {
                let (module, bodies) = *read;
                if self.options.verify {
                    varloc_mir::verify::module(&module)
                        .map_err(|fault| Error::of_pass(fault.error, &module))?;
                }
                let unit = Unit { module, stage: Stage::INPUT, bodies: Vec::new() };
                Ok(Progress { unread: Some(bodies), unit })
            }
        }
    }

    /// The module stage. Unless that is skipped, it reads every function that is still unread.
    fn optimise<'a, T: Backend>(
        &self,
        progress: Progress<'a, T>,
        imported: Vec<Function>,
        work: ModuleStage,
        log: Log<'_>,
    ) -> Result<Progress<'a, T>, Error> {
        let is_done = |body: &Body<T>| matches!(body, Body::Generic(it) if Optimiser::has_had(it));
        let only = match work {
            ModuleStage::Skipped => return Ok(progress),
            ModuleStage::Whole if progress.unit.bodies.iter().any(is_done) => return Ok(progress),
            ModuleStage::Whole => None,
            ModuleStage::Only(pass) => Some(pass),
        };
        let Progress { unread, unit: Unit { mut module, stage, bodies } } = progress;
        let optimiser = Optimiser {
            options: &self.pass_options,
            kept: &self.kept,
            statistics: self.statistics,
            inquiry: self.inquiry,
            verify: |cx, function| Body::<T>::Generic(function.clone()).verify(cx, Stage::INPUT),
        };
        let mut functions = self.each_function(&module, unread, bodies, |body| {
            let mut function = body.into_generic();
            let begun =
                if only.is_none() { optimiser.begin(&module, &mut function) } else { Ok(()) };
            begun.map(|()| function).map_err(|error| Error::of_pass(error, &module))
        })?;
        functions.extend(imported);
        let mut export = |functions| log(Message::Exports(&Exports::new::<T>(functions)));
        let export = self.options.exports.then_some(&mut export as &mut dyn FnMut(_));
        let result = match only {
            None => optimiser.finish(&mut module, &mut functions, export),
            Some(pass) => optimiser.run_alone(pass, &mut module, &mut functions),
        };
        result.map_err(|Failure { symbol, line, subprogram, error }| {
            Error::of_pass(error, &module)
                .in_function(&module, symbol, line)
                .or_at(subprogram.and_then(|it| module.source_line_of(it)))
        })?;
        let bodies = functions.into_iter().map(Body::Generic).collect();
        Ok(Progress { unread: None, unit: Unit { module, stage, bodies } })
    }

    /// Takes every function to `stage`, by [`Body::run`] or [`Body::skip`].
    fn advance<'a, T: Backend>(
        &self,
        mut progress: Progress<'a, T>,
        stage: Stage<T>,
        take: Take<T>,
        log: Log<'_>,
    ) -> Result<Progress<'a, T>, Error> {
        self.end_module_stage(&mut progress.unit, stage);
        let Progress { unread, unit: Unit { module, stage: from, bodies } } = progress;
        let cx = self.context(&module);
        let bodies = self.each_onward(&module, unread, bodies, [from, stage], log, |body| {
            take(body, &cx, from, stage).map_err(|error| Error::of_pass(error, &module))
        })?;
        Ok(Progress { unread: None, unit: Unit { module, stage, bodies } })
    }

    /// Takes every function to machine code, and writes the file.
    fn emit<T: Backend>(
        &self,
        mut progress: Progress<'_, T>,
        dwo: Option<&Cell<Vec<u8>>>,
        log: Log<'_>,
    ) -> Result<Vec<u8>, Error> {
        self.end_module_stage(&mut progress.unit, Stage::LAST);
        let size = output::check_size(&progress.unit.module, self.input_size);
        size.map_err(|error| Error::of_pass(error, &progress.unit.module))?;
        output::sign(&mut progress.unit.module);
        let Progress { unread, unit: Unit { module, stage, bodies } } = progress;
        let cx = self.context(&module);
        let emitter = Emitter::new(&module.source, self.emitter_options(&module));
        let emitter = emitter.map_err(Error::of_emitter)?;
        // A function with inline assembly is kept at this stage, to be encoded again if need be.
        let held = if stage < Stage::SELECTED { Stage::SELECTED } else { stage };
        let encode = |body: Body<T>| {
            let (line, source) = (body.line(), body.copy_to_measure());
            let (symbol, subprogram) = (body.symbol(), body.subprogram());
            let finished = body.finish(&cx, held).map_err(|error| Error::of_pass(error, &module));
            let Finished { mut code, statements, debug, stack } = finished?;
            if let Some(Described { debug, .. }) = &debug {
                let described = self.timed("describe", || emitter.describe(&mut code, debug));
                described.map_err(Error::of_emitter)?;
            }
            let is_partial = debug.is_some_and(|debug| debug.is_partial);
            let stack_usage = self.options.stack_usage.then(|| {
                let place = subprogram.and_then(|it| module.source_line_of(it));
                let (place, name) =
                    (place.as_ref().unwrap_or(&module.name), &module.symbols[symbol].name);
                let kind = if stack.is_dynamic { "dynamic" } else { "static" };
                format!("{place}:{name}\t{}\t{kind}", stack.bytes)
            });
            Ok(Encoded { code, statements, source, line, is_partial, stack_usage })
        };
        let functions =
            self.each_onward(&module, unread, bodies, [stage, Stage::LAST], log, |body| {
                encode(body.run(&cx, stage, held).map_err(|error| Error::of_pass(error, &module))?)
            })?;
        for function in functions.iter().filter(|function| function.is_partial) {
            log(Message::Untracked(&module.symbols[function.symbol()].name));
        }
        let usages = functions.iter().filter_map(|function| function.stack_usage.as_deref());
        usages.for_each(|line| log(Message::StackUsage(line)));
        cx.count("functions", functions.len());
        cx.count("bytes of code", functions.iter().map(|it| it.code.code.len()).sum());
        let gather = |functions| {
            let output = output::module(&module, functions);
            let mut output = output.map_err(|error| Error::of_pass(error, &module))?;
            T::complete(&cx, &mut output);
            Ok(output)
        };
        let write = |output| {
            let file = self.timed("write", || match (&self.options.emit, dwo) {
                (Emit::Module, _) => emitter.wasm_module(output),
                // A split unit has no relocations, so it need not go through the assembler.
                (Emit::Object, Some(dwo)) => emitter.split_object(output).map(|files| {
                    dwo.set(files.dwo);
                    files.object
                }),
                _ => emitter.object(output),
            });
            file.map_err(Error::of_emitter)
        };
        Output {
            context: &cx,
            options: self.options,
            encode: &encode,
            gather: &gather,
            write: &write,
        }
        .finish(functions, log)
    }

    fn emitter_options(&self, module: &Module) -> varloc_emit::Options {
        let mut options = varloc_emit::Options::new(module.architecture);
        options.is_position_independent = module.directives.is_position_independent;
        options.dwarf_version = self.options.dwarf_version;
        options.split_dwarf.clone_from(&self.options.split_dwarf);
        options.name_index = self.options.name_index;
        options.compression = self.options.compression;
        options.debugger = self.options.debugger;
        options.function_sections = self.options.function_sections;
        options.data_sections = self.options.data_sections;
        options
    }

    /// Lets the target change a module whose functions are about to leave the first stage.
    fn end_module_stage<T: Backend>(&self, unit: &mut Unit<T>, next: Stage<T>) {
        if unit.stage == Stage::INPUT && next != Stage::INPUT {
            unit.module.symbols.drop_advisory(&mut unit.bodies, Body::symbol);
            T::lower_declarations(&mut unit.module, &self.pass_options);
        }
    }

    /// As [`Self::each_function`], for `work` that leads from one stage to another. If that ends the
    /// module stage, it first reports the calls that the optimiser was meant to remove.
    fn each_onward<T: Backend, R: Send>(
        &self,
        module: &Module,
        unread: Option<Bodies<'_>>,
        bodies: Vec<Body<T>>,
        [from, to]: [Stage<T>; 2],
        log: Log<'_>,
        work: impl Fn(Body<T>) -> Result<R, Error> + Sync,
    ) -> Result<Vec<R>, Error> {
        let is_due = from == Stage::INPUT && to != from && prepare::may_complain(module);
        let results = self.each_function(module, unread, bodies, |body| {
            let warnings = match &body {
                Body::Generic(function) if is_due => prepare::complaints(module, function),
                _ => Ok(Vec::new()),
            };
            Ok((warnings.map_err(|error| Error::of_pass(error, module))?, work(body)?))
        })?;
        let warnings = results.iter().flat_map(|(warnings, _)| warnings);
        warnings.for_each(|warning| log(Message::CallWarning(warning)));
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Does `work` on the functions in parallel. The results, and the first error, go by input order.
    fn each_function<T: Backend, R: Send>(
        &self,
        module: &Module,
        unread: Option<Bodies<'_>>,
        bodies: Vec<Body<T>>,
        work: impl Fn(Body<T>) -> Result<R, Error> + Sync,
    ) -> Result<Vec<R>, Error> {
        let process = |body: Body<T>, is_unverified: bool| {
            let (symbol, line, subprogram) = (body.symbol(), body.line(), body.subprogram());
            let verified = match is_unverified && self.options.verify {
                true => body.verify(&self.context(module), Stage::INPUT),
                false => Ok(()),
            };
            let result = verified.map_err(|error| Error::of_pass(error, module));
            result.and_then(|()| work(body)).map_err(|error| {
                error
                    .in_function(module, symbol, line)
                    .or_at(subprogram.and_then(|it| module.source_line_of(it)))
            })
        };
        let mut results = Vec::new();
        if let Some(unread) = unread {
            let read = (0..unread.count()).into_par_iter().with_max_len(1).map(|index| {
                let function = self.timed("read bodies", || unread.lower(index, module));
                process(Body::Generic(function.map_err(Error::of_reader)?), true)
            });
            results.par_extend(read);
        }
        results.par_extend(bodies.into_par_iter().map(|body| process(body, false)));
        results.into_iter().collect()
    }
}
