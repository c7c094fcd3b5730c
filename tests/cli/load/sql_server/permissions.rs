//! Logins that may do little.

use super::Database;

/// Creates a login that is named after the database, and gives a target that logs in as it.
fn new_login(db: &Database) -> String {
    let (name, password) = (db.name(), format!("s3cret-X{:x}", fastrand::u128(..)));
    db.sql_in(&db.master(), &format!("CREATE LOGIN {name} WITH PASSWORD = '{password}'"));
    db.sql(&format!("CREATE USER {name}"));
    let is_about_the_login = |pair: &&str| {
        let key = pair.split('=').next().unwrap().trim().to_lowercase();
        ["user id", "user", "uid", "password", "pwd"].contains(&key.as_str())
    };
    let others = Vec::from_iter(db.target.split(';').filter(|pair| !is_about_the_login(pair)));
    format!("User Id={name};Password={password};{}", others.join(";"))
}

/// A table with the row `1|10`, and a login that may write to it, and cannot even see the record.
fn with_a_writer(id_type: &str) -> (Database, String) {
    let db = Database::sql_server();
    db.sql(&format!("CREATE TABLE t (id {id_type} PRIMARY KEY, v int)"));
    db.write("t.csv", "id,v\n1,10\n");
    db.load("t.csv").ok();
    let writer = new_login(&db);
    db.sql(&format!("GRANT SELECT, INSERT, UPDATE ON t TO {}", db.name()));
    (db, writer)
}

#[test]
fn a_login_that_may_only_write_can_upsert() {
    let (db, writer) = with_a_writer("int");
    db.write("t.csv", "id,v\n1,11\n2,0\n2,22\n");
    db.load_with(&["t.csv", "--mode", "upsert", "--key", "id", "--to", &writer]).ok();
    assert_eq!(db.sql("SELECT * FROM t ORDER BY id"), "1|11\n2|22");
}

#[test]
fn a_replace_needs_a_record_that_the_login_cannot_see() {
    let (db, writer) = with_a_writer("int");
    db.sql(&format!("GRANT DELETE ON t TO {}", db.name()));
    db.write("t.csv", "id,v\n2,20\n");
    let replace = || db.load_with(&["t.csv", "--mode", "replace", "--to", &writer]);
    let refused =
        replace().fails_with(&["GRANT SELECT, INSERT, UPDATE, DELETE ON [dbo].[millpond_record]"]);
    db.sql(refused.stderr.split_once("to run: ").unwrap().1.lines().next().unwrap());
    replace().ok();
    assert_eq!(db.sql("SELECT * FROM t"), "2|20");
}

#[test]
fn only_a_new_identity_value_needs_the_alter_permission() {
    let (db, writer) = with_a_writer("int IDENTITY");
    let upsert = || db.load_with(&["t.csv", "--mode", "upsert", "--key", "id", "--to", &writer]);
    db.write("t.csv", "id,v\n1,11\n");
    upsert().ok();
    db.write("t.csv", "id,v\n7,700\n");
    upsert().fails_with(&["ALTER", "identity"]);
    db.sql(&format!("GRANT ALTER ON t TO {}", db.name()));
    upsert().ok();
    assert_eq!(db.sql("SELECT * FROM t ORDER BY id"), "1|11\n7|700");
}

#[test]
fn a_dry_run_with_nowhere_to_try_its_ddl_says_so() {
    let db = Database::sql_server();
    db.write("t.csv", "id\n1\n");
    db.write("t.sql", "CREATE TABLE t (id int)");
    let target = format!("{}_new", new_login(&db));
    db.load_with(&["t.csv", "--ddl", "t.sql", "--dry-run", "--create-databases", "--to", &target])
        .fails_with(&["create the database first"]);
}
