//! A file that appears whole or not at all.

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};
use tempfile::TempPath;

pub(crate) struct Destination {
    bytes: BufWriter<Bytes>,
    /// The file being written, and the name that it takes at the end.
    draft: Option<(TempPath, PathBuf)>,
}

enum Bytes {
    Stdout(io::Stdout),
    Plain(File),
    Compressed(Box<GzEncoder<File>>),
}

impl Destination {
    pub fn create(path: &Path) -> io::Result<Self> {
        let buffered = |bytes| BufWriter::with_capacity(1 << 16, bytes);
        if path == Path::new("-") {
            return Ok(Self { bytes: buffered(Bytes::Stdout(io::stdout())), draft: None });
        }
        let existing = fs::metadata(path).ok();
        let (file, draft) = if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            // A pipe or a device must be written to, not replaced.
            (File::create(path)?, None)
        } else {
            let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let folder = target.parent().unwrap_or(Path::new("."));
            let draft = tempfile::Builder::new()
                .prefix(".millpond")
                .make_in(folder, |draft| File::create_new(draft))?;
            let (file, draft) = draft.into_parts();
            existing
                .into_iter()
                .try_for_each(|existing| file.set_permissions(existing.permissions()))?;
            (file, Some((draft, target)))
        };
        let bytes =
            match path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
                true => Bytes::Compressed(Box::new(GzEncoder::new(file, Compression::fast()))),
                false => Bytes::Plain(file),
            };
        Ok(Self { bytes: buffered(bytes), draft })
    }

    pub fn commit(self) -> Result<()> {
        let file = match self.bytes.into_inner().map_err(io::IntoInnerError::into_error)? {
            Bytes::Stdout(mut stdout) => return Ok(stdout.flush()?),
            Bytes::Plain(file) => file,
            Bytes::Compressed(encoder) => encoder.finish()?,
        };
        if let Some((draft, target)) = self.draft {
            file.sync_all()?;
            draft.persist(target)?;
        }
        Ok(())
    }
}

impl Bytes {
    fn as_write(&mut self) -> &mut dyn Write {
        match self {
            Self::Stdout(stdout) => stdout,
            Self::Plain(file) => file,
            Self::Compressed(encoder) => encoder,
        }
    }
}

impl Write for Bytes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.as_write().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.as_write().flush()
    }
}

impl Write for Destination {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.bytes.flush()
    }
}
