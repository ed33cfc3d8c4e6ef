"""Measures the Stripe twin beside localstripe.

    pip install localstripe    # and wrk, from the system's packages
    python bench/stripe_twin.py target/release/rigorrun

Exits 1 if a figure misses its target. localstripe keeps its state in one fixed file under /tmp,
so do not run this beside a localstripe whose data matters.
"""

import argparse
import http.client
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
HEADERS = {
    "Authorization": "Bearer sk_test_12345",
    "Content-Type": "application/x-www-form-urlencoded",
}
STORED_CUSTOMERS = 2_000
SMALL, LARGE = 1_000, 100_000
LEAST_SPEEDUP, MOST_GROWTH = 500, 2
SAMPLES = 200
FILL_SECONDS = 600
PAYMENT = "amount=99999&currency=usd&payment_method=pm_card_visa&confirm=true&off_session=true"

WRK_SCRIPT = """
wrk.method = "POST"
wrk.body = "email=load@example.com&name=Load"
"""

# localstripe has no option for its address, and would listen on every interface.
LOCALSTRIPE_ON_LOOPBACK = f"""
import socket
from importlib.metadata import entry_points
bind = socket.socket.bind
def bind_loopback(self, address):
    host = "::ffff:{HOST}" if self.family == socket.AF_INET6 else "{HOST}"
    bind(self, (host, address[1]))
socket.socket.bind = bind_loopback
entry_points(group="console_scripts")["localstripe"].load()()
"""


class Server:
    """A keep-alive connection to a Stripe stand-in."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.connection = http.client.HTTPConnection(HOST, port, timeout=30)
        self.connection.connect()

    def send(self, path: str, body: str | None) -> bytes:
        method = "GET" if body is None else "POST"
        self.connection.request(method, f"/v1/{path}", body and body.encode(), HEADERS)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status != http.HTTPStatus.OK:
            sys.exit(f"{method} {path} answered {response.status}: {answer!r}")
        return answer

    def create(self, path: str, body: str) -> Any:
        return json.loads(self.send(path, body))

    def add_customers(self, count: int) -> None:
        deadline = time.monotonic() + FILL_SECONDS
        for number in range(count):
            self.send("customers", f"email=c{number}@example.com&name=Customer+{number}")
            if time.monotonic() > deadline:
                sys.exit(f"storing {count} customers took more than {FILL_SECONDS} s")

    def seconds_for(self, path: str, body: str | None) -> float:
        start = time.perf_counter()
        self.send(path, body)
        return time.perf_counter() - start


@contextmanager
def started(command: list[str]) -> Iterator[Server]:
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as home:
        process = subprocess.Popen(
            [*command, "--port", str(port)],
            env={**os.environ, "RIGORRUN_HOME": home},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            yield connect(port, command[0])
        finally:
            process.kill()
            process.wait()


def connect(port: int, program: str) -> Server:
    for _ in range(200):
        try:
            return Server(port)
        except ConnectionRefusedError:
            time.sleep(0.05)
    sys.exit(f"{program} did not start its server; is localstripe installed, and the binary built?")


def creates_a_second(command: list[str], seconds: int) -> float:
    with (
        started(command) as server,
        tempfile.NamedTemporaryFile("w", suffix=".lua") as script,
    ):
        server.add_customers(STORED_CUSTOMERS)
        script.write(WRK_SCRIPT)
        script.flush()
        wrk = [
            "wrk",
            "-t1",
            "-c8",
            f"-d{seconds}s",
            "--timeout",
            "30s",
            "-s",
            script.name,
        ]
        wrk += [f"-H{name}: {value}" for name, value in HEADERS.items()]
        wrk.append(f"http://{HOST}:{server.port}/v1/customers")
        report = subprocess.check_output(wrk, text=True, timeout=seconds + 60)
    rate = re.search(r"Requests/sec:\s+([\d.]+)", report)
    if not rate or "Non-2xx" in report or "Socket errors" in report:
        sys.exit(f"wrk met errors:\n{report}")
    return float(rate[1])


def support_job(server: Server, customers: int) -> dict[str, Callable[[], float]]:
    """Fills the account, and returns a timer for each request. The job's own rows are the oldest."""
    customer = server.create("customers", "email=ann@example.com")
    paid, other = (
        server.create("payment_intents", f"{PAYMENT}&customer={customer['id']}") for _ in range(2)
    )
    server.create("refunds", f"payment_intent={paid['id']}&amount=1")
    server.add_customers(customers)

    def timer(path: str, body: str | None = None) -> Callable[[], float]:
        return lambda: server.seconds_for(path, body)

    return {
        "retrieve a customer": timer(f"customers/{customer['id']}"),
        "list customers by email": timer("customers?email=ann@example.com"),
        "search customers by email": timer("customers/search?query=email:%22ann@example.com%22"),
        "list charges by customer": timer(f"charges?customer={customer['id']}"),
        "list refunds by charge": timer(f"refunds?charge={paid['latest_charge']}"),
        "list events by time": timer(f"events?created[lte]={customer['created'] + 1}"),
        "create a refund": timer("refunds", f"payment_intent={other['id']}&amount=1"),
        "create a customer": timer("customers", "email=new@example.com"),
    }


def worst_growth(twin: list[str]) -> float:
    print(f"{'median round trip, µs':<28}{SMALL:>9,}{LARGE:>9,} customers")
    ratios: list[float] = []
    with started(twin) as small, started(twin) as large:
        small_job, large_job = support_job(small, SMALL), support_job(large, LARGE)
        for name in small_job:
            # Taking turns spreads the machine's noise over both.
            pairs = [(small_job[name](), large_job[name]()) for _ in range(SAMPLES)]
            few, many = (statistics.median(times) * 1e6 for times in zip(*pairs, strict=True))
            print(f"{name:<28}{few:>9.0f}{many:>9.0f}")
            ratios.append(many / few)
    return max(ratios)


def main() -> int:
    parser = argparse.ArgumentParser(description="Measures the Stripe twin beside localstripe.")
    parser.add_argument("binary", type=Path, help="a release build of rigorrun")
    twin = [str(parser.parse_args().binary.resolve()), "stripe", "twin"]
    if not shutil.which("wrk"):
        sys.exit("wrk is not installed")

    growth = worst_growth(twin)
    print(
        f"worst growth: {growth:.2f} times (target: at most {MOST_GROWTH})\n",
        flush=True,
    )

    # localstripe gets longer, to complete enough requests for a steady figure.
    theirs = creates_a_second([sys.executable, "-c", LOCALSTRIPE_ON_LOOPBACK, "--from-scratch"], 5)
    ours = creates_a_second(twin, 2)
    print(f"creates a second, from {STORED_CUSTOMERS:,} customers stored")
    print(f"twin {ours:,.0f}, localstripe {theirs:,.1f}")
    print(f"speed-up: {ours / theirs:,.0f} times (target: at least {LEAST_SPEEDUP})")
    return 0 if growth <= MOST_GROWTH and ours / theirs >= LEAST_SPEEDUP else 1


if __name__ == "__main__":
    sys.exit(main())
