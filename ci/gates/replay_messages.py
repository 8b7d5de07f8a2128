"""Runs temper_replay and reads its messages, which repro/launch/protocol.h describes."""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

# The fields of each message, by type and in the order of sending.
Messages = defaultdict[str, list[dict[str, Any]]]


def replay(
    programs: Path, arguments: list[str], timeout: float | None = None
) -> tuple[subprocess.CompletedProcess[str], Messages]:
    with tempfile.TemporaryFile("a+") as channel:
        run = subprocess.run(
            [str(programs / "temper_replay"), *arguments],
            env={**os.environ, "TEMPER_MESSAGE_FD": str(channel.fileno())},
            pass_fds=[channel.fileno()],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        channel.seek(0)
        messages: Messages = defaultdict(list)
        for line in channel:
            [(kind, fields)] = json.loads(line).items()
            messages[kind].append(fields)
    return run, messages
