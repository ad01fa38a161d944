//! Files made through the public API, and read by linkers, engines and debuggers.

mod arithmetic;
mod entries;
mod errors;
mod examples;
mod forms;
mod linking;
mod stack;
mod support;
