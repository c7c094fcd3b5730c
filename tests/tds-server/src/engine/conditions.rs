//! Conditions, which are true, false or, as `None`, unknown.

use super::{
    bound::{Bound, Evaluate, Frame},
    expressions::Scope,
};
use crate::{
    error::{Result, UNSUPPORTED},
    sql::tree::{Condition, Expression, Select},
    types::{Collation, Size, Type, Value},
};

pub type Test<'a> = Evaluate<'a, Option<bool>>;

impl<'a> Scope<'a> {
    pub fn condition(&self, condition: &Condition) -> Result<Test<'a>> {
        Ok(match condition {
            Condition::Compare(left, outcomes, right) => {
                let (left, right) = self
                    .expression(left)?
                    .comparable()?
                    .unify(self.expression(right)?.comparable()?)?;
                let outcomes = *outcomes;
                Box::new(move |frame| match (left.key(frame)?, right.key(frame)?) {
                    (Value::Null, _) | (_, Value::Null) => Ok(None),
                    (left, right) => Ok(Some(outcomes.contains(&left.order(&right)))),
                })
            }
            Condition::Like(text, pattern) => {
                let text = self.expression(text)?;
                let as_text =
                    Type::Unicode(Size::Max, text.of_type.collation().unwrap_or(Collation::SERVER));
                let (text, pattern) =
                    (text.converted(as_text)?, self.expression(pattern)?.converted(as_text)?);
                Box::new(move |frame| match (text.key(frame)?, pattern.key(frame)?) {
                    (Value::Text(text), Value::Text(pattern)) => is_like(&text, &pattern).map(Some),
                    _ => Ok(None),
                })
            }
            Condition::IsNull(value) => {
                let value = self.expression(value)?;
                Box::new(move |frame| Ok(Some(value.value(frame)? == Value::Null)))
            }
            Condition::In(value, select) => self.is_in(value, select)?,
            Condition::Exists(select) => {
                let query = self.select(select)?;
                Box::new(move |frame| Ok(Some(!query.rows(frame.rows, 1)?.is_empty())))
            }
            Condition::Not(condition) => {
                let test = self.condition(condition)?;
                Box::new(move |frame| Ok(test(frame)?.map(|truth| !truth)))
            }
            Condition::All(parts) => self.junction(parts, false)?,
            Condition::Any(parts) => self.junction(parts, true)?,
        })
    }

    /// One part that is `decisive` decides the whole.
    pub fn junction(&self, parts: &[Condition], decisive: bool) -> Result<Test<'a>> {
        let tests: Vec<_> = parts.iter().map(|part| self.condition(part)).collect::<Result<_>>()?;
        Ok(Box::new(move |frame| {
            let mut truth = Some(!decisive);
            for test in &tests {
                match test(frame)? {
                    Some(part) if part == decisive => return Ok(Some(decisive)),
                    Some(_) => {}
                    None => truth = None,
                }
            }
            Ok(truth)
        }))
    }

    /// The subquery is run once, so it cannot use the outer query's columns.
    fn is_in(&self, value: &Expression, select: &Select) -> Result<Test<'a>> {
        let (headings, rows) =
            Scope::new(self.session, self.store).select(select)?.into_result()?;
        let [heading] = &headings[..] else {
            refuse!(116, "Only one expression can be specified in the select list.")
        };
        let (value, _) = self
            .expression(value)?
            .comparable()?
            .unify(Bound::constant(Value::Null, heading.of_type))?;
        let key = |member| {
            Bound::constant(member, heading.of_type).converted(value.of_type)?.key(Frame::of(&[]))
        };
        let mut members: Vec<_> = rows.into_iter().flatten().map(key).collect::<Result<_>>()?;
        members.sort_by(Value::order);
        let otherwise = (!members.contains(&Value::Null)).then_some(false);
        Ok(Box::new(move |frame| match value.key(frame)? {
            Value::Null if !members.is_empty() => Ok(None),
            key => Ok(members
                .binary_search_by(|member| member.order(&key))
                .map_or(otherwise, |_| Some(true))),
        }))
    }
}

fn is_like(text: &str, pattern: &str) -> Result<bool> {
    require!(!pattern.contains('['), UNSUPPORTED, "Sets of characters are not supported in LIKE.");
    let text: Vec<_> = text.chars().collect();
    // Whether the pattern so far matches each prefix of the text.
    let mut matched: Vec<_> = (0..=text.len()).map(|length| length == 0).collect();
    for wanted in pattern.chars() {
        let shortest = matched.iter().position(|&it| it);
        let matches = |length: usize| match wanted {
            '%' => shortest.is_some_and(|shortest| shortest <= length),
            _ => length > 0 && matched[length - 1] && (wanted == '_' || wanted == text[length - 1]),
        };
        matched = (0..=text.len()).map(matches).collect();
    }
    Ok(matched[text.len()])
}
