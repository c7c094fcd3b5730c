//! The flags that would help with an error.

use anyhow::Error;
use millpond::{
    Problem, Remedy,
    load::{BadRow, UnclearFile},
    read::ReadError,
};

/// An error's message, and what to pass.
pub fn with_advice(error: &Error) -> String {
    let of_a_row = error.downcast_ref().map(|BadRow(error)| error).or(error.downcast_ref());
    let remedies = match (of_a_row, error.downcast_ref()) {
        (Some(ReadError { remedies, .. }), _) | (_, Some(Problem { remedies, .. })) => {
            &remedies[..]
        }
        _ => error.downcast_ref().map_or_default(UnclearFile::remedies),
    };
    remedies.iter().fold(format!("{error:#}"), |text, &remedy| text + "; " + wording(remedy))
}

pub fn wording(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::Encoding => {
            "pass its encoding, such as --encoding windows-1252 or --encoding utf-16le"
        }
        Remedy::Escape => "if quotes are written \\\", pass --escape",
        Remedy::NoQuotes => "if quotes are just text, pass --no-quotes",
        Remedy::Quotes => "if they enclose fields, pass --quotes",
        Remedy::PadRows => "--pad-rows fills short rows",
        Remedy::HasHeader => "if it is the header, pass --has-header",
        Remedy::Layout => "if the start of the file was misread, set --delimiter or --skip",
        Remedy::HeaderNames => "see --header-names",
        Remedy::TotalsRow => "pass --totals-row skip, or --totals-row keep if it is data",
        Remedy::Decimal => "pass --decimal point or --decimal comma",
        Remedy::DateFormat => "pass --date-format dmy, --date-format mdy or a pattern",
        Remedy::Null => "if it stands for NULL, name it with --null",
        Remedy::Filter => "see --where",
        Remedy::Table => "name the table with --table",
        Remedy::Ddl => "see --ddl",
        Remedy::Map => "use --map",
        Remedy::Place => "use --map, --ignore, --rest-xml or --rest-json",
        Remedy::FewerColumns => "pick some with --columns, and gather the others with --rest-json",
        Remedy::RestJson => "--rest-json takes any character",
        Remedy::Key => "--mode upsert and --key go together",
        Remedy::FileNameColumn => "pass --file-name-column",
        Remedy::PartitionBy => "see --partition-by",
        Remedy::NullPartition => "name that partition with --null-partition",
        Remedy::Sizes => "see --batch-size, --parallelism and --memory",
        Remedy::Rejects => "--rejects FILE sets bad rows aside",
        Remedy::OtherRejects => "give --rejects another file",
        Remedy::MaxErrors => "that is more bad rows than --max-errors allows",
        Remedy::Again => {
            "for a correction use --mode upsert or --mode replace-files, and to add all of its rows beside those, load it alone with --again"
        }
        Remedy::LoadAnyway => "then, or if it is another, load it alone with --again",
        Remedy::AllowEmpty => "--allow-empty deletes them all the same",
        Remedy::AllowOverlap => "if such files are always new, pass --allow-overlap",
        Remedy::AllowMended => "once there are none, pass --allow-overlap",
        Remedy::CreateDatabases => "--create-databases creates it, and Azure bills each one",
        Remedy::FireTriggers => "pass --fire-triggers, or disable it",
        Remedy::Url => "check --url",
        Remedy::Headers => "check --header",
        Remedy::Limits => "see --parallelism, --rate, --attempts and --max-size",
        Remedy::Pause => "--time-zone needs --pause",
        Remedy::MaxOutage => "see --max-outage",
        Remedy::NoPrune => "leave out --prune",
        Remedy::IdColumn => "see --id-column",
        Remedy::NoHeader => "if it has none, pass --no-header",
        Remedy::SkipNothing => "--skip 0 reads it",
        Remedy::Records => "say where the records are with --records, as in --records /data/items",
        Remedy::WholeObjects => "--records '' takes each whole object for a row",
        Remedy::Sheet => "choose one with --sheet",
        Remedy::Alter => "--alter adds columns, and widens types where it can",
        Remedy::MaxSize => "see --max-size",
        Remedy::Target => "name another with --to",
        Remedy::NoTableLock => "leave out --table-lock",
    }
}
