//! Files made through the public API, and read by linkers, engines and debuggers.

mod arithmetic;
mod forms;
mod support;
