//! The loader's blocks, in graphs of one's own.

use super::{database::Database, numbered};
use millpond::{
    Graph,
    db::Target,
    load::{BadRow, Doubt, LoadOptions, Outcome, Plan, Step, Summary, UnclearFile, insert, load},
    read::Files,
};
use serde_json::{Value, json};

#[derive(serde::Deserialize)]
struct Row {
    id: u64,
}

fn target_of(db: &Database) -> Target {
    let is_a_file = db.target == "data.db";
    if is_a_file { db.path(&db.target).to_str().unwrap().parse() } else { db.target.parse() }
        .unwrap()
}

#[tokio::main]
async fn insert_all(db: &Database, items: Vec<Value>) -> anyhow::Result<()> {
    let graph = Graph::new("insert");
    let sink = graph.add("sink", insert(target_of(db), "t"));
    graph.start()?;
    sink.send_all(items).await?;
    sink.complete();
    Ok(graph.completion().await.map(drop)?)
}

fn structs_make_their_table_and_a_misfit_fails_its_batch(db: Database) {
    insert_all(
        &db,
        vec![json!({"id": 1, "price": 2.5, "note": null}), json!({"id": 2, "price": 3})],
    )
    .unwrap();
    insert_all(&db, vec![json!({"id": 3, "note": "late"})]).unwrap();
    let error = insert_all(&db, vec![json!({"id": 4}), json!({"id": "five"})]).unwrap_err();
    assert!(format!("{error:#}").contains(r#"in the field "id", "five""#), "{error:#}");
    assert_eq!(
        db.sql("SELECT id, note FROM t WHERE price > 2 OR id = 3 ORDER BY id"),
        "1|NULL\n2|NULL\n3|late"
    );
    db.has_once_each("t", 3);
}

#[tokio::main]
async fn run_plan(db: &Database) -> anyhow::Result<(u64, u64)> {
    let mut plan =
        Plan::new(Files::new([db.path("t.csv")]), target_of(db), LoadOptions::default()).await?;
    plan.settle_spellings().await?;
    let graph = Graph::new("load");
    graph.add("read", plan.convert()).then("batch", plan.batch()).then("write", plan.write());
    graph.start()?;
    plan.finish(graph.completion().await.is_ok()).await?;
    Ok((plan.summary().loaded, plan.summary().already_loaded))
}

fn the_blocks_of_a_plan_load_each_row_once(db: Database) {
    db.write("t.csv", numbered(0..10));
    assert_eq!([run_plan(&db).unwrap(), run_plan(&db).unwrap()], [(10, 0), (0, 10)]);
    db.has_once_each("t", 10);
}

#[tokio::main]
async fn load_with_step(db: &Database, fails_at: u64) -> Outcome {
    let mut options = LoadOptions::default();
    options.step = Some(Step::new(move |Row { id }| {
        anyhow::ensure!(id != fails_at, "the lookup failed");
        Ok((id % 2 == 0).then(|| json!({"id": id, "square": id * id})))
    }));
    load(Files::new([db.path("t.csv")]), target_of(db), options, Default::default(), ()).await
}

fn a_load_with_a_step_resumes_exactly(db: Database) {
    db.write("t.csv", numbered(0..10));
    let error = load_with_step(&db, 5).error.unwrap();
    assert_eq!(error.downcast_ref::<BadRow>().unwrap().0.place.line, 7);
    assert!(!error.to_string().contains("--"), "{error}");
    let Summary { loaded, already_loaded, left_out, .. } = load_with_step(&db, 99).summary;
    assert_eq!((loaded, already_loaded, left_out), (2, 3, 3));
    assert_eq!(db.sql("SELECT square FROM t ORDER BY id"), "0\n4\n16\n36\n64");

    db.write("t.csv", numbered(1..10));
    let error = load_with_step(&db, 99).error.unwrap();
    assert_eq!(error.downcast_ref::<UnclearFile>().unwrap().doubt, Doubt::Overlap);
}

conformance!(
    structs_make_their_table_and_a_misfit_fails_its_batch,
    the_blocks_of_a_plan_load_each_row_once,
    a_load_with_a_step_resumes_exactly,
);
