//! What one frame of a stopped wasm program sees.

use wasmtime::{AsContextMut, FrameHandle, Memory, Val};

use crate::image::Image;
use crate::machine::{Place, Word};

/// The frame's pc, as a code address.
pub fn pc(store: impl AsContextMut, image: &Image, frame: &FrameHandle) -> Option<u64> {
    let (_, pc) = frame.wasm_function_index_and_pc(store).ok()??;
    u64::from(pc.raw()).checked_sub(image.code_offset)
}

/// What a place holds, if the frame has that place and it holds a number or a vector.
pub fn read(mut store: impl AsContextMut, frame: &FrameHandle, place: Place) -> Option<Word> {
    let value = match place {
        Place::Local(index) if index < frame.num_locals(&mut store).ok()? => {
            frame.local(store, index).ok()?
        }
        Place::Operand(index) if index < frame.num_stacks(&mut store).ok()? => {
            frame.stack(store, index).ok()?
        }
        Place::Global(index) => {
            frame.instance(&mut store).ok()?.debug_global(&mut store, index)?.get(store)
        }
        _ => return None,
    };
    let (bits, width) = match value {
        Val::I32(value) => (value.cast_unsigned().into(), 32),
        Val::I64(value) => (value.cast_unsigned().into(), 64),
        Val::F32(bits) => (bits.into(), 32),
        Val::F64(bits) => (bits.into(), 64),
        Val::V128(value) => (value.as_u128(), 128),
        _ => return None,
    };
    Some(Word { bits, width })
}

/// The memory that the frame's addresses refer to.
pub fn memory(mut store: impl AsContextMut, frame: &FrameHandle) -> Option<Memory> {
    frame.instance(&mut store).ok()?.debug_memory(store, 0)
}
