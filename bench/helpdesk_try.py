"""Times `helpdesk try` and takes its peak memory. Usage: helpdesk_try.py BINARY"""

import statistics
import subprocess
import sys
import time

RUNS = 30


def run_once(binary: str) -> tuple[float, float]:
    """Seconds and MiB. GNU time starts the binary, or Python's own memory would be counted."""
    started = time.perf_counter()
    command = ["/usr/bin/time", "--format", "%M", binary, "helpdesk", "try"]
    done = subprocess.run(command, capture_output=True, check=True, text=True)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024


if __name__ == "__main__":
    seconds, mebibytes = zip(*(run_once(sys.argv[1]) for _ in range(RUNS)), strict=True)
    print(f"median {statistics.median(seconds):.3f} s, slowest {max(seconds):.3f} s")
    print(f"peak memory {max(mebibytes):.1f} MiB")
