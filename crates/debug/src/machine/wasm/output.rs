//! Our standard output, as a program's.
//!
//! WASI has no signals, and few programs look at what `printf` returns. So a full disk would lose
//! their output in silence, and a closed pipe would never stop them. Here either one ends the run.

use std::io::{self, Write};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

/// How much a program may write at once.
const PERMIT_BYTES: usize = 64 << 10;

pub(super) struct Stdout;

/// Why the output could not be written.
#[derive(Debug, thiserror::Error)]
#[error("can't write the program's output")]
pub(super) struct Lost(#[source] io::Error);

impl IsTerminal for Stdout {
    fn is_terminal(&self) -> bool {
        IsTerminal::is_terminal(&io::stdout())
    }
}

impl StdoutStream for Stdout {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(Stdout)
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        io::stdout().async_stream()
    }
}

impl OutputStream for Stdout {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut out = io::stdout().lock();
        let written = out.write_all(&bytes).and_then(|()| out.flush());
        written.map_err(|error| StreamError::Trap(Lost(error).into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(PERMIT_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Stdout {
    async fn ready(&mut self) {}
}
