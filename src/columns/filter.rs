//! Conditions on rows.

use super::{Clues, Convention, DateReader, NumberReader, Reading, Stretch};
use crate::{
    read::{Cell, Spelling, Table},
    value::{Decimal, Moment, Plain, WrittenDate, WrittenNumber},
};
use std::{cmp::Ordering, str::FromStr};

/// Longer signs come first, so that `<=` is not taken for `<`.
const OPERATORS: [(&str, Operator); 8] = [
    ("<=", Operator(LESS | EQUAL)),
    (">=", Operator(EQUAL | GREATER)),
    ("!=", Operator::DIFFERS),
    ("<>", Operator::DIFFERS),
    ("==", Operator::EQUALS),
    ("=", Operator::EQUALS),
    ("<", Operator(LESS)),
    (">", Operator(GREATER)),
];

/// Whether a value that is less than, equal to, or greater than the literal passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Operator(u8);

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;

impl Operator {
    const EQUALS: Self = Self(EQUAL);
    const DIFFERS: Self = Self(LESS | GREATER);

    #[inline(always)]
    fn passes(self, ordering: Ordering) -> bool {
        self.0 >> (ordering as i8 + 1) & 1 != 0
    }
}

#[derive(Clone, Debug)]
enum Literal {
    Null,
    Number(Decimal),
    Date(Moment),
    Text(String),
}

/// A condition on one column, such as `year>=2005`, `sold<2023-08-15` or `brand=Audi`.
///
/// The value says how to compare: as a number, a date or text. Quotes make it text. A NULL passes
/// no condition but `column=`.
#[derive(Clone, Debug)]
pub struct Filter {
    pub(crate) column: String,
    operator: Operator,
    literal: Literal,
    /// Its operator and its value.
    pub(crate) test: String,
}

fn unquoted(text: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| text.strip_circumfix(quote, quote))
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(condition: &str) -> Result<Self, String> {
        let condition = condition.trim();
        let name_end = condition.strip_prefix('"').and_then(|rest| rest.find('"')).unwrap_or(0);
        let operator_at = |at: usize| {
            OPERATORS
                .iter()
                .find(|(sign, _)| condition.as_bytes()[at..].starts_with(sign.as_bytes()))
                .map(|found| (at, found))
        };
        let Some((at, &(sign, operator))) = (name_end + 1..condition.len()).find_map(operator_at)
        else {
            return Err("expected a column, one of = != < <= > >=, and a value".to_owned());
        };
        let (column, value) = (condition[..at].trim(), condition[at + sign.len()..].trim());
        let literal = match unquoted(value) {
            Some(text) => Literal::Text(text.to_owned()),
            None => Literal::parse(value)?,
        };
        let filter = Self {
            column: unquoted(column).unwrap_or(column).to_owned(),
            operator,
            literal,
            test: format!("{} {value}", operator.0),
        };
        let looks_mistyped = match &filter.literal {
            Literal::Null => true,
            Literal::Text(_) => {
                unquoted(value).is_none() && !value.starts_with(char::is_alphabetic)
            }
            Literal::Number(_) | Literal::Date(_) => false,
        };
        if filter.needs_order() && looks_mistyped {
            return Err(format!(
                "{value:?} is not a number or a date: to compare it as text, put it in quotes"
            ));
        }
        Ok(filter)
    }
}

impl Literal {
    fn parse(value: &str) -> Result<Self, String> {
        if value.is_empty() {
            return Ok(Self::Null);
        }
        let joins =
            [" and ", " or ", "&&", "||"].iter().any(|word| value.to_lowercase().contains(word));
        if value.starts_with(['<', '>', '=']) || joins && value.contains(['<', '>', '=']) {
            return Err("give each condition by itself, with one of = != < <= > >=; all must hold; put text in quotes".to_owned());
        }
        if let Some(number) = WrittenNumber::parse(value) {
            let mark = number
                .marks
                .settle()
                .ok_or("the comma may group digits or mark decimals: write it without one")?;
            return Ok(Self::Number(number.value(mark)));
        }
        match WrittenDate::parse(value, None) {
            Some(date) => {
                date.only_reading().map(Self::Date).ok_or("write the date as YYYY-MM-DD".to_owned())
            }
            None => Ok(Self::Text(value.to_owned())),
        }
    }
}

impl Filter {
    /// Whether a value of another kind is an error. With `=` and `!=` it is just not equal.
    pub(crate) fn needs_order(&self) -> bool {
        self.operator != Operator::EQUALS && self.operator != Operator::DIFFERS
    }

    pub(crate) fn compares_numbers(&self) -> bool {
        matches!(self.literal, Literal::Number(_))
    }

    /// Those of `rows` whose value is of another kind, if that is an error.
    pub(crate) fn incomparable(
        &self,
        table: &Table<'_>,
        reading: (&Spelling, Convention),
        rows: &[u32],
    ) -> Vec<u32> {
        let passing = |operator| {
            let mut rows = rows.to_vec();
            Self { operator, ..self.clone() }.apply(
                table,
                table.column(&self.column),
                reading,
                &mut rows,
            );
            rows
        };
        let mut others = if self.needs_order() { passing(Operator::DIFFERS) } else { Vec::new() };
        let comparable = passing(Operator(LESS | EQUAL | GREATER));
        others.retain(|row| comparable.binary_search(row).is_err());
        others
    }

    /// Keeps the rows that pass, and gives the clues of the values that it read.
    pub(crate) fn apply(
        &self,
        table: &Table<'_>,
        column: Option<usize>,
        (spelling, assumed): (&Spelling, Convention),
        rows: &mut Vec<u32>,
    ) -> Clues {
        let operator = self.operator;
        let Some(column) = column else {
            rows.retain(|_| {
                matches!(self.literal, Literal::Null) && operator.passes(Ordering::Equal)
            });
            return Clues::default();
        };
        let differs = operator == Operator::DIFFERS;
        match &self.literal {
            Literal::Number(literal) => {
                let mut numbers = NumberReader::new(spelling, assumed.mark);
                *rows = numbers_that_pass(&mut numbers, (table, column, rows), operator, literal);
                numbers.clues
            }
            Literal::Date(literal) => {
                let mut dates = DateReader::new(spelling, assumed.order);
                retain(table, column, rows, |cell| match dates.read(table, cell) {
                    Reading::Value(moment) => operator.passes(compare_moments(&moment, literal)),
                    Reading::Gap => false,
                    Reading::Other => differs,
                });
                dates.clues
            }
            Literal::Text(literal) => {
                // A program's own booleans are in lower case, whatever it shows.
                let truth =
                    ["true", "false"].into_iter().find(|it| literal.eq_ignore_ascii_case(it));
                let text = |cell: Cell<'_>| {
                    let literal = truth.filter(|_| cell.is_literal()).unwrap_or(literal);
                    cell.text()
                        .filter(|text| !spelling.is_declared_null(text))
                        .map(|text| (*text).cmp(literal))
                };
                retain(table, column, rows, |cell| {
                    text(cell).is_some_and(|ordering| operator.passes(ordering))
                });
                Clues::default()
            }
            Literal::Null => {
                let is_null = |cell: Cell<'_>| {
                    cell.trimmed().is_empty() || spelling.is_declared_null(&cell.trimmed())
                };
                retain(table, column, rows, |cell| {
                    operator.passes(if is_null(cell) { Ordering::Equal } else { Ordering::Greater })
                });
                Clues::default()
            }
        }
    }
}

fn numbers_that_pass(
    numbers: &mut NumberReader<'_>,
    (table, column, rows): (&Table<'_>, usize, &[u32]),
    operator: Operator,
    literal: &Decimal,
) -> Vec<u32> {
    let (mut passed, mut count) = (vec![0; rows.len()], 0);
    let whole_literal = literal.to_i64();
    numbers.read_column(table, column, rows, |index, stretch| {
        let (rows, slots) = (&rows[index..], &mut passed[count..]);
        let passes = |number: Decimal| operator.passes(number.cmp(literal));
        count += match (stretch, whole_literal) {
            (Stretch::Wholes(wholes), Some(literal)) => {
                gather(rows, wholes.iter().map(|whole| operator.passes(whole.cmp(&literal))), slots)
            }
            (Stretch::Wholes(wholes), None) => gather(
                rows,
                wholes.iter().map(|&mantissa| passes(Plain { mantissa, scale: 0 }.into())),
                slots,
            ),
            (Stretch::Plains(plains), _) => {
                gather(rows, plains.iter().map(|&plain| passes(plain.into())), slots)
            }
            (Stretch::Other(Reading::Value(number)), _) => gather(rows, [passes(number)], slots),
            (Stretch::Other(Reading::Gap), _) => 0,
            (Stretch::Other(Reading::Other), _) => {
                gather(rows, [operator == Operator::DIFFERS], slots)
            }
        };
        true
    });
    passed.truncate(count);
    passed
}

/// Copies the rows that pass, with no branch on the verdict, which is as hard to predict as the data.
fn gather(rows: &[u32], verdicts: impl IntoIterator<Item = bool>, slots: &mut [u32]) -> usize {
    rows.iter().zip(verdicts).fold(0, |count, (&row, passes)| {
        slots[count] = row;
        count + usize::from(passes)
    })
}

fn retain(
    table: &Table<'_>,
    column: usize,
    rows: &mut Vec<u32>,
    mut passes: impl FnMut(Cell<'_>) -> bool,
) {
    rows.retain(|&row| passes(table.cell(row as usize, column)));
}

/// Compares as finely as the literal is written: by day, by the clock, or as instants.
fn compare_moments(value: &Moment, literal: &Moment) -> Ordering {
    match (literal.time, literal.offset) {
        (None, _) => value.date.cmp(&literal.date),
        (_, None) => value.local().cmp(&literal.local()),
        _ => value.utc().cmp(&literal.utc()),
    }
}
