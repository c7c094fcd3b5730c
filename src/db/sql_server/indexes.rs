//! Indexes that a load can disable, and then rebuild as they were.

use super::{client::Client, literal, quote, quote_table};
use crate::db::{OptionalIndex, TableName};
use anyhow::Result;

/// Only non-unique nonclustered ones. Disabling a clustered index locks the table away, and a unique
/// one takes its constraint and foreign keys with it. One that is disabled already stays so.
pub(super) fn optional(client: &mut Client, table: &TableName) -> Result<Vec<OptionalIndex>> {
    let table = quote_table(table);
    let partitions = client.query(
        "SELECT i.name, s.no_recompute, s.is_incremental, p.partition_number, p.data_compression_desc
         FROM sys.indexes i JOIN sys.stats s ON s.object_id = i.object_id AND s.stats_id = i.index_id
         JOIN sys.partitions p ON p.object_id = i.object_id AND p.index_id = i.index_id
         WHERE i.object_id = OBJECT_ID(@P1) AND i.type = 2 AND i.is_unique = 0 AND i.is_disabled = 0 AND i.is_hypothetical = 0
         ORDER BY i.index_id, p.partition_number",
        &[&table],
    )?;
    let index = |partitions: &[Vec<String>]| {
        let name = partitions[0][0].clone();
        let alter = format!("ALTER INDEX {} ON {table}", quote(&name));
        let is_disabled = format!(
            "INDEXPROPERTY(OBJECT_ID({}), {}, 'IsDisabled') = 1",
            literal(&table),
            literal(&name)
        );
        OptionalIndex {
            set_aside: format!("{alter} DISABLE"),
            restore: format!("IF {is_disabled} {alter} {}", rebuild(partitions)),
            name,
        }
    };
    Ok(partitions.chunk_by(|one, other| one[0] == other[0]).map(index).collect())
}

/// A rebuild keeps only the options that are in `sys.indexes`, so it names the others.
fn rebuild(partitions: &[Vec<String>]) -> String {
    let is_mixed = partitions.iter().any(|row| row[4] != partitions[0][4]);
    let compression = |row: &Vec<String>| match is_mixed {
        true => format!("DATA_COMPRESSION = {} ON PARTITIONS ({})", row[4], row[3]),
        false => format!("DATA_COMPRESSION = {}", row[4]),
    };
    let mut options =
        Vec::from_iter(partitions.iter().filter(|row| row[4] != "NONE").map(compression));
    options.dedup();
    for (column, option) in [(1, "STATISTICS_NORECOMPUTE"), (2, "STATISTICS_INCREMENTAL")] {
        options.extend((partitions[0][column] == "1").then(|| format!("{option} = ON")));
    }
    match options.join(", ") {
        options if options.is_empty() => "REBUILD".to_owned(),
        options if is_mixed => format!("REBUILD PARTITION = ALL WITH ({options})"),
        options => format!("REBUILD WITH ({options})"),
    }
}

#[cfg(test)]
mod tests {
    /// The stand-in has no partitioned indexes.
    #[test]
    fn each_partition_keeps_its_own_compression() {
        let rebuild = |kinds: [&str; 3]| {
            let row = |index: usize| {
                ["i", "0", "1", &(index + 1).to_string(), kinds[index]].map(String::from).into()
            };
            super::rebuild(&Vec::from_fn(3, row))
        };
        assert_eq!(
            rebuild(["ROW"; 3]),
            "REBUILD WITH (DATA_COMPRESSION = ROW, STATISTICS_INCREMENTAL = ON)"
        );
        assert_eq!(
            rebuild(["PAGE", "NONE", "ROW"]),
            "REBUILD PARTITION = ALL WITH (DATA_COMPRESSION = PAGE ON PARTITIONS (1), \
             DATA_COMPRESSION = ROW ON PARTITIONS (3), STATISTICS_INCREMENTAL = ON)"
        );
    }
}
