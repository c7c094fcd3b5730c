//! What is wrong, and which option would help. The library never says how an option is typed.

/// Something that is wrong with a job's input or its options, or in a note, that may be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Problem {
    /// What is wrong.
    pub text: String,
    /// The options that would help, if any would.
    pub remedies: Vec<Remedy>,
}

impl<T: Into<String>> From<T> for Problem {
    fn from(text: T) -> Self {
        Self { text: text.into(), remedies: Vec::new() }
    }
}

impl Problem {
    /// The same, said of a file.
    #[cfg(any(feature = "aggregate", feature = "load"))]
    pub(crate) fn of_file(&self, name: &str) -> Self {
        Self { text: format!("{name}: {}", self.text), remedies: self.remedies.clone() }
    }
}

/// It is written as its text.
impl serde::Serialize for Problem {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

/// A change to a job's options that would get it past a [`Problem`]. Each names fields of
/// `ReadOptions`, `LoadOptions`, `TargetOptions`, `SyncOptions`, `HttpOptions` or `Query`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Set `encoding`.
    Encoding,
    /// Set `escape`.
    Escape,
    /// Set `no_quotes`.
    NoQuotes,
    /// Set `quotes`.
    Quotes,
    /// Set `pad_rows`.
    PadRows,
    /// Set `has_header`.
    HasHeader,
    /// Set `delimiter` or `skip`.
    Layout,
    /// Change `header_names`.
    HeaderNames,
    /// Set `totals_row`.
    TotalsRow,
    /// Set `decimal`.
    Decimal,
    /// Set `date_format`.
    DateFormat,
    /// Add the value to `null`.
    Null,
    /// Change `filters`.
    Filter,
    /// Set `table`.
    Table,
    /// Change `ddl`.
    Ddl,
    /// Add to `map`.
    Map,
    /// Add to `map` or `ignore`, or set `rest_xml` or `rest_json`.
    Place,
    /// Pick some `columns`, and set `rest_json` for the others.
    FewerColumns,
    /// Set `rest_json` in place of `rest_xml`.
    RestJson,
    /// Set `mode` and `key` together.
    Key,
    /// Set `file_name_column`.
    FileNameColumn,
    /// Change `partition_by`.
    PartitionBy,
    /// Set `null_partition`.
    NullPartition,
    /// Change `batch_size`, `parallelism` or `memory`.
    Sizes,
    /// Set `rejects`.
    Rejects,
    /// Name another file in `rejects`.
    OtherRejects,
    /// Raise `max_errors`.
    MaxErrors,
    /// Set `again`, or a `mode` that takes corrections.
    Again,
    /// Load it as new.
    LoadAnyway,
    /// Set `allow_empty`.
    AllowEmpty,
    /// Set `allow_overlap`.
    AllowOverlap,
    /// Set `allow_overlap`, once the table has no mended row that a correction brings again.
    AllowMended,
    /// Set `create_databases`.
    CreateDatabases,
    /// Set `fire_triggers`.
    FireTriggers,
    /// Change a sync's URL.
    Url,
    /// Change `headers`.
    Headers,
    /// Change `parallelism`, `rate`, `attempts` or `max_size`.
    Limits,
    /// Set `pause`.
    Pause,
    /// Raise `max_outage`.
    MaxOutage,
    /// Leave `prune` off.
    NoPrune,
    /// Change `id_column`.
    IdColumn,
    /// Set `no_header`.
    NoHeader,
    /// Set `skip` to 0.
    SkipNothing,
    /// Change `records`.
    Records,
    /// Set `records` to empty text.
    WholeObjects,
    /// Set `sheet`.
    Sheet,
    /// Set `alter`.
    Alter,
    /// Raise `max_size`.
    MaxSize,
    /// Name another target.
    Target,
    /// Leave `table_lock` off.
    NoTableLock,
}

impl Remedy {
    /// A problem that this would help with.
    pub(crate) fn helps(self, text: impl Into<String>) -> Problem {
        Problem { text: text.into(), remedies: vec![self] }
    }
}
