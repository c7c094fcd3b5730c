use super::{database::Database, numbered};

fn each_month_gets_a_database_by_the_date_as_written(db: Database) {
    db.write(
        "t.csv",
        "id,at,size\n1,2023-08-31T23:30:00-05:00,1\n2,2023-09-01T00:30:00+02:00,2.5\n",
    );
    let target = format!("{}_{{partition}}", db.target);
    db.load_with(&["t.csv", "--partition-by", "at:month", "--to", &target, "--create-databases"])
        .ok();
    let in_month = |month| {
        db.sql_in(&target.replace("{partition}", month), "SELECT id FROM t WHERE size / 2 > 0.4")
    };
    assert_eq!([in_month("202308"), in_month("202309")], ["1", "2"]);
}

fn a_replace_swaps_only_the_partitions_that_it_touches(db: Database) {
    db.write("t.csv", numbered(0..9));
    db.load("t.csv --table t{partition} --partition-by day:month").ok();
    db.write("t.csv", numbered(30..31));
    db.load("t.csv --table t{partition} --partition-by day:month --mode replace").ok();
    db.has_once_each("t202301", 1);
    db.has_once_each("t202302", 3);
}

fn a_dropped_partition_is_loaded_again_and_no_other(db: Database) {
    db.write("t.csv", numbered(0..9));
    db.load("t.csv --table t{partition} --partition-by day:month").ok();
    db.sql("DROP TABLE t202302");
    let summary = db.load("t.csv --table t{partition} --partition-by day:month").ok();
    assert!(summary.starts_with("9 rows read = 3 loaded + 0 rejected + 6 already"), "{summary}");
    db.has_once_each("t202302", 3);
}

fn a_null_key_needs_a_partition_of_its_own(db: Database) {
    db.write("t.csv", "id,kind\n1,a\n2,\n");
    db.load("t.csv --table t_{partition} --partition-by kind")
        .fails_with(&["line 3", "--null-partition"]);
    db.load("t.csv --table t_{partition} --partition-by kind --null-partition none").ok();
    assert_eq!(db.sql("SELECT id FROM t_a UNION ALL SELECT id FROM t_none"), "1\n2");
}

fn keys_never_share_a_table(db: Database) {
    let long = "x".repeat(100);
    db.write("t.csv", format!("id,kind\n1,a/b\n2,a_b\n3,a%2Fb\n4,a.b\n5,{long}1\n6,{long}2\n"));
    assert!(
        db.load("t.csv --table t_{partition} --partition-by kind").ok().contains("into 6 tables")
    );
    assert_eq!(db.sql("SELECT id FROM \"t_a%2Fb\""), "1");
}

fn a_batch_larger_than_the_memory_is_spilled(db: Database) {
    db.write("t.csv", numbered(0..120_000));
    db.load("t.csv --table t{partition} --partition-by day:month --mode replace --memory 16MB")
        .ok();
    db.has_once_each("t202303", 40_000);
}

fn a_table_whose_name_only_fits_is_no_partition(db: Database) {
    db.write("t.csv", numbered(0..9));
    db.load("t.csv --table t_whole").ok();
    db.load("t.csv --table t{partition} --partition-by day:year").ok();
    db.load("t.csv --table t{partition} --partition-by day:month").ok();
    db.has_once_each("t2023", 9);
    db.has_once_each("t202301", 3);
}

fn rows_are_not_sorted_anew_when_their_file_has_grown(db: Database) {
    let load = |more: &str| {
        db.load(&format!(
            "t.csv --table t{{partition}} --partition-by day:month --rejects bad.csv{more}"
        ))
    };
    db.write("t.csv", "id,day\n1,03/04/2023\n2,\n");
    assert_eq!(load(" --date-format dmy").code, Some(3));
    db.write("t.csv", "id,day\n1,03/04/2023\n2,\n3,\n");
    load(" --null-partition none").ok();
    assert_eq!(db.sql("SELECT id FROM tnone"), "3");
    db.write("t.csv", "id,day\n1,03/04/2023\n2,\n3,\n4,03/25/2023\n");
    load("").fails_with(&["dates in the other order"]);
}

fn rejects_do_not_come_back_with_a_dropped_partition(db: Database) {
    db.write("t.csv", numbered(0..3) + "3,never,\n");
    db.load("t.csv --table t{partition} --partition-by day:month --rejects bad.csv");
    db.sql("DROP TABLE t202301");
    db.load("t.csv --table t{partition} --partition-by day:month --rejects bad.csv").ok();
    assert_eq!(db.read("bad.csv"), "id,day,label\n3,never,\n");
}

conformance!(
    each_month_gets_a_database_by_the_date_as_written,
    a_replace_swaps_only_the_partitions_that_it_touches,
    a_dropped_partition_is_loaded_again_and_no_other,
    a_null_key_needs_a_partition_of_its_own,
    keys_never_share_a_table,
    a_batch_larger_than_the_memory_is_spilled,
    a_table_whose_name_only_fits_is_no_partition,
    rows_are_not_sorted_anew_when_their_file_has_grown,
    rejects_do_not_come_back_with_a_dropped_partition,
);
