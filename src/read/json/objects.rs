//! Finds the members of each object, and checks their syntax.
//!
//! Objects that repeat their keys are read quickest.

use super::{
    Shape,
    syntax::{Cursor, Stop, UNFINISHED},
    wrapper::after_array,
};
use crate::read::{
    DEEPEST_JSON, MOST_COLUMNS,
    error::Fault,
    layout::Extent,
    name_key,
    table::{Index, Member, count_lines},
};
use std::collections::HashMap;

struct Reader<'a> {
    cursor: Cursor<'a>,
    shape: &'a Shape,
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
    // Where Parquet gives only arrays, each row is `{}` and a line end.
    if let Some(arrays) = index.arrays.as_ref().filter(|it| 3 * it.num_rows() == text.len()) {
        let rows = arrays.num_rows() as u32;
        index.rows.resize(rows as usize, 0);
        index.objects.extend((0..rows).map(|row| 3 * row..3 * row + 2));
        add_keys_of_arrays(index);
        return Extent { end: text.len(), lines: rows.into(), fault: None };
    }
    let (columns, leads, last_rows) = Default::default();
    let mut reader = Reader { cursor: Cursor::new(text), shape, index, columns, leads, last_rows };
    let (end, fault) = loop {
        reader.cursor.skip_space();
        let (start, members, keys) =
            (reader.cursor.at, reader.index.members.len(), reader.index.keys.len());
        let stop = match reader.record(is_last) {
            Ok(true) => continue,
            Ok(false) => break (text.len(), None),
            Err(stop) => stop,
        };
        reader.index.members.truncate(members);
        reader.index.keys.truncate(keys);
        break match stop {
            Stop::Fault(fault) => (start, Some(fault)),
            Stop::CutOff if is_last => (start, Some(Fault::new(start, UNFINISHED))),
            // Half of a CR LF must stay with the other.
            Stop::CutOff => {
                (start - usize::from(start == text.len() && text.ends_with('\r')), None)
            }
        };
    };
    add_keys_of_arrays(index);
    Extent { end, lines: count_lines(&text.as_bytes()[..end]), fault }
}

fn add_keys_of_arrays(index: &mut Index) {
    let arrays = index.arrays.iter().flat_map(|it| it.schema_ref().fields().iter());
    index.keys.extend(arrays.map(|field| field.name().trim().to_owned()));
}

impl<'a> Reader<'a> {
    /// Reads an object and what separates it from the next. Gives `false` at the end of the file.
    #[inline]
    fn record(&mut self, is_last: bool) -> Result<bool, Stop> {
        let (start, is_array) = (self.cursor.at, self.shape.is_array);
        match self.cursor.peek() {
            Err(_) if is_last && !is_array => return Ok(false),
            Ok(b']') if is_array => return after_array(&mut self.cursor, self.shape, is_last),
            Ok(b'{') => {}
            next => {
                return Err(next.map(|_| {
                    self.cursor.fault("expected a JSON object, which starts with `{`")
                })?);
            }
        }
        let first_member = self.index.members.len() as u32;
        if self.shape.flattens {
            self.flat_members("", 1)?
        } else {
            self.members()?
        }
        let end = self.cursor.at;
        match is_array.then(|| self.cursor.peek()).transpose()? {
            // The last record of an array waits for what follows, so that one chunk sees both.
            Some(b']')
                if !is_last
                    && matches!(
                        after_array(&mut { self.cursor }, self.shape, false),
                        Err(Stop::CutOff)
                    ) =>
            {
                return Err(Stop::CutOff);
            }
            Some(b']') | None => {}
            Some(_) => self.cursor.expect(b',', "expected `,` or `]` after an object")?,
        }
        self.index.rows.push(first_member);
        self.index.objects.push(start as u32..end as u32);
        Ok(true)
    }

    #[inline(always)]
    fn members(&mut self) -> Result<(), Stop> {
        for place in 0.. {
            let column = match self.leads.get(place).copied() {
                Some((lead, column)) if self.cursor.bytes[self.cursor.at..].starts_with(lead) => {
                    self.cursor.at += lead.len();
                    column
                }
                _ if place > 0 && self.cursor.peek()? == b'}' => break,
                _ => match self.lead(place)? {
                    Some(column) => column,
                    None => break,
                },
            };
            self.member(column)?;
        }
        self.cursor.at += 1;
        Ok(())
    }

    /// Reads up to a value, from the brace or the comma before its key. An empty object has none.
    fn lead(&mut self, place: usize) -> Result<Option<u32>, Stop> {
        let start = self.cursor.at;
        self.cursor
            .expect(if place == 0 { b'{' } else { b',' }, "expected `,` or `}` after a value")?;
        if place == 0 && self.cursor.peek()? == b'}' {
            return Ok(None);
        }
        let key = self.cursor.key()?;
        let column = self.column(&key)?;
        let lead = (&self.cursor.bytes[start..self.cursor.at], column);
        match self.leads.get_mut(place) {
            Some(known) => *known = lead,
            None => self.leads.push(lead),
        }
        Ok(Some(column))
    }

    fn column(&mut self, key: &str) -> Result<u32, Stop> {
        let (name, next) =
            (self.shape.renamed.get(key).map_or(key, String::as_str), self.index.keys.len() as u32);
        let column = *self.columns.entry(name_key(name)).or_insert(next);
        if column == next {
            if self.index.keys.len() == MOST_COLUMNS {
                return Err(self
                    .cursor
                    .fault(format!("there are more than {MOST_COLUMNS} different keys")));
            }
            self.index.keys.push(name.trim().to_owned());
            self.last_rows.push(usize::MAX);
        }
        Ok(column)
    }

    /// Reads a value of the object in hand.
    #[inline(always)]
    fn member(&mut self, column: u32) -> Result<(), Stop> {
        let row = self.index.rows.len();
        if std::mem::replace(&mut self.last_rows[column as usize], row) == row {
            let key = &self.index.keys[column as usize];
            let cause = if self.shape.flattens { ", once it is flattened" } else { "" };
            return Err(self
                .cursor
                .fault(format!("the key {key:?} appears twice in one object{cause}")));
        }
        let (first, start) = (self.cursor.peek()?, self.cursor.at);
        self.cursor.value(first)?;
        let end = if first == b'n' { start } else { self.cursor.at };
        Ok(self.index.members.push(Member { column, start: start as u32, end: end as u32 }))
    }

    /// As [`members`](Self::members), with those of nested objects in their place.
    fn flat_members(&mut self, prefix: &str, depth: usize) -> Result<(), Stop> {
        if depth > DEEPEST_JSON {
            return Err(self.cursor.fault(format!("JSON is nested more than {DEEPEST_JSON} deep")));
        }
        let mut outer = self.cursor;
        outer.each_member(|cursor, key| {
            self.cursor = *cursor;
            match self.cursor.peek()? {
                b'{' => self.flat_members(&format!("{prefix}{key}_"), depth + 1)?,
                _ => {
                    self.column(&format!("{prefix}{key}")).and_then(|column| self.member(column))?
                }
            }
            Ok(*cursor = self.cursor)
        })?;
        Ok(self.cursor = outer)
    }
}
