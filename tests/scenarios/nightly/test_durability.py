"""A campaign's folder survives kill -9 at any moment."""

import hashlib
import json
import os
import random
import signal
import subprocess
import time

from defects.variants import Defect, Variant
from support import TEMPER, Scenario

KILLS = 20
DEFECTS = ["fusion_ignores_other_uses", "wrong_group_offset", "view_does_not_extend_lifetime"]


def contents(campaign):
    """The corpus entries and findings of a folder, after checking that each is whole."""
    entries = {path for path in campaign.glob("corpus/*/*") if ".partial" not in path.name}
    for path in entries:
        if path.suffix == ".fuzzed":
            assert hashlib.sha1(path.read_bytes()).hexdigest() == path.stem, path
    records = set(campaign.glob("findings/*/finding.json"))
    for path in records:
        assert (path.parent / json.loads(path.read_text())["input"]).stat().st_size > 0, path
    for path in campaign.glob("runs/*.json"):
        json.loads(path.read_text())
    return entries | records


class Durability(Scenario):
    def test_kills_at_random_moments_lose_nothing(self):
        variant = Variant("durability", [Defect(name) for name in DEFECTS])
        temper = variant.build_harness(["graph"])
        campaign = self.folder / "campaign"
        fuzz = ["fuzz", "graph", "--sanitizer", "asan", "--dir", campaign]
        moments = random.Random(1)
        kept = set()
        for _ in range(KILLS):
            process = subprocess.Popen(
                [temper, *fuzz, "--time", "8s"],
                env=os.environ | {"TMPDIR": str(self.folder)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            time.sleep(moments.uniform(0.05, 6))
            process.kill()
            self.assertEqual(process.wait(), -signal.SIGKILL)
            now = contents(campaign)
            # Above this size, pruning may remove entries.
            lost = {path for path in kept - now if len(now) < 750 or path.suffix == ".json"}
            self.assertEqual(lost, set())
            kept = now

        summary = self.json_of(temper, *fuzz, "--time", "5s", status=1)
        self.assertEqual(summary["problems"], [])
        self.assertEqual(list(campaign.glob("inbox/*.json")), [])
        recorded = {path.parent.name for path in kept if path.suffix == ".json"}
        self.assertLessEqual(recorded, {finding["id"] for finding in summary["findings"]})
        self.call(TEMPER, "report", "--dir", campaign)
        print(f"{KILLS} kills: {len(kept)} files, {len(recorded)} of them findings, were kept")
