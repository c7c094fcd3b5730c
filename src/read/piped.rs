//! Reading what a function writes.

use std::{
    io::{self, PipeReader, PipeWriter, Read},
    thread::{self, JoinHandle},
};

/// Runs `write` on a thread of its own. Its error comes at the end, and it is stopped if the reader is dropped.
pub(super) fn piped(
    write: impl FnOnce(PipeWriter) -> anyhow::Result<()> + Send + 'static,
) -> io::Result<impl Read + Send> {
    let (bytes, out) = io::pipe()?;
    Ok(Piped { bytes, thread: Some(thread::Builder::new().spawn(|| write(out))?) })
}

struct Piped {
    bytes: PipeReader,
    thread: Option<JoinHandle<anyhow::Result<()>>>,
}

impl Read for Piped {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        if let Some(thread) = self.thread.take_if(|_| count == 0 && !buffer.is_empty()) {
            thread
                .join()
                .map_err(|_| io::Error::other("it is damaged"))?
                .map_err(io::Error::other)?;
        }
        Ok(count)
    }
}
