//! A database for each partition, and databases that are missing.

use super::Database;
use crate::load::{numbered, tds_client};

impl Database {
    /// The databases whose names go on from this one's.
    fn relatives(&self) -> String {
        let sql = format!(
            "SELECT name FROM sys.databases WHERE name LIKE '{}_%' ORDER BY name",
            self.name()
        );
        self.sql_in(&self.master(), &sql).replace(self.name(), "")
    }
}

#[test]
fn a_missing_database_is_created_only_when_asked() {
    let db = Database::sql_server();
    db.write("t.csv", numbered(0..3));
    let target = format!("{}_new", db.target);
    db.load_with(&["t.csv", "--to", &target]).fails_with(&["_new", "--create-databases"]);
    db.load_with(&["t.csv", "--to", &target, "--create-databases", "--dry-run"]).ok();
    assert_eq!(db.relatives(), "");
    db.load_with(&["t.csv", "--to", &target, "--create-databases"]).ok();
    assert_eq!(db.sql_in(&target, "SELECT count(*) FROM t"), "3");
}

#[test]
fn one_missing_month_stops_the_load_before_anything_is_written() {
    let db = Database::sql_server();
    for month in ["202301", "202302"] {
        db.sql_in(&db.master(), &format!("CREATE DATABASE {}_{month}", db.name()));
    }
    db.write("t.csv", numbered(0..2) + &"3,2023-01-15,x\n".repeat(5000) + "2,2023-03-15,y\n");
    let target = format!("{}_{{partition}}", db.target);
    let arguments = ["t.csv", "--to", &target, "--partition-by", "day:month", "--batch-size", "10"];
    db.load_with(&arguments).fails_with(&["202303", "--create-databases"]);
    assert_eq!(db.relatives(), "_202301\n_202302");
    assert_eq!(
        db.sql_in(&target.replace("{partition}", "202301"), "SELECT count(*) FROM sys.tables"),
        "0"
    );
}

#[test]
fn a_folder_is_loaded_into_a_database_for_each_month() {
    let db = Database::sql_server();
    db.write("facts.sql", "CREATE TABLE dbo.facts (id bigint, Column20 date, label nvarchar(20));\nCREATE INDEX by_day ON dbo.facts (Column20);");
    for (name, ids) in [("incoming/a.txt", 0..3000), ("incoming/b.txt", 3000..6000)] {
        db.write(name, numbered(ids).replace(',', "|").replacen("day", "Column20", 1));
    }
    let target = format!("{}_{{partition}}", db.target);
    let options = "incoming --table dbo.facts --ddl facts.sql --partition-by Column20:month --parallelism 10 --batch-size 250 --rebuild-indexes --create-databases --to";
    let arguments: Vec<_> = options.split(' ').chain([target.as_str()]).collect();
    assert!(db.load_with(&arguments).ok().starts_with("6000 rows read = 6000 loaded"));
    assert!(db.load_with(&arguments).ok().starts_with("6000 rows read = 0 loaded"));
    assert_eq!(db.relatives(), "_202301\n_202302\n_202303");
    for month in 1..=3 {
        let sql = "SELECT count(*), count(DISTINCT id), min(Column20), max(Column20) FROM facts;
                   SELECT is_disabled FROM sys.indexes WHERE name = 'by_day'";
        let found = tds_client::run(&target.replace("{partition}", &format!("20230{month}")), sql);
        assert_eq!(found.unwrap(), format!("2000|2000|2023-0{month}-15|2023-0{month}-15\n0"));
    }
}
