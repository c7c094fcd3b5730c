//! Checks JSON's values, one at a time. Escapes and nested values go to serde_json.

use super::unquote;
use crate::{
    Problem,
    read::{DEEPEST_JSON, error::Fault},
};
use serde::de::{DeserializeOwned, IgnoredAny};
use std::borrow::Cow;

pub(super) const UNFINISHED: &str = "the file ends before its JSON does";

pub(super) enum Stop {
    /// The text ends inside the record.
    CutOff,
    Fault(Fault),
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    pub bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, bytes: text.as_bytes(), at: 0 }
    }

    #[inline(always)]
    pub fn skip_space(&mut self) {
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.bytes.get(self.at) {
            self.at += 1;
        }
    }

    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8, Stop> {
        self.skip_space();
        self.bytes.get(self.at).copied().ok_or(Stop::CutOff)
    }

    #[cold]
    pub fn fault(&self, problem: impl Into<Problem>) -> Stop {
        Stop::Fault(Fault::new(self.at, problem))
    }

    pub fn expect(&mut self, sign: u8, problem: &str) -> Result<(), Stop> {
        if self.peek()? != sign {
            return Err(self.fault(problem));
        }
        self.at += 1;
        Ok(())
    }

    /// Passes over a sign, if it comes next.
    pub fn eat(&mut self, sign: u8) -> bool {
        let is_next = matches!(self.peek(), Ok(next) if next == sign);
        self.at += usize::from(is_next);
        is_next
    }

    /// Reads a key and its colon.
    pub fn key(&mut self) -> Result<Cow<'a, str>, Stop> {
        if self.peek()? != b'"' {
            return Err(self.fault("expected a key in double quotes"));
        }
        let start = self.at;
        self.string()?;
        let key = unquote(&self.text[start..self.at]);
        self.expect(b':', "expected `:` after a key").map(|()| key)
    }

    /// Reads an object. `visit` gets each key, and must read its value.
    pub fn each_member(
        &mut self,
        mut visit: impl FnMut(&mut Self, &str) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.expect(b'{', "expected a JSON object, which starts with `{`")?;
        let mut has_more = self.peek()? != b'}';
        while has_more {
            let key = self.key()?;
            visit(self, &key)?;
            has_more = self.eat(b',');
        }
        self.expect(b'}', "expected `,` or `}` after a value")
    }

    pub fn skip_value(&mut self) -> Result<(), Stop> {
        let first = self.peek()?;
        self.value(first)
    }

    #[inline(always)]
    pub fn value(&mut self, first: u8) -> Result<(), Stop> {
        match first {
            b'"' => self.string(),
            b'-' if self.bytes.get(self.at + 1) == Some(&b'I') => self.word(),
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
        // The last three are not JSON, but Python writes them.
        let (rest, words) =
            (&self.text[self.at..], ["null", "true", "false", "NaN", "Infinity", "-Infinity"]);
        match words.iter().find(|word| rest.starts_with(**word)) {
            Some(word) => Ok(self.at += word.len()),
            None if words.iter().any(|word| word.starts_with(rest)) => Err(Stop::CutOff),
            None => Err(self.fault("expected a JSON value: text needs double quotes")),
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
