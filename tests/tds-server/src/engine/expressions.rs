//! Expressions become closures. Names and types are checked then, before there is any row.

use super::{
    Session,
    bound::{Bound, CollationRank, Traits},
    database::Store,
    operators::{aggregate, arithmetic},
};
use crate::{
    error::Result,
    sql::tree::Expression,
    types::{Conversion, Heading, Type, same_name},
};

/// The names that an expression can use.
#[derive(Clone)]
pub struct Scope<'a> {
    pub session: &'a Session,
    pub store: &'a Store,
    /// Those of outer queries come first.
    pub sources: Vec<(String, Vec<Heading>)>,
    pub outer_sources: usize,
}

impl<'a> Scope<'a> {
    pub fn new(session: &'a Session, store: &'a Store) -> Self {
        Self { session, store, sources: Vec::new(), outer_sources: 0 }
    }

    pub fn with(mut self, name: &str, columns: &[Heading]) -> Self {
        self.sources.push((name.to_owned(), columns.to_vec()));
        self
    }

    /// A column's source and its position there. The innermost query that has the name wins.
    pub fn locate(&self, qualifier: Option<&str>, name: &str) -> Result<(usize, usize)> {
        let sources = self.sources.iter().enumerate().rev();
        let mut found = sources
            .filter(|(_, (alias, _))| qualifier.is_none_or(|it| same_name(it, alias)))
            .filter_map(|(source, (_, columns))| {
                Some((source, columns.iter().position(|it| same_name(&it.name, name))?))
            });
        let place = found.next().ok_or_else(|| refusal!(207, "Invalid column name '{name}'."))?;
        require!(
            found.all(|(source, _)| source < self.outer_sources),
            209,
            "Ambiguous column name '{name}'."
        );
        Ok(place)
    }

    pub fn expression(&self, expression: &Expression) -> Result<Bound<'a>> {
        Ok(match expression {
            Expression::Literal(value, of_type) => Bound::constant(value.clone(), *of_type),
            Expression::Variable(name) if name == "@@trancount" => {
                Bound::constant(self.session.depth().into(), Type::INT)
            }
            Expression::Variable(name) if name == "@@rowcount" => {
                Bound::constant(self.session.row_count.into(), Type::INT)
            }
            Expression::Variable(name) => match self.session.variables.get(name) {
                Some((value, of_type)) => Bound::constant(value.clone(), *of_type),
                None => refuse!(137, "Must declare the scalar variable \"{name}\"."),
            },
            Expression::Column(qualifier, name) => {
                let (source, column) = self.locate(qualifier.as_deref(), name)?;
                let traits = Traits { collation: CollationRank::Column, has_aggregate: false };
                Bound::new(self.sources[source].1[column].of_type, traits, move |frame| match frame
                    .rows
                    .get(source)
                {
                    Some(row) => Ok(row.values[column].clone()),
                    None => refuse!(
                        8120,
                        "A column is in neither an aggregate function nor the GROUP BY clause."
                    ),
                })
            }
            Expression::Call(name, arguments) => self.call(name, arguments)?,
            Expression::Aggregate { function, is_distinct, argument } => {
                aggregate(*function, *is_distinct, self.expression(argument)?.comparable()?)
            }
            Expression::Convert(value, to, style) => {
                let value = self.expression(value)?;
                // Text keeps its collation through a cast.
                let collation = to.collation().and(value.of_type.collation());
                let to = collation.map_or(Ok(*to), |it| to.with_collation(it))?;
                let conversion = Conversion::explicit(value.of_type, to, *style)?;
                let traits = Traits {
                    collation: collation.map_or_else(Default::default, |_| value.traits.collation),
                    ..value.traits
                };
                Bound::new(to, traits, move |frame| conversion.apply(value.value(frame)?))
            }
            Expression::Collate(value, collation) => {
                let value = self.expression(value)?;
                let to = value.of_type.with_collation(*collation)?;
                let mut collated = value.converted(to)?;
                collated.traits.collation = CollationRank::Clause;
                collated
            }
            Expression::Arithmetic(left, symbol, right) => {
                arithmetic(self.expression(left)?, *symbol, self.expression(right)?)?
            }
        })
    }
}
