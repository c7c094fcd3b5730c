//! Sink blocks that write CSV and JSON.
//!
//! A file appears under its name only when the input has completed. After a failure or a cancel,
//! any earlier file of that name is as it was. A name that ends in `.gz` is compressed, and `-` is
//! standard output.

#[cfg(feature = "load")]
pub(crate) mod addition;
mod destination;

use self::destination::Destination;
use crate::{
    Emitter, Ending, Nothing, Stage, Worker,
    read::{Located, Row},
};
use anyhow::{Context, Result, bail};
use serde::Serialize;
use std::{io::Write, marker::PhantomData, path::PathBuf};

/// Writes serde structs as CSV, under a header of their field names.
pub fn csv<T: Serialize + Send + 'static>(
    path: impl Into<PathBuf>,
) -> Stage<impl Worker<Input = T, Output = Nothing>> {
    writer(path.into(), |file| Structs(csv::Writer::from_writer(file)))
}

/// Writes rows as CSV, under the first row's column names. A later row with another column fails.
pub fn csv_rows(
    path: impl Into<PathBuf>,
) -> Stage<impl Worker<Input = Located<Row>, Output = Nothing>> {
    writer(path.into(), |file| Rows { csv: csv::Writer::from_writer(file), header: None })
}

/// Writes one JSON value on each line.
pub fn json_lines<T: Serialize + Send + 'static>(
    path: impl Into<PathBuf>,
) -> Stage<impl Worker<Input = T, Output = Nothing>> {
    writer(path.into(), |file| Json { file, is_array: false, is_empty: true })
}

/// Writes one JSON array.
pub fn json_array<T: Serialize + Send + 'static>(
    path: impl Into<PathBuf>,
) -> Stage<impl Worker<Input = T, Output = Nothing>> {
    writer(path.into(), |file| Json { file, is_array: true, is_empty: true })
}

trait Encoder<T>: Send + 'static {
    fn write(&mut self, item: T) -> Result<()>;
    fn end(self) -> Result<Destination>;
}

fn writer<T: Send + 'static, E: Encoder<T>>(
    path: PathBuf,
    encoder: fn(Destination) -> E,
) -> Stage<Writer<T, E>> {
    let is_open = std::sync::atomic::AtomicBool::new(false);
    let open = move || {
        if is_open.swap(true, std::sync::atomic::Ordering::Relaxed) {
            bail!("{path:?} can have only one writer: leave the parallelism at 1");
        }
        let file = Destination::create(&path).with_context(|| format!("cannot create {path:?}"))?;
        Ok(Writer { encoder: Some(encoder(file)), path: path.clone(), item: PhantomData })
    };
    Stage::new(open).synchronous()
}

struct Writer<T, E> {
    encoder: Option<E>,
    path: PathBuf,
    item: PhantomData<fn(T)>,
}

impl<T: Send + 'static, E: Encoder<T>> Worker for Writer<T, E> {
    type Input = T;
    type Output = Nothing;

    async fn handle(&mut self, item: T, _: &mut Emitter<Nothing>) -> Result<()> {
        let written = self.encoder.as_mut().map_or(Ok(()), |encoder| encoder.write(item));
        written.with_context(|| format!("cannot write {:?}", self.path))
    }

    async fn finish(&mut self, ending: Ending, _: &mut Emitter<Nothing>) -> Result<()> {
        let Some(encoder) = self.encoder.take().filter(|_| ending == Ending::Completed) else {
            return Ok(());
        };
        encoder
            .end()
            .and_then(Destination::commit)
            .with_context(|| format!("cannot write {:?}", self.path))
    }
}

struct Structs(csv::Writer<Destination>);

impl<T: Serialize> Encoder<T> for Structs {
    fn write(&mut self, item: T) -> Result<()> {
        Ok(self.0.serialize(item)?)
    }

    fn end(self) -> Result<Destination> {
        Ok(self.0.into_inner().map_err(csv::IntoInnerError::into_error)?)
    }
}

struct Rows {
    csv: csv::Writer<Destination>,
    header: Option<Vec<String>>,
}

impl Encoder<Located<Row>> for Rows {
    fn write(&mut self, Located { place, value: row }: Located<Row>) -> Result<()> {
        let names = || row.iter().map(|(name, _)| name);
        let header = match &mut self.header {
            Some(header) => header,
            None => {
                self.csv.write_record(names())?;
                self.header.insert(names().map(str::to_owned).collect())
            }
        };
        if names().eq(header.iter()) {
            return Ok(self
                .csv
                .write_record(row.iter().map(|(_, value)| value.unwrap_or_default()))?);
        }
        let key = crate::read::name_key;
        if let Some(extra) =
            names().find(|name| !header.iter().any(|known| key(known) == key(name)))
        {
            bail!("{place} has the column {extra:?}, which the first row did not");
        }
        Ok(self.csv.write_record(header.iter().map(|name| row.get(name).unwrap_or_default()))?)
    }

    fn end(self) -> Result<Destination> {
        Encoder::<()>::end(Structs(self.csv))
    }
}

struct Json {
    file: Destination,
    is_array: bool,
    is_empty: bool,
}

impl<T: Serialize> Encoder<T> for Json {
    fn write(&mut self, item: T) -> Result<()> {
        if self.is_array {
            self.file.write_all(if std::mem::take(&mut self.is_empty) {
                b"[\n"
            } else {
                b",\n"
            })?;
        }
        serde_json::to_writer(&mut self.file, &item)?;
        Ok(self.file.write_all(if self.is_array { b"" } else { b"\n" })?)
    }

    fn end(mut self) -> Result<Destination> {
        if self.is_array {
            self.file.write_all(if self.is_empty { b"[]\n" } else { b"\n]\n" })?;
        }
        Ok(self.file)
    }
}
