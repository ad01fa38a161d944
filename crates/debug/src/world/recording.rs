//! An input that is kept so that several runs can read it.
//!
//! It is not read to its end first. A pipe may never end, and most programs never look at it.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionread;

use crate::messages::say;

/// An empty pipe takes this much in one piece.
const CHUNK_BYTES: usize = 16 << 10;
const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 2_000_000 };

/// An input, and what has been read of it.
#[derive(Clone)]
pub struct Recording(Arc<Mutex<Tape>>);

struct Tape {
    source: File,
    /// A short one is the last.
    chunks: Vec<Arc<[u8]>>,
}

impl Recording {
    pub(super) fn of(source: File) -> Recording {
        Recording(Arc::new(Mutex::new(Tape { source, chunks: Vec::new() })))
    }

    /// A pipe that gives the whole input.
    pub(super) fn replay(&self) -> io::Result<File> {
        let ((reader, writer), recording) = (io::pipe()?, self.clone());
        // That fails only if the run ends before it has read everything.
        thread::Builder::new().spawn(move || recording.feed(writer).ok())?;
        Ok(OwnedFd::from(reader).into())
    }

    fn feed(&self, mut pipe: PipeWriter) -> io::Result<()> {
        for number in 0.. {
            let chunk = self.chunk(number);
            pipe.write_all(&chunk)?;
            if chunk.len() < CHUNK_BYTES {
                break;
            }
            // A read gets what the pipe holds at that moment. So that each run's reads get the same
            // amounts, the pipe never holds parts of two chunks.
            while ioctl_fionread(&pipe)? > 0 {
                let is_closed = poll(&mut [PollFd::new(&pipe, PollFlags::ERR)], Some(&PAUSE))? > 0;
                if is_closed {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn chunk(&self, number: usize) -> Arc<[u8]> {
        let Tape { source, chunks } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if number == chunks.len() {
            let mut chunk = Vec::new();
            if let Err(error) = source.take(CHUNK_BYTES as u64).read_to_end(&mut chunk) {
                say!("warning: standard input ends early: {error}");
            }
            chunks.push(chunk.into());
        }
        Arc::clone(&chunks[number])
    }
}
