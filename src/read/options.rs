use crate::value::{DateFormat, Mark};
use std::str::FromStr;

/// How to read files. Whatever is left unset is found from each file.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Reading"))]
#[non_exhaustive]
pub struct ReadOptions {
    /// Read only these files of a folder, such as '*.csv', or '**/*.csv' for its folders too
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATTERN"))]
    pub glob: Option<String>,

    /// The kind of file, if its name and first character do not say
    #[cfg_attr(feature = "cli", arg(long))]
    pub format: Option<Format>,

    /// The encoding of files that are not UTF-8 and have no BOM, such as windows-1252
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub encoding: Option<String>,

    /// The character between fields, or "tab"
    #[cfg_attr(feature = "cli", arg(long, value_name = "CHAR", value_parser = ascii_character))]
    pub delimiter: Option<u8>,

    /// The character that escapes a quote inside quotes; a backslash if none is given
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "CHAR", value_parser = ascii_character, num_args = 0..=1, default_missing_value = "\\")
    )]
    pub escape: Option<u8>,

    /// Quotes are text like any other, as in many tab-separated files
    #[cfg_attr(feature = "cli", arg(long))]
    pub no_quotes: bool,

    /// Quotes enclose fields, even if a tab-separated file can be read without them
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "no_quotes"))]
    pub quotes: bool,

    /// Fill rows that have too few fields with empty ones
    #[cfg_attr(feature = "cli", arg(long))]
    pub pad_rows: bool,

    /// How many lines come before the table
    #[cfg_attr(feature = "cli", arg(long, value_name = "LINES"))]
    pub skip: Option<u64>,

    /// The first row is data. Columns are called column1, column2 and so on
    #[cfg_attr(feature = "cli", arg(long))]
    pub no_header: bool,

    /// The first row is the header, even if it looks like data
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "no_header"))]
    pub has_header: bool,

    /// Names that replace the header's, or with --no-header supply one
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME,...", value_delimiter = ','))]
    pub header_names: Vec<String>,

    /// What to do with a last row of totals
    #[cfg_attr(feature = "cli", arg(long, value_name = "ACTION"))]
    pub totals_row: Option<TotalsRow>,

    /// Where a JSON document has its array of rows, such as /data/items
    // A sync has a flag of this name for its replies, so each command declares it.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub records: Option<String>,

    /// Give the keys of nested JSON objects columns of their own, such as actor_login
    #[cfg_attr(feature = "cli", arg(long))]
    pub flatten: bool,

    /// The sheet of a workbook to read, if several have data
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub sheet: Option<String>,

    /// The decimal mark: point or comma
    #[cfg_attr(feature = "cli", arg(long, value_name = "[COLUMN=]MARK"))]
    pub decimal: Vec<ForColumn<Mark>>,

    /// How dates are written: dmy, mdy, or a pattern such as %Y%m%d
    #[cfg_attr(feature = "cli", arg(long, value_name = "[COLUMN=]FORMAT"))]
    pub date_format: Vec<ForColumn<DateFormat>>,

    /// A word that stands for NULL, in place of NULL, NA, N/A, #N/A, \N, NaN and 0000-00-00
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "[COLUMN=]WORD", allow_hyphen_values = true)
    )]
    pub null: Vec<ForColumn<String>>,

    /// How many bytes are parsed at a time. It changes no result
    #[cfg_attr(feature = "cli", arg(long, value_name = "BYTES", hide = true))]
    pub chunk_size: Option<usize>,

    /// How many chunks are parsed at once [default: one for each core, up to 8]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..)))]
    pub threads: Option<usize>,
}

#[cfg(feature = "cli")]
fn ascii_character(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [character] if !b"\"\r\n".contains(character) => Ok(*character),
        _ => Err("expected one ASCII character other than a quote, or `tab`"),
    }
}

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Format {
    /// Rows of delimited fields
    Csv,
    /// Objects, one after another or in one array
    Json,
}

/// What to do with a last row that may be a spreadsheet's totals. Unless told, it is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum TotalsRow {
    /// Leave it out
    Skip,
    /// It is data
    Keep,
}

/// A setting for one column, or for all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForColumn<T> {
    /// The column's name, in any letter case.
    pub column: Option<String>,
    /// The setting.
    pub value: T,
}

impl<T> ForColumn<T> {
    /// The settings for `column`: its own if it has any, and otherwise those for all.
    pub fn select<'a>(settings: &'a [Self], column: &str) -> Vec<&'a T> {
        let matching = |wanted: Option<String>| {
            let is_wanted =
                move |setting: &&Self| setting.column.as_deref().map(name_key) == wanted;
            settings.iter().filter(is_wanted).map(|setting| &setting.value).collect::<Vec<_>>()
        };
        Some(matching(Some(name_key(column))))
            .filter(|own| !own.is_empty())
            .unwrap_or_else(|| matching(None))
    }
}

impl<T: FromStr> FromStr for ForColumn<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        let (column, value) =
            text.rsplit_once('=').map_or((None, text), |(column, value)| (Some(column), value));
        Ok(Self { column: column.map(str::to_owned), value: value.parse()? })
    }
}

/// What column names are compared by.
pub(crate) fn name_key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// What they are compared by if that finds no match.
pub(crate) fn loose_name_key(name: &str) -> String {
    name_key(name).replace([' ', '_', '-'], "")
}

/// The options that bear on one column's values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spelling {
    pub mark: Option<Mark>,
    pub date_format: Option<DateFormat>,
    pub null_words: Vec<String>,
}

impl Spelling {
    /// Whether `text` is a gap in any column, because the user said so.
    #[inline]
    pub fn is_declared_null(&self, text: &str) -> bool {
        self.null_words.iter().any(|word| word == text)
    }

    /// Whether `text`, which has no spaces around it, is a gap among numbers or dates.
    pub fn is_gap(&self, text: &str) -> bool {
        text.is_empty()
            || self.is_declared_null(text)
            || (self.null_words.is_empty() && crate::value::is_null_word(text))
    }

    /// Whether a plain number means what it seems to, with this decimal mark.
    pub fn trusts_plain_numbers(&self, mark: Mark) -> bool {
        mark == Mark::Point && !self.null_words.iter().any(|word| word.parse::<f64>().is_ok())
    }
}

impl ReadOptions {
    pub(crate) fn spelling(&self, column: &str) -> Spelling {
        Spelling {
            mark: ForColumn::select(&self.decimal, column).pop().copied(),
            date_format: ForColumn::select(&self.date_format, column).pop().cloned(),
            null_words: ForColumn::select(&self.null, column).into_iter().cloned().collect(),
        }
    }

    /// The columns that the options name.
    pub(crate) fn named_columns(&self) -> impl Iterator<Item = &str> {
        let decimal = self.decimal.iter().map(|setting| &setting.column);
        let date_format = self.date_format.iter().map(|setting| &setting.column);
        let null = self.null.iter().map(|setting| &setting.column);
        decimal.chain(date_format).chain(null).filter_map(Option::as_deref)
    }

    pub(crate) fn parsers(&self) -> usize {
        self.threads.unwrap_or_else(|| {
            std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8))
        })
    }
}
