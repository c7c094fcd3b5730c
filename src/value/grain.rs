//! How much of a date counts.

/// How much of a date names a partition or a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    /// Its year.
    Year,
    /// Its year and month.
    Month,
    /// The whole day.
    Day,
}

impl Grain {
    /// The column and the grain of a name such as `sold:month`. With no grain, all is the column.
    #[cfg(any(feature = "aggregate", feature = "load"))]
    pub(crate) fn split_off(name: &str) -> (&str, Option<Self>) {
        let grains = [("year", Self::Year), ("month", Self::Month), ("day", Self::Day)];
        let split = name.rsplit_once(':').and_then(|(column, suffix)| {
            let (_, grain) = grains.iter().find(|(word, _)| word.eq_ignore_ascii_case(suffix))?;
            Some((column, Some(*grain)))
        });
        split.unwrap_or((name, None))
    }
}
