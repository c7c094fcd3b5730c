//! SQL Server's types.

use super::wire::Wire;
use crate::db::{Column, Kind, NewColumn, NewType, Zone};
use std::fmt;

const MOST_DIGITS: u8 = 38;
/// Later files may have more decimals than the ones that a table is made for.
const LEAST_DECIMALS: u8 = 10;
/// As many UTF-16 units as an index's key can hold.
const LONGEST_KEY: u16 = 450;
/// Under the usual collations, the keys `a` and `A` would be one.
const EXACT_COLLATION: &str = "Latin1_General_100_BIN2";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum SqlType {
    Bit,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Real,
    Float,
    Decimal {
        digits: u8,
        decimals: u8,
    },
    Money,
    SmallMoney,
    Date,
    Time(u8),
    DateTime,
    SmallDateTime,
    DateTime2(u8),
    DateTimeOffset(u8),
    Guid,
    Xml,
    /// `sql_variant`, which is given text.
    Variant,
    /// `nvarchar` and its kin, with a length in UTF-16 units.
    Unicode(Size),
    /// `varchar` and its kin, with a length in bytes of this code page.
    Encoded(Size, u16),
    Binary(Size),
    /// The server parses it from text.
    Other(String),
}

/// A type's name, and its length unless that is `max`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Size {
    pub name: String,
    pub length: Option<u16>,
}

impl Size {
    /// Whether it is `text`, `ntext` or `image`, which have no length to declare.
    pub fn is_legacy(&self) -> bool {
        ["text", "ntext", "image"].contains(&self.name.as_str())
    }
}

impl SqlType {
    pub fn from_catalog(
        name: &str,
        bytes: i32,
        (digits, decimals): (u8, u8),
        code_page: u16,
    ) -> Self {
        let sized = |bytes_each: u16| {
            let unsized_type = Size { name: name.to_owned(), length: None };
            let length = u16::try_from(bytes).ok().filter(|_| !unsized_type.is_legacy());
            Size { length: length.map(|bytes| bytes / bytes_each), ..unsized_type }
        };
        match name {
            "bit" => Self::Bit,
            "tinyint" => Self::TinyInt,
            "smallint" => Self::SmallInt,
            "int" => Self::Int,
            "bigint" => Self::BigInt,
            "real" => Self::Real,
            "float" => Self::Float,
            "decimal" | "numeric" => Self::Decimal { digits, decimals },
            "money" => Self::Money,
            "smallmoney" => Self::SmallMoney,
            "date" => Self::Date,
            "time" => Self::Time(decimals),
            "datetime" => Self::DateTime,
            "smalldatetime" => Self::SmallDateTime,
            "datetime2" => Self::DateTime2(decimals),
            "datetimeoffset" => Self::DateTimeOffset(decimals),
            "uniqueidentifier" => Self::Guid,
            "xml" => Self::Xml,
            "sql_variant" => Self::Variant,
            "nvarchar" | "nchar" | "ntext" => Self::Unicode(sized(2)),
            "varchar" | "char" | "text" => Self::Encoded(sized(1), code_page),
            "varbinary" | "binary" | "image" => Self::Binary(sized(1)),
            // `geography` and the other CLR types have no system type's name.
            "" => Self::Other("CLR type".to_owned()),
            _ => Self::Other(name.to_owned()),
        }
    }

    fn for_new(column: &NewColumn) -> Self {
        let text = Self::Unicode(Size {
            name: "nvarchar".to_owned(),
            length: column.is_key.then_some(LONGEST_KEY),
        });
        match column.of_type {
            NewType::Boolean => Self::Bit,
            NewType::Integer => Self::BigInt,
            NewType::Float => Self::Float,
            NewType::Decimal(shape) => match MOST_DIGITS.checked_sub(shape.whole_digits) {
                Some(room) if room >= shape.decimals => Self::Decimal {
                    digits: MOST_DIGITS,
                    decimals: LEAST_DECIMALS.clamp(shape.decimals, room),
                },
                _ => text,
            },
            NewType::Number => Self::Decimal { digits: MOST_DIGITS, decimals: MOST_DIGITS / 2 },
            NewType::Text | NewType::Json => text,
            NewType::Bytes => Self::Binary(Size {
                name: "varbinary".to_owned(),
                length: column.is_key.then_some(2 * LONGEST_KEY),
            }),
            NewType::Date => Self::Date,
            NewType::Time => Self::Time(7),
            NewType::Timestamp => Self::DateTime2(7),
            NewType::TimestampWithZone => Self::DateTimeOffset(7),
            NewType::Xml => Self::Xml,
        }
    }

    /// A nullable column of this type, as a new table declares it.
    pub fn new_column(column: &NewColumn) -> Column {
        let of_type = Self::for_new(column);
        let mut made = of_type.column(column.name.clone());
        if let (true, Self::Unicode(_)) = (column.is_key, of_type) {
            made.declared += &format!(" COLLATE {EXACT_COLLATION}");
        }
        made
    }

    pub fn column(&self, name: String) -> Column {
        Column { limit: self.limit(), ..Column::nullable(name, self.to_string(), self.kind()) }
    }

    fn kind(&self) -> Kind {
        match *self {
            Self::Bit => Kind::Bool,
            Self::TinyInt => Kind::Integer(0, u8::MAX.into()),
            Self::SmallInt => Kind::Integer(i16::MIN.into(), i16::MAX.into()),
            Self::Int => Kind::Integer(i32::MIN.into(), i32::MAX.into()),
            Self::BigInt => Kind::Integer(i64::MIN, i64::MAX),
            Self::Real => Kind::Float(f32::MAX.into()),
            Self::Float => Kind::Float(f64::MAX),
            Self::Decimal { digits, decimals } => {
                Kind::Decimal(Some((digits.into(), decimals.into())))
            }
            Self::Money => Kind::Decimal(Some((19, 4))),
            Self::SmallMoney => Kind::Decimal(Some((10, 4))),
            Self::Date => Kind::Date,
            Self::Time(decimals) => Kind::Time(decimals),
            Self::DateTime => Kind::Timestamp(3, Zone::Without),
            Self::SmallDateTime => Kind::Timestamp(0, Zone::Without),
            Self::DateTime2(decimals) => Kind::Timestamp(decimals, Zone::Without),
            Self::DateTimeOffset(decimals) => Kind::Timestamp(decimals, Zone::With),
            Self::Guid => Kind::Uuid,
            Self::Unicode(Size { length, .. }) | Self::Encoded(Size { length, .. }, _) => {
                Kind::Text(length.map(usize::from))
            }
            Self::Xml => Kind::Text(None),
            // It holds 4,000 UTF-16 units, and a character may be two.
            Self::Variant => Kind::Text(Some(2000)),
            Self::Binary(_) => Kind::Bytes,
            Self::Other(_) => Kind::Other,
        }
    }

    pub fn wire(&self) -> Wire {
        match *self {
            Self::Bit => Wire::Bit,
            Self::TinyInt => Wire::TinyInt,
            Self::SmallInt => Wire::SmallInt,
            Self::Int => Wire::Int,
            Self::BigInt => Wire::BigInt,
            Self::Real => Wire::Real,
            Self::Float => Wire::Float,
            Self::Decimal { decimals, .. } => Wire::Numeric(decimals),
            Self::Money | Self::SmallMoney => Wire::Numeric(4),
            Self::Date => Wire::Date,
            Self::Time(decimals) => Wire::Time(decimals),
            Self::DateTime => Wire::DateTime,
            Self::SmallDateTime => Wire::SmallDateTime,
            Self::DateTime2(decimals) => Wire::DateTime2(decimals),
            Self::DateTimeOffset(decimals) => Wire::DateTimeOffset(decimals),
            Self::Guid => Wire::Guid,
            Self::Xml => Wire::Xml,
            Self::Binary(_) => Wire::Binary,
            Self::Unicode(_) | Self::Encoded(..) | Self::Variant | Self::Other(_) => Wire::Text,
        }
    }
}

/// The type in T-SQL.
impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { digits, decimals } => write!(f, "decimal({digits}, {decimals})"),
            Self::Time(decimals) => write!(f, "time({decimals})"),
            Self::DateTime2(decimals) => write!(f, "datetime2({decimals})"),
            Self::DateTimeOffset(decimals) => write!(f, "datetimeoffset({decimals})"),
            Self::Variant => f.write_str("sql_variant"),
            Self::Guid => f.write_str("uniqueidentifier"),
            Self::Other(name) => f.write_str(name),
            Self::Unicode(size) | Self::Encoded(size, _) | Self::Binary(size) => {
                match size.length {
                    Some(length) => write!(f, "{}({length})", size.name),
                    None if size.is_legacy() => f.write_str(&size.name),
                    None => write!(f, "{}(max)", size.name),
                }
            }
            named_as_in_sql => f.write_str(&format!("{named_as_in_sql:?}").to_lowercase()),
        }
    }
}
