"""Run each faulty case again with exactly the settings that ignis advises for it.

    $T/spark-4/bin/python scripts/samples/advise.py target/release/ignis [CASE ...]

It needs what make.py needs, and a quiet machine. The logs go to tests/logs/advised, where
`cargo test` checks that each has the advised settings, changed as promised and lost its finding.
"""

import argparse
import json
import re
import subprocess
import sys
from dataclasses import replace

from cases.settings import MASTER
from catalog import RUNS
from make import REPOSITORY, make_all
from model import Run

# Spark's test cluster refuses executors larger than its workers, which a real cluster would have room for.
WORKER_MIB = 8192


def advice_for(binary: str, run: Run) -> dict[str, str]:
    log = REPOSITORY / run.folder / f"{run.name}.zstd"
    analysis = subprocess.run([binary, "analyze", log, "--output", "json"], capture_output=True, check=False)
    findings = json.loads(analysis.stdout)["findings"]
    return {setting["key"]: setting["value"] for finding in findings for setting in finding["settings"]}


def advised(run: Run, settings: dict[str, str]) -> Run:
    conf = run.conf | settings
    if MASTER in conf:
        conf[MASTER] = re.sub(r"(local-cluster\[\d+,\d+),\d+", rf"\1,{WORKER_MIB}", conf[MASTER])
    return replace(run, folder="tests/logs/advised", name=run.name.removesuffix(".fault"), conf=conf, fails_with=None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", help="the ignis whose advice is tried")
    parser.add_argument("cases", nargs="*", help="default: all that have settings to try")
    options = parser.parse_args()

    wanted = [f"{name}.fault" for name in options.cases] or [run.name for run in RUNS if run.name.endswith(".fault")]
    advice = [(run, advice_for(options.binary, run)) for run in RUNS if run.name in wanted]
    return int(not make_all([advised(run, settings) for run, settings in advice if settings]))


if __name__ == "__main__":
    sys.exit(main())
