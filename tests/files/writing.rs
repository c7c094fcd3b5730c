use crate::support::{drain, files};
use millpond::{
    Graph, Source,
    read::{Files, ReadOptions},
    testkit::Probe,
    write,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
struct Note {
    id: u32,
    text: String,
}

#[test]
fn what_is_written_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let notes: Vec<_> = (0..3000).map(|id| Note { id, text: format!("a, \"b\"\n{id}") }).collect();
    for name in ["n.csv", "n.csv.gz", "n.jsonl", "n.json"] {
        let path = folder.path().join(name);
        let mut writer = match name {
            "n.jsonl" => Probe::start(write::json_lines(&path)),
            "n.json" => Probe::start(write::json_array(&path)),
            _ => Probe::start(write::csv(&path)),
        };
        writer.send_all(notes.clone());
        assert!(!path.exists());
        writer.finish();
        let (read, error) = drain(Files::new([path]).records::<Note>());
        assert_eq!(
            (read.into_iter().map(|note| note.value).collect::<Vec<_>>(), error),
            (notes.clone(), None)
        );
    }
}

#[tokio::test]
async fn rows_become_csv_by_column_name() {
    let folder = tempfile::tempdir().unwrap();
    let (graph, path) = (Graph::new("test"), folder.path().join("out.csv"));
    let json = "{\"a\":1,\"b\":[2, 3]}{\"b\":\"x\",\"a\":null}{\"a\":4}";
    graph
        .add("read", files("t.json", json, &ReadOptions::default()).rows())
        .then("write", write::csv_rows(&path));
    graph.start().unwrap();
    graph.completion().await.unwrap();
    assert_eq!(std::fs::read_to_string(path).unwrap(), "a,b\n1,\"[2, 3]\"\n,x\n4,\n");
}

#[tokio::test]
async fn a_failure_leaves_the_earlier_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let (graph, path) = (Graph::new("test"), folder.path().join("out.jsonl"));
    std::fs::write(&path, "earlier").unwrap();
    graph
        .add("source", Source::try_new([Ok(1), Err(anyhow::anyhow!("no more"))]))
        .then("write", write::json_lines(&path));
    graph.start().unwrap();
    graph.completion().await.unwrap_err();
    assert_eq!(std::fs::read_to_string(path).unwrap(), "earlier");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
