//! JSON: objects on lines, one after another, or in one array.

mod objects;
mod syntax;
mod wrapper;

pub(super) use objects::index;
#[cfg(feature = "sync")]
pub(crate) use wrapper::steps_of;

use self::{
    syntax::{Cursor, Stop},
    wrapper::Wrapper,
};
use super::{
    FileInfo, ReadOptions,
    error::Fault,
    layout::{Sniffed, Syntax, valid_prefix},
    name_key,
};
use crate::Remedy;
use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap},
};

/// How many opening braces, back from the end of a chunk, are tried as the place to cut it.
const CUTS_TO_TRY: usize = 2000;

/// How many of the first objects are searched for keys that differ only in letter case.
const OBJECTS_TO_SAMPLE: usize = 20;

#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    is_array: bool,
    wrapper: Option<Wrapper>,
    /// How the first record begins, up to the end of its first key. Nested objects rarely do.
    opening: Vec<u8>,
    /// New names for keys that would otherwise be one column.
    renamed: BTreeMap<String, String>,
    flattens: bool,
}

impl Shape {
    /// Objects, one after another.
    pub fn of_lines(options: &ReadOptions) -> Self {
        Self { flattens: options.flatten, ..Self::default() }
    }
}

/// `is_lines` says that the file's name promises an object on each line.
pub(super) fn sniff(
    head: &[u8],
    is_whole: bool,
    is_lines: bool,
    options: &ReadOptions,
) -> Result<Sniffed, Fault> {
    let (text, invalid) = valid_prefix(head, is_whole);
    let is_all = is_whole || invalid.is_some();
    let (mut cursor, mut notes) = (Cursor::new(text), Vec::new());
    let wrapper = match &options.records {
        Some(pointer) => Wrapper::named(pointer),
        None if is_lines => None,
        None => Wrapper::guess(cursor).map_err(|problem| Fault::new(0, problem))?,
    };
    let is_array = match (cursor.peek(), &wrapper) {
        (Err(_), _) if !is_all => return Ok(Sniffed::NeedsMore),
        (Err(_), _) => false,
        (Ok(_), Some(wrapper)) => match wrapper.enter(&mut cursor) {
            Ok(()) => true,
            Err(Stop::Fault(fault)) => return Err(fault),
            Err(Stop::CutOff) if is_all => {
                return Err(invalid.unwrap_or(Fault::new(0, syntax::UNFINISHED)));
            }
            Err(Stop::CutOff) => return Ok(Sniffed::NeedsMore),
        },
        (Ok(_), None) => cursor.eat(b'['),
    };
    if let Some(key) = wrapper.as_ref().and_then(Wrapper::guessed_key) {
        notes.push(Remedy::WholeObjects.helps(format!("the rows are the objects in its {key:?}")));
    }
    let start = if is_array { cursor.at } else { 0 };
    let first = head[start..].trim_ascii_start();
    let key_end = memchr::memchr_iter(b'"', first).nth(1).map_or(0, |quote| quote + 1);
    let renamed = names_for_twins(cursor);
    notes.extend(renamed.iter().take(5).map(|(key, name)| {
        format!("the key {key:?} is called {name:?}, since another differs only in letter case")
            .into()
    }));
    let opening = first[..key_end.min(64)].to_vec();
    let shape = Shape { is_array, wrapper, opening, renamed, ..Shape::of_lines(options) };
    Ok(Sniffed::Found(Box::new(FileInfo { notes, ..FileInfo::new(Syntax::Json(shape)) }), start))
}

/// Where one of the first objects has keys that differ only in letter case, all but one get a number.
fn names_for_twins(mut cursor: Cursor<'_>) -> BTreeMap<String, String> {
    let (mut twins, mut all) = (HashMap::<_, BTreeSet<String>>::new(), BTreeSet::new());
    for _ in 0..OBJECTS_TO_SAMPLE {
        let mut seen = HashMap::new();
        let read = cursor.each_member(|cursor, key| {
            let first: &String = seen.entry(name_key(key)).or_insert_with(|| key.to_owned());
            if first != key {
                twins.entry(name_key(key)).or_default().extend([first.clone(), key.to_owned()]);
            }
            cursor.skip_value()
        });
        all.extend(seen.into_keys());
        if read.is_err() {
            break;
        }
        cursor.eat(b',');
    }
    rename_twins(twins.into_values(), &all)
}

/// The one in lower case keeps its name, so that files agree whatever their keys' order.
fn rename_twins(
    twins: impl Iterator<Item = BTreeSet<String>>,
    taken: &BTreeSet<String>,
) -> BTreeMap<String, String> {
    let mut renamed = BTreeMap::new();
    for spellings in twins {
        let mut numbers = 2..;
        for key in spellings.into_iter().rev().skip(1) {
            let mut names = numbers.by_ref().map(|number| format!("{}_{number}", key.trim()));
            renamed.extend(
                names.find(|name| !taken.contains(&name_key(name))).map(|name| (key.clone(), name)),
            );
        }
    }
    renamed
}

pub(super) fn starts_like_json(head: &[u8]) -> bool {
    let mut signs = head.iter().copied().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (signs.next(), signs.next()),
        (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']'))
    )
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
