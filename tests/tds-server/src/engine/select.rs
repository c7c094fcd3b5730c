//! Queries, by nested loops.

use super::{
    bound::{Bound, Frame},
    conditions::Test,
    expressions::Scope,
    table::Row,
};
use crate::{
    error::{Result, UNSUPPORTED},
    sql::tree::{Expression, Matches, Select},
    types::{Heading, Value},
};
use std::collections::{BTreeMap, HashSet};

/// Finds the combinations of the sources' rows that pass the conditions.
pub struct Matcher<'a> {
    sources: Vec<Vec<Row>>,
    test: Test<'a>,
}

pub struct Query<'a> {
    headings: Vec<Heading>,
    matcher: Matcher<'a>,
    items: Vec<Bound<'a>>,
    /// Empty if all rows are one group, and `None` if there are no groups.
    group_by: Option<Vec<Bound<'a>>>,
    order_by: Vec<(Bound<'a>, bool)>,
    is_distinct: bool,
    top: usize,
    union_all: Option<Box<Query<'a>>>,
}

impl<'a> Scope<'a> {
    pub fn matches(&self, matches: &Matches) -> Result<(Self, Matcher<'a>)> {
        let (mut scope, mut sources) =
            (Self { outer_sources: self.sources.len(), ..self.clone() }, Vec::new());
        for (name, alias) in &matches.sources {
            let (columns, rows) = match (name.schema.as_deref(), &self.session.inserted) {
                (Some("sys"), _) => self.catalog_view(&name.name)?,
                (None, Some(inserted)) if name.name == "inserted" => inserted.clone(),
                _ => {
                    let table = self.store.open(name, self.session.id)?;
                    self.session.require(self.store, table, "SELECT")?;
                    (table.columns.clone(), table.rows_seen_by(self.session.id))
                }
            };
            scope = scope.with(alias, &columns);
            sources.push(rows);
        }
        let test = scope.junction(&matches.conditions, false)?;
        Ok((scope, Matcher { sources, test }))
    }

    pub fn select(&self, select: &Select) -> Result<Query<'a>> {
        let (scope, matcher) = self.matches(&select.rows)?;
        let all = scope.sources[scope.outer_sources..].iter().flat_map(|(alias, columns)| {
            columns
                .iter()
                .map(|column| (Expression::Column(Some(alias.clone()), column.name.clone()), None))
        });
        let listed = select.items.clone().unwrap_or_else(|| all.collect());
        let items: Vec<_> =
            listed.iter().map(|(item, _)| scope.expression(item)).collect::<Result<_>>()?;
        let key = |key| scope.expression(key)?.comparable();
        let sort_key = |by| match by {
            &Expression::Literal(Value::Integer(number), _) => {
                let item = listed.iter().zip(1..).find(|&(_, position)| position == number);
                let ((item, _), _) =
                    item.ok_or_else(|| refusal!(108, "There is no column {number} to order by."))?;
                key(item)
            }
            _ => key(by),
        };
        let is_grouped =
            !select.group_by.is_empty() || items.iter().any(|item| item.traits.has_aggregate);

        let mut headings = Vec::new();
        for ((item, alias), bound) in listed.iter().zip(&items) {
            let mut heading = Heading::computed("", bound.of_type);
            if let Some((source, column)) = scope.place_of(item) {
                heading = scope.sources[source].1[column].clone();
                let is_a_key =
                    select.group_by.iter().any(|key| scope.place_of(key) == Some((source, column)));
                require!(
                    is_a_key || !is_grouped,
                    8120,
                    "Column '{}' is in neither an aggregate function nor the GROUP BY clause.",
                    heading.name
                );
            }
            if select.is_distinct {
                key(item)?;
            }
            headings.push(Heading { name: alias.clone().unwrap_or(heading.name), ..heading });
        }
        let union_all =
            select.union_all.as_ref().map(|next| self.select(next).map(Box::new)).transpose()?;
        if let Some(next) = &union_all {
            let shape = |headings: &[Heading]| {
                headings.iter().map(|it| (it.of_type, it.is_nullable)).collect::<Vec<_>>()
            };
            let is_plain = shape(&headings) == shape(&next.headings) && next.order_by.is_empty();
            require!(
                is_plain,
                UNSUPPORTED,
                "UNION ALL is supported only for the same types, and with no order."
            );
        }
        Ok(Query {
            headings,
            matcher,
            items,
            group_by: is_grouped.then(|| select.group_by.iter().map(key).collect()).transpose()?,
            order_by: select
                .order_by
                .iter()
                .map(|(by, falls)| Ok((sort_key(by)?, *falls)))
                .collect::<Result<_>>()?,
            is_distinct: select.is_distinct,
            top: select.top.unwrap_or(usize::MAX),
            union_all,
        })
    }

    fn place_of(&self, expression: &Expression) -> Option<(usize, usize)> {
        let Expression::Column(qualifier, name) = expression else { return None };
        self.locate(qualifier.as_deref(), name).ok()
    }
}

impl Matcher<'_> {
    pub fn find(&self, outer: &[Row], most: usize) -> Result<Vec<Vec<Row>>> {
        let mut found = Vec::new();
        self.extend(&self.sources, &mut outer.to_vec(), &mut found, most)?;
        Ok(found)
    }

    fn extend(
        &self,
        sources: &[Vec<Row>],
        rows: &mut Vec<Row>,
        found: &mut Vec<Vec<Row>>,
        most: usize,
    ) -> Result<()> {
        let Some((source, others)) = sources.split_first() else {
            return Ok(
                found.extend(((self.test)(Frame::of(rows))? == Some(true)).then(|| rows.clone()))
            );
        };
        for row in source {
            if found.len() >= most {
                break;
            }
            rows.push(row.clone());
            self.extend(others, rows, found, most)?;
            rows.pop();
        }
        Ok(())
    }
}

impl Query<'_> {
    pub fn into_result(self) -> Result<(Vec<Heading>, Vec<Vec<Value>>)> {
        self.rows(&[], usize::MAX).map(|rows| (self.headings, rows))
    }

    /// Its rows, of which the caller needs only so many.
    pub fn rows(&self, outer: &[Row], needed: usize) -> Result<Vec<Vec<Value>>> {
        let needs_all = self.group_by.is_some() || self.is_distinct || !self.order_by.is_empty();
        let found =
            self.matcher.find(outer, if needs_all { usize::MAX } else { needed.min(self.top) })?;
        let mut rows = Vec::new();
        for group in self.groups(found)? {
            let frame = Frame { rows: group.first().map_or(outer, Vec::as_slice), group: &group };
            let keys: Vec<_> =
                self.order_by.iter().map(|(key, _)| key.key(frame)).collect::<Result<_>>()?;
            rows.push((
                keys,
                self.items.iter().map(|item| item.value(frame)).collect::<Result<Vec<_>>>()?,
            ));
        }
        rows.sort_by(|(one, _), (other, _)| {
            let keys = one.iter().zip(other).zip(&self.order_by);
            let mut orders = keys.map(
                |((one, other), (_, falls))| {
                    if *falls { other.order(one) } else { one.order(other) }
                },
            );
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        let mut seen = HashSet::new();
        let types = || self.items.iter().map(|item| item.of_type);
        let is_kept = |row: &Vec<Value>| {
            !self.is_distinct || seen.insert(Value::joint_key(row.iter().zip(types())))
        };
        let mut rows: Vec<_> =
            rows.into_iter().map(|(_, row)| row).filter(is_kept).take(self.top).collect();
        if let Some(next) = &self.union_all {
            rows.extend(next.rows(outer, needed)?);
        }
        Ok(rows)
    }

    fn groups(&self, found: Vec<Vec<Row>>) -> Result<Vec<Vec<Vec<Row>>>> {
        let keys = match &self.group_by {
            None => return Ok(found.into_iter().map(|rows| vec![rows]).collect()),
            Some(keys) if keys.is_empty() => return Ok(vec![found]),
            Some(keys) => keys,
        };
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for rows in found {
            let values: Vec<_> =
                keys.iter().map(|key| key.value(Frame::of(&rows))).collect::<Result<_>>()?;
            groups
                .entry(Value::joint_key(values.iter().zip(keys.iter().map(|key| key.of_type))))
                .or_default()
                .push(rows);
        }
        Ok(groups.into_values().collect())
    }
}
