"""One campaign on a build with ten defects."""

import time

from defects.variants import Defect, Variant
from support import Scenario

DEFECTS = [
    "copy_writes_one_byte_too_many",
    "pool_divides_by_height",
    "fusion_ignores_other_uses",
    "wrong_group_offset",
    "each_failure_completes_the_job",
    "scratchpad_shared_by_launches",
    "run_borrows_its_session",
    "buffer_does_not_own_allocator",
    "plan_assumes_serial_order",
    "fraction_of_total_memory",
]
TARGETS = ["graph", "threading", "teardown", "memory"]


class ManyDefects(Scenario):
    def test_each_defect_is_a_finding_of_its_own(self):
        variant = Variant("ten", [Defect(name) for name in DEFECTS])
        temper = variant.build_harness(TARGETS)
        start = time.monotonic()
        flags = ["--time", "9m", "--seed", "1", "--dir", variant.folder / "campaign"]
        findings = self.json_of(temper, "fuzz", *TARGETS, *flags, status=1)["findings"]
        print(f"{len(findings)} findings in {time.monotonic() - start:.0f} s")

        # A defect causes a finding if its case fails in a build with only that defect.
        # Without its defect, a case may have its runs refused and miss a check (status 2).
        causes = {finding["id"]: [] for finding in findings}
        for name in DEFECTS:
            alone = Variant(name, [Defect(name)]).build_harness([])
            for finding in findings:
                (result,) = self.json_of(
                    alone, "replay", finding["case"], "--schedules", "10", status=(0, 1, 2)
                )["results"]
                if result["signature"] == finding["signature"]:
                    causes[finding["id"]].append(name)
        for finding in findings:
            print(finding["id"], finding["signature"], "<-", causes[finding["id"]])

        self.assertLessEqual(len(findings), 12)
        self.assertEqual([names for names in causes.values() if len(names) > 1], [])
        blamed = [name for names in causes.values() for name in names]
        self.assertEqual(set(blamed), set(DEFECTS))
        self.assertEqual(blamed.count("copy_writes_one_byte_too_many"), 1)
