//! Groups separators into rows, and checks each row's number of fields.

use super::{
    Dialect,
    tokenizer::{MOST_FIELDS, Tokens, tokenize, too_many_fields},
};
use crate::read::{
    Ragged,
    error::Fault,
    layout::Extent,
    table::{Index, count_lines},
};
use std::ops::Range;

/// How many line starts, back from the end of a chunk, are tried as the place to cut it.
const CUTS_TO_TRY: usize = 24;

/// The whole lines of a text, as fields.
pub(super) struct Fields<'a> {
    text: &'a [u8],
    dialect: &'a Dialect,
    /// The offset before each field, and then the one after the last.
    separators: &'a [u32],
    line_end_bytes: usize,
    pub extent: Extent,
}

impl<'a> Fields<'a> {
    pub fn of(
        text: &'a [u8],
        dialect: &'a Dialect,
        is_last: bool,
        separators: &'a mut Vec<u32>,
    ) -> Self {
        let Tokens { mut count, mut line_end_bytes, mut lines, open_quote, mut fault } =
            tokenize(text, dialect, separators);
        if let Some(quote) = open_quote.filter(|_| is_last && fault.is_none()) {
            let problem = "the quote that opens a field here is never closed".into();
            fault = Some(Fault::new(quote, dialect.quote_problem(problem)));
        }
        let mut end = text.len();
        if is_last && fault.is_none() {
            separators[count] = end as u32;
            (count, line_end_bytes) = (count + 1, line_end_bytes + 1);
        } else {
            // A CR at the very end may be half of a line end.
            let ends_line = |&offset: &u32| match text.get(offset as usize..) {
                None => true,
                Some(rest) => rest[0] != dialect.delimiter && rest != b"\r",
            };
            let whole = separators[..count].iter().rposition(ends_line).unwrap_or(0) + 1;
            line_end_bytes -= separators[whole..count]
                .iter()
                .filter(|&&offset| text[offset as usize] == b'\r')
                .count();
            end = separators[whole - 1].wrapping_add(1) as usize;
            if count - whole >= MOST_FIELDS + usize::from(text.ends_with(b"\r") && fault.is_none())
            {
                fault = Some(too_many_fields(end));
            }
            count = whole;
            lines = if fault.is_some() {
                count_lines(&text[..end])
            } else {
                lines - count_lines(&text[end..])
            };
        }
        Self {
            text,
            dialect,
            separators: &separators[..count],
            line_end_bytes,
            extent: Extent { end, lines, fault },
        }
    }

    #[inline(always)]
    fn ends_line(&self, separator: usize) -> bool {
        self.text.get(self.separators[separator] as usize) != Some(&self.dialect.delimiter)
    }

    /// The bytes of the fields with these indices.
    #[inline(always)]
    pub fn span(&self, fields: Range<usize>) -> Range<usize> {
        self.separators[fields.start].wrapping_add(1) as usize..self.separators[fields.end] as usize
    }

    #[inline(always)]
    pub fn is_blank(&self, field: usize) -> bool {
        match &self.text[self.span(field..field + 1)] {
            [first, ..] if *first > b'"' => false,
            bytes => match bytes.trim_ascii() {
                b"\"\"" => self.dialect.has_quotes,
                bytes => bytes.is_empty(),
            },
        }
    }

    #[inline(never)]
    pub fn are_blank(&self, mut fields: Range<usize>) -> bool {
        fields.all(|field| self.is_blank(field))
    }

    /// Each line's fields, blank lines included.
    pub fn lines(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = (1..self.separators.len()).filter(|&separator| self.ends_line(separator));
        ends.scan(0, |first, end| Some(std::mem::replace(first, end)..end))
    }

    /// Finds the rows of a text in which every line has `width` fields, without a look at each
    /// separator. Gives `None` if it is not such a text, and else whether any row starts as a stray does.
    fn find_even_rows(&self, width: usize, rows: &mut Vec<u32>) -> Option<bool> {
        let Self { text, separators, .. } = *self;
        let Dialect { delimiter, openings, .. } = *self.dialect;
        let (mut first, mut line_ends, mut may_have_strays) = (0, 0, false);
        while first + 1 < separators.len() {
            let line = text.get(separators[first].wrapping_add(1) as usize..).unwrap_or_default();
            let lead = line.first().copied().unwrap_or(b'\n');
            may_have_strays |= openings.start(line);
            let has_content = lead > b'"' && lead != delimiter;
            if !has_content && matches!(lead, b'\n' | b'\r') {
                first += 1;
            } else if separators
                .get(first + width)
                .is_some_and(|&end| text.get(end as usize) != Some(&delimiter))
            {
                if has_content || !self.are_blank(first..first + width) {
                    rows.push(first as u32);
                }
                first += width;
            } else {
                return None;
            }
            line_ends += 1;
        }
        (line_ends == self.line_end_bytes).then_some(may_have_strays)
    }

    fn find_rows(
        &self,
        width: usize,
        rows: &mut Vec<u32>,
        (ragged, most_ragged): (&mut Vec<Ragged>, Option<usize>),
    ) -> Option<Fault> {
        for line in self.lines() {
            if most_ragged == Some(ragged.len()) {
                break;
            }
            if line.len() > MOST_FIELDS {
                return Some(too_many_fields(self.span(line).start));
            }
            let Some(last_used) = line.clone().rposition(|field| !self.is_blank(field)) else {
                continue;
            };
            if line.len() >= width && last_used < width {
                rows.push(line.start as u32);
            } else {
                let fields = if line.len() < width { line.len() } else { last_used + 1 };
                let first = line.start as u32;
                ragged.push(Ragged {
                    rows_before: rows.len(),
                    fields,
                    span: self.span(line),
                    first,
                });
            }
        }
        None
    }
}

pub(in crate::read) fn index(
    text: &str,
    dialect: &Dialect,
    width: usize,
    is_last: bool,
    index: &mut Index,
) -> Extent {
    let Index { separators, rows, ragged, most_ragged, may_have_strays, .. } = index;
    let fields = Fields::of(text.as_bytes(), dialect, is_last, separators);
    rows.clear();
    ragged.clear();
    let even = if width == 0 { None } else { fields.find_even_rows(width, rows) };
    *may_have_strays = even != Some(false);
    if even.is_none() {
        rows.clear();
        if let Some(fault) = fields.find_rows(width, rows, (ragged, *most_ragged)) {
            return Extent { fault: Some(fault), ..fields.extent };
        }
    }
    fields.extent
}

/// A line start from which the rest reads as whole rows. One that is inside quotes rarely does.
pub(in crate::read) fn likely_record_start(
    bytes: &[u8],
    dialect: &Dialect,
    width: usize,
) -> Option<usize> {
    let last_content = bytes.iter().rposition(|&byte| {
        !(byte.is_ascii_whitespace() || byte == dialect.delimiter || byte == b'"')
    })?;
    let mut starts = memchr::memrchr2_iter(b'\n', b'\r', &bytes[..last_content])
        .map(|line_end| line_end + 1)
        .filter(|&start| !matches!(bytes[start], b'\n' | b'\r'))
        .peekable();
    let latest = *starts.peek()?;
    let mut separators = Vec::new();
    let mut reads_as_rows = |start: usize| {
        let fields = Fields::of(&bytes[start..], dialect, false, &mut separators);
        let (mut rows, mut ragged) = (Vec::new(), Vec::new());
        fields.find_rows(width, &mut rows, (&mut ragged, Some(1)));
        fields.extent.fault.is_none() && ragged.is_empty() && rows.len() >= 3
    };
    let near_the_end = |start: &usize| bytes.len() - start < bytes.len() / 8;
    Some(
        starts
            .take(CUTS_TO_TRY)
            .take_while(near_the_end)
            .find(|&start| reads_as_rows(start))
            .unwrap_or(latest),
    )
}
