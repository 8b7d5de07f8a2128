"""`temper reproduce` reduces a failing ResNet-50 to a small case."""

import time

from defects.variants import Defect, Variant
from support import TEMPER, Scenario


class Reproduce(Scenario):
    def reproduce(self, defect):
        model = self.folder / "resnet50.onnx"
        self.call(TEMPER.with_name("write_cnn"), "resnet50", model)
        self.assertGreater(model.stat().st_size, 100e6)
        temper = Variant(defect, [Defect(defect)]).build_harness([])
        start = time.monotonic()
        findings = self.json_of(temper, "reproduce", model, status=1)["findings"]
        print(f"{defect}: {time.monotonic() - start:.0f} s")
        for finding in findings:
            case = self.folder / finding["case"]
            print(f"{finding['signature']}: {case.stat().st_size} bytes\n{case.read_text()}")
            self.assertLessEqual(finding["nodes"], 4)
            self.assertLessEqual(case.stat().st_size, 4096)
            self.assertEqual(finding["owner_data"], [])
            self.call(temper, "replay", case, status=1)
            self.call(TEMPER, "replay", case)

    def test_defect_in_a_fusion(self):
        self.reproduce("batch_norm_fold_keeps_the_mean_unscaled")

    def test_defect_in_a_kernel(self):
        self.reproduce("pool_pads_only_the_end")
