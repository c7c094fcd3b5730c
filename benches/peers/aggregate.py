"""`millpond aggregate`, as a whole process, beside the query times of polars and DuckDB.

Each sorts its groups and writes them as CSV.
"""

import argparse
import json
import math
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from common import MILLPOND, choice, generate, median_seconds, peak_megabytes, run, uniform, whole

COLUMNS = ["year", "mileage", "price"]
FIGURES = {"count": "count", "min": "min", "max": "max", "sum": "sum", "mean": "avg"}
CARS = {
    "year": whole(1, 1990, 2020),
    "mileage": whole(2, 1000, 299_999),
    "price": f"1000 + {uniform(3)} * 99000",
    "brand": choice(4, ["Audi", "BMW", "Ford", "Honda", "Toyota", "Volvo", "Kia", "Fiat"]),
    "transmission": choice(5, ["auto", "manual"]),
    "fuel": choice(6, ["gas", "diesel", "hybrid"]),
}
REMARKS = ["one owner, no dents", 'alloy 17" wheels', "serviced in May,\nnew tyres", "as seen"]


@dataclass
class Case:
    """A file, and the query on it."""

    name: str
    path: Path
    target: float | None
    group_by: str | None = None

    def command(self, path: str | Path, form: str = "--csv") -> list[str | Path]:
        grouping = ["--group-by", self.group_by] if self.group_by else []
        query = ["--where", "year>=2005", "--columns", ",".join(COLUMNS), form, *grouping]
        return [MILLPOND, "aggregate", path, *query]

    def millpond(self) -> Any:
        return json.loads(run(*self.command(self.path, "--json")))["groups"]

    def whole_process(self) -> None:
        subprocess.run(self.command(self.path), stdout=subprocess.DEVNULL, check=True)

    def source(self) -> Path:
        return self.path / "*.csv" if self.path.is_dir() else self.path

    def keys(self) -> list[str]:
        return self.group_by.split(",") if self.group_by else []

    def query(self) -> str:
        keys = [key.replace("sold:month", "date_trunc('month', sold)") for key in self.keys()]
        figures = [f"{sql}({column})" for column in COLUMNS for sql in FIGURES.values()]
        grouping = "GROUP BY ALL ORDER BY ALL" if keys else ""
        select = ", ".join([*keys, "count(*)", *figures])
        return f"SELECT {select} FROM '{self.source()}' WHERE year >= 2005 {grouping}"

    def duckdb(self) -> None:
        duckdb.execute(f"COPY ({self.query()}) TO '{os.devnull}' (USE_TMP_FILE false)")

    def polars(self) -> None:
        scans: dict[str, Callable[[Path], pl.LazyFrame]] = {
            ".jsonl": pl.scan_ndjson,
            ".parquet": pl.scan_parquet,
        }
        rows = scans.get(self.path.suffix, pl.scan_csv)(self.source())
        rows = rows.filter(pl.col("year") >= 2005)
        figures = [
            getattr(pl.col(column), figure)().alias(f"{column} {figure}")
            for column in COLUMNS
            for figure in FIGURES
        ]
        month = pl.col("sold").str.to_date("%F").dt.truncate("1mo").alias("sold:month")
        keys = [month if key == "sold:month" else pl.col(key) for key in self.keys()]
        query = rows.group_by(keys).agg(figures).sort(self.keys()) if keys else rows.select(figures)
        query.collect(engine="streaming").write_csv(os.devnull)

    def check(self) -> None:
        rows = [row[len(self.keys()) :] for row in duckdb.execute(self.query()).fetchall()]
        for group, expected in zip(self.millpond(), rows, strict=True):
            figures = [group["columns"][column][name] for column in COLUMNS for name in FIGURES]
            for ours, theirs in zip([group["rows"], *figures], expected, strict=True):
                exact = isinstance(theirs, int)
                if not (ours == theirs if exact else math.isclose(ours, theirs, rel_tol=1e-11)):
                    raise RuntimeError(f"{self.name}: {ours} differs from DuckDB's {theirs}")


def small_files(source: Path, count: int) -> Path:
    """A folder of files with 100 of the source's rows each."""
    folder = source.with_suffix("")
    folder.mkdir(exist_ok=True)
    with source.open() as lines:
        header = next(lines)
        for number in range(count):
            (folder / f"{number}.csv").write_text(header + "".join(islice(lines, 100)))
    return folder


def cases(rows: int) -> list[Case]:
    cars = generate("cars.csv", CARS, rows)
    remark = "[" + ", ".join(f"'{text}'" for text in REMARKS) + f"][{whole(7, 1, len(REMARKS))}]"
    quoting = "(FORCE_QUOTE (brand, transmission, fuel, remark))"
    quoted = generate("quoted.csv", {**CARS, "remark": remark}, rows // 2, quoting)
    others = {f"extra{number}": whole(number, 0, 99_999) for number in range(10, 104)}
    wide = dict(list(others.items())[:47]) | CARS | others
    # Every row passes the filter, and nearly every key is drawn.
    keys = {"dealer": whole(8, 1, 40_000), "owner": whole(9, 1, 1_800_000)}
    recent = CARS | keys | {"year": whole(1, 2005, 2020)}
    keyed = generate("keyed-cars.csv", recent, rows * 10 // 67)
    sold = f"DATE '2015-01-01' + {whole(10, 0, 3652)}::INTEGER"
    mail = f"'buyer.' || {whole(11, 1, 200_000)} || '@example.com'"
    sales = generate("sales.csv", recent | {"sold": sold, "buyer": mail}, rows * 10 // 67)
    return [
        Case("reference file", cars, 2.5),
        Case("gzipped", generate("cars.csv.gz", CARS, rows), 1.2),
        Case("as Parquet", generate("cars.parquet", CARS, rows), 0.8),
        Case("as Parquet, by brand", generate("cars.parquet", CARS, rows), None, "brand"),
        Case("`--group-by brand`", cars, 1.5, "brand"),
        Case("40,000 groups", keyed, 2, "dealer"),
        Case("1.7 million groups", keyed, 1, "owner"),
        Case("200,000 e-mail addresses", sales, None, "buyer"),
        Case("three keys", sales, None, "brand,fuel,dealer"),
        Case("by month", sales, None, "sold:month"),
        Case("2,000 small files", small_files(cars, 2000), None),
        Case("quoted text, with line breaks", quoted, 1.5),
        Case("100 columns", generate("wide.csv", wide, rows // 12), 1.5),
        Case("JSON Lines", generate("cars.jsonl", CARS, rows // 3), 1),
    ]


def print_memory(case: Case) -> None:
    size = case.path.stat().st_size / 1e9
    print(
        f"\n{size:.1f} GB from a file: {peak_megabytes(*case.command(case.path)):.0f} MB resident"
    )
    ten_times = 'cat "$0"; for _ in 1 2 3 4 5 6 7 8 9; do tail -n +2 "$0"; done'
    with subprocess.Popen(["sh", "-c", ten_times, case.path], stdout=subprocess.PIPE) as pipe:
        peak = peak_megabytes(*case.command("-"), stdin=pipe.stdout)
    print(f"{10 * size:.0f} GB through a pipe: {peak:.0f} MB resident")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=33_500_000, help="of the reference file")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    arguments = parser.parse_args()

    print("| Case | MB | Millpond, s | polars, s | DuckDB, s | Ratio to the faster | Target |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    all_cases = cases(arguments.rows)
    for case in [case for case in all_cases if arguments.only in case.name]:
        case.check()
        ours, *peers = median_seconds(arguments.runs, case.whole_process, case.polars, case.duckdb)
        times = " | ".join(f"{seconds:.2f}" for seconds in [ours, *peers])
        files = case.path.iterdir() if case.path.is_dir() else [case.path]
        size = sum(file.stat().st_size for file in files) / 1e6
        print(
            f"| {case.name} | {size:.0f} | {times} | {min(peers) / ours:.2f} | {case.target or ''} |"
        )
    if not arguments.only:
        print_memory(all_cases[0])


if __name__ == "__main__":
    main()
