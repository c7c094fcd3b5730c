//! Roles that may do little.

use super::{database::Database, numbered};
use crate::support::Run;

/// A role that may use `t` in these ways, and may create nothing, not even a temporary table.
pub struct Clerk<'a> {
    db: &'a Database,
    name: String,
    pub target: String,
}

impl<'a> Clerk<'a> {
    pub fn new(db: &'a Database, rights: &str) -> Self {
        let name = db.sql("SELECT current_database()");
        db.sql(&format!(
            "CREATE ROLE {name} LOGIN PASSWORD 'clerk'; GRANT {rights} ON t TO {name}"
        ));
        db.sql(&format!("REVOKE TEMPORARY ON DATABASE {name} FROM public; REVOKE CREATE ON SCHEMA public FROM public"));
        Self { db, target: format!("{}?user={name}&password=clerk", db.target), name }
    }

    fn load(&self, arguments: &str) -> Run {
        self.db.load(&format!("{arguments} --to {}", self.target))
    }

    /// Does as a refused run asks of the administrator.
    pub fn ask(&self, refused: Run) {
        let refused = refused.fails_with(&["Ask an administrator"]);
        let (_, statements) = refused.stderr.split_once("to run: ").unwrap();
        self.db.sql(statements.lines().next().unwrap());
    }
}

fn with_table() -> Database {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, day date, label text)");
    db.write("t.csv", numbered(0..4));
    db
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn an_upsert_and_a_replace_need_no_record() {
    let db = with_table();
    let clerk = Clerk::new(&db, "SELECT, INSERT, UPDATE, DELETE");
    db.write("t.csv", numbered(0..4) + "bad,,\n");
    for mode in ["upsert --key id", "replace", "upsert --key id"] {
        assert_eq!(
            clerk.load(&format!("t.csv --mode {mode} --batch-size 3 --rejects bad.csv")).code,
            Some(3)
        );
        db.has_once_each("t", 4);
    }
    assert_eq!(db.read("bad.csv"), "id,day,label\nbad,,\n");
    clerk.load("t.csv --mode replace --rebuild-indexes").fails_with(&["only the owner"]);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn the_statements_that_a_role_is_told_are_all_that_it_needs() {
    let db = with_table();
    let clerk = Clerk::new(&db, "REFERENCES");
    clerk.ask(clerk.load("t.csv --dry-run"));
    clerk.load("t.csv").ok();
    assert!(clerk.load("t.csv").ok().contains("4 already loaded"));
    clerk.ask(clerk.load("t.csv --table other"));
    clerk.load("t.csv --table other").ok();
    db.has_once_each("other", 4);
    let elsewhere = clerk.target.replacen('?', "new?", 1);
    clerk.ask(db.load(&format!("t.csv --dry-run --to {elsewhere}")));
    db.load(&format!("t.csv --to {elsewhere}")).ok();
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_replace_is_refused_if_it_cannot_bring_the_record_up_to_date() {
    let db = with_table();
    db.load("t.csv").ok();
    let clerk = Clerk::new(&db, "ALL");
    db.write("new.csv", numbered(10..12));
    clerk.load("new.csv --table t --mode upsert --key id").ok();
    clerk.ask(clerk.load("new.csv --table t --mode replace"));
    clerk.load("new.csv --table t --mode replace").ok();
    db.load("t.csv").ok();
    db.has_once_each("t", 6);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn row_security_is_kept_to() {
    let db = with_table();
    let clerk = Clerk::new(&db, "ALL");
    db.sql(&format!(
        "GRANT CREATE ON SCHEMA public TO {}; ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        clerk.name
    ));
    db.sql("CREATE POLICY adding ON t FOR INSERT WITH CHECK (id <> 2)");
    clerk.load("t.csv --rejects bad.csv").fails_with(&["line 4", "row-level security"]);
    // The table looks empty to this role, and is not.
    assert!(clerk.load("t.csv").ok().contains("3 already loaded"));
    db.write("t.csv", numbered(5..7));
    clerk.load("t.csv --mode replace").fails_with(&["policy", "SELECT"]);
    db.sql("CREATE POLICY seeing ON t FOR SELECT USING (true); CREATE POLICY removing ON t FOR DELETE USING (id > 0)");
    clerk.load("t.csv --mode replace").fails_with(&["keeps rows that the new ones would replace"]);
    db.has_once_each("t", 3);
    db.sql("CREATE POLICY anything ON t USING (true)");
    clerk.load("t.csv --mode upsert --key id").ok();
    clerk.load("t.csv --mode replace").ok();
    db.has_once_each("t", 2);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_replace_leaves_hidden_rows_and_their_files_and_referrers_alone() {
    let db = with_table();
    db.load("t.csv").ok();
    let clerk = Clerk::new(&db, "ALL");
    db.sql(&format!(
        "GRANT ALL ON millpond_record TO {}; ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        clerk.name
    ));
    db.sql(
        "CREATE POLICY own ON t USING (id >= 10); CREATE POLICY broad ON t FOR DELETE USING (true)",
    );
    db.write("own.csv", numbered(10..12));
    clerk.load("own.csv --table t --mode replace").ok();
    assert!(db.load("t.csv").ok().contains("4 already loaded"));
    db.has_once_each("t", 6);
    db.sql("CREATE TABLE child (id integer REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (10)");
    db.sql(&format!(
        "GRANT ALL ON child TO {}; ALTER TABLE child ENABLE ROW LEVEL SECURITY",
        clerk.name
    ));
    clerk.load("own.csv --table t --mode replace").fails_with(&["child", "unseen by this role"]);
    db.has_once_each("child", 1);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn rights_on_single_columns_and_sequences_are_asked_for() {
    let db = with_table();
    db.sql("ALTER TABLE t ADD number serial, ADD secret text");
    let clerk = Clerk::new(&db, "SELECT (id), INSERT (id), UPDATE (day)");
    clerk.ask(clerk.load("t.csv --mode upsert --key id --dry-run"));
    clerk.load("t.csv --mode upsert --key id").ok();
    assert_eq!(
        db.sql(&format!("SELECT has_column_privilege('{}', 't', 'secret', 'SELECT')", clerk.name)),
        "f"
    );
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn statements_that_a_lesser_role_may_have_written_are_not_run() {
    let db = with_table();
    db.load("t.csv").ok();
    let clerk = Clerk::new(&db, "ALL");
    db.sql(&format!("GRANT ALL ON millpond_record TO {}", clerk.name));
    let index = r#"{"name":"by_day","set_aside":"","restore":"CREATE INDEX by_day ON t (day)"}"#;
    db.sql(&format!(
        "INSERT INTO millpond_record VALUES ('t', 'index', 'by_day', '', '', '', '{index}')"
    ));
    assert!(db.load("t.csv").stderr.contains("check and run: CREATE INDEX by_day"));
    assert!(!db.has_index("by_day"));
    db.sql("CREATE INDEX by_day ON t (day)");
    db.load("t.csv").ok();
    assert_eq!(db.sql("SELECT count(*) FROM millpond_record WHERE kind = 'index'"), "0");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn every_mode_works_behind_a_pool() {
    let db = Database::pgbouncer();
    db.sql("CREATE TABLE t (id serial PRIMARY KEY, day date, label text, source text, address inet); CREATE INDEX by_day ON t (day)");
    for (mode, ids, rows) in [
        ("append", 0..40, 40),
        ("upsert --key id", 30..50, 50),
        ("replace", 0..20, 20),
        ("replace-files", 5..15, 10),
    ] {
        db.write("t.csv", numbered(ids));
        db.load(&format!(
            "t.csv --mode {mode} --file-name-column source --batch-size 7 --rebuild-indexes"
        ))
        .ok();
        db.has_once_each("t", rows);
    }
    assert!(db.has_index("by_day"));
}
