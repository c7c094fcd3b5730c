use crate::{
    Remedy,
    columns::Filter,
    db::{NewType, Right, Schema},
    mapping::{MappingOptions, PartitionBy, Rename, Step},
    read::ForColumn,
};
use anyhow::{Result, ensure};
use std::path::PathBuf;

const DEFAULT_MEMORY: usize = 256 << 20;
const LEAST_MEMORY: usize = 16 << 20;

/// What a load does.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[non_exhaustive]
pub struct LoadOptions {
    /// The table, which may have {partition} in its name [default: the file's name]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub table: Option<String>,

    /// What to do with the rows that the table has
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t))]
    pub mode: Mode,

    /// For an upsert, the columns that identify a row
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME,...", value_delimiter = ','))]
    pub key: Vec<String>,

    /// Load files even if they have been loaded before
    #[cfg_attr(feature = "cli", arg(long))]
    pub again: bool,

    /// Take a file for new although it shares rows with a loaded one
    #[cfg_attr(feature = "cli", arg(long))]
    pub allow_overlap: bool,

    /// Let a folder have no files, which changes nothing, and a file with no rows replace those of the table
    #[cfg_attr(feature = "cli", arg(long))]
    pub allow_empty: bool,

    /// Add the columns that the files bring, and widen a type where no stored value changes
    #[cfg_attr(
        feature = "cli",
        arg(long, conflicts_with = "by_position", help_heading = "Mapping")
    )]
    pub alter: bool,

    /// Create a missing table with this SQL, in which {partition} is filled in
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", help_heading = "Mapping"))]
    pub ddl: Option<PathBuf>,

    /// Load only the rows for which this holds, such as 'year>=2005'. It can be repeated
    #[cfg_attr(
        feature = "cli",
        arg(long = "where", value_name = "CONDITION", help_heading = "Mapping")
    )]
    pub filters: Vec<Filter>,

    /// Load only these columns of the files
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = "Mapping")
    )]
    pub columns: Vec<String>,

    /// The type of a new table's column, such as text, integer, float, decimal or date
    #[cfg_attr(
        feature = "cli",
        arg(long = "type", value_name = "[COLUMN=]TYPE", help_heading = "Mapping")
    )]
    pub types: Vec<ForColumn<NewType>>,

    /// Put a file's column into a table's column of another name
    #[cfg_attr(feature = "cli", arg(long, value_name = "HEADER=COLUMN", help_heading = "Mapping"))]
    pub map: Vec<Rename>,

    /// Match the files' columns to the table's in order, and not by name
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "map", help_heading = "Mapping"))]
    pub by_position: bool,

    /// Leave out these columns of the files, or with no name, all that have no place
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "NAME,...", value_delimiter = ',', num_args = 0..=1, default_missing_value = "*", help_heading = "Mapping")
    )]
    pub ignore: Vec<String>,

    /// Gather the cells that have no place into this column, as XML
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = "Mapping"))]
    pub rest_xml: Option<String>,

    /// Gather the cells that have no place into this column, as JSON
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = "Mapping"))]
    pub rest_json: Option<String>,

    /// Put each row's file name into this column
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = "Mapping"))]
    pub file_name_column: Option<String>,

    /// Fill {partition} from this column of the files
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "COLUMN[:year|month|day]", help_heading = "Partitions")
    )]
    pub partition_by: Option<PartitionBy>,

    /// The partition for rows whose key is NULL
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "NAME", requires = "partition_by", help_heading = "Partitions")
    )]
    pub null_partition: Option<String>,

    /// Rows in each transaction [default: as many as fit a batch's share of the memory]
    #[cfg_attr(feature = "cli", arg(long, value_name = "ROWS", help_heading = "Writing"))]
    pub batch_size: Option<usize>,

    /// Batches that are written at once [default: one for each core, from 2 to 4]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = "Writing"))]
    pub parallelism: Option<usize>,

    /// The memory to stay within, such as 512MB [default: 256MB]
    #[cfg_attr(feature = "cli", arg(long, value_name = "SIZE", value_parser = crate::value::parse_size, help_heading = "Writing"))]
    pub memory: Option<usize>,

    /// Set non-unique indexes aside during the load
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Writing"))]
    pub rebuild_indexes: bool,

    /// Keep bad rows, and those that the database refuses, in this file, as they were written, and go on
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", help_heading = "Bad rows"))]
    pub rejects: Option<PathBuf>,

    /// Stop at the bad row after this many [default: no limit]
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "N", requires = "rejects", help_heading = "Bad rows")
    )]
    pub max_errors: Option<u64>,

    /// Show the dialect, types, mapping and DDL, and change nothing
    #[cfg_attr(feature = "cli", arg(long))]
    pub dry_run: bool,

    /// Code of your own that each row goes through.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub step: Option<Step>,
}

impl LoadOptions {
    pub(super) fn check(&self) -> Result<()> {
        let has_sizes = self.batch_size != Some(0)
            && self.parallelism != Some(0)
            && self.memory() >= LEAST_MEMORY;
        let least = format!(
            "a load needs a batch size and a parallelism of at least 1, and {}MB of memory",
            LEAST_MEMORY >> 20
        );
        ensure!(has_sizes, Remedy::Sizes.helps(least));
        ensure!(
            (self.mode == Mode::Upsert) != self.key.is_empty(),
            Remedy::Key.helps("an upsert needs a key, and no other mode takes one")
        );
        ensure!(
            self.mode != Mode::ReplaceFiles || self.file_name_column.is_some(),
            Remedy::FileNameColumn
                .helps("to replace a file's rows, a column must say which they are")
        );
        ensure!(
            self.filters.is_empty() || self.step.is_none(),
            Remedy::Filter
                .helps("a load with a step takes no filters, since the step can leave rows out")
        );
        Ok(())
    }

    pub(super) fn mapping(&self) -> MappingOptions {
        let Self { key, columns, types, map, by_position, ignore, rest_xml, rest_json, .. } =
            self.clone();
        let Self { file_name_column, filters, partition_by, null_partition, step, .. } =
            self.clone();
        MappingOptions {
            key,
            filters,
            columns,
            types,
            map,
            by_position,
            ignore,
            null_parents: Vec::new(),
            rest_xml,
            rest_json,
            file_name_column,
            partition_by,
            null_partition,
            step,
        }
    }

    /// Only a file can empty a table, or make one.
    pub(super) fn for_no_files(self) -> Self {
        Self { partition_by: self.partition_by, dry_run: self.dry_run, ..Self::default() }
    }

    /// How many bad rows may be set aside.
    pub(super) fn most_rejects(&self) -> u64 {
        self.rejects.as_ref().map_or(0, |_| self.max_errors.unwrap_or(u64::MAX))
    }

    pub(super) fn remedy_for_bad_rows(&self) -> Remedy {
        if self.rejects.is_some() { Remedy::MaxErrors } else { Remedy::Rejects }
    }

    /// Whether the table's rows go even if there are no new ones.
    pub(super) fn empties_its_table(&self) -> bool {
        self.mode == Mode::Replace && self.allow_empty && self.partition_by.is_none()
    }

    /// What the role must be able to do with the table.
    pub(super) fn rights(&self, table: Option<&Schema>) -> Vec<Right> {
        let of_mode = match self.mode {
            Mode::Append => &[Right::Insert][..],
            Mode::Replace if !table.is_some_and(Schema::may_keep_rows) => {
                &[Right::Insert, Right::Delete]
            }
            Mode::Upsert => &[Right::Select, Right::Insert, Right::Update],
            Mode::Replace | Mode::ReplaceFiles => &[Right::Select, Right::Insert, Right::Delete],
        };
        of_mode.iter().copied().chain(self.rebuild_indexes.then_some(Right::Alter)).collect()
    }

    /// An upsert or a replace is safe to repeat. But a replace must not leave the record telling of old rows.
    pub(super) fn needs_record(&self, has_history: bool) -> bool {
        let is_repeatable =
            self.mode == Mode::Upsert || (self.mode == Mode::Replace && !has_history);
        !is_repeatable || self.rebuild_indexes
    }

    pub(super) fn memory(&self) -> usize {
        self.memory.unwrap_or(DEFAULT_MEMORY)
    }

    pub(super) fn writers(&self) -> usize {
        self.parallelism.unwrap_or_else(|| {
            std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4))
        })
    }
}

/// What to do with the rows that a table has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Mode {
    /// Keep them
    #[default]
    Append,
    /// Swap them for the new ones, in each partition that has new ones
    Replace,
    /// Update those that have the same key as a new one
    Upsert,
    /// Swap those of each file that has changed. It needs a file-name column
    ReplaceFiles,
}

impl Mode {
    /// Whether a transaction may end at any row.
    pub(super) fn commits_by_batch(self) -> bool {
        matches!(self, Self::Append | Self::Upsert)
    }
}
