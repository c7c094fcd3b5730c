//! Lines among a table's rows, or below them, that plainly are not rows.

use super::kinds::Kind;
use crate::Problem;
use std::borrow::Cow;

/// Why a line is skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::read) enum Stray {
    Header,
    Rule,
    Notice,
    Totals,
}

impl Stray {
    /// The note for `count` such lines, of which `line` is the first.
    pub fn note(self, line: u64, count: u64) -> Problem {
        let what = match self {
            Self::Header => "a repeat of the header",
            Self::Rule => "a rule of dashes",
            Self::Notice => "a notice below the table",
            Self::Totals => "a row of totals",
        };
        let more =
            if count > 1 { format!(", and {} more like it", count - 1) } else { String::new() };
        format!("line {line} was skipped as {what}{more}").into()
    }
}

/// How a rule or a repeat of the header can start, each as a mask and its bits. They spare a clean
/// file any closer look at its rows.
#[derive(Clone, Copy, Debug)]
pub(in crate::read) struct Openings([(u64, u64); 4]);

impl Openings {
    /// `-` and `=` differ in one bit.
    const RULE: (u64, u64) = (0xEFEF, 0x2D2D);

    pub(super) fn new(first_name: Option<&Cow<'_, str>>, delimiter: u8) -> Self {
        let Some(name) = first_name else { return Self([Self::RULE; 4]) };
        let in_any_case = |text: String| {
            let mask = word(&[!0x20; 8][..text.len().min(8)]);
            (mask, word(text.as_bytes()) & mask)
        };
        let delimiter = char::from(delimiter);
        Self([
            Self::RULE,
            in_any_case(format!("{name}{delimiter}")),
            in_any_case(format!("\"{}\"{delimiter}", name.replace('"', "\"\""))),
            in_any_case("\u{FEFF}".into()),
        ])
    }

    #[inline(always)]
    pub(super) fn start(&self, text: &[u8]) -> bool {
        let word = word(text);
        self.0.iter().fold(false, |is_met, &(mask, bits)| is_met | (word & mask == bits))
    }
}

/// The first eight bytes.
#[inline(always)]
fn word(text: &[u8]) -> u64 {
    match text.first_chunk() {
        Some(&bytes) => u64::from_le_bytes(bytes),
        None => text.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Whether a line, less its delimiters, is a rule such as `-----+---`.
pub(super) fn is_rule(text: &str) -> bool {
    text.bytes().all(|byte| b"-=+ ".contains(&byte))
        && (text.contains("---") || text.contains("==="))
}

/// Whether these cells are the header's again, as where files have been joined.
pub(super) fn repeats(header: &[String], cells: &[Cow<'_, str>]) -> bool {
    let is_same = |(name, cell): (&String, &Cow<'_, str>)| {
        // After a BOM, quotes are read as text.
        let cell = cell.strip_prefix('\u{FEFF}').map_or(&**cell, |rest| rest.trim_matches('"'));
        cell.trim().eq_ignore_ascii_case(name)
    };
    header.len() == cells.len() && header.iter().zip(cells).all(is_same)
}

/// How plain it is that one of a file's last lines is not a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Notice {
    /// It is one if a blank line parts it from the table.
    IfApart,
    Anywhere,
}

impl Notice {
    /// `fits` says that the line has the table's width, and `opens_with_value` that rows start with
    /// a number or a date.
    pub fn of(cells: &[Cow<'_, str>], fits: bool, opens_with_value: bool) -> Option<Self> {
        let used = cells.iter().rposition(|cell| !cell.trim().is_empty())? + 1;
        let (first, rest) = (cells[0].trim(), &cells[1..used]);
        if Kind::of(first) != Kind::Text {
            return None;
        }
        let is_comment = first == "#" || first.starts_with("# ") || first.starts_with("##");
        let text = cells[..used].join(",").to_lowercase();
        // A sentence that is not in quotes is split at its commas.
        let is_one_text = rest.iter().all(|cell| cell.starts_with(' '));
        let is_count = used <= 2 && is_row_count(&text);
        let is_pair = used == 2 && first.ends_with(':');
        let is_prose = is_one_text && is_prose(&text);
        if fits {
            let is_plain = (used == 1 && is_count && (cells.len() > 1 || opens_with_value))
                || (opens_with_value && (is_comment || is_pair || is_prose))
                || (used == 1 && cells.len() > 1 && text.starts_with("source: "));
            return is_plain.then_some(Self::IfApart);
        }
        if is_comment || (is_count && used == 1) {
            return Some(Self::Anywhere);
        }
        let is_misplaced = opens_with_value && is_one_text && first.contains(' ');
        (is_count || is_pair || is_prose || is_misplaced).then_some(Self::IfApart)
    }
}

/// As in `(12 rows affected)` or `Total records: 12`.
fn is_row_count(text: &str) -> bool {
    const NOUNS: [&str; 8] =
        ["row", "rows", "record", "records", "lines", "entries", "count", "results"];
    const OTHERS: [&str; 11] = [
        "s", "total", "number", "of", "in", "set", "affected", "selected", "returned", "exported",
        "found",
    ];
    let words = || text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    words().all(|word| is_number(word) || NOUNS.contains(&word) || OTHERS.contains(&word))
        && words().any(is_number)
        && words().any(|word| NOUNS.contains(&word))
        && !text.starts_with("row ")
        && !text.starts_with("record ")
}

/// Whether it reads as a sentence or a caption, and not as a name.
fn is_prose(text: &str) -> bool {
    const OPENINGS: [&str; 9] = [
        "generated ",
        "downloaded ",
        "exported ",
        "printed ",
        "copyright ",
        "©",
        "end of ",
        "***",
        "data as of ",
    ];
    let words = text.split_whitespace().take(7).count();
    words > 6
        || (words > 3 && text.ends_with(['.', '!']))
        || text.contains(": ")
        || OPENINGS.iter().any(|opening| text.starts_with(opening))
}
