"""`python -m benchmarks [ROW ...]` prints a Markdown table, and exits with 1 if a target is missed."""

import argparse
import os
import platform
from collections.abc import Callable, Iterator

from benchmarks import (
    concurrency,
    documents,
    exports,
    first_text,
    gateway,
    handouts,
    latency,
    loading,
    long_reply,
    opening,
    parsing,
    profiles,
    proofreading,
    recording,
    rows,
    scaling,
    traffic,
)
from benchmarks.results import HEADER, Row
from benchmarks.stage import Stage

ROWS: dict[str, Callable[[Stage], Iterator[Row]]] = {
    "load": loading.measure,
    "first-text": first_text.measure,
    "bytes": traffic.measure,
    "latency": latency.measure,
    "long-reply": long_reply.measure,
    "parse": parsing.measure,
    "proofread": proofreading.measure,
    "format": documents.measure,
    "hand-out": handouts.measure,
    "import": exports.measure,
    "record": recording.measure,
    "open": opening.measure,
    "scale": scaling.measure,
    "async": concurrency.measure,
    "rows": rows.measure,
    "rows-scale": rows.measure_scale,
    "gateway": gateway.measure,
    "faults": profiles.measure_faults,
    "profile": profiles.measure_time,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure each row beside its peer.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; by default all")
    parser.add_argument("--repeats", type=int, default=3, help="how often each side runs (default: 3)")
    args = parser.parse_args()
    if unknown := [name for name in args.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    for name in list(os.environ):
        # No real key or setting may take part, and every side may keep its byte code.
        if name.startswith(("ANTHROPIC_", "OPENAI_", "CLAUDE_", "CHATMD_", "JUPYTER_", "JPY_", "PYTHONDONTWRITE")):
            del os.environ[name]
    load = f", load {os.getloadavg()[0]:.2f}" if hasattr(os, "getloadavg") else ""
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores{load}, Python {platform.python_version()}")
    print(f"\n{HEADER}", flush=True)
    missed = 0
    with Stage(args.repeats) as stage:
        for name in args.rows or ROWS:
            for row in ROWS[name](stage):
                print(row, flush=True)
                missed += row.is_missed
        print(f"\n{stage.versions()}")
    print(f"Targets missed: {missed}" if missed else "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
