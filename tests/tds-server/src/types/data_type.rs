use super::{Collation, Value, time};
use crate::error::Result;
use std::fmt;

/// A number is a width in bytes or, for times, the decimals of a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    /// The type of the word `NULL`.
    Null,
    Bit,
    Integer(usize),
    Float(usize),
    Money(usize),
    Decimal {
        precision: u8,
        scale: u8,
        is_numeric: bool,
    },
    Date,
    Time(u8),
    DateTime2(u8),
    DateTimeOffset(u8),
    DateTime,
    SmallDateTime,
    Guid,
    Xml,
    Binary(Size),
    Text(Size, Collation),
    Unicode(Size, Collation),
}

/// A number counts bytes or, for Unicode, UTF-16 units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    Fixed(usize),
    UpTo(usize),
    Max,
    /// `text`, `ntext` and `image`.
    Legacy,
}

impl Type {
    pub const INT: Self = Self::Integer(4);
    pub const NAME: Self = Self::Unicode(Size::UpTo(128), Collation::SERVER);

    /// One type of each name, as it is when nothing follows the name.
    pub fn all() -> impl Iterator<Item = Self> {
        let decimal = |is_numeric| Self::Decimal { precision: 18, scale: 0, is_numeric };
        let strings = [Size::Fixed(1), Size::UpTo(1), Size::Legacy].into_iter().flat_map(|size| {
            let collation = Collation::SERVER;
            [Self::Binary(size), Self::Text(size, collation), Self::Unicode(size, collation)]
        });
        [Self::Bit, Self::Guid, Self::Xml, Self::Date, Self::DateTime, Self::SmallDateTime]
            .into_iter()
            .chain([Self::Time(7), Self::DateTime2(7), Self::DateTimeOffset(7)])
            .chain([1, 2, 4, 8].map(Self::Integer))
            .chain([4, 8].map(Self::Float))
            .chain([4, 8].map(Self::Money))
            .chain([false, true].map(decimal))
            .chain(strings)
    }

    /// Its name and its `system_type_id`.
    pub fn identity(self) -> (&'static str, i64) {
        match self {
            Self::Bit => ("bit", 104),
            Self::Integer(1) => ("tinyint", 48),
            Self::Integer(2) => ("smallint", 52),
            Self::Integer(4) | Self::Null => ("int", 56),
            Self::Integer(_) => ("bigint", 127),
            Self::Float(4) => ("real", 59),
            Self::Float(_) => ("float", 62),
            Self::Money(4) => ("smallmoney", 122),
            Self::Money(_) => ("money", 60),
            Self::Decimal { is_numeric: false, .. } => ("decimal", 106),
            Self::Decimal { .. } => ("numeric", 108),
            Self::Date => ("date", 40),
            Self::Time(_) => ("time", 41),
            Self::DateTime2(_) => ("datetime2", 42),
            Self::DateTimeOffset(_) => ("datetimeoffset", 43),
            Self::DateTime => ("datetime", 61),
            Self::SmallDateTime => ("smalldatetime", 58),
            Self::Guid => ("uniqueidentifier", 36),
            Self::Xml => ("xml", 241),
            Self::Binary(Size::Fixed(_)) => ("binary", 173),
            Self::Binary(Size::Legacy) => ("image", 34),
            Self::Binary(_) => ("varbinary", 165),
            Self::Text(Size::Fixed(_), _) => ("char", 175),
            Self::Text(Size::Legacy, _) => ("text", 35),
            Self::Text(..) => ("varchar", 167),
            Self::Unicode(Size::Fixed(_), _) => ("nchar", 239),
            Self::Unicode(Size::Legacy, _) => ("ntext", 99),
            Self::Unicode(..) => ("nvarchar", 231),
        }
    }

    pub fn size(self) -> Option<Size> {
        match self {
            Self::Binary(size) | Self::Text(size, _) | Self::Unicode(size, _) => Some(size),
            Self::Xml => Some(Size::Max),
            _ => None,
        }
    }

    pub fn with_size(self, size: Size) -> Self {
        match self {
            Self::Binary(_) => Self::Binary(size),
            Self::Text(_, collation) => Self::Text(size, collation),
            Self::Unicode(_, collation) => Self::Unicode(size, collation),
            other => other,
        }
    }

    pub fn collation(self) -> Option<Collation> {
        match self {
            Self::Text(_, collation) | Self::Unicode(_, collation) => Some(collation),
            _ => None,
        }
    }

    pub fn with_collation(self, collation: Collation) -> Result<Self> {
        require!(
            self.collation().is_some(),
            447,
            "Expression type {self} is invalid for COLLATE clause."
        );
        require!(
            !self.is_legacy() || collation.code_page() != 65001,
            4189,
            "Type {self} cannot have the collation {}.",
            collation.name()
        );
        Ok(self.by_default_in(collation))
    }

    /// Unchecked, since a `COLLATE` clause may follow.
    pub fn by_default_in(self, collation: Collation) -> Self {
        match self {
            Self::Text(size, _) => Self::Text(size, collation),
            Self::Unicode(size, _) => Self::Unicode(size, collation),
            other => other,
        }
    }

    pub fn is_legacy(self) -> bool {
        self.size() == Some(Size::Legacy)
    }

    pub fn is_number(self) -> bool {
        matches!(
            self,
            Self::Bit | Self::Integer(_) | Self::Float(_) | Self::Money(_) | Self::Decimal { .. }
        )
    }

    /// The most bytes that a value takes. For large types, that is a pointer's.
    pub fn width(self) -> usize {
        match self {
            Self::Bit => 1,
            Self::Integer(width) | Self::Float(width) | Self::Money(width) => width,
            Self::Decimal { precision, .. } => {
                5 + 4 * [9, 19, 28].iter().filter(|&&most| precision > most).count()
            }
            Self::Date | Self::Time(0..=2) => 3,
            Self::Time(3 | 4) | Self::SmallDateTime | Self::Null => 4,
            Self::Time(_) => 5,
            Self::DateTime2(scale) => Self::Time(scale).width() + 3,
            Self::DateTimeOffset(scale) => Self::Time(scale).width() + 5,
            Self::DateTime => 8,
            Self::Unicode(Size::Fixed(units) | Size::UpTo(units), _) => units * 2,
            _ => match self.size() {
                Some(Size::Fixed(bytes) | Size::UpTo(bytes)) => bytes,
                _ => 16,
            },
        }
    }

    pub fn checked(self) -> Result<Self> {
        match self {
            Self::Decimal { precision, scale, .. } => {
                require!(
                    (1..=38).contains(&precision) && scale <= precision,
                    2750,
                    "Precision {precision} with scale {scale} is invalid."
                );
            }
            Self::Time(scale) | Self::DateTime2(scale) | Self::DateTimeOffset(scale) => {
                require!(scale <= 7, 1002, "Specified scale {scale} is invalid.");
            }
            _ => require!(
                (1..=8000).contains(&self.width()),
                2717,
                "The size given to the type {self} is not allowed."
            ),
        }
        Ok(self)
    }

    /// Whether a number or a time is within the type's range.
    pub fn holds(self, value: &Value) -> bool {
        let fits = |number: i128, width| matches!(number >> (8 * width - 1), 0 | -1);
        match (self, value) {
            (Self::Bit, Value::Integer(number)) => (0..=1).contains(number),
            (Self::Integer(1), Value::Integer(number)) => (0..=255).contains(number),
            (Self::Integer(width), &Value::Integer(number)) => fits(number.into(), width),
            (Self::Money(width), &Value::Decimal(units, _)) => fits(units, width),
            (Self::Decimal { precision, .. }, Value::Decimal(units, _)) => {
                units.abs() < 10_i128.pow(precision.into())
            }
            (_, Value::Float(number)) => number.is_finite(),
            (_, &Value::Time(ticks, offset)) => time::is_in_range(self, ticks, offset),
            _ => true,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.identity().0)?;
        match (self, self.size()) {
            (Self::Xml, _) => Ok(()),
            (Self::Decimal { precision, scale, .. }, _) => write!(f, "({precision}, {scale})"),
            (Self::Time(scale) | Self::DateTime2(scale) | Self::DateTimeOffset(scale), _) => {
                write!(f, "({scale})")
            }
            (_, Some(Size::Fixed(size) | Size::UpTo(size))) => write!(f, "({size})"),
            (_, Some(Size::Max)) => f.write_str("(max)"),
            _ => Ok(()),
        }
    }
}
