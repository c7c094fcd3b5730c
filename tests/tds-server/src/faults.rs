use crate::error::{Error, Result};
use std::sync::Mutex;

/// Where a fault strikes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    /// At a login.
    Login,
    /// Before a request whose SQL has this text in it.
    Sql(&'static str),
    /// Halfway through the rows of a query that has this text in it.
    Rows(&'static str),
    /// At the first packet of a bulk load's rows. An error is sent once all of them have come.
    BulkLoad,
    /// At the `COMMIT` of a bulk load, before it takes effect.
    BeforeCommit,
    /// At the `COMMIT` of a bulk load, after it has taken effect.
    AfterCommit,
}

/// What goes wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The error of this number. As 1205, a deadlock, it always takes the transaction back.
    Error(u32),
    /// The connection is closed.
    Cut,
    /// As after `KILL`: the answer ends in a DONE token with its error bit, but has no ERROR token.
    /// Then the connection is closed.
    Kill,
    /// A login gets no answer, as from a serverless database that is paused.
    Stall,
}

struct Planned {
    point: Point,
    passes: usize,
    fault: Fault,
}

/// The faults to come. They strike once each, in order.
#[derive(Default)]
pub struct Faults(Mutex<Vec<Planned>>);

impl Faults {
    pub fn plan(&self, point: Point, passes: usize, fault: Fault) {
        self.0.lock().unwrap().push(Planned { point, passes, fault });
    }

    pub fn left(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub fn pass(&self, point: Point) -> Result<()> {
        self.pass_where(|planned| planned == point)
    }

    pub fn pass_sql(&self, sql: &str) -> Result<()> {
        self.pass_where(|planned| matches!(planned, Point::Sql(text) if sql.contains(text)))
    }

    pub fn pass_rows(&self, sql: &str) -> Result<()> {
        self.pass_where(|planned| matches!(planned, Point::Rows(text) if sql.contains(text)))
    }

    fn pass_where(&self, is_here: impl Fn(Point) -> bool) -> Result<()> {
        let mut plan = self.0.lock().unwrap();
        let Some(next) = plan.first_mut().filter(|next| is_here(next.point)) else { return Ok(()) };
        if next.passes > 0 {
            next.passes -= 1;
            return Ok(());
        }
        match plan.remove(0).fault {
            Fault::Error(number) => refuse!(number, "Injected error {number}."),
            Fault::Cut => Err(Error::Cut),
            Fault::Kill => Err(Error::Killed),
            Fault::Stall => Err(Error::Stalled),
        }
    }
}
