//! A query, and how its columns' doubtful values are read.

use super::{Query, merge::Totals};
use crate::{
    Remedy,
    columns::{Clue, Convention},
    read::{ReadOptions, name_key},
    value::Marks,
};
use anyhow::Result;
use std::collections::HashMap;

#[derive(Clone)]
pub(super) struct Plan {
    pub query: Query,
    pub options: ReadOptions,
    learnt: HashMap<String, Convention>,
    /// Whether to look for clues in the rows that the filters leave out, too.
    pub looks_at_all_rows: bool,
}

impl Plan {
    pub fn new(mut query: Query, options: ReadOptions) -> Self {
        for names in [&mut query.columns, &mut query.group_by] {
            let mut seen = std::collections::HashSet::new();
            names.retain(|name| seen.insert(name_key(name)));
        }
        Self { query, options, learnt: HashMap::new(), looks_at_all_rows: false }
    }

    pub fn assumption(&self, column: &str) -> Convention {
        self.learnt.get(&name_key(column)).copied().unwrap_or_default()
    }

    /// Every column that the user has named.
    pub fn named_columns(&self) -> impl Iterator<Item = &str> {
        let Query { filters, columns, group_by } = &self.query;
        filters
            .iter()
            .map(|filter| &filter.column)
            .chain(columns)
            .chain(group_by)
            .map(String::as_str)
    }

    /// Checks the assumptions against a whole reading. Gives whether the files must be read again.
    pub fn learn_from(&mut self, totals: &Totals, can_reread: bool) -> Result<bool> {
        let mut must_reread = false;
        let may_look_further =
            can_reread && !self.looks_at_all_rows && !self.query.filters.is_empty();
        for (name, clues, is_needed) in totals.columns_that_matter(self) {
            let marks = clues.marks();
            let is_open = (marks.are_doubtful() && !marks.has(Marks::POINT | Marks::COMMA))
                || (clues.has(Clue::DoubtfulDate)
                    && !clues.has(Clue::DayFirst)
                    && !clues.has(Clue::MonthFirst));
            if is_open && may_look_further {
                (self.looks_at_all_rows, must_reread) = (true, true);
                continue;
            }
            let settled = clues
                .settle_mark(name)
                .and_then(|mark| Ok(Convention { mark, order: clues.settle_order(name)? }));
            let settled = match settled {
                Err(_) if !is_needed && marks.has(Marks::POINT) && marks.has(Marks::COMMA) => {
                    continue;
                }
                settled => settled?,
            };
            let assumed = self.assumption(name);
            let (misread, remedy): (&[Clue], _) = match settled {
                _ if settled.mark != assumed.mark => {
                    (&[Clue::DoubtfulPoint, Clue::DoubtfulComma], Remedy::Decimal)
                }
                _ if settled.order != assumed.order => (&[Clue::DoubtfulDate], Remedy::DateFormat),
                _ => continue,
            };
            let problem = remedy.helps(
                "has two readings, and a pipe cannot be read again now that other values have settled it",
            );
            let Some(error) = clues.blame(misread, name, problem) else { continue };
            // A second surprise in one column means that its file is changing.
            if !can_reread || self.learnt.insert(name_key(name), settled).is_some() {
                return Err(error.into());
            }
            must_reread = true;
        }
        Ok(must_reread)
    }
}
