//! What is known of a file once its start has been read.

use super::{
    Format, ReadOptions,
    csv::{self, Dialect},
    error::Fault,
    json::{self, Shape},
    table::Index,
};
use crate::{
    Remedy,
    value::{Mark, Marks},
};
use std::{borrow::Cow, collections::HashMap, sync::Arc};

/// A file that is being read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileInfo {
    /// Its path as it was given, or `stdin`.
    pub name: Arc<str>,
    /// Its place among the files, from 0.
    pub number: usize,
    /// The names of its columns. JSON has no header.
    pub columns: Arc<[String]>,
    /// The header as it was written, if there is one.
    pub header: Option<String>,
    /// What a user should know about how it was read, such as that a title was skipped.
    pub notes: Vec<crate::Problem>,
    /// The types of its columns, if its format has them.
    pub(crate) own_types: HashMap<String, OwnType>,
    pub(super) syntax: Syntax,
    /// What the first rows say of each column's decimal mark.
    pub(super) first_marks: Vec<Marks>,
    pub(super) body: csv::Body,
}

/// A column's type, as its file declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OwnType {
    Boolean,
    Integer,
    Float,
    Decimal,
    Text,
    Bytes,
    Date,
    Time,
    Timestamp,
    Instant,
    Json,
}

impl FileInfo {
    pub(super) fn new(syntax: Syntax) -> Self {
        let (name, columns) = (Arc::default(), Arc::default());
        Self {
            name,
            number: 0,
            columns,
            header: None,
            notes: Vec::new(),
            own_types: HashMap::new(),
            syntax,
            first_marks: Vec::new(),
            body: csv::Body::default(),
        }
    }

    /// The decimal mark that the first rows have, if they have just one.
    pub(crate) fn first_mark(&self) -> Option<Mark> {
        let marks = self.first_marks.iter().fold(Marks::NONE, |all, &marks| all | marks);
        marks.settle().filter(|_| marks.has(Marks::POINT | Marks::COMMA))
    }

    /// The delimiter, unless it stands between a workbook's cells.
    pub(crate) fn written_delimiter(&self) -> Option<char> {
        self.delimiter().filter(|_| !matches!(&self.syntax, Syntax::Csv(it) if it.is_typed))
    }

    /// The character between fields, or `None` for JSON.
    pub fn delimiter(&self) -> Option<char> {
        match &self.syntax {
            Syntax::Csv(dialect) => Some(dialect.delimiter.into()),
            Syntax::Json(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Syntax {
    Csv(Dialect),
    Json(Shape),
}

/// How far the whole records of a text go.
pub(super) struct Extent {
    /// The bytes that the indexed rows account for. A record that is cut off starts here.
    pub end: usize,
    /// The line ends before `end`.
    pub lines: u64,
    /// What is wrong with the record at `end`, if it is not just cut off.
    pub fault: Option<Fault>,
}

/// What the start of a file turned out to be.
pub(super) enum Sniffed {
    /// The file, and the offset of its first record.
    Found(Box<FileInfo>, usize),
    NeedsMore,
}

/// Reads the start of a file. `is_whole` says that `head` is all of it.
pub(super) fn sniff(
    name: &str,
    head: &[u8],
    is_whole: bool,
    options: &ReadOptions,
) -> Result<Sniffed, Fault> {
    let name = name.to_ascii_lowercase();
    let extension = super::without_compression(&name).rsplit('.').next();
    let format = options.format.unwrap_or_else(|| match extension {
        Some("json" | "jsonl" | "ndjson") => Format::Json,
        Some("csv" | "tsv" | "psv") => Format::Csv,
        _ if json::starts_like_json(head) => Format::Json,
        _ => Format::Csv,
    });
    if let Some(offset) = memchr::memchr(0, &head[..head.len().min(64)]) {
        let problem = Remedy::Encoding.helps("there is a NUL byte, so this is not UTF-8 text");
        return Err(Fault::new(offset, problem));
    }
    match format {
        Format::Csv => csv::sniff(head, is_whole, options),
        Format::Json => {
            json::sniff(head, is_whole, matches!(extension, Some("jsonl" | "ndjson")), options)
        }
    }
}

/// The text up to the first byte that is not UTF-8, and the fault there.
pub(super) fn valid_prefix(bytes: &[u8], is_last: bool) -> (&str, Option<Fault>) {
    match simdutf8::compat::from_utf8(bytes) {
        Ok(text) => (text, None),
        Err(error) => {
            let offset = error.valid_up_to();
            let problem = Remedy::Encoding.helps("the text is not valid in its encoding");
            let fault =
                (is_last || error.error_len().is_some()).then(|| Fault::new(offset, problem));
            (str::from_utf8(&bytes[..offset]).unwrap_or_default(), fault)
        }
    }
}

impl Syntax {
    /// Finds the rows of a text that starts at a record.
    pub fn index(&self, text: &str, width: usize, is_last: bool, index: &mut Index) -> Extent {
        match self {
            Self::Csv(dialect) => csv::index(text, dialect, width, is_last, index),
            Self::Json(shape) => json::index(text, shape, is_last, index),
        }
    }

    /// An offset near the end of `bytes` at which a record probably starts. It is only a guess.
    pub fn likely_record_start(&self, bytes: &[u8], width: usize) -> Option<usize> {
        match self {
            Self::Csv(dialect) => csv::likely_record_start(bytes, dialect, width),
            Self::Json(shape) => json::likely_record_start(bytes, shape),
        }
    }

    pub fn unquote<'a>(&self, raw: &'a str) -> Option<Cow<'a, str>> {
        match self {
            Self::Csv(dialect) => dialect.unquote(raw),
            Self::Json(_) if raw == "NaN" => None,
            Self::Json(_) => Some(json::unquote(raw)),
        }
    }
}
