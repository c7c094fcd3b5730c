//! `--rebuild-indexes`.

use super::Database;
use crate::load::numbered;
use tds_server::{Fault, Point};

fn with_indexes(db: Database) -> Database {
    db.sql("CREATE TABLE t (id int PRIMARY KEY NONCLUSTERED, day date, label nvarchar(20))");
    db.sql("CREATE CLUSTERED INDEX in_order ON t (day)");
    db.sql("CREATE UNIQUE INDEX one_label ON t (label)");
    db.sql("CREATE INDEX plain ON t (day, label)");
    db.sql("CREATE INDEX retired ON t (label, day)");
    db.sql("ALTER INDEX retired ON t DISABLE");
    db.write("t.csv", numbered(0..10));
    db
}

fn disabled(db: &Database) -> String {
    db.sql("SELECT name FROM sys.indexes WHERE object_id = OBJECT_ID('t') AND is_disabled = 1 ORDER BY name")
}

#[test]
fn only_plain_nonclustered_indexes_are_disabled_and_rebuilt() {
    let db = with_indexes(Database::sql_server_stand_in());
    db.stand_in().take_requests();
    db.load("t.csv --rebuild-indexes").ok();
    let steps: Vec<_> = db
        .stand_in()
        .take_requests()
        .into_iter()
        .filter(|sql| sql.contains("ALTER INDEX") || sql.contains("INSERT BULK"))
        .collect();
    let [disable, load, rebuild] = &steps[..] else { panic!("{steps:?}") };
    assert!(disable.contains("[plain]") && disable.ends_with("DISABLE"), "{disable}");
    assert!(load.starts_with("INSERT BULK"), "{load}");
    assert!(rebuild.contains("[plain]") && rebuild.ends_with("REBUILD"), "{rebuild}");
    assert_eq!(disabled(&db), "retired");
}

#[test]
fn a_rebuilt_index_keeps_its_compression_and_its_frozen_statistics() {
    let db = with_indexes(Database::sql_server());
    db.sql(
        "CREATE INDEX packed ON t (id) WITH (DATA_COMPRESSION = PAGE, STATISTICS_NORECOMPUTE = ON)",
    );
    db.sql("CREATE INDEX rowed ON t (id, day) WITH (DATA_COMPRESSION = ROW)");
    db.load("t.csv --rebuild-indexes").ok();
    let options = db.sql(
        "SELECT i.name, p.data_compression_desc, s.no_recompute FROM sys.indexes i
         JOIN sys.partitions p ON p.object_id = i.object_id AND p.index_id = i.index_id
         JOIN sys.stats s ON s.object_id = i.object_id AND s.stats_id = i.index_id
         WHERE i.object_id = OBJECT_ID('t') AND i.type = 2 AND i.is_unique = 0 ORDER BY i.name",
    );
    assert_eq!(options, "packed|PAGE|1\nplain|NONE|0\nrowed|ROW|0");
}

#[test]
fn no_index_is_touched_unless_asked() {
    let db = with_indexes(Database::sql_server_stand_in());
    db.stand_in().take_requests();
    db.load("t.csv").ok();
    assert_eq!(db.requests_with("ALTER INDEX"), [""; 0]);
}

#[test]
fn unique_indexes_hold_during_the_load() {
    let db = with_indexes(Database::sql_server());
    db.write("t.csv", "id,day,label\n1,2023-01-01,same\n2,2023-01-01,same\n");
    db.load("t.csv --rebuild-indexes").fails_with(&["line 3", "duplicate key"]);
    assert_eq!(disabled(&db), "retired");
}

#[test]
fn a_rebuild_that_is_cut_is_done_again() {
    for fault in [Fault::Cut, Fault::Kill] {
        let db = with_indexes(Database::sql_server_stand_in());
        db.stand_in().inject(Point::Sql("REBUILD"), 0, fault);
        db.load("t.csv --rebuild-indexes").ok();
        assert_eq!((db.stand_in().faults_left(), disabled(&db).as_str()), (0, "retired"));
    }
}

#[test]
fn a_rebuild_that_fails_is_left_to_the_next_load() {
    const OUT_OF_SPACE: u32 = 1105;
    let db = with_indexes(Database::sql_server_stand_in());
    db.stand_in().inject(Point::Sql("REBUILD"), 0, Fault::Error(OUT_OF_SPACE));
    db.load("t.csv --rebuild-indexes").fails_with(&["plain", "1105"]);
    assert_eq!(disabled(&db), "plain\nretired");
    db.load("t.csv").ok();
    assert_eq!(disabled(&db), "retired");
    db.has_once_each("t", 10);
}
