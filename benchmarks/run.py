"""Times Huddle and its peers in turn, each in a fresh process. See benchmarks/README.md."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

import report
from cases import everyday, long_runs, races, scale
from figures import Figure
from harness import HERE, Harness

from huddle.experiment.errors import unknown_name

Case = Callable[[Harness], Iterable[Figure]]

STANDARD: list[Case] = [
    races.matrix_rate,
    races.spread_mlp,
    races.spread_gru,
    races.spread_to_target,
    races.spread_benchmarl,
    races.junction_rllib,
    races.junction_lstm,
    races.outside_game,
    scale.city_mean,
    scale.city_local,
    everyday.preset,
    everyday.start_up,
    everyday.interfaces,
]
OPT_IN: list[Case] = [long_runs.memory, long_runs.fast_path]
CASES = {case.__name__: case for case in STANDARD + OPT_IN}


def read_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<18}{case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"cases:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all that are not opt-in")
    parser.add_argument("--repeats", type=int, default=3, help="measurements of each figure (default: 3)")
    parser.add_argument("--seconds", type=float, default=2.0, help="length of one measurement (default: 2)")
    parser.add_argument(
        "--out", type=Path, default=HERE / ".results", help="folder for the JSON and Markdown"
    )
    arguments = parser.parse_args()
    for name in arguments.cases:
        if name not in CASES:
            parser.error(str(unknown_name("case", name, CASES)))
    if arguments.repeats < 1 or not arguments.seconds > 0:
        parser.error("--repeats and --seconds must be above 0.")
    return arguments


def main() -> int:
    arguments = read_arguments()
    machine = report.describe_machine()
    arguments.out.mkdir(parents=True, exist_ok=True)
    path = arguments.out / time.strftime("%Y%m%d-%H%M%S.md")
    results: dict[str, list[Figure]] = {}
    records, failed = {}, []
    with tempfile.TemporaryDirectory(prefix="huddle-bench-") as scratch:
        harness = Harness(arguments.repeats, arguments.seconds, Path(scratch))
        for name in dict.fromkeys(arguments.cases or [case.__name__ for case in STANDARD]):
            print(f"\n{name}: {CASES[name].__doc__}", flush=True)
            started, harness.launches = time.monotonic(), []
            try:
                results[name] = list(CASES[name](harness))
            except subprocess.SubprocessError as error:
                failed.append(name)
                print(error, file=sys.stderr)
            figures, seconds = results.get(name, []), time.monotonic() - started
            print(report.table([(name, figure) for figure in figures]), f"\n({seconds:.0f} s)", flush=True)
            for launch in harness.launches:
                machine["versions"] = launch.get("versions", {}) | machine["versions"]
            records[name] = {
                "figures": [asdict(figure) | {"verdict": figure.verdict} for figure in figures],
                "seconds": seconds,
                "launches": harness.launches,
            }
            # Written after each case, so that an interrupted run keeps what it has.
            record = {"machine": machine, "repeats": arguments.repeats, "failed": failed, "cases": records}
            path.with_suffix(".json").write_text(json.dumps(record, indent=1))
            path.write_text(report.markdown(machine, results, failed))
    print(f"\n{report.targets(results)}\n\nWrote {path} and {path.with_suffix('.json').name}")
    if failed:
        print(f"These cases failed to run: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
