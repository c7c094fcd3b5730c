//! Finds the members of each object, and checks their syntax.
//!
//! Flat objects that repeat their keys are read here. Escapes and nested values go to serde_json.

use super::{Shape, unquote};
use crate::read::{
    DEEPEST_JSON, MOST_COLUMNS,
    error::Fault,
    layout::Extent,
    name_key,
    table::{Index, Member, count_lines},
};
use serde::de::{DeserializeOwned, IgnoredAny};
use std::collections::HashMap;

enum Stop {
    /// The text ends inside the record.
    CutOff,
    Fault(Fault),
}

struct Reader<'a> {
    text: &'a str,
    bytes: &'a [u8],
    at: usize,
    index: &'a mut Index,
    columns: HashMap<String, u32>,
    /// What came before each value of the last object, from the end of the value before, and the
    /// value's column. The next object is likely to have the same.
    leads: Vec<(&'a [u8], u32)>,
    /// The last row that had each column.
    last_rows: Vec<usize>,
}

pub(in crate::read) fn index(
    text: &str,
    shape: &Shape,
    is_last: bool,
    index: &mut Index,
) -> Extent {
    index.rows.clear();
    index.members.clear();
    index.objects.clear();
    index.keys.clear();
    index.ragged.clear();
    let (columns, leads, last_rows) = Default::default();
    let mut reader =
        Reader { text, bytes: text.as_bytes(), at: 0, index, columns, leads, last_rows };
    let (end, fault) = loop {
        reader.skip_space();
        let (start, members, keys) =
            (reader.at, reader.index.members.len(), reader.index.keys.len());
        let stop = match reader.record(shape, is_last) {
            Ok(true) => continue,
            Ok(false) => break (text.len(), None),
            Err(stop) => stop,
        };
        reader.index.members.truncate(members);
        reader.index.keys.truncate(keys);
        break match stop {
            Stop::Fault(fault) => (start, Some(fault)),
            Stop::CutOff if is_last => {
                (start, Some(Fault::new(start, "the file ends before its JSON does")))
            }
            // Half of a CR LF must stay with the other.
            Stop::CutOff => {
                (start - usize::from(start == text.len() && text.ends_with('\r')), None)
            }
        };
    };
    Extent { end, lines: count_lines(&text.as_bytes()[..end]), fault }
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn skip_space(&mut self) {
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.bytes.get(self.at) {
            self.at += 1;
        }
    }

    #[inline(always)]
    fn peek(&mut self) -> Result<u8, Stop> {
        self.skip_space();
        self.bytes.get(self.at).copied().ok_or(Stop::CutOff)
    }

    #[cold]
    fn fault(&self, problem: impl Into<String>) -> Stop {
        Stop::Fault(Fault::new(self.at, problem))
    }

    fn expect(&mut self, sign: u8, problem: &str) -> Result<(), Stop> {
        if self.peek()? != sign {
            return Err(self.fault(problem));
        }
        self.at += 1;
        Ok(())
    }

    /// Reads an object and what separates it from the next. Gives `false` at the end of the file.
    #[inline]
    fn record(&mut self, shape: &Shape, is_last: bool) -> Result<bool, Stop> {
        let start = self.at;
        match self.peek() {
            Err(_) if is_last && !shape.is_array => return Ok(false),
            Ok(b']') if shape.is_array => return self.end_of_array(is_last).map(|()| false),
            Ok(b'{') => {}
            next => {
                return Err(
                    next.map(|_| self.fault("expected a JSON object, which starts with `{`"))?
                );
            }
        }
        let first_member = self.index.members.len() as u32;
        self.members()?;
        let end = self.at;
        // The last record of an array waits for the end of the file, so that the chunk which
        // sees that end also sees the bracket.
        match shape.is_array.then(|| self.peek()).transpose()? {
            Some(b']') if !is_last => return self.end_of_array(is_last).map(|()| false),
            Some(b']') | None => {}
            Some(_) => self.expect(b',', "expected `,` or `]` after an object")?,
        }
        self.index.rows.push(first_member);
        self.index.objects.push(start as u32..end as u32);
        Ok(true)
    }

    fn end_of_array(&mut self, is_last: bool) -> Result<(), Stop> {
        self.at += 1;
        match self.peek() {
            Ok(_) => Err(self.fault("there is more after the end of the array")),
            Err(_) if is_last => Ok(()),
            Err(cut_off) => Err(cut_off),
        }
    }

    #[inline(always)]
    fn members(&mut self) -> Result<(), Stop> {
        let row = self.index.rows.len();
        for place in 0.. {
            let column = match self.leads.get(place).copied() {
                Some((lead, column)) if self.bytes[self.at..].starts_with(lead) => {
                    self.at += lead.len();
                    column
                }
                _ if place > 0 && self.peek()? == b'}' => break,
                _ => match self.lead(place)? {
                    Some(column) => column,
                    None => break,
                },
            };
            if std::mem::replace(&mut self.last_rows[column as usize], row) == row {
                return Err(self.fault(format!(
                    "the key {:?} appears twice in one object",
                    self.index.keys[column as usize]
                )));
            }
            let (first, start) = (self.peek()?, self.at);
            self.value(first)?;
            let end = if first == b'n' { start } else { self.at };
            self.index.members.push(Member { column, start: start as u32, end: end as u32 });
        }
        self.at += 1;
        Ok(())
    }

    /// Reads up to a value, from the brace or the comma before its key. An empty object has none.
    fn lead(&mut self, place: usize) -> Result<Option<u32>, Stop> {
        let start = self.at;
        self.expect(if place == 0 { b'{' } else { b',' }, "expected `,` or `}` after a value")?;
        match self.peek()? {
            b'}' if place == 0 => return Ok(None),
            b'"' => {}
            _ => return Err(self.fault("expected a key in double quotes")),
        }
        let key_start = self.at;
        self.string()?;
        let key = unquote(&self.text[key_start..self.at]);
        self.expect(b':', "expected `:` after a key")?;

        let next = self.index.keys.len() as u32;
        let column = *self.columns.entry(name_key(&key)).or_insert(next);
        if column == next {
            if self.index.keys.len() == MOST_COLUMNS {
                return Err(
                    self.fault(format!("there are more than {MOST_COLUMNS} different keys"))
                );
            }
            self.index.keys.push(key.trim().to_owned());
            self.last_rows.push(usize::MAX);
        }
        let lead = (&self.bytes[start..self.at], column);
        match self.leads.get_mut(place) {
            Some(known) => *known = lead,
            None => self.leads.push(lead),
        }
        Ok(Some(column))
    }

    #[inline(always)]
    fn value(&mut self, first: u8) -> Result<(), Stop> {
        match first {
            b'"' => self.string(),
            b'-' | b'0'..=b'9' => self.number(),
            b'{' | b'[' => self.nested(),
            _ => self.word(),
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(), Stop> {
        let rest = &self.bytes[self.at + 1..];
        let length = rest
            .iter()
            .position(|&byte| byte == b'"' || byte == b'\\' || byte < b' ')
            .ok_or(Stop::CutOff)?;
        if rest[length] != b'"' {
            return self.by_serde::<String>();
        }
        self.at += length + 2;
        Ok(())
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<usize, Stop> {
        let count = self.bytes[self.at..]
            .iter()
            .position(|byte| !byte.is_ascii_digit())
            .ok_or(Stop::CutOff)?;
        self.at += count;
        if count == 0 { Err(self.fault("expected a digit")) } else { Ok(count) }
    }

    #[inline(always)]
    fn number(&mut self) -> Result<(), Stop> {
        self.at += usize::from(self.bytes[self.at] == b'-');
        let start = self.at;
        if self.digits()? > 1 && self.bytes[start] == b'0' {
            return Err(self.fault("a JSON number cannot start with 0: put a code in quotes"));
        }
        if self.bytes[self.at] == b'.' {
            self.at += 1;
            self.digits()?;
        }
        if self.bytes[self.at] | 0x20 == b'e' {
            self.at += 1 + usize::from(matches!(self.bytes.get(self.at + 1), Some(b'+' | b'-')));
            self.digits()?;
        }
        Ok(())
    }

    fn word(&mut self) -> Result<(), Stop> {
        let (rest, words) = (&self.text[self.at..], ["null", "true", "false"]);
        match words.iter().find(|word| rest.starts_with(**word)) {
            Some(word) => Ok(self.at += word.len()),
            None if words.iter().any(|word| word.starts_with(rest)) => Err(Stop::CutOff),
            None => Err(self.fault("expected a JSON value: text needs double quotes, and NaN and Infinity are not JSON")),
        }
    }

    fn nested(&mut self) -> Result<(), Stop> {
        let start = self.at;
        self.by_serde::<IgnoredAny>()?;
        let value = &self.bytes[start..self.at];
        // The object that holds the value is the first level.
        if value.len() >= 2 * DEEPEST_JSON && depth(value) >= DEEPEST_JSON {
            self.at = start;
            return Err(self.fault(format!("JSON is nested more than {DEEPEST_JSON} deep")));
        }
        Ok(())
    }

    fn by_serde<T: DeserializeOwned>(&mut self) -> Result<(), Stop> {
        let mut values = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter::<T>();
        match values.next() {
            Some(Ok(_)) => Ok(self.at += values.byte_offset()),
            // An error on the last byte may only be a number that is cut off.
            Some(Err(error)) if !error.is_eof() && !self.is_at_the_end(&error) => {
                let message = error.to_string();
                Err(self.fault(format!(
                    "in the value that starts here: {}",
                    message.split(" at line ").next().unwrap_or(&message)
                )))
            }
            _ => Err(Stop::CutOff),
        }
    }

    fn is_at_the_end(&self, error: &serde_json::Error) -> bool {
        let mut lines = self.text[self.at..].split('\n').skip(error.line().saturating_sub(1));
        lines.next().is_some_and(|line| error.column() >= line.len()) && lines.next().is_none()
    }
}

/// How deep valid JSON is nested.
fn depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string, mut bytes) = (0, 0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', _) => _ = bytes.next(),
            (b'"', _) => in_string = !in_string,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
