//! Records that lie in an array within a document, as an API's replies have them.

use super::{
    Shape,
    syntax::{Cursor, Stop},
};
use crate::{Problem, Remedy};

/// The way from the top of a document to its array.
#[derive(Clone, Debug)]
pub(super) struct Wrapper {
    steps: Vec<String>,
    /// Nobody has named the array, so there must be no other.
    is_guess: bool,
}

/// The steps of a JSON pointer, whose first slash may be left out.
pub(crate) fn steps_of(pointer: &str) -> Vec<String> {
    let steps = pointer.trim_prefix('/').split_terminator('/');
    steps.map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
}

fn is_at_objects(mut cursor: Cursor<'_>) -> bool {
    cursor.eat(b'[') && cursor.eat(b'{')
}

impl Wrapper {
    pub fn named(pointer: &str) -> Option<Self> {
        Some(Self { steps: steps_of(pointer), is_guess: false }).filter(|it| !it.steps.is_empty())
    }

    /// For a text that is one object with one array of objects, as far as it goes. An empty array
    /// before any such may be a reply with no rows, or a value of the one row.
    pub fn guess(mut cursor: Cursor<'_>) -> Result<Option<Self>, Problem> {
        let (mut steps, mut empty) = (Vec::new(), None);
        let read = cursor.each_member(|cursor, key| {
            let mut ahead = *cursor;
            if steps.is_empty() && ahead.eat(b'[') && ahead.eat(b']') {
                empty.get_or_insert_with(|| key.to_owned());
            }
            steps.extend(is_at_objects(*cursor).then(|| key.to_owned()));
            cursor.skip_value()
        });
        let is_alone = matches!(read.and_then(|()| cursor.peek()), Err(Stop::CutOff));
        match empty.filter(|_| is_alone) {
            Some(key) => Err(Problem {
                text: format!("it is one object, whose empty {key:?} may be its list of rows"),
                remedies: vec![Remedy::Records, Remedy::WholeObjects],
            }),
            None => Ok((is_alone && steps.len() == 1).then_some(Self { steps, is_guess: true })),
        }
    }

    pub fn guessed_key(&self) -> Option<&str> {
        self.is_guess.then(|| self.steps[0].as_str())
    }

    /// Goes from the start of a document to just inside its array.
    pub fn enter(&self, cursor: &mut Cursor<'_>) -> Result<(), Stop> {
        for step in &self.steps {
            let (is_object, mut places) = (cursor.eat(b'{'), (0..).map(|it: usize| it.to_string()));
            let mut has_more = is_object || cursor.eat(b'[');
            loop {
                if matches!(cursor.peek()?, b'}' | b']') || !has_more {
                    return Err(
                        cursor.fault(Remedy::Records.helps(format!("the JSON has no {step:?}")))
                    );
                }
                let name = if is_object { Some(cursor.key()?.into_owned()) } else { places.next() };
                if name.as_ref() == Some(step) {
                    break;
                }
                cursor.skip_value()?;
                has_more = cursor.eat(b',');
            }
        }
        cursor.peek()?;
        let not_an_array =
            || Remedy::Records.helps(format!("{:?} is not an array", self.steps.join("/")));
        if cursor.eat(b'[') { Ok(()) } else { Err(cursor.fault(not_an_array())) }
    }

    /// Goes from the end of the array to that of the document.
    fn leave(&self, cursor: &mut Cursor<'_>) -> Result<(), Stop> {
        for _ in &self.steps {
            while cursor.eat(b',') || cursor.eat(b':') {
                if self.is_guess && is_at_objects(*cursor) {
                    return Err(
                        cursor.fault(Remedy::Records.helps("there is a second array of objects"))
                    );
                }
                cursor.skip_value()?;
            }
            if !cursor.eat(b']') {
                cursor.expect(b'}', "expected `,` or `}` after a value")?;
            }
        }
        Ok(())
    }
}

/// Goes on from the bracket that ends the records, and gives whether a further document has more.
pub(super) fn after_array(
    cursor: &mut Cursor<'_>,
    shape: &Shape,
    is_last: bool,
) -> Result<bool, Stop> {
    cursor.at += 1;
    shape.wrapper.iter().try_for_each(|wrapper| wrapper.leave(cursor))?;
    match (cursor.peek(), &shape.wrapper) {
        (Err(_), _) if is_last => Ok(false),
        (Err(cut_off), _) => Err(cut_off),
        (Ok(_), None) => Err(cursor.fault("there is more after the end of the array")),
        (Ok(_), Some(Wrapper { is_guess: true, .. })) => {
            let text =
                "another object follows the one whose array was taken for the rows".to_owned();
            Err(cursor
                .fault(Problem { text, remedies: vec![Remedy::Records, Remedy::WholeObjects] }))
        }
        (Ok(_), Some(wrapper)) => wrapper.enter(cursor).map(|()| true),
    }
}
