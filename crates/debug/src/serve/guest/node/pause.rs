//! What V8 says when it pauses.

use anyhow::{Context, Result};
use serde_json::Value;
use wasmtime::Trap;

/// V8's words for each trap.
const TRAPS: [(&str, Trap); 9] = [
    ("unreachable", Trap::UnreachableCodeReached),
    (" by zero", Trap::IntegerDivisionByZero),
    ("divide result unrepresentable", Trap::IntegerOverflow),
    ("float unrepresentable", Trap::BadConversionToInteger),
    ("memory access out of bounds", Trap::MemoryOutOfBounds),
    ("unaligned", Trap::HeapMisaligned),
    ("table index is out of bounds", Trap::TableOutOfBounds),
    ("signature mismatch", Trap::BadSignature),
    ("null function", Trap::IndirectCallToNull),
];

pub struct Pause {
    pub reason: Reason,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

pub enum Reason {
    /// A module or a script is about to run for the first time.
    FirstUse,
    Exception(Exception),
    /// A breakpoint, a step or a request.
    Other,
}

/// A frame of JavaScript or of wasm.
pub struct Frame {
    pub id: String,
    pub location: Location,
}

/// An instruction of a module. V8 counts each module as a script of one line.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub script: String,
    /// In the module's file. A caller is at its call.
    pub offset: u64,
}

pub struct Exception {
    class: String,
    /// Its class and its message.
    pub summary: String,
    /// As far as V8 knows, which doesn't look for handlers in wasm.
    pub is_uncaught: bool,
}

impl Pause {
    /// Reads the parameters of `Debugger.paused`.
    pub fn parse(params: &Value) -> Result<Pause> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let frame = |frame: &Value| {
            let location = &frame["location"];
            let location = Location {
                script: text(&location["scriptId"])?,
                offset: location["columnNumber"].as_u64()?,
            };
            Some(Frame { id: text(&frame["callFrameId"])?, location })
        };
        let frames = params["callFrames"].as_array().and_then(|it| it.iter().map(frame).collect());
        let data = &params["data"];
        let reason = match params["reason"].as_str() {
            Some("instrumentation") => Reason::FirstUse,
            Some("exception" | "promiseRejection") => {
                let description = data["description"].as_str().or(data["value"].as_str());
                let summary = description.and_then(|text| text.lines().next());
                Reason::Exception(Exception {
                    class: text(&data["className"]).unwrap_or_default(),
                    summary: summary.unwrap_or("an exception").to_owned(),
                    is_uncaught: data["uncaught"] == true,
                })
            }
            _ => Reason::Other,
        };
        Ok(Pause { reason, frames: frames.context("node paused without saying where")? })
    }
}

impl Exception {
    /// The trap that it stands for, if a wasm instruction raised it.
    pub fn trap(&self) -> Option<Trap> {
        let known = TRAPS.iter().find(|(words, _)| self.summary.contains(words));
        known.filter(|_| self.class == "RuntimeError").map(|&(_, trap)| trap)
    }

    /// Whether it is what Emscripten's `abort` throws, and then catches.
    pub fn is_abort(&self) -> bool {
        self.class == "RuntimeError"
    }
}
