//! SQL Server's types, their values, and conversions between them.

mod collation;
mod convert;
mod data_type;
pub mod time;
mod value;
mod xml;

pub use collation::Collation;
pub use convert::Conversion;
pub use data_type::{Size, Type};
pub use value::Value;

/// A column of a table or of a result.
#[derive(Clone, Debug)]
pub struct Heading {
    pub name: String,
    pub of_type: Type,
    pub is_nullable: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Stored,
    Identity,
    Computed,
}

impl Heading {
    pub fn computed(name: &str, of_type: Type) -> Self {
        Self { name: name.to_owned(), of_type, is_nullable: true, origin: Origin::Computed }
    }
}

/// Whether two identifiers name the same thing, which the database's collation decides.
pub fn same_name(one: &str, other: &str) -> bool {
    Collation::SERVER.key(one) == Collation::SERVER.key(other)
}
