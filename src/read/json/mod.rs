//! JSON: objects on lines, one after another, or in one array.

mod objects;

pub(super) use objects::index;

use super::{
    FileInfo,
    layout::{Sniffed, Syntax},
};
use std::borrow::Cow;

/// How many opening braces, back from the end of a chunk, are tried as the place to cut it.
const CUTS_TO_TRY: usize = 2000;

#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    is_array: bool,
    /// How the first record begins, up to the end of its first key. Nested objects rarely do.
    opening: Vec<u8>,
}

pub(super) fn starts_like_json(head: &[u8]) -> bool {
    let mut signs = head.iter().copied().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (signs.next(), signs.next()),
        (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']'))
    )
}

pub(super) fn sniff(head: &[u8], is_whole: bool) -> Sniffed {
    let content = head.trim_ascii_start();
    if content.is_empty() && !is_whole {
        return Sniffed::NeedsMore;
    }
    let is_array = content.starts_with(b"[");
    let first = content[usize::from(is_array)..].trim_ascii_start();
    let key_end = memchr::memchr_iter(b'"', first).nth(1).map_or(0, |quote| quote + 1);
    let shape = Shape { is_array, opening: first[..key_end.min(64)].to_vec() };
    let start = if is_array { head.len() - content.len() + 1 } else { 0 };
    Sniffed::Found(Box::new(FileInfo::new(Syntax::Json(shape))), start)
}

/// An opening brace that follows a closing one, and for choice begins as the first record did.
pub(super) fn likely_record_start(bytes: &[u8], shape: &Shape) -> Option<usize> {
    let follows_a_record = |&brace: &usize| {
        let before = bytes[..brace].trim_ascii_end();
        let before = if shape.is_array {
            before.strip_suffix(b",").unwrap_or_default().trim_ascii_end()
        } else {
            before
        };
        before.ends_with(b"}")
    };
    let starts = || memchr::memrchr_iter(b'{', bytes).take(CUTS_TO_TRY).filter(follows_a_record);
    starts()
        .find(|&brace| !shape.is_array || bytes[brace..].starts_with(&shape.opening))
        .or_else(|| starts().next())
}

/// The value of a string that has been checked.
pub(super) fn unquote(raw: &str) -> Cow<'_, str> {
    match raw.contains('\\') {
        true => Cow::Owned(serde_json::from_str(raw).unwrap_or_default()),
        false => Cow::Borrowed(&raw[1..raw.len() - 1]),
    }
}
