"""Runs a libFuzzer program for an amount of CPU time, so that other load changes no result."""

import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

POLL_SECONDS = 0.1
# libFuzzer stops only between inputs, and not while it loads a corpus. It is killed if it runs this
# long past its time.
GRACE_SECONDS = 5
# libFuzzer can hang under TSan, where it then prints no report of a timeout.
LONGEST_IDLE_SECONDS = 45


def reported(log: str) -> str | None:
    """Returns the headline of the first report by an oracle, a sanitizer or a failed check."""
    others = (
        r"\w+Sanitizer: [\w -]+|libFuzzer: (?:timeout|out-of-memory|deadly signal)"
        r"|runtime error: .*|CHECK failed: .*"
    )
    found = re.search(rf"TEMPER FINDING: (.*)|({others})", log)
    return next(filter(None, found.groups())) if found else None


def cpu_seconds(session: int) -> float:
    """Returns the user and system time of a session's processes, and of their ended children."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):  # The process has ended.
            fields = path.read_text().rpartition(")")[2].split()
            if int(fields[3]) == session:
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


@dataclass
class FuzzerRun:
    report: str | None
    seconds: float  # CPU time, with that of the processes which the fuzzer started.


def run_fuzzer(command: list[str], seconds: float, folder: Path) -> FuzzerRun:
    """Runs the command in `folder` until it reports a failure or has used `seconds` of CPU time."""
    with tempfile.TemporaryDirectory() as scratch, (Path(scratch) / "log").open("w+b") as log:
        stop = Path(scratch) / "stop"
        with subprocess.Popen(
            [*command, f"-stop_file={stop}"],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
        ) as process:
            try:
                used, is_idle = await_end(process.pid, seconds, stop)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        text = log.read().decode(errors="replace")
    report = reported(text) or ("silent timeout" if is_idle else None)
    if report is None and used < seconds:
        raise RuntimeError(f"{command} ended with no report:\n{text[-2000:]}")
    return FuzzerRun(report, used)


def await_end(pid: int, seconds: float, stop: Path) -> tuple[float, bool]:
    """Returns the CPU time that the process used, and whether it has long stopped using any."""
    used, last_busy = 0.0, time.monotonic()
    while True:
        # The process is not reaped here, so its time can be read after it has ended.
        has_ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        if (now := cpu_seconds(pid)) > used + POLL_SECONDS:
            last_busy = time.monotonic()
        if has_ended or now > used + POLL_SECONDS:
            used = max(used, now)
        is_idle = time.monotonic() - last_busy > LONGEST_IDLE_SECONDS
        if has_ended or is_idle or used > seconds + GRACE_SECONDS:
            return used, is_idle
        if used >= seconds:
            stop.write_text("stop")
        time.sleep(POLL_SECONDS)
