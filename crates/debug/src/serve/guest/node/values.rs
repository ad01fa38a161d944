//! Reads a paused program's state.
//!
//! An expression that V8 evaluates in a wasm frame sees `locals`, `stack`, `globals` and `memories`.

use serde_json::{Value, json};

use super::inspector::Inspector;
use crate::machine::{Place, Unmapped, Word};

/// Turns a wasm value into its bits, in 32-bit lanes from the lowest. V8 gives a vector as text.
const LANES: &str = "({ type, value }) => type == 'v128' ? value.split(' ').slice(1).map(Number) :
    [...new Uint32Array(
        { i32: Int32Array, i64: BigInt64Array, f32: Float32Array, f64: Float64Array }[type]
            .of(value).buffer)]";

/// What a place holds, if the frame has that place and it holds a number or a vector.
pub fn read(inspector: &mut Inspector, frame: &str, place: Place) -> Option<Word> {
    let place = match place {
        Place::Local(index) => format!("locals[{index}]"),
        Place::Global(index) => format!("globals[{index}]"),
        Place::Operand(index) => format!("stack[{index}]"),
        Place::Register(_) => return None,
    };
    let expression = format!("({LANES})({place})");
    let params = json!({ "callFrameId": frame, "expression": expression, "returnByValue": true });
    let result = evaluate(inspector, "Debugger.evaluateOnCallFrame", params)?;
    let lanes: Vec<u32> = serde_json::from_value(result["value"].clone()).ok()?;
    let bits = lanes.iter().rev().fold(0, |bits, &lane| bits << 32 | u128::from(lane));
    Some(Word { bits, width: 32 * lanes.len() as u32 })
}

/// An operand, in a frame that is inside some `catch` arms of the legacy encoding. V8 keeps each
/// arm's exception among the operands, where wasm has none.
pub fn read_operand(
    inspector: &mut Inspector,
    frame: &str,
    mut index: u32,
    mut exceptions: usize,
) -> Option<Word> {
    let mut slot = 0;
    while exceptions > 0 && slot <= index {
        if read(inspector, frame, Place::Operand(slot)).is_none() {
            (index, exceptions) = (index.checked_add(1)?, exceptions - 1);
        }
        slot += 1;
    }
    read(inspector, frame, Place::Operand(index))
}

/// A linear memory, by the inspector's name for it.
#[derive(Clone)]
pub struct Memory(String);

impl Memory {
    /// The memory that a frame's addresses refer to.
    pub fn of(inspector: &mut Inspector, frame: &str) -> Option<Memory> {
        let params = json!({ "callFrameId": frame, "expression": "memories[0]" });
        let result = evaluate(inspector, "Debugger.evaluateOnCallFrame", params)?;
        Some(Memory(result["objectId"].as_str()?.to_owned()))
    }

    /// As many of `length` bytes as there are at `address`.
    pub fn read(
        &self,
        inspector: &mut Inspector,
        address: usize,
        length: usize,
    ) -> Option<Vec<u8>> {
        let body = format!("return [...bytes.subarray({address}, {address} + {length})]");
        serde_json::from_value(self.with_bytes(inspector, &body)?).ok()
    }

    /// Writes all the bytes, or none.
    pub fn write(
        &self,
        inspector: &mut Inspector,
        address: usize,
        bytes: &[u8],
    ) -> Result<(), Unmapped> {
        let body = format!("bytes.set({bytes:?}, {address})");
        self.with_bytes(inspector, &body).map(drop).ok_or(Unmapped)
    }

    fn with_bytes(&self, inspector: &mut Inspector, body: &str) -> Option<Value> {
        let function =
            format!("function () {{ const bytes = new Uint8Array(this.buffer); {body} }}");
        let params =
            json!({ "objectId": self.0, "functionDeclaration": function, "returnByValue": true });
        Some(evaluate(inspector, "Runtime.callFunctionOn", params)?["value"].take())
    }
}

/// The result of running some JavaScript, unless it threw.
fn evaluate(inspector: &mut Inspector, method: &str, mut params: Value) -> Option<Value> {
    params["silent"] = true.into();
    let mut reply = inspector.call(method, params).ok()?;
    reply["exceptionDetails"].is_null().then(|| reply["result"].take())
}
