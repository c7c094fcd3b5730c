//! CSV: finding a file's dialect and header, and the rows of its chunks.

mod above;
mod body;
mod header;
mod kinds;
mod rows;
mod sample;
mod strays;
mod tokenizer;
mod totals;

pub(super) use body::{Body, Edges, Setting, settle};
pub(super) use header::sniff;
pub(super) use rows::{index, likely_record_start};
pub(super) use strays::Stray;

use super::ReadOptions;
use crate::{Problem, Remedy};
use std::borrow::Cow;
use strays::Openings;

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub escape: Option<u8>,
    /// Whether spaces follow each delimiter, and are not part of the field.
    pub is_padded: bool,
    /// Whether a quote can open a field.
    pub has_quotes: bool,
    /// Whether text is always in quotes, and numbers never are.
    pub is_typed: bool,
    openings: Openings,
}

impl Dialect {
    fn new(delimiter: u8, is_padded: bool, options: &ReadOptions) -> Self {
        let openings = Openings::new(None, delimiter);
        Self {
            delimiter,
            escape: options.escape,
            is_padded,
            has_quotes: !options.no_quotes,
            is_typed: false,
            openings,
        }
    }

    /// Many programs write tab-separated files with no thought of quotes.
    fn quote_problem(&self, mut problem: Problem) -> Problem {
        problem.remedies.extend((self.delimiter == b'\t').then_some(Remedy::NoQuotes));
        problem
    }

    pub fn marks_as_text(&self, raw: &[u8]) -> bool {
        match raw {
            [b'"', ..] if self.is_typed => true,
            _ => str::from_utf8(raw).is_ok_and(|raw| self.in_formula(raw).is_some()),
        }
    }

    /// The text of `="007"`, by which a code is kept from Excel's parser.
    #[inline]
    fn in_formula<'a>(&self, raw: &'a str) -> Option<&'a str> {
        let inside =
            raw.strip_circumfix("=\"", '"').or_else(|| raw.strip_circumfix("\"=\"\"", "\"\"\""))?;
        (self.has_quotes && !self.is_typed && !inside.contains('"')).then_some(inside)
    }

    /// The value of a field that the tokenizer has accepted.
    pub fn unquote<'a>(&self, raw: &'a str) -> Option<Cow<'a, str>> {
        if let Some(text) = self.in_formula(raw) {
            return Some(Cow::Borrowed(text));
        }
        let raw = if self.is_padded { raw.trim_start_matches(' ') } else { raw };
        let opened = raw.strip_prefix('"').filter(|_| self.has_quotes);
        let Some(inner) = opened.and_then(|rest| rest.trim_end_matches(' ').strip_suffix('"'))
        else {
            return (!raw.is_empty()).then_some(Cow::Borrowed(raw));
        };
        let escape = self.escape.unwrap_or(b'"');
        let (mut value, mut copied) = (String::new(), 0);
        for at in memchr::memchr2_iter(b'"', escape, inner.as_bytes()) {
            // The character that was escaped stands for itself.
            let was_escaped = at == copied && copied > 0;
            if !was_escaped
                && inner.as_bytes().get(at + 1).is_some_and(|&next| next == b'"' || next == escape)
            {
                value.push_str(&inner[copied..at]);
                copied = at + 1;
            }
        }
        Some(if copied == 0 { Cow::Borrowed(inner) } else { Cow::Owned(value + &inner[copied..]) })
    }
}
