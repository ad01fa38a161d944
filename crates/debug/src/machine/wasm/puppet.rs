//! A module in wasmtime that is linked with the agent.
//!
//! The run is a future, which owns the store. While the module pauses, each poll of that future
//! carries out one request.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use anyhow::{Context, Result};
use wasmtime::Caller;
use wasmtime_wasi::p1::WasiP1Ctx;

use super::host::Exit;
use super::{Streams, load, until_pending};
use crate::image::Image;
use crate::machine::{Ending, Plan, Poke, Puppet, Unmapped};

#[derive(Default)]
struct Mailbox {
    /// What the module handed over when it paused.
    subject: u64,
    /// Set when the module may go on.
    pokes: Option<Vec<Poke>>,
    /// The address and length of the memory that is asked for.
    wanted: (usize, usize),
    bytes: Vec<u8>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Mailbox>>);

impl Shared {
    fn open(&self) -> MutexGuard<'_, Mailbox> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(in crate::machine) struct Instance {
    run: Pin<Box<dyn Future<Output = Result<Exit>>>>,
    result: Option<Result<Exit>>,
    mailbox: Shared,
    streams: Streams,
}

impl Instance {
    pub(in crate::machine) fn new(image: &Image, plan: &Plan) -> Result<Instance> {
        let (mut loaded, streams) = load(&super::config(), image, plan)?;
        let mailbox = Shared::default();
        let theirs = mailbox.clone();
        loaded.linker()?.func_wrap_async(
            "varloc",
            "pause",
            move |caller, (subject,): (u32,)| Box::new(pause(caller, subject, theirs.clone())),
        )?;
        let run = Box::pin(async move { loaded.start().await });
        Ok(Instance { run, result: None, mailbox, streams })
    }
}

async fn pause(
    mut caller: Caller<'_, WasiP1Ctx>,
    subject: u32,
    mailbox: Shared,
) -> wasmtime::Result<()> {
    let memory = caller.get_export("memory").and_then(|export| export.into_memory());
    let memory = memory.ok_or_else(|| wasmtime::Error::msg("the module exports no memory"))?;
    mailbox.open().subject = subject.into();
    let serve = |_: &mut std::task::Context<'_>| {
        let Mailbox { pokes, wanted: (start, length), bytes, .. } = &mut *mailbox.open();
        let all = memory.data_mut(&mut caller);
        bytes.clear();
        bytes.extend(all.get(*start..).and_then(|rest| rest.get(..*length)).unwrap_or_default());
        pokes.take().map_or(Poll::Pending, Poll::Ready)
    };
    for Poke { address, word } in std::future::poll_fn(serve).await {
        memory.write(&mut caller, address as usize, &word.to_le_bytes())?;
    }
    Ok(())
}

impl Puppet for Instance {
    fn resume(&mut self, pokes: &[Poke]) -> Result<()> {
        self.mailbox.open().pokes = Some(pokes.to_vec());
        Ok(())
    }

    fn wait(&mut self) -> Result<Option<u64>> {
        self.result = until_pending(&mut self.run);
        Ok(self.result.is_none().then(|| self.mailbox.open().subject))
    }

    fn memory(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), Unmapped> {
        self.mailbox.open().wanted = (address.try_into().or(Err(Unmapped))?, buffer.len());
        self.result = until_pending(&mut self.run);
        let bytes = &self.mailbox.open().bytes;
        buffer.copy_from_slice(bytes.get(..buffer.len()).ok_or(Unmapped)?);
        Ok(())
    }

    fn ending(&mut self) -> Result<Ending> {
        let result = self.result.take().context("the module has not ended")?;
        Ok(self.streams.ending(result?))
    }
}
