//! Finds the delimiters and line ends that are outside quotes, 64 bytes at a time.
//!
//! Every CSV path goes through here. A quote opens a field only at its start, and is text anywhere
//! else. Where all quotes of a block open or close fields, their parity says what is inside. Any
//! other block is walked quote by quote.

use super::Dialect;
use crate::read::error::Fault;
use crate::{Problem, Remedy};
use fearless_simd::{Level, dispatch, prelude::*, u8x64};

const BLOCK: usize = 64;

/// A line may have blank fields past the last column, but each takes four bytes to index.
pub(super) const MOST_FIELDS: usize = 10 * crate::read::MOST_COLUMNS;

/// The entry before a text's first field, as if there were a line end at offset -1.
pub(super) const BEFORE_START: u32 = u32::MAX;

pub(super) struct Tokens {
    /// How many entries of the separators are filled, the first being [`BEFORE_START`].
    pub count: usize,
    /// How many of them are CR or LF.
    pub line_end_bytes: usize,
    /// The lines of the whole text, inside quotes or not.
    pub lines: u64,
    /// The offset of a quote that is still open at the end.
    pub open_quote: Option<usize>,
    /// The separators stop before this.
    pub fault: Option<Fault>,
}

pub(super) fn too_many_fields(line_start: usize) -> Fault {
    Fault::new(
        line_start,
        format!("the record that starts here has more than {MOST_FIELDS} fields"),
    )
}

pub(super) fn tokenize(text: &[u8], dialect: &Dialect, separators: &mut Vec<u32>) -> Tokens {
    dispatch!(Level::new(), simd => scan(simd, text, dialect, separators))
}

#[inline(always)]
fn scan<S: Simd>(simd: S, text: &[u8], dialect: &Dialect, separators: &mut Vec<u32>) -> Tokens {
    let (blocks, tail) = text.as_chunks::<BLOCK>();
    let mut last_block = [if dialect.delimiter == b'x' { b'y' } else { b'x' }; BLOCK];
    last_block[..tail.len()].copy_from_slice(tail);

    let mut quotes = Quotes { text, dialect, opened_at: None, resume_at: 0, fault: None };
    let (mut count, mut line_end_bytes, mut lines, mut after_return) = (1, 0, 0, 0);
    let mut next_look = MOST_FIELDS + 1;
    for number in 0..=blocks.len() {
        let block = u8x64::from_slice(simd, blocks.get(number).unwrap_or(&last_block));
        let (feeds, returns) =
            (block.simd_eq(b'\n').to_bitmask(), block.simd_eq(b'\r').to_bitmask());
        let mut found = block.simd_eq(dialect.delimiter).to_bitmask() | feeds | returns;
        lines += u64::from((returns | feeds & !(returns << 1 | after_return)).count_ones());
        after_return = returns >> 63;

        let quote_bits = block.simd_eq(b'"').to_bitmask();
        if (quote_bits != 0 && dialect.has_quotes) || quotes.opened_at.is_some() {
            found &= !quotes.inside(number * BLOCK, quote_bits, found);
        }
        line_end_bytes += (found & (feeds | returns)).count_ones() as usize;
        count += write_offsets(found, (number * BLOCK) as u32, separators, count);
        if count > next_look {
            next_look = count + MOST_FIELDS;
            let is_delimiter = |&at: &u32| text[at as usize] == dialect.delimiter;
            if separators[count - MOST_FIELDS..count].iter().rev().all(is_delimiter) {
                // The caller finds where the line starts.
                quotes.fault = Some(too_many_fields(0));
            }
        }
        if quotes.fault.is_some() {
            break;
        }
    }
    separators[0] = BEFORE_START;
    Tokens { count, line_end_bytes, lines, open_quote: quotes.opened_at, fault: quotes.fault }
}

/// Writes the offset of each set bit from `separators[at]` on, and gives how many there are.
/// It writes in whole groups, past the last one, since a loop of exact length would mispredict.
#[inline(always)]
fn write_offsets(mut bits: u64, base: u32, separators: &mut Vec<u32>, at: usize) -> usize {
    const GROUP: usize = 12;
    const ROOM: usize = BLOCK.next_multiple_of(GROUP) + 1;
    if separators.len() < at + ROOM {
        separators.resize((at + ROOM).next_power_of_two(), 0);
    }
    let count = bits.count_ones() as usize;
    for group in separators[at..at + ROOM].as_chunks_mut::<GROUP>().0 {
        for slot in group {
            *slot = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
    count
}

struct Quotes<'a> {
    text: &'a [u8],
    dialect: &'a Dialect,
    /// The offset of the quote that opened the field in hand.
    opened_at: Option<usize>,
    /// Quotes before this offset have been dealt with, as the second of a doubled pair is.
    resume_at: usize,
    fault: Option<Fault>,
}

impl Quotes<'_> {
    /// The bytes of the block at `base` that are inside quotes, or after a fault.
    #[inline(always)]
    fn inside(&mut self, base: usize, quotes: u64, separators: u64) -> u64 {
        let mut inside =
            [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |parity, shift| parity ^ parity << shift);
        if self.opened_at.is_some() {
            inside = !inside;
        }
        let (opening, closing) = (quotes & inside, quotes & !inside);
        let is_separator_at = |offset| u64::from(self.is_separator_or_edge(offset));
        let starts = opening & (separators << 1 | is_separator_at(base.wrapping_sub(1)));
        let ends = closing & (separators >> 1 | is_separator_at(base + BLOCK) << 63);
        let is_regular =
            opening == starts | opening & closing << 1 && closing == ends | closing & opening >> 1;
        if !is_regular || self.dialect.escape.is_some() || self.resume_at > base {
            return self.walk(base, quotes);
        }
        if inside >> 63 == 0 {
            self.opened_at = None;
        } else if starts != 0 {
            self.opened_at = Some(base + starts.ilog2() as usize);
        }
        inside
    }

    #[inline(always)]
    fn is_separator_or_edge(&self, offset: usize) -> bool {
        self.text.get(offset).is_none_or(|&byte| {
            (byte == self.dialect.delimiter) | (byte == b'\n') | (byte == b'\r')
        })
    }

    #[inline(never)]
    fn walk(&mut self, base: usize, mut quotes: u64) -> u64 {
        let mut inside = if self.opened_at.is_some() { u64::MAX } else { 0 };
        while quotes != 0 {
            let from_here = u64::MAX << quotes.trailing_zeros();
            let offset = base + quotes.trailing_zeros() as usize;
            quotes &= quotes - 1;
            match self.opened_at {
                _ if offset < self.resume_at => continue,
                None if self.starts_field(offset) => self.opened_at = Some(offset),
                None => continue,
                Some(_) if self.is_escaped(offset) => continue,
                Some(_) if self.text.get(offset + 1) == Some(&b'"') => {
                    self.resume_at = offset + 2;
                    continue;
                }
                Some(_) if self.ends_field(offset) => self.opened_at = None,
                Some(opened_at) => {
                    self.fault = Some(Fault::new(opened_at, self.problem_after(offset)));
                    return inside;
                }
            }
            inside ^= from_here;
        }
        inside
    }

    fn is_padding(&self, byte: u8) -> bool {
        byte == b' ' && self.dialect.delimiter != b' '
    }

    fn starts_field(&self, quote: usize) -> bool {
        let spaces = self.text[..quote]
            .iter()
            .rev()
            .take_while(|&&byte| self.dialect.is_padded && self.is_padding(byte));
        self.is_separator_or_edge((quote - spaces.count()).wrapping_sub(1))
    }

    fn ends_field(&self, quote: usize) -> bool {
        let spaces = self.text[quote + 1..].iter().take_while(|&&byte| self.is_padding(byte));
        self.is_separator_or_edge(quote + 1 + spaces.count())
    }

    fn is_escaped(&self, quote: usize) -> bool {
        self.text[..quote]
            .iter()
            .rev()
            .take_while(|&&byte| Some(byte) == self.dialect.escape)
            .count()
            % 2
            == 1
    }

    fn problem_after(&self, quote: usize) -> Problem {
        let text = "text follows the closing quote of a field that starts here";
        self.dialect.quote_problem(match self.text[quote - 1] {
            b'\\' => Remedy::Escape.helps(text),
            _ => format!("{text}: its quote is not closed, or one inside it is not doubled").into(),
        })
    }
}
