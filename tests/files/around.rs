//! Lines round a table that are not rows, and rows that only look like such lines.

use crate::{
    describe::{by_default, describe},
    support::{drain, files},
};
use millpond::read::{ReadOptions, TotalsRow};

const TABLE: &str = "day,sack,kg\n2025-03-01,rye,2.5\n2025-03-02,oat,7\n";
const ROWS: &str = "day=2025-03-01 sack=rye kg=2.5 / day=2025-03-02 sack=oat kg=7";

/// The notes on a file, which are the same in any chunks.
fn notes(text: &str) -> String {
    let in_chunks_of = |size| {
        let mut options = ReadOptions::default();
        options.chunk_size = size;
        let (parts, _) = drain(files("t.csv", text, &options).scan(|_| ()));
        let notes = parts.last().unwrap().file.notes.iter().map(|note| note.text.as_str());
        Vec::from_iter(notes).join("; ")
    };
    assert_eq!(in_chunks_of(Some(1)), in_chunks_of(None));
    in_chunks_of(None)
}

#[test]
fn what_is_above_the_table_is_skipped() {
    for above in [
        "# Weighed at the door, by hand, in kg\n",
        "#scale=2\n#place,\"upper\n\n#a,b,c\n",
        &"## one of many\n".repeat(200),
        "Mill:,Upper\n\nFrom:,2025-03-01\nTo:,2025-03-31\nSacks:,2\n\n",
        "Mill:,Upper,\nFrom:,2025-03-01,\n",
        "Mill,Upper\nClerk,Ann\nSacks,2\nScale,B\n\n",
        "Weights\n=======\n",
        "---,---,---\n",
    ] {
        let text = format!("{above}{TABLE}");
        assert_eq!(by_default(&text), ROWS, "{above}");
        let line = above.lines().count() + 1;
        assert!(notes(&text).starts_with(&format!("the table starts at line {line},")), "{above}");
    }
}

#[test]
fn a_header_or_a_row_may_start_with_a_hash() {
    assert_eq!(by_default("#,name\nA,ann\n"), "#=A name=ann");
    assert_eq!(
        by_default("#hex,name\n#fff,white\nnone,clear\n"),
        "#hex=#fff name=white / #hex=none name=clear"
    );
    assert_eq!(by_default("# made by hand\n#id,kg\n1,2\n"), "#id=1 kg=2");
    assert_eq!(by_default("#id,kg\na,none\nb,2\nc,3\n"), "#id=a kg=none / #id=b kg=2 / #id=c kg=3");
}

#[test]
fn rules_and_repeats_of_the_header_are_skipped() {
    for line in [
        "day,sack,kg",
        "\u{feff}\"day\",sack,kg",
        "\"DAY\",\"Sack\",\"kg\"",
        "--,----,--",
        "======",
    ] {
        let text = TABLE.replace("2.5\n", &format!("2.5\n{line}\n"));
        assert_eq!(by_default(&text), ROWS, "{line}");
        assert!(notes(&text).starts_with("line 3 was skipped as a r"), "{line}");
    }
    assert_eq!(
        notes(&TABLE.repeat(3)),
        "line 4 was skipped as a repeat of the header, and 1 more like it"
    );
    assert_eq!(by_default("word\nword\n---\n"), "word=word / word=---");
    assert_eq!(by_default("a,b\na,c\n--,1\n"), "a=a b=c / a=-- b=1");
}

#[test]
fn notices_below_the_table_are_skipped() {
    for below in [
        "\n\"Weights are as read, and are not certified.\"\n\nPrinted by Ann\n",
        "\r\nWeights are as read, and are not certified.",
        ",,\nSource: the mill's own book,,\n",
        "\nSacks:,2\n",
        "(2 rows affected)\n",
        "------\n# end\n",
    ] {
        let text = format!("{TABLE}{below}");
        assert_eq!(by_default(&text), ROWS, "{below}");
        assert!(notes(&text).contains("was skipped as a notice below the table"), "{below}");
    }
    assert!(notes("a,b\n\n(0 rows)\n").starts_with("there are no rows"));
}

#[test]
fn a_short_row_is_not_taken_for_a_notice() {
    for (below, line) in [
        ("\n2025-03-03,rye\n", 5),
        ("\n2025-03-03\n", 5),
        ("\nunknown,rye\n", 5),
        ("Weights are not certified at all.\n", 4),
        ("\nSource: the book\n2025-03-03,rye,1\n", 5),
    ] {
        let error = by_default(format!("{TABLE}{below}"));
        assert!(error.contains(&format!("line {line}: the row has")), "{error}");
    }
    assert!(by_default("name,town\nAnn,Ely\n\nMary Jo Smith\n").contains("line 4: the row has 1"));
    assert!(
        by_default("title,kg\nRye,1\n\nRye: a history,\n").ends_with("title=Rye: a history kg=∅")
    );
}

#[test]
fn a_totals_row_is_not_counted_silently() {
    for totals in [
        "Total,,9.5\n\n",
        "Total,,10",
        "Mill total,,9.50\n",
        "2025-03-31,Total for March,9.5\n",
        ",Gesamt:,\"9,5\"\n\nSource: the book\n",
    ] {
        let text = format!("{TABLE}{totals}");
        let error = by_default(&text);
        assert!(error.contains("line 4") && error.ends_with("; TotalsRow"), "{error}");
        assert_eq!(describe(&text, |options| options.totals_row = Some(TotalsRow::Skip)), ROWS);
        let kept = describe(&text, |options| options.totals_row = Some(TotalsRow::Keep));
        assert_eq!(kept.matches("day=").count(), 3);
    }
}

#[test]
fn a_row_that_only_has_the_word_total_is_data() {
    assert_eq!(by_default("firm,kg\nAcme,2\nTotal,7\n"), "firm=Acme kg=2 / firm=Total kg=7");
    assert!(by_default(format!("{TABLE}2025-03-03,Total,4\n")).ends_with("sack=Total kg=4"));
    assert!(by_default("firm,kg\nAcme,2\nTotal,2\nZed,1\n").ends_with("firm=Zed kg=1"));
}

#[test]
fn a_large_file_s_totals_are_known_by_their_shape() {
    let error = |last: &str| {
        let text = format!("{TABLE}{}{last}", "2025-03-03,rye,1\n".repeat(5000));
        drain(files("t.csv", text, &ReadOptions::default()).scan(|_| ())).1
    };
    assert!(error("Mill total,,5009.5\n").unwrap().contains("line 5004"));
    assert_eq!(error("2025-03-04,Total,4\n"), None);
}

#[test]
fn totals_are_found_among_rows_that_have_the_word_and_take_their_subtotals_along() {
    let many = format!("shop,unit,n\n{}Total,EUR,90000\n", "abc,EUR,10\n".repeat(9000));
    for (text, rows) in [
        ("shop,n\nTotal fuel,50\nBaker,100\nSum,150\n", 2),
        ("shop,n\na,1\nb,2\nNorth total,3\nc,4\nSouth total,4\nGrand total,7\n", 3),
        ("shop,n\na,1\nb,2\nTotal: shops,3\nTotal: all,3\n,\nSource: ours,\n", 2),
        (&many, 9000),
    ] {
        let mut options = ReadOptions::default();
        let read =
            |options: &_| crate::support::read_every_way("t.csv", text.as_bytes(), options, &[23]);
        assert!(read(&options).1.is_some_and(|it| it.ends_with("TotalsRow")), "{text}");
        options.totals_row = Some(millpond::read::TotalsRow::Skip);
        assert_eq!(read(&options).0.len(), rows, "{text}");
    }
}
