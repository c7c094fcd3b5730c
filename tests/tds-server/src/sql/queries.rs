//! `SELECT`, `INSERT`, `UPDATE` and `DELETE`.

use super::{
    parser::Parser,
    tree::{Change, Insert, Matches, Name, Select, Statement},
};
use crate::{error::Result, types::same_name};

impl Parser {
    pub fn select(&mut self) -> Result<Select> {
        self.expect("SELECT")?;
        let is_distinct = self.eat("DISTINCT");
        let top = self.after("TOP", |parser| match parser.sees("(") {
            true => parser.in_parentheses(Self::number),
            false => parser.number(),
        })?;
        let item = |parser: &mut Self| Ok((parser.expression()?, parser.alias()?));
        let items = (!self.eat("*")).then(|| self.list(item)).transpose()?;
        let rows = self.matches()?;
        let group_by =
            self.after("GROUP BY", |parser| parser.list(Self::expression))?.unwrap_or_default();
        let union_all = self.after("UNION ALL", Self::select)?.map(Box::new);
        let key = |parser: &mut Self| {
            Ok((parser.expression()?, !parser.eat("ASC") && parser.eat("DESC")))
        };
        let order_by = self.after("ORDER BY", |parser| parser.list(key))?.unwrap_or_default();
        Ok(Select { is_distinct, top, items, rows, group_by, order_by, union_all })
    }

    fn alias(&mut self) -> Result<Option<String>> {
        Ok(self.after("AS", Self::identifier)?.or_else(|| self.identifier().ok()))
    }

    fn matches(&mut self) -> Result<Matches> {
        let mut matches = Matches::default();
        if self.eat("FROM") {
            matches.sources.push(self.source()?);
            while self.eat("JOIN") || self.eat("INNER JOIN") {
                matches.sources.push(self.source()?);
                self.expect("ON")?;
                matches.conditions.push(self.condition()?);
            }
        }
        matches.conditions.extend(self.after("WHERE", Self::condition)?);
        Ok(matches)
    }

    fn source(&mut self) -> Result<(Name, String)> {
        let table = self.name()?;
        let alias = self.alias()?.unwrap_or_else(|| table.name.clone());
        self.eat("WITH ( TABLOCKX )");
        Ok((table, alias))
    }

    pub fn insert(&mut self) -> Result<Insert> {
        let table = self.name()?;
        self.eat("WITH ( TABLOCK )");
        let columns = self.sees("(").then(|| self.tuple(Self::identifier)).transpose()?;
        let row = |parser: &mut Self| {
            let items = Some(parser.tuple(|parser| Ok((parser.expression()?, None)))?);
            Ok(Select { items, ..Select::default() })
        };
        let rows = if self.eat("VALUES") { self.list(row)? } else { vec![self.select()?] };
        require!(rows.len() <= 1000, 10738, "The number of row value expressions exceeds 1000.");
        Ok(Insert { table, columns, rows })
    }

    pub fn update(&mut self) -> Result<Statement> {
        let table = self.name()?;
        self.expect("SET")?;
        let assignments = self.list(|parser| {
            Ok((parser.identifier()?, parser.expect("=").and_then(|()| parser.expression())?))
        })?;
        Ok(Statement::Update(self.change(table)?, assignments))
    }

    pub fn delete(&mut self) -> Result<Statement> {
        let table = self.name()?;
        self.change(table).map(Statement::Delete)
    }

    fn change(&mut self, table: Name) -> Result<Change> {
        let mut rows = self.matches()?;
        let aliased = rows.sources.iter().position(|(_, alias)| same_name(alias, &table.name));
        let target = aliased.unwrap_or_else(|| {
            rows.sources.push((table.clone(), table.name));
            rows.sources.len() - 1
        });
        Ok(Change { target, rows })
    }
}
