//! The values that each type can hold.
//!
//! tiberius sends whatever it is given, and the server fails a whole batch for one value. So every
//! limit is checked beforehand, where a misfit is a bad row with a line number.

use super::{
    types::{Size, SqlType},
    wire,
};
use crate::db::{Limit, Value};
use encoding_rs::{Encoding, UTF_8};

const LARGEST_OFFSET_IN_MINUTES: u16 = 14 * 60;

// What the two DOS code pages have besides ASCII. encoding_rs has neither.
const CODE_PAGE_437: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";
const CODE_PAGE_850: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐└┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}";

impl SqlType {
    pub fn limit(&self) -> Option<Limit> {
        match self {
            Self::Bit
            | Self::TinyInt
            | Self::SmallInt
            | Self::Int
            | Self::BigInt
            | Self::Decimal { .. } => None,
            Self::Time(_) | Self::Guid | Self::Xml | Self::Variant | Self::Other(_) => None,
            Self::Unicode(Size { length: None, .. }) | Self::Binary(Size { length: None, .. }) => {
                None
            }
            _ => {
                let of_type = self.clone();
                Some(Limit::new(move |value| of_type.check(value)))
            }
        }
    }

    fn check(&self, value: Value<'_>) -> Result<(), &'static str> {
        let within = |is_within: bool| is_within.ok_or("is out of the range of");
        let short = |size: &Size, length: usize| {
            size.length.is_none_or(|longest| length <= longest.into()).ok_or("is too long for")
        };
        match (self, value) {
            (Self::Real, Value::Float(number)) => within(!(number as f32).is_subnormal()),
            (Self::Float, Value::Float(number)) => within(!number.is_subnormal()),
            (Self::Money, Value::Text(digits)) => {
                within(i64::try_from(wire::scaled(digits, 4)).is_ok())
            }
            (Self::SmallMoney, Value::Text(digits)) => {
                within(i32::try_from(wire::scaled(digits, 4)).is_ok())
            }
            (Self::Binary(size), Value::Bytes(bytes)) => short(size, bytes.len()),
            (Self::Unicode(size) | Self::Encoded(size, _), Value::Text(text))
                if text.is_ascii() =>
            {
                short(size, text.len())
            }
            (Self::Unicode(size), Value::Text(text)) => {
                short(size, String::from_utf8_lossy(text).encode_utf16().count())
            }
            (Self::Encoded(size, code_page), Value::Text(text)) => {
                let length = encoded_length(&String::from_utf8_lossy(text), *code_page);
                short(size, length.ok_or("has a character that is not in the code page of")?)
            }
            (Self::SmallDateTime, Value::Moment { nanoseconds, .. })
                if nanoseconds % wire::MINUTE != 0 =>
            {
                Err("would lose its seconds as")
            }
            (Self::SmallDateTime, Value::Moment { days, .. }) => {
                within(wire::SMALL_DATETIME_DAYS.contains(&days))
            }
            (Self::DateTime, Value::Moment { days, .. }) => {
                within(wire::DATETIME_DAYS.contains(&days))
            }
            (_, Value::Moment { days, nanoseconds, offset }) => {
                let offset = offset.unwrap_or(0);
                let (days_in_utc, _) = wire::in_utc(days, nanoseconds, offset);
                let are_days = wire::DAYS.contains(&days) && wire::DAYS.contains(&days_in_utc);
                within(are_days && offset.unsigned_abs() <= LARGEST_OFFSET_IN_MINUTES)
            }
            _ => Ok(()),
        }
    }
}

/// `None` if the server would turn some character into `?`, or the code page is not known here.
fn encoded_length(text: &str, code_page: u16) -> Option<usize> {
    let one_byte_each = |others: &str| {
        text.chars().all(|it| it.is_ascii() || others.contains(it)).then(|| text.chars().count())
    };
    let encoding = match code_page {
        437 => return one_byte_each(CODE_PAGE_437),
        850 => return one_byte_each(CODE_PAGE_850),
        65001 => UTF_8,
        932 => encoding_rs::SHIFT_JIS,
        936 => encoding_rs::GBK,
        949 => encoding_rs::EUC_KR,
        950 => encoding_rs::BIG5,
        _ => Encoding::for_label(format!("windows-{code_page}").as_bytes())?,
    };
    let (bytes, _, has_lost_some) = encoding.encode(text);
    (!has_lost_some).then_some(bytes.len())
}
