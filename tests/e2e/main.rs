//! End-to-end tests, one module a topic. They share a binary so that they link once and run in parallel.

mod aarch64;
mod abi;
mod cases;
mod cc;
mod check;
mod corners;
mod declarations;
mod differential;
mod exceptions;
mod explain;
mod first_steps;
mod golden;
mod languages;
mod operations;
mod outputs;
mod projects;
mod released;
mod report;
mod requests;
mod rules;
mod run;
mod scale;
mod serve;
mod sqlite;
mod toolkit;
mod wasm;
