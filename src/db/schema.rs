use std::{fmt, str::FromStr};

/// A table's name, unquoted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    /// The schema, if the database has such things and it is not the default one.
    pub schema: Option<String>,
    /// The name within the schema.
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        f.write_str(&self.name)
    }
}

/// A table as the database has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    /// Its true name.
    pub table: TableName,
    /// The columns that can be written, in order.
    pub columns: Vec<Column>,
    /// The columns of each of its unique keys.
    pub unique_keys: Vec<Vec<String>>,
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type, in the database's words.
    pub declared: String,
    /// What it can hold.
    pub kind: Kind,
    /// Whether it can hold NULL.
    pub is_nullable: bool,
    /// Whether the database supplies a value when none is given.
    pub has_default: bool,
}

/// What a column can hold, in words that fit every database.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// True or false.
    Bool,
    /// A whole number within these bounds.
    Integer(i64, i64),
    /// A float of at most this magnitude.
    Float(f64),
    /// An exact number, with at most so many digits in all, and so many of them decimals.
    Decimal(Option<(i32, i32)>),
    /// An exact number, kept as its digits.
    DecimalText,
    /// Text of at most so many characters.
    Text(Option<usize>),
    /// A day.
    Date,
    /// A time of day, with so many decimals of a second.
    Time(u8),
    /// A day and a time, with so many decimals of a second.
    Timestamp(u8, Zone),
    /// Bytes, written in hexadecimal.
    Bytes,
    /// A UUID.
    Uuid,
    /// JSON.
    Json,
    /// A type that the database parses from text by itself.
    Other,
}

/// What a timestamp does with an offset from UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    /// It has none.
    Without,
    /// It needs one. A value that has none is in UTC.
    With,
    /// It keeps whatever is written.
    AsWritten,
}

/// A column of a table that is to be created.
#[derive(Clone, Debug, PartialEq)]
pub struct NewColumn {
    /// Its name.
    pub name: String,
    /// Its type.
    pub of_type: NewType,
}

/// The type of a new column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewType {
    /// True or false.
    Boolean,
    /// 64 bits.
    Integer,
    /// A double.
    Float,
    /// An exact number.
    Decimal {
        /// Whether a double holds every value exactly as it is written.
        fits_a_float: bool,
        /// Whether every value is written as plain digits, with a point if anything.
        is_plain: bool,
    },
    /// Text of any length.
    Text,
    /// A day.
    Date,
    /// A time of day.
    Time,
    /// A day and a time.
    Timestamp,
    /// An instant.
    TimestampWithZone,
    /// XML.
    Xml,
    /// JSON.
    Json,
}

impl FromStr for NewType {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.trim().to_ascii_lowercase().as_str() {
            "boolean" | "bool" => Self::Boolean,
            "integer" | "int" | "bigint" => Self::Integer,
            "float" | "real" | "double" => Self::Float,
            "decimal" | "numeric" => Self::Decimal { fits_a_float: false, is_plain: false },
            "text" | "string" => Self::Text,
            "date" => Self::Date,
            "time" => Self::Time,
            "timestamp" | "datetime" => Self::Timestamp,
            "timestamptz" => Self::TimestampWithZone,
            "xml" => Self::Xml,
            "json" => Self::Json,
            _ => {
                return Err(
                    "expected boolean, integer, float, decimal, text, date, time, timestamp, timestamptz, xml or json",
                );
            }
        })
    }
}
