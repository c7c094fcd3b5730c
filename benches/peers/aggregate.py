"""`millpond aggregate`, as a whole process, beside the query times of polars and DuckDB."""

import argparse
import json
import math
import subprocess
from dataclasses import dataclass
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
    target: float
    group_by: str | None = None

    def command(self, path: str | Path) -> list[str | Path]:
        grouping = ["--group-by", self.group_by] if self.group_by else []
        query = ["--where", "year>=2005", "--columns", ",".join(COLUMNS), "--json", *grouping]
        return [MILLPOND, "aggregate", path, *query]

    def millpond(self) -> Any:
        return json.loads(run(*self.command(self.path)))["groups"]

    def whole_process(self) -> None:
        subprocess.run(self.command(self.path), stdout=subprocess.DEVNULL, check=True)

    def query(self) -> str:
        figures = ", ".join(f"{sql}({column})" for column in COLUMNS for sql in FIGURES.values())
        grouping = f"GROUP BY {self.group_by} ORDER BY {self.group_by}" if self.group_by else ""
        return f"SELECT count(*), {figures} FROM '{self.path}' WHERE year >= 2005 {grouping}"

    def duckdb(self) -> None:
        # Python's tuples would take longer than a query with many groups.
        duckdb.execute(f"CREATE OR REPLACE TEMPORARY TABLE result AS {self.query()}")

    def polars(self) -> pl.DataFrame:
        is_json = self.path.suffix == ".jsonl"
        rows = pl.scan_ndjson(self.path) if is_json else pl.scan_csv(self.path)
        rows = rows.filter(pl.col("year") >= 2005)
        figures = [
            getattr(pl.col(column), figure)().alias(f"{column} {figure}")
            for column in COLUMNS
            for figure in FIGURES
        ]
        query = rows.group_by(self.group_by).agg(figures) if self.group_by else rows.select(figures)
        return query.collect(engine="streaming")

    def check(self) -> None:
        rows = duckdb.execute(self.query()).fetchall()
        for group, expected in zip(self.millpond(), rows, strict=True):
            figures = [group["columns"][column][name] for column in COLUMNS for name in FIGURES]
            for ours, theirs in zip([group["rows"], *figures], expected, strict=True):
                exact = isinstance(theirs, int)
                if not (ours == theirs if exact else math.isclose(ours, theirs, rel_tol=1e-11)):
                    raise RuntimeError(f"{self.name}: {ours} differs from DuckDB's {theirs}")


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
    return [
        Case("reference file", cars, 2),
        Case("`--group-by brand`", cars, 1.5, "brand"),
        Case("40,000 groups", keyed, 2, "dealer"),
        Case("1.7 million groups", keyed, 1, "owner"),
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
    arguments = parser.parse_args()

    print("| Case | MB | Millpond, s | polars, s | DuckDB, s | Ratio to the faster | Target |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    all_cases = cases(arguments.rows)
    for case in all_cases:
        case.check()
        ours, *peers = median_seconds(arguments.runs, case.whole_process, case.polars, case.duckdb)
        times = " | ".join(f"{seconds:.2f}" for seconds in [ours, *peers])
        size = case.path.stat().st_size / 1e6
        print(f"| {case.name} | {size:.0f} | {times} | {min(peers) / ours:.2f} | {case.target} |")
    print_memory(all_cases[0])


if __name__ == "__main__":
    main()
