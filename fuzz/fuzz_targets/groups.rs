//! Any keys: each row is in one group, the groups are in order, and CSV has no formula.

#![no_main]

use millpond::{
    aggregate::{Form, Key, Query, aggregate, report},
    read::{Files, Origin, ReadOptions},
};

async fn check(keys: Vec<&str>) {
    let rows =
        String::from_iter(keys.iter().map(|key| format!("1,\"{}\"\n", key.replace('"', "\"\""))));
    let (mut options, mut query) = (ReadOptions::default(), Query::default());
    (options.delimiter, options.skip, options.has_header) = (Some(b','), Some(0), true);
    options.totals_row = Some(millpond::read::TotalsRow::Keep);
    (query.columns, query.group_by) = (vec!["n".into()], vec!["k".into()]);
    let file = Origin::Memory("t.csv".into(), format!("n,k\n{rows}").into_bytes().into());
    let files = Files::from_origins([file]).with(options);
    let Ok(result) = aggregate(files.clone(), query.clone()).await else { return };
    assert_eq!(result.groups.iter().map(|group| group.rows).sum::<u64>(), keys.len() as u64);
    assert!(result.groups.is_sorted_by(|one, next| match (&one.key[0], &next.key[0]) {
        (Key::Number(one), Key::Number(next)) => one < next,
        (Key::Text(one), Key::Text(next)) => one < next,
        (one, next) => *one != Key::Null && *next == Key::Null,
    }));

    let mut text = Vec::new();
    report(files, query).await.unwrap().write(Form::Csv, &mut text).await.unwrap();
    for (row, group) in csv::Reader::from_reader(&text[..]).records().zip(&result.groups) {
        let is_formula = row.unwrap()[0].trim_start().starts_with(['=', '+', '-', '@']);
        assert!(!is_formula || matches!(group.key[0], Key::Number(_)));
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(check(text.split('|').collect()));
});
