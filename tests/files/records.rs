use crate::support::{drain, files};
use millpond::read::ReadOptions;
use serde::Deserialize;

#[derive(Debug, Deserialize, PartialEq)]
struct Tank {
    code: String,
    litres: Option<f64>,
    full: bool,
}

fn tanks(name: &str, text: &str) -> (Vec<(u64, Tank)>, Option<String>) {
    let (tanks, error) = drain(files(name, text, &ReadOptions::default()).records::<Tank>());
    (tanks.into_iter().map(|tank| (tank.place.line, tank.value)).collect(), error)
}

#[test]
fn any_spelling_gives_the_same_structs() {
    let tank = |code: &str, litres, full| Tank { code: code.to_owned(), litres, full };
    let expected = vec![
        (2, tank("1.500", Some(1234.0), true)),
        (3, tank("NA", None, false)),
        (4, tank("7", Some(2.5), true)),
    ];
    let json = "\n{\"code\":\"1.500\",\"litres\":1234,\"full\":true}\n{\"code\":\"NA\",\"full\":false}\n{\"code\":\"7\",\"litres\":2.5,\"full\":true}";
    let spellings = [
        ("t.csv", "code,litres,full\n1.500,1234,true\nNA,,false\n7,2.5,true\n"),
        ("t.csv", "Full;Code;LITRES;more\nTRUE;1.500;1.234;\nFalse;NA;#N/A;\ntrue;7; 2,5 ;\n"),
        ("t.csv", "code,litres,full\n1.500,\"1,234\",true\nNA,NULL,false\n7,2.5,true\n"),
        ("t.jsonl", json),
    ];
    for (name, text) in spellings {
        let (tanks, error) = tanks(name, text);
        assert_eq!((&tanks, error), (&expected, None), "{text}");
    }
}

#[test]
fn a_row_that_does_not_fit_is_named_after_those_before_it() {
    let (read, error) = tanks("t.csv", "code,litres,full\na,1,true\nb,lots,true\n");
    assert_eq!(
        (read.len(), error.unwrap().as_str()),
        (1, "t.csv, line 3, column \"litres\": \"lots\" is not a number")
    );
    assert!(tanks("t.csv", "code;litres;full\na;1,234;true\n").1.unwrap().contains("; Decimal"));
    assert!(
        tanks("t.csv", "code,litres\na,1\n").1.unwrap().contains("line 2: missing field `full`")
    );
    assert!(tanks("t.json", "[\n{\"code\":1}]").1.unwrap().contains("line 2: invalid type"));
}
