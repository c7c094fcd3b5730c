//! Conditions and expressions.

use super::{
    parser::Parser,
    tokens::Token,
    tree::{Aggregate, Condition, Expression},
};
use crate::{
    error::Result,
    types::{Collation, Conversion, Size, Type, Value},
};
use std::cmp::Ordering::{self, Equal, Greater, Less};

const COMPARISONS: [(&str, &[Ordering]); 7] = [
    ("=", &[Equal]),
    ("<>", &[Less, Greater]),
    ("!=", &[Less, Greater]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
];

impl Parser {
    pub fn condition(&mut self) -> Result<Condition> {
        let all = |parser: &mut Self| parser.separated("AND", Self::predicate).map(Condition::All);
        self.separated("OR", all).map(Condition::Any)
    }

    fn predicate(&mut self) -> Result<Condition> {
        if self.eat("NOT") {
            return Ok(Condition::Not(self.predicate()?.into()));
        }
        if self.eat("EXISTS") {
            return Ok(Condition::Exists(self.in_parentheses(Self::select)?.into()));
        }
        // A parenthesis may open a condition or an expression.
        let start = self.position;
        if let Ok(condition) = self.in_parentheses(Self::condition) {
            return Ok(condition);
        }
        self.position = start;
        let left = self.expression()?;
        if let Some((_, outcomes)) = COMPARISONS.into_iter().find(|(symbol, _)| self.eat(symbol)) {
            return Ok(Condition::Compare(left, outcomes, self.expression()?));
        }
        let (is_about_null, is_negated) = (self.eat("IS"), self.eat("NOT"));
        let condition = match () {
            () if is_about_null => self.expect("NULL").map(|()| Condition::IsNull(left))?,
            () if self.eat("LIKE") => Condition::Like(left, self.expression()?),
            () if !self.eat("IN") => {
                refuse!(4145, "An expression of non-boolean type is where a condition is expected.")
            }
            () if self.sees("( SELECT") => {
                Condition::In(left, self.in_parentheses(Self::select)?.into())
            }
            () => Condition::Any(self.tuple(|parser| {
                Ok(Condition::Compare(left.clone(), &[Equal], parser.expression()?))
            })?),
        };
        Ok(if is_negated { Condition::Not(condition.into()) } else { condition })
    }

    pub fn expression(&mut self) -> Result<Expression> {
        self.chain(["+", "-"], |parser| parser.chain(["*", "/"], Self::factor))
    }

    fn chain(
        &mut self,
        symbols: [&str; 2],
        operand: fn(&mut Self) -> Result<Expression>,
    ) -> Result<Expression> {
        let mut left = operand(self)?;
        while let Some(symbol) = symbols.iter().find(|symbol| self.eat(symbol)) {
            left = Expression::Arithmetic(
                left.into(),
                symbol.as_bytes()[0].into(),
                operand(self)?.into(),
            );
        }
        Ok(left)
    }

    pub fn factor(&mut self) -> Result<Expression> {
        let whole = |number| Box::new(Expression::Literal(Value::Integer(number), Type::INT));
        let factor = match self.peek().cloned() {
            _ if self.eat("-") => Expression::Arithmetic(whole(0), '-', self.factor()?.into()),
            _ if self.eat("NULL") => Expression::Literal(Value::Null, Type::Null),
            _ if self.eat("CAST") => self.in_parentheses(Self::cast)?,
            _ if self.eat("CONVERT") => self.in_parentheses(Self::convert)?,
            _ if self.sees("(") => self.in_parentheses(Self::expression)?,
            Some(Token::Variable(_)) => Expression::Variable(self.variable()?),
            Some(Token::Number(digits)) => self.token(|_| number(&digits))?,
            Some(Token::Text { text, is_unicode }) => {
                let collation = self.database_collation;
                self.token(|_| string(text, is_unicode, collation))?
            }
            _ => self.column_or_call()?,
        };
        Ok(match self.after("COLLATE", Self::collation)? {
            Some(collation) => Expression::Collate(factor.into(), collation),
            None => factor,
        })
    }

    fn cast(&mut self) -> Result<Expression> {
        let value = self.expression()?;
        self.expect("AS")?;
        Ok(Expression::Convert(value.into(), self.data_type()?, 0))
    }

    fn convert(&mut self) -> Result<Expression> {
        let of_type = self.data_type()?;
        self.expect(",")?;
        Ok(Expression::Convert(
            self.expression()?.into(),
            of_type,
            self.after(",", Self::number)?.unwrap_or(0),
        ))
    }

    fn column_or_call(&mut self) -> Result<Expression> {
        let name = self.name()?;
        if name.schema.is_some() || !self.sees("(") {
            return Ok(Expression::Column(name.schema, name.name));
        }
        let name = name.name.to_uppercase();
        let function = match name.as_str() {
            "COUNT" => Aggregate::Count(Type::INT),
            "COUNT_BIG" => Aggregate::Count(Type::Integer(8)),
            "MIN" => Aggregate::Min,
            "MAX" => Aggregate::Max,
            _ if self.eat("( )") => return Ok(Expression::Call(name, Vec::new())),
            _ => return Ok(Expression::Call(name, self.tuple(Self::expression)?)),
        };
        self.in_parentheses(|parser| {
            let is_distinct = parser.eat("DISTINCT");
            let argument = match matches!(function, Aggregate::Count(_)) && parser.eat("*") {
                true => Expression::Literal(Value::Integer(1), Type::INT),
                false => parser.expression()?,
            };
            Ok(Expression::Aggregate { function, is_distinct, argument: argument.into() })
        })
    }
}

fn number(digits: &str) -> Option<Expression> {
    if let Some(hexadecimal) = digits.strip_prefix("0x") {
        return Some(Expression::Literal(
            Value::parse_hexadecimal(hexadecimal)?,
            Type::Binary(Size::Max),
        ));
    }
    if let Ok(number) = digits.parse::<i32>() {
        return Some(Expression::Literal(Value::Integer(number.into()), Type::INT));
    }
    let value @ Value::Decimal(_, scale) = Value::parse_decimal(digits)? else { return None };
    Some(Expression::Literal(value, Type::Decimal { precision: 38, scale, is_numeric: true }))
}

/// With no `N` before it, a string loses what the database's code page lacks.
fn string(text: String, is_unicode: bool, collation: Collation) -> Option<Expression> {
    let size = if text.len() > 4000 { Size::Max } else { Size::UpTo(text.len().max(1)) };
    let unicode = Type::Unicode(size, collation);
    let of_type = if is_unicode { unicode } else { Type::Text(size, collation) };
    let value = Conversion::implicit(unicode, of_type).and_then(|it| it.apply(Value::Text(text)));
    Some(Expression::Literal(value.ok()?, of_type))
}
