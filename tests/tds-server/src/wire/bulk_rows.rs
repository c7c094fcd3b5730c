//! BulkLoadBCP (2.2.6.1): COLMETADATA, then rows, then DONE.

use super::{
    bytes::Reader,
    cell,
    response::{COLUMNS, DONE, ROW},
    type_info::TypeInfo,
};
use crate::{
    error::Result,
    types::{Type, Value},
};

pub struct BulkColumn {
    pub of_type: Type,
    pub is_nullable: bool,
}

/// Reads the rows, once `check` has accepted their columns and settled their collations.
pub fn read(
    message: &[u8],
    check: impl FnOnce(&mut [BulkColumn]) -> Result<()>,
) -> Result<(Vec<BulkColumn>, Vec<Vec<Value>>)> {
    let mut reader = Reader(message);
    let (mut columns, mut infos) = read_columns(&mut reader)?;
    check(&mut columns)?;
    infos.iter_mut().zip(&columns).for_each(|(info, column)| info.of_type = column.of_type);
    let mut rows = Vec::new();
    loop {
        match reader.byte()? {
            ROW => rows.push(
                infos.iter().map(|&info| cell::read(&mut reader, info)).collect::<Result<_>>()?,
            ),
            // Some clients still send the four-byte row count of TDS 7.1.
            DONE if matches!(reader.0.len(), 8 | 12) => return Ok((columns, rows)),
            token => {
                refuse!(4804, "While reading row {}, token {token:#X} was met.", rows.len() + 1)
            }
        }
    }
}

/// Counts the rows of a load as its packets come, and decodes none.
#[derive(Default)]
pub struct Counter {
    infos: Vec<TypeInfo>,
    pub rows: usize,
}

impl Counter {
    /// Takes the whole rows off the front of `unread`.
    pub fn consume(&mut self, unread: &mut Vec<u8>) {
        let (mut reader, mut left) = (Reader(unread), unread.len());
        while let Ok(true) = self.step(&mut reader) {
            left = reader.0.len();
        }
        unread.drain(..unread.len() - left);
    }

    fn step(&mut self, reader: &mut Reader) -> Result<bool> {
        if self.infos.is_empty() {
            self.infos = read_columns(reader)?.1;
        } else if reader.byte()? == ROW {
            self.infos.iter().try_for_each(|&info| cell::take(reader, info).map(drop))?;
            self.rows += 1;
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

fn read_columns(reader: &mut Reader) -> Result<(Vec<BulkColumn>, Vec<TypeInfo>)> {
    require!(reader.byte()? == COLUMNS, 4804, "The bulk load does not begin with its columns.");
    let (mut columns, mut infos) = (Vec::new(), Vec::new());
    for number in 1..=reader.number(2)? {
        let (_user_type, flags) = (reader.take(4)?, reader.number(2)?);
        let info = TypeInfo::read(reader)?;
        require!(
            info.of_type != Type::Xml,
            4816,
            "Invalid column type from bcp client for colid {number}: xml."
        );
        if info.of_type.is_legacy() {
            // Clients send the table's name in one piece, not in parts as servers do.
            reader.counted_text(2)?;
        }
        reader.counted_text(1)?;
        columns.push(BulkColumn { of_type: info.of_type, is_nullable: flags & 1 == 1 });
        infos.push(info);
    }
    Ok((columns, infos))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    /// Reads a load of one nullable column and one row.
    fn one(type_info: &[u8], cell: &[u8]) -> std::result::Result<Value, u32> {
        let head = [COLUMNS, 1, 0, 0, 0, 0, 0, 9, 0];
        let message = [&head, type_info, &[0, ROW], cell, &[DONE], &[0; 12]].concat();
        match read(&message, |_| Ok(())) {
            Ok((_, rows)) => Ok(rows[0][0].clone()),
            Err(Error::Refused(number, _)) => Err(number),
            Err(other) => panic!("{other:?}"),
        }
    }

    #[test]
    fn values_are_read_as_the_specification_lays_them_out() {
        assert_eq!(one(&[0x26, 2], &[2, 0xFE, 0xFF]), Ok(Value::Integer(-2)));
        assert_eq!(one(&[0x26, 1], &[1, 0xFF]), Ok(Value::Integer(255)));
        assert_eq!(one(&[0x26, 4], &[0]), Ok(Value::Null));
        assert_eq!(one(&[0x6A, 5, 3, 1], &[5, 0, 0xE7, 3, 0, 0]), Ok(Value::Decimal(-999, 1)));
        assert_eq!(
            one(&[0x6E, 8], &[8, 1, 0, 0, 0, 2, 0, 0, 0]),
            Ok(Value::Decimal((1 << 32) + 2, 4))
        );
        assert_eq!(one(&[0x29, 0], &[3, 2, 0, 0]), Ok(Value::Time(20_000_000, 0)));
    }

    #[test]
    fn what_the_specification_forbids_is_refused() {
        let not_a_number = [&[8][..], &f64::NAN.to_le_bytes()].concat();
        assert_eq!(one(&[0xF1, 0], &[0xFF; 8]), Err(4816), "xml");
        assert_eq!(one(&[0x26, 4], &[2, 1, 0]), Err(4815), "another width");
        assert_eq!(one(&[0x29, 7], &[3, 2, 0, 0]), Err(4815), "another scale");
        assert_eq!(one(&[0xA5, 1, 0], &[2, 0, 1, 2]), Err(4815), "too long");
        assert_eq!(one(&[0x6A, 5, 3, 1], &[5, 1, 0xE8, 3, 0, 0]), Err(4819), "past its precision");
        assert_eq!(one(&[0x6D, 8], &not_a_number), Err(4819), "NaN");
        assert_eq!(one(&[0x29, 0], &[3, 0x80, 0x51, 1]), Err(4819), "24 o'clock");
        assert_eq!(one(&[0x28], &[3, 0xFF, 0xFF, 0xFF]), Err(4819), "after the year 9999");
    }
}
