//! The part of T-SQL that the server knows, from text to a syntax tree.

mod definitions;
mod expressions;
mod parser;
mod queries;
mod statements;
mod tokens;
pub mod tree;

use crate::{
    error::Result,
    types::{Collation, Type},
};
use parser::Parser;
use tree::{Name, Statement};

/// Text in it has the `collation` of its database, unless it names another.
pub fn parse_batch(sql: &str, collation: Collation) -> Result<Vec<Statement>> {
    Parser::whole(sql, collation, Parser::batch)
}

/// The parameters that a call of `sp_executesql` declares.
pub fn parse_declarations(text: &str, collation: Collation) -> Result<Vec<(String, Type)>> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    Parser::whole(text, collation, |parser| parser.list(Parser::declaration))
}

pub fn parse_name(text: &str) -> Option<Name> {
    Parser::whole(text, Collation::SERVER, Parser::name).ok()
}
