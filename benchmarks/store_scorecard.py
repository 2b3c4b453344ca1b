"""Makes a scorecard's values the stored ones, and rewrites the manual's tables from it.

waylab validate --out card; python benchmarks/store_scorecard.py card/scorecard.json
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from manual import store

from waylab.validation.published.scorecard import STORED_FILE, Scorecard
from waylab.validation.published.scorecard_findings import headline, met_of

_CLASSES = "independent", "direction", "fitted"


def tables(card: Scorecard) -> Iterator[str]:
    everything = [row for each in card["experiments"] for row in each["figures"]]
    yield f"**{headline(everything)}**\n"
    yield "| experiment | measured by | independent numbers | directions | fitted |"
    yield "|---|---|---|---|---|"
    for each in card["experiments"]:
        counts = (met_of(each["figures"], basis) for basis in _CLASSES)
        cells = " | ".join("" if count == "0 of 0" else count for count in counts)
        yield f"| `{each['name']}` | {each['source']} | {cells} |"
    yield "\nThese are the misses, with what was learnt of each.\n"
    yield "| experiment | figure: simulated against measured | cause |\n|---|---|---|"
    for each in card["experiments"]:
        missed = [row for row in each["figures"] if row["verdict"] in ("missed", "known miss")]
        for cause in dict.fromkeys(row["learnt"] for row in missed):
            listed = "; ".join(
                f"{row['name']}: {row['simulated']:.4g} against {row['measured']} {row['unit']}"
                for row in missed
                if row["learnt"] == cause
            )
            yield f"| `{each['name']}` | {listed} | {cause or 'not known'} |"


def main(file: Path) -> None:
    card = json.loads(file.read_text())
    for each in card["experiments"]:
        for row in each["figures"]:
            row["simulated"] = row["simulated"] and float(f"{row['simulated']:.4g}")
    values = {
        each["name"]: {row["name"]: row["simulated"] for row in each["figures"]}
        for each in card["experiments"]
    }
    STORED_FILE.write_text(json.dumps(values, indent=1, ensure_ascii=False) + "\n")
    store("reference/scorecard.md", "scorecard", "\n".join(tables(card)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
