//! Steps through tokens. The grammar is in the files beside this one.

use super::{
    tokens::{self, Token},
    tree::Name,
};
use crate::{
    error::{Error, Result},
    types::Collation,
};
use std::str::FromStr;

/// Words that are names only in quotes.
const RESERVED: &str = "ADD ALL ALTER AND AS ASC BEGIN BETWEEN BULK BY CASE CHECK CLUSTERED COLLATE \
    COLUMN COMMIT CONSTRAINT CONVERT CREATE CROSS CURRENT DATABASE DECLARE DEFAULT DELETE DESC DISTINCT \
    DROP ELSE END EXEC EXISTS FILE FOR FOREIGN FROM FULL GRANT GROUP HAVING IDENTITY IF IN INDEX INNER INSERT \
    INTO IS JOIN KEY LEFT LIKE MERGE NONCLUSTERED NOT NULL OF OFF ON OR ORDER OUTER PERCENT PLAN PRIMARY \
    PUBLIC REFERENCES RIGHT ROLLBACK ROWCOUNT RULE SCHEMA SELECT SET TABLE THEN TO TOP TRAN TRANSACTION \
    TRIGGER UNION UNIQUE UPDATE USE USER VALUES VIEW WHEN WHERE WITH";

pub struct Parser {
    tokens: Vec<Token>,
    pub position: usize,
    pub database_collation: Collation,
}

impl Parser {
    pub fn whole<T>(
        text: &str,
        database_collation: Collation,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut parser = Self { tokens: tokens::split(text)?, position: 0, database_collation };
        let result = rule(&mut parser)?;
        if parser.peek().is_some() { Err(parser.unexpected()) } else { Ok(result) }
    }

    pub fn peek(&self) -> Option<&Token> {
        self.tokens.get(self.position)
    }

    pub fn unexpected(&self) -> Error {
        match self.peek() {
            Some(
                Token::Text { text, .. }
                | Token::Bare(text)
                | Token::QuotedName(text)
                | Token::Variable(text)
                | Token::Number(text),
            ) => {
                refusal!(102, "Incorrect syntax near '{text}'.")
            }
            None => refusal!(102, "Incorrect syntax at the end."),
        }
    }

    /// Whether these keywords and symbols, with spaces between them, come next.
    pub fn sees(&self, words: &str) -> bool {
        words.split(' ').zip(self.position..).all(|(word, position)| {
            matches!(self.tokens.get(position), Some(Token::Bare(it)) if it.eq_ignore_ascii_case(word))
        })
    }

    pub fn eat(&mut self, words: &str) -> bool {
        let is_next = self.sees(words);
        if is_next {
            self.position += words.split(' ').count();
        }
        is_next
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        self.eat(words).ok_or_else(|| self.unexpected())
    }

    pub fn one_of(&mut self, choices: &[&'static str]) -> Result<&'static str> {
        choices.iter().copied().find(|words| self.eat(words)).ok_or_else(|| self.unexpected())
    }

    pub fn after<T>(
        &mut self,
        words: &str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(words).then(|| rule(self)).transpose()
    }

    pub fn token<T>(&mut self, accept: impl FnOnce(&Token) -> Option<T>) -> Result<T> {
        let accepted = self.peek().and_then(accept).ok_or_else(|| self.unexpected())?;
        self.position += 1;
        Ok(accepted)
    }

    pub fn separated<T>(
        &mut self,
        separator: &str,
        mut rule: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(separator) {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    pub fn list<T>(&mut self, rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.separated(",", rule)
    }

    pub fn in_parentheses<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = rule(self)?;
        self.expect(")").map(|()| inside)
    }

    pub fn tuple<T>(&mut self, rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.in_parentheses(|parser| parser.list(rule))
    }

    pub fn identifier(&mut self) -> Result<String> {
        let is_a_name = |word: &str| {
            word.starts_with(|it: char| it.is_alphabetic() || "_#".contains(it))
                && !RESERVED.split(' ').any(|reserved| reserved.eq_ignore_ascii_case(word))
        };
        let name = self.token(|token| match token {
            Token::Bare(word) if is_a_name(word) => Some(word.clone()),
            Token::QuotedName(name) => Some(name.clone()),
            _ => None,
        })?;
        require!(!name.is_empty(), 1038, "An object or column name is missing or empty.");
        require!(name.encode_utf16().count() <= 128, 103, "The identifier '{name}' is too long.");
        Ok(name)
    }

    pub fn name(&mut self) -> Result<Name> {
        let first = self.identifier()?;
        Ok(match self.after(".", Self::identifier)? {
            Some(name) => Name { schema: Some(first), name },
            None => Name { schema: None, name: first },
        })
    }

    pub fn variable(&mut self) -> Result<String> {
        self.token(
            |token| if let Token::Variable(name) = token { Some(name.clone()) } else { None },
        )
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        self.token(
            |token| if let Token::Number(digits) = token { digits.parse().ok() } else { None },
        )
    }
}
