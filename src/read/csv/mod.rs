//! CSV: finding a file's dialect and header, and the rows of its chunks.

mod header;
mod rows;
mod tokenizer;

pub(super) use header::sniff;
pub(super) use rows::{index, likely_record_start};

use std::borrow::Cow;

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub escape: Option<u8>,
    /// Whether spaces follow each delimiter, and are not part of the field.
    pub is_padded: bool,
}

impl Dialect {
    /// The value of a field that the tokenizer has accepted.
    pub fn unquote<'a>(&self, raw: &'a str) -> Option<Cow<'a, str>> {
        let raw = if self.is_padded { raw.trim_start_matches(' ') } else { raw };
        let Some(inner) =
            raw.strip_prefix('"').and_then(|rest| rest.trim_end_matches(' ').strip_suffix('"'))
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
