//! Random tables, read beside the `csv` crate.

use crate::support::read_every_way;
use fastrand::Rng;
use millpond::read::ReadOptions;

fn field(random: &mut Rng, delimiter: char, width: usize) -> String {
    let lookalike = vec!["7"; width].join(&delimiter.to_string());
    let mut text = |pieces: &[&str], most| {
        (0..random.usize(..most)).map(|_| *random.choice(pieces).unwrap()).collect::<String>()
    };
    let (plain, quoted) = (
        text(&["a", "12", "é", "x\"", "y\"\"", "z z"], 4),
        text(
            &[
                "b",
                "\"\"",
                "\n",
                "\r\n",
                "\r",
                &delimiter.to_string(),
                &format!("\n{lookalike}\n"),
                "日本",
                "long enough to cross a block",
            ],
            6,
        ),
    );
    if random.u8(..3) == 0 { format!("\"{quoted}\"") } else { plain }
}

#[test]
fn rows_and_lines_agree_at_every_chunk_size() {
    for seed in 0..250 {
        let mut random = Rng::with_seed(seed);
        let (delimiter, width) =
            (random.choice([',', ';', '\t', '|']).unwrap(), random.usize(1..7));
        let (mut text, mut lines) = (String::new(), Vec::new());
        for row in 0..random.usize(1..60) {
            lines.push(1 + text.replace("\r\n", "\n").matches(['\n', '\r']).count() as u64);
            let cell = |column| {
                if row == 0 || column == row % width {
                    format!("k{column}")
                } else {
                    field(&mut random, delimiter, width)
                }
            };
            text += &Vec::from_fn(width, cell).join(&delimiter.to_string());
            text += random.choice(["\n", "\n", "\r\n", "\r", "\n\n"]).unwrap();
        }
        let text = if random.bool() { text.trim_end_matches(['\n', '\r']) } else { &text };

        let mut options = ReadOptions::default();
        (options.delimiter, options.quotes) = (Some(delimiter as u8), true);
        let (rows, error) = read_every_way(
            "t.csv",
            text.as_bytes(),
            &options,
            &[1, random.usize(2..64), random.usize(64..700)],
        );
        let mut reference =
            csv::ReaderBuilder::new().delimiter(delimiter as u8).from_reader(text.as_bytes());
        let records = reference
            .records()
            .map(|record| record.unwrap().iter().map(str::to_owned).collect::<Vec<_>>());
        let ours = rows.into_iter().map(|(line, cells)| {
            (line, cells.into_iter().map(|cell| cell.1.unwrap_or_default()).collect())
        });
        assert_eq!(
            (ours.collect::<Vec<_>>(), error),
            (lines.into_iter().skip(1).zip(records).collect(), None),
            "seed {seed}"
        );
    }
}
