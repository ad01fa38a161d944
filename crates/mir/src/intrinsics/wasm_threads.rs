//! The intrinsics that wasm has for threads. Its selector knows them by name.

use super::Kind::{Address, Is};
use super::{Effect, Form, Row};
use crate::ir::Type;

const WORD: &[super::Kind] = &[Is(Type::I32)];

const WAIT_32: Form = Form::new(Effect::Other, WORD, &[Address, Is(Type::I32), Is(Type::I64)]);
const WAIT_64: Form = Form::new(Effect::Other, WORD, &[Address, Is(Type::I64), Is(Type::I64)]);
const NOTIFY: Form = Form::new(Effect::Other, WORD, &[Address, Is(Type::I32)]);
/// A call may move the thread's variables.
const VARYING: Form = Form::new(Effect::Other, WORD, &[]);
const FIXED: Form = Form::pure(&[Is(Type::I32)], &[]);

pub const ROWS: &[Row] = &[
    Row::new("wasm.memory.atomic.wait32", &WAIT_32, 0),
    Row::new("wasm.memory.atomic.wait64", &WAIT_64, 0),
    Row::new("wasm.memory.atomic.notify", &NOTIFY, 0),
    Row::new("wasm.tls.base", &VARYING, 0),
    Row::new("wasm.tls.size", &FIXED, 0),
    Row::new("wasm.tls.align", &FIXED, 0),
];
