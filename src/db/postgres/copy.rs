//! Inserts by `COPY`.

use super::{
    DIALECT,
    connection::{Client, Copy},
    encoding::{fields, is_text},
};
use crate::db::Insert;
use anyhow::Result;

const BINARY_HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_TRAILER: &[u8] = &[0xFF, 0xFF];

const MESSAGE: usize = 512 << 10;

/// Gives how many rows the table kept. Each stretch of rows in one format is a statement.
pub(super) fn copy(client: &Client, insert: &Insert<'_>) -> Result<u64> {
    let (mut open, mut kept) = (None::<Stretch<'_>>, 0);
    insert.rows.for_each(|row| {
        let is_text = is_text(row.bytes);
        if let Some(ended) = open.take_if(|open| open.is_text != is_text) {
            kept += ended.finish()?;
        }
        match &mut open {
            Some(stretch) => stretch.add(row.bytes),
            None => open.insert(Stretch::start(client, insert, is_text)?).add(row.bytes),
        }
    })?;
    Ok(kept + open.map_or(Ok(0), Stretch::finish)?)
}

struct Stretch<'a> {
    copy: Copy<'a>,
    is_text: bool,
    message: Vec<u8>,
}

fn new_message() -> Vec<u8> {
    Vec::with_capacity(MESSAGE + MESSAGE / 8)
}

impl<'a> Stretch<'a> {
    fn start(client: &'a Client, insert: &Insert<'_>, is_text: bool) -> Result<Self> {
        let table = DIALECT.quote_table(&insert.schema.table);
        let columns = DIALECT.quote_list(insert.columns.iter().map(|column| &column.name));
        let (format, header) = if is_text { ("text", &[][..]) } else { ("binary", BINARY_HEADER) };
        let copy =
            client.start_copy(&format!("COPY {table} ({columns}) FROM STDIN (FORMAT {format})"))?;
        let mut message = new_message();
        message.extend(header);
        Ok(Self { copy, is_text, message })
    }

    #[inline]
    fn add(&mut self, row: &[u8]) -> Result<()> {
        match self.is_text {
            true => write_line(row, &mut self.message),
            false => self.message.extend_from_slice(row),
        }
        match self.message.len() {
            ..MESSAGE => Ok(()),
            _ => self.copy.send(std::mem::replace(&mut self.message, new_message())),
        }
    }

    fn finish(mut self) -> Result<u64> {
        self.message.extend(if self.is_text { &[] } else { BINARY_TRAILER });
        self.copy.send(self.message)?;
        self.copy.finish()
    }
}

fn write_line(row: &[u8], out: &mut Vec<u8>) {
    for (index, field) in fields(row).enumerate() {
        out.extend((index > 0).then_some(b'\t'));
        let Some(text) = field else {
            out.extend(b"\\N");
            continue;
        };
        for &byte in text {
            match byte {
                b'\\' => out.extend(b"\\\\"),
                b'\t' => out.extend(b"\\t"),
                b'\n' => out.extend(b"\\n"),
                b'\r' => out.extend(b"\\r"),
                _ => out.push(byte),
            }
        }
    }
    out.push(b'\n');
}
