"""A campaign's folder on a full disk, and when it is large."""

import json
import os
import shutil
import subprocess
import sys
import time

from nightly.test_durability import contents
from support import FAILING_CASE, TEMPER, Scenario

FUZZ = [TEMPER, "fuzz", "graph", "--sanitizer", "asan"]


class FolderLimits(Scenario):
    def start_with_a_finding(self, campaign):
        (campaign / "corpus/graph").mkdir(parents=True)
        (campaign / "corpus/graph/failing").write_text(FAILING_CASE.format(title="Fails"))
        return self.json_of(*FUZZ, "--time", "3s", "--dir", campaign, status=1)["findings"]

    def test_full_disk_loses_nothing(self):
        if "TEMPER_OWN_MOUNTS" not in os.environ:
            again = [sys.executable, "-m", "unittest", self.id()]
            environment = os.environ | {"TEMPER_OWN_MOUNTS": "1"}
            self.call("unshare", "--map-root-user", "--mount", *again, env=environment, cwd=None)
            return
        self.call("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", self.folder)
        self.addCleanup(subprocess.run, ["umount", self.folder])
        campaign = self.folder / "campaign"
        findings = self.start_with_a_finding(campaign)
        filler = self.folder / "filler"
        for spare in (0, 8 << 10, 100 << 10):
            kept = contents(campaign)
            filler.write_bytes(bytes(shutil.disk_usage(self.folder).free - spare))
            error = self.json_of(*FUZZ, "--time", "60s", "--dir", campaign, status=3)["error"]
            self.assertIn("No space left on device", error)
            self.assertLessEqual(kept, contents(campaign))
            filler.unlink()
        resumed = self.json_of(*FUZZ, "--time", "3s", "--dir", campaign, status=1)
        self.assertEqual([each["id"] for each in resumed["findings"]], [findings[0]["id"]])
        self.assertEqual(resumed["problems"], [])

    def test_large_folder_resumes_and_reports(self):
        """The times are printed for information, and are not checked."""
        small = self.folder / "small"
        self.start_with_a_finding(small)
        entries = [path.read_text() for path in small.glob("corpus/graph/*.fuzzed")]
        (original,) = small.glob("findings/*")
        for count in (10_000, 100_000):
            campaign = shutil.copytree(small, self.folder / str(count))
            for index in range(count):
                text = f"# {index}\n{entries[index % len(entries)]}"
                (campaign / f"corpus/graph/{index}").write_text(text)
            for index in range(1, count // 100):
                record = (
                    shutil.copytree(original, campaign / f"findings/{index:012x}") / "finding.json"
                )
                renamed = json.loads(record.read_text()) | {"signature": f"copy: {index}"}
                record.write_text(json.dumps(renamed))

            start = time.monotonic()
            summary = self.json_of(*FUZZ, "--time", "2s", "--dir", campaign, status=1)
            resumed = time.monotonic()
            report = self.json_of(TEMPER, "report", "--dir", campaign)
            print(
                f"{count}: fuzz {resumed - start:.1f} s, report {time.monotonic() - resumed:.2f} s"
            )
            self.assertEqual(len(summary["findings"]), count // 100)
            self.assertEqual(report["open"], count // 100)
