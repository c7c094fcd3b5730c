mod cursor;

use self::cursor::Cursor;
use jiff::{
    civil::{Date, DateTime, Time},
    fmt::strtime,
};
use std::{fmt, str::FromStr};

/// Which comes first in a date such as `03/04/2023`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// The third of April.
    DayFirst,
    /// The fourth of March.
    MonthFirst,
}

/// How a user says that dates are written: `dmy`, `mdy`, or a `strptime` pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DateFormat {
    /// The usual spellings, with this order where they have two readings.
    Order(DateOrder),
    /// A pattern such as `%Y%m%d`, tried before the usual spellings.
    Pattern(String),
}

impl FromStr for DateFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            _ if text.contains('%') => Ok(Self::Pattern(text.to_owned())),
            "dmy" | "day-first" | "dd/mm/yyyy" => Ok(Self::Order(DateOrder::DayFirst)),
            "mdy" | "month-first" | "mm/dd/yyyy" => Ok(Self::Order(DateOrder::MonthFirst)),
            _ => Err("expected `dmy`, `mdy`, or a pattern such as `%d/%m/%Y`"),
        }
    }
}

/// A date, perhaps with a time and an offset from UTC, as written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The day.
    pub date: Date,
    /// The time of day.
    pub time: Option<Time>,
    /// Minutes ahead of UTC.
    pub offset: Option<i16>,
}

impl Moment {
    /// The date and time, with midnight for a missing time.
    pub fn local(&self) -> DateTime {
        self.date.to_datetime(self.time.unwrap_or(Time::midnight()))
    }

    /// The same in UTC, taking a missing offset for 0.
    pub fn utc(&self) -> DateTime {
        self.local()
            .saturating_sub(jiff::SignedDuration::from_mins(self.offset.unwrap_or(0).into()))
    }

    /// The quick way, for `2023-08-15`, `2023-08-15 09:30:00` and that with `Z`. Whatever it refuses
    /// is for [`WrittenDate`].
    #[inline(always)]
    pub(crate) fn read_iso(text: &[u8]) -> Option<Self> {
        let pair = |tens: u8, ones: u8| {
            let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
            (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
        };
        let (&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2], clock) = text.split_first_chunk()?
        else {
            return None;
        };
        let time = match *clock {
            [] => None,
            [b' ' | b'T', h1, h2, b':', m1, m2, b':', s1, s2]
            | [b' ' | b'T', h1, h2, b':', m1, m2, b':', s1, s2, b'Z'] => {
                Some(Time::new(pair(h1, h2)?, pair(m1, m2)?, pair(s1, s2)?, 0).ok()?)
            }
            _ => return None,
        };
        let year = i16::from(pair(y1, y2).filter(|&century| century > 0)?) * 100
            + i16::from(pair(y3, y4)?);
        Some(Self {
            date: Date::new(year, pair(m1, m2)?, pair(d1, d2)?).ok()?,
            time,
            offset: clock.ends_with(b"Z").then_some(0),
        })
    }

    /// Reads a time of day by itself, such as `09:30` or `9:30:15.5 PM`.
    pub fn parse_time(text: &str) -> Option<Time> {
        let mut cursor = Cursor(text.as_bytes());
        cursor.time().filter(|_| cursor.0.is_empty())
    }
}

/// ISO 8601, with a space before the time.
impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.date)?;
        self.time.iter().try_for_each(|time| write!(f, " {time}"))?;
        self.offset.iter().try_for_each(|offset| {
            write!(
                f,
                "{}{:02}:{:02}",
                if *offset < 0 { '-' } else { '+' },
                offset.abs() / 60,
                offset.abs() % 60
            )
        })
    }
}

/// A date in any of the usual spellings, with its reading in each order.
#[derive(Clone, Copy, Debug)]
pub struct WrittenDate {
    day_first: Option<Date>,
    month_first: Option<Date>,
    time: Option<Time>,
    offset: Option<i16>,
    /// Whether the century was left out. Years 69 to 99 are then 19xx, and the rest 20xx.
    pub has_short_year: bool,
}

impl WrittenDate {
    /// Reads a whole date with no spaces around it. A month or a year alone is not one.
    #[inline]
    pub fn parse(text: &str, format: Option<&DateFormat>) -> Option<Self> {
        if let Some(DateFormat::Pattern(pattern)) = format
            && let Some(date) = Self::parse_by(pattern, text)
        {
            return Some(date);
        }
        let mut cursor = Cursor(text.as_bytes());
        let mut written = cursor.date()?;
        if !cursor.0.is_empty() {
            cursor.skip(b",");
            cursor.skip(b"T ")?;
            written.time = Some(cursor.time()?);
            written.offset = if cursor.0.is_empty() { None } else { Some(cursor.offset()?) };
        }
        (cursor.0.is_empty() && written.day_first.or(written.month_first).is_some())
            .then_some(written)
    }

    fn parse_by(pattern: &str, text: &str) -> Option<Self> {
        let parts = strtime::parse(pattern, text).ok()?;
        let time = parts.hour().and_then(|_| parts.to_time().ok());
        let offset = parts.offset().map(|offset| (offset.seconds() / 60) as i16);
        Some(Self {
            time,
            offset,
            ..Self::certain(Some(parts.to_date().ok()?), pattern.contains("%y"))
        })
    }

    fn certain(date: Option<Date>, has_short_year: bool) -> Self {
        Self { day_first: date, month_first: date, time: None, offset: None, has_short_year }
    }

    /// The moment in a column of this order, unless the spelling rules that order out.
    #[inline]
    pub fn read(&self, order: DateOrder) -> Option<Moment> {
        let date = if order == DateOrder::DayFirst { self.day_first } else { self.month_first };
        Some(Moment { date: date?, time: self.time, offset: self.offset })
    }

    /// The moment, if the spelling has only one reading.
    pub fn only_reading(&self) -> Option<Moment> {
        let either = self.read(DateOrder::DayFirst).or(self.read(DateOrder::MonthFirst));
        either.filter(|_| !self.is_ambiguous())
    }

    /// The only order in which this is a date, if there is only one.
    #[inline]
    pub fn proves(&self) -> Option<DateOrder> {
        match (self.day_first, self.month_first) {
            (Some(_), None) => Some(DateOrder::DayFirst),
            (None, Some(_)) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// Whether the two orders give two different days.
    #[inline]
    pub fn is_ambiguous(&self) -> bool {
        self.day_first.zip(self.month_first).is_some_and(|(one, other)| one != other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_with_one_reading() {
        let cases = [
            ("2023-08-15", "2023-08-15"),
            ("2023/8/15", "2023-08-15"),
            ("15.08.2023", "2023-08-15"),
            ("8/15/69", "1969-08-15"),
            ("15-Aug-68", "2068-08-15"),
            ("15 August 2023", "2023-08-15"),
            ("Sept 5, 2023", "2023-09-05"),
            ("4/4/2023 12:05 AM", "2023-04-04 00:05:00"),
            ("2023-08-15T23:59:59.25Z", "2023-08-15 23:59:59.25+00:00"),
            ("2023-08-15 01:00:00 -0330", "2023-08-15 01:00:00-03:30"),
        ];
        for (text, iso) in cases {
            assert_eq!(
                WrittenDate::parse(text, None)
                    .and_then(|date| date.only_reading())
                    .map(|m| m.to_string())
                    .as_deref(),
                Some(iso)
            );
        }
    }

    #[test]
    fn two_readings_and_patterns() {
        let date = WrittenDate::parse("03/04/2023", None).unwrap();
        assert!(date.is_ambiguous() && date.only_reading().is_none());
        assert_eq!(date.read(DateOrder::MonthFirst).unwrap().to_string(), "2023-03-04");
        let compact = WrittenDate::parse("20230815", Some(&"%Y%m%d".parse().unwrap())).unwrap();
        assert_eq!(compact.only_reading().unwrap().to_string(), "2023-08-15");
    }

    #[test]
    fn text_that_is_no_date() {
        for text in [
            "",
            "2023",
            "2023-08",
            "Sep-63",
            "2023-02-30",
            "13/13/2023",
            "1.2.10",
            "1 2 2023",
            "2023-08-15 25:00",
            "2023-08-15x",
        ] {
            assert!(WrittenDate::parse(text, None).is_none(), "{text}");
        }
    }

    #[test]
    fn whatever_the_quick_way_reads_the_general_parser_reads_alike() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let mut text = b"2024-02-19 13:50:09Z"[..random.choice([10, 19, 20]).unwrap()].to_vec();
            for _ in 0..2 {
                let place = random.usize(..text.len());
                text[place] = random.choice(*b"0123456789012-:T /").unwrap();
            }
            let Some(moment) = Moment::read_iso(&text) else { continue };
            let written = WrittenDate::parse(str::from_utf8(&text).unwrap(), None).unwrap();
            assert_eq!((written.only_reading(), written.proves()), (Some(moment), None));
            read += 1;
        }
        assert!(read > 5000);
    }
}
