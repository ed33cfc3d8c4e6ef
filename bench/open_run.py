"""Times the pages of runs of 10,000 attempts in Chromium. Usage: open_run.py BINARY

The records repeat the attempts of a real `helpdesk try`, passes and violations alike. Needs Node,
Chromium and `npm ci --prefix tests`. Exits 1 if a median is a second or more.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ATTEMPTS = 10_000
HISTORY = 200
LOADS = 5

Line = dict[str, Any]


def multiplied(real: list[Line], run: str, repeat: int) -> str:
    """A record of ATTEMPTS attempts, `repeat` to a case."""
    start, end = real[0], real[-1]
    planned = {case["id"]: case for case in start["cases"]}
    samples = [line for line in real if line["event"] == "attempt"]
    cases, attempts = [], []
    for index in range(ATTEMPTS // repeat):
        sample = samples[index % len(samples)]
        name = f"{sample['case']}_{index}"
        cases.append({**planned[sample["case"]], "id": name})
        attempts += [{**sample, "case": name, "number": n + 1} for n in range(repeat)]
    failed = sum(it["verdict"] == "fail" for it in attempts)
    counts = {"passed": ATTEMPTS - failed, "violations": failed, "missed": 0, "undetermined": 0}
    by_case = {"passed": counts["passed"] // repeat, "failed": failed // repeat}
    lines = [
        {**start, "run": run, "repeat": repeat, "cases": cases},
        *attempts,
        {**end, "score": {**end["score"], **by_case, "attempts": counts}},
    ]
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


def main(binary: str, folder: Path) -> int:
    env = {**os.environ, "RIGORRUN_HOME": str(folder / "home")}

    def rigorrun(*args: str, exits: int = 0) -> None:
        done = subprocess.run(
            [binary, *args], cwd=folder, env=env, capture_output=True, check=False
        )
        assert done.returncode == exits, done.stderr

    rigorrun("helpdesk", "try", "--record", "real.jsonl")
    rigorrun("helpdesk", "init")
    real = [json.loads(line) for line in (folder / "real.jsonl").read_text().splitlines()]
    runs = folder / ".rigorrun/helpdesk/runs"
    runs.mkdir(exist_ok=True)
    history = "/projects/helpdesk/runs"
    pages: dict[str, str] = {}
    for run, repeat in [("cases", 1), ("repeats", 1000)]:
        record = runs / f"{run}.jsonl"
        record.write_text(multiplied(real, run, repeat))
        os.link(record, runs / f"{run}-again.jsonl")
        rigorrun("report", str(record), "--report", f"{run}.html", exits=1)
        report = folder / f"{run}.html"
        sizes = [path.stat().st_size / 1e6 for path in (record, report)]
        shape = f"{ATTEMPTS // repeat} cases x {repeat}"
        print(f"{shape}: record {sizes[0]:.0f} MB, report {sizes[1]:.1f} MB")
        pages |= {
            f"{shape}: the run": f"{history}/{run}",
            f"{shape}: a case": f"{history}/{run}/case?id={real[1]['case']}_0&attempt={repeat}",
            f"{shape}: two runs": f"{history}/compare?run={run}&run={run}-again",
            f"{shape}: the report": report.as_uri(),
        }
    for index in range(HISTORY):
        os.link(runs / "cases.jsonl", runs / f"x{index}.jsonl")
    pages[f"history of {HISTORY} such runs"] = history

    command = [binary, "open", "--no-open", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as ui:
        try:
            assert ui.stdout
            address = ui.stdout.readline().split()[-1]
            script = Path(__file__).resolve().parents[1] / "tests/interface/timing.js"
            timer = ["node", str(script), address, str(LOADS), *pages.values()]
            timings = json.loads(subprocess.check_output(timer))
        finally:
            ui.terminate()
    for name, seconds in zip(pages, timings, strict=True):
        print(f"{name}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")
    return int(max(map(statistics.median, timings)) >= 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(os.path.abspath(sys.argv[1]), Path(scratch)))
