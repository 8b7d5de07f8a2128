"""Trains from CSV, Parquet and .npz files. Equal examples must give equal checkpoints.

pyarrow 27 wrote the Parquet files in tests/fixtures/tables, with the columns of this file and a
column `text`. In missing_number.parquet, the seventh `a` is null.
"""

import gzip

import numpy as np

from sources import ROOT
from support import TEMPER, Scenario

FIXTURES = ROOT / "tests/fixtures/tables"
INDEX = np.arange(12)
A, B, LABELS = INDEX / 4, INDEX % 5 - 2, INDEX % 2
IDS = [list(range(1, 2 + row % 3)) for row in INDEX]
ROWS = [f"{a},{b},{label}" for a, b, label in zip(A, B, LABELS, strict=True)]
CLEAN = "\n".join(["a,b,label", *ROWS, ""])

CLASSIFIER = (
    "g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {1, 0, 0, 1}> { y = MatMul (x, w) }"
)
TWO_INPUTS = """g (int64[N,L] ids, float[N,1] a) => (float[N,2] y)
    <float[4,2] table = {0, 0, 1, 2, 3, 1, 2, 2}, int64[1] axis = {1}> {
  rows = Gather (table, ids)  sum = ReduceSum <keepdims = 0> (rows, axis)  y = Mul (sum, a) }"""
REGRESSION = """g (float[N] a, float[N] b) => (float loss) <float[1] w = {0}> {
  guess = Mul (a, w)  gap = Sub (guess, b)  square = Mul (gap, gap)
  loss = ReduceMean <keepdims = 0> (square) }"""


class Tables(Scenario):
    def write(self, name, contents):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return name

    def command(self, data, *flags, graph=CLASSIFIER):
        model = self.write("m.onnxtxt", f'<ir_version: 10, opset_import: ["" : 21]>\n{graph}')
        return [
            TEMPER,
            "train",
            model,
            "--data",
            data,
            "--batch",
            "5",
            "--checkpoint",
            "run",
            *flags,
        ]

    def checkpoint(self, data, *flags, **options):
        (self.folder / "run").unlink(missing_ok=True)
        self.call(*self.command(data, "--epochs", "2", *flags, **options))
        return (self.folder / "run").read_bytes()

    def test_every_format_gives_the_same_run(self):
        expected = self.checkpoint(self.write("clean.csv", CLEAN))
        np.savez_compressed(self.folder / "a.npz", x=np.stack([A, B], 1), y=LABELS)
        self.assertEqual(self.checkpoint("a.npz"), expected)
        self.assertEqual(
            self.checkpoint(FIXTURES / "examples.parquet", "--columns", "x=a,b"), expected
        )
        self.assertEqual(
            self.checkpoint(self.write("a.csv.gz", gzip.compress(CLEAN.encode()))), expected
        )

    def test_csv_as_people_save_it_gives_the_same_run(self):
        expected = self.checkpoint(self.write("clean.csv", CLEAN))
        european = CLEAN.replace(",", ";").replace(".", ",")
        for text in [
            european,
            "Label,species\n# " + CLEAN,
            "\ufeffMeasurements, 2026;;\n;;\n" + european.replace("\n", "\r\n;;\r\n"),
            "A title\n\n" + CLEAN.replace(",", "\t").replace("\n", "\n\n  \n").upper(),
            '"' + european.replace(";", '","').replace("\n", '"\n"')[:-2],
            "".join(f"{'' if n == 0 else n},{row}\n" for n, row in enumerate(CLEAN.split())),
        ]:
            with self.subTest(text[:40]):
                self.assertEqual(self.checkpoint(self.write("saved.csv", text)), expected)

    def test_utf16_gives_the_same_run(self):
        expected = self.checkpoint(self.write("clean.csv", CLEAN))
        # The title is read in pieces of odd sizes, some of which end within a surrogate pair.
        for padding in range(100, 104):
            title = "\ufeff" + "x" * padding + "\U0001f338" * 50 + "\r\n"
            text = (title + CLEAN.replace(",", "\t")).encode(
                ["utf-16-le", "utf-16-be"][padding % 2]
            )
            self.assertEqual(self.checkpoint(self.write("saved.tsv", text)), expected)
        self.assertEqual(self.checkpoint(self.write("a.tsv.gz", gzip.compress(text))), expected)
        cut = self.call(*self.command(self.write("cut.tsv", text[:-1])), status=2)
        self.assertIn("cut.tsv: it begins as UTF-16 text, but is damaged", cut.stderr)

    def test_labels_may_be_names(self):
        expected = self.checkpoint(self.write("clean.csv", CLEAN))
        named = CLEAN.replace(",0\n", ",n\n").replace(",1\n", ",y\n")
        data = self.write("named.csv", named)
        self.assertEqual(self.checkpoint(data), expected)
        self.assertEqual(self.json_of(*self.command(data, "--epochs", "2"))["classes"], ["n", "y"])
        for training, test, message in [
            (named, "a,b,label\n1,2,maybe\n", "'maybe' names no class of the training set"),
            (named, CLEAN, "'0' names no class of the training set"),
            (CLEAN, named, "'n' is not a number"),
            (named + "1,2,N\n", named, "the labels name 3 classes, from 'N' to 'y'"),
        ]:
            files = [self.write("a.csv", training), "--test-data", self.write("b.csv", test)]
            self.assertIn(message, self.call(*self.command(*files), status=2).stderr)

    def test_a_missing_class_keeps_its_number(self):
        expected = self.checkpoint(self.write("ones.csv", CLEAN.replace(",0\n", ",1\n")))
        data = self.write("dogs.csv", CLEAN.replace(",0\n", ",1\n").replace(",1\n", ",dog\n"))
        self.assertEqual(self.checkpoint(data, "--classes", "dog, cat"), expected)
        (self.folder / "run").unlink()
        self.assertIn("with --classes", self.call(*self.command(data), status=2).stderr)

    def test_shards_resume_as_one_file_runs(self):
        expected = self.checkpoint(self.write("clean.csv", CLEAN))
        self.write("shards/train-0.csv", "\n".join(["a,b,label", *ROWS[:7]]))
        reordered = [",".join(reversed(row.split(","))) for row in ROWS[7:]]
        self.write("shards/train-1.csv", "\n".join(["label,b,a", *reordered]))
        self.write("shards/train-2.csv", "a,b,label\n")
        self.write("shards/test.csv", CLEAN)
        (self.folder / "run").unlink()
        self.call(*self.command("shards"))
        report = self.json_of(*self.command("shards", "--epochs", "2"))
        self.assertEqual(report["first_step"], 3)
        self.assertIsNotNone(report["test_accuracy"])
        self.assertEqual((self.folder / "run").read_bytes(), expected)

    def test_a_bad_row_is_named_before_any_training(self):
        for row, message in [
            ("1,oops,0", "row 7, column 'b': 'oops' is not a number"),
            ("1,,0", "row 7, column 'b': the cell is empty"),
            ("1,2", "row 7 has 2 cells, but the header in row 2 has 3"),
            ("1,2,0.5", "row 7, 'label': 0.5 is no int64"),
            ("1e99,2,0", "row 7, 'a', 'b': 1e+99 is no finite float"),
        ]:
            text = "\n".join(["Title", "a,b,label", ROWS[1], "", " ", ROWS[2], row, ROWS[3]])
            run = self.call(*self.command(self.write("bad.csv", text)), status=2)
            self.assertIn(f"bad.csv: {message}", run.stderr)
        missing = self.command(FIXTURES / "missing_number.parquet", "--columns", "x=a,b")
        self.assertIn(
            "row 7, column 'a': a number is missing", self.call(*missing, status=2).stderr
        )
        for name in ["a.parquet", "a.npz"]:
            self.assertIn(name, self.call(*self.command(self.write(name, CLEAN)), status=2).stderr)
        self.assertFalse((self.folder / "run").exists())

    def test_a_quote_that_swallows_rows_is_refused_but_a_text_of_several_lines_is_not(self):
        def table(text):
            rows = [f"{row},{text if n == 2 else 'fine'}" for n, row in enumerate(ROWS)]
            return self.write("texts.csv", "\n".join(["a,b,label,text", *rows]))

        swallowed = self.call(*self.command(table('"he said'), "--columns", "x=a,b"), status=2)
        self.assertIn("row 4 has a quote that runs on", swallowed.stderr)
        expected = self.checkpoint(self.write("clean.csv", CLEAN))
        prose = table('"one, two,\nthree, four, five"')
        self.assertEqual(self.checkpoint(prose, "--columns", "x=a,b"), expected)

    def test_no_test_file_is_trained_on(self):
        for number, (training, test, flags) in enumerate(
            [
                ("DigitsTrain.csv", "DigitsTest.csv", []),
                ("data.csv", "validation.csv", []),
                ("train.csv", "train_test.csv", []),
                ("a.csv", "b.csv", ["--test-data", "3/b.csv"]),
                ("train.csv", "test.csv", ["--test-data", "4"]),
            ]
        ):
            files = [self.write(f"{number}/{name}", CLEAN) for name in (training, test)]
            said = self.call(*self.command(str(number), *flags)).stderr
            self.assertIn(f"reads: 12 examples from {files[0]}\n", said)
            self.assertIn(f"tests: 12 examples from {files[1]}\n", said)
        self.write("4/test.csv", "a,b\n1,2\n")
        self.assertIn("tests: nothing", self.call(*self.command("4")).stderr)

    def test_the_classes_of_a_loss_are_padded_with_what_it_ignores(self):
        graph = """g (int64[N,L] ids, int64[N,L] tags) => (float loss)
            <float[3,2] table = {0, 1, 2, 0, 1, 3}> {
          rows = Gather (table, ids)  scores = Transpose <perm = [0, 2, 1]> (rows)
          loss = SoftmaxCrossEntropyLoss <ignore_index = -100> (scores, tags) }"""
        losses = []
        for short in ["[2],[1]", "[2 0],[1 -100]"]:
            data = self.write("tags.csv", f"ids,tags\n[1 2],[0 1]\n{short}\n")
            (self.folder / "run").unlink(missing_ok=True)
            losses.append(self.json_of(*self.command(data, graph=graph))["loss"])
        self.assertEqual(losses[0], losses[1])

    def test_fp16_skips_a_step_that_overflows_and_refuses_to_skip_all(self):
        data = self.write("large.csv", CLEAN + "1e5,0,0\n")
        report = self.json_of(*self.command(data, "--precision", "fp16", "--epochs", "3"))
        self.assertIn(report["skipped_steps"], range(3, 9))
        (self.folder / "run").unlink()
        hopeless = self.command(data, "--precision", "fp16", "--scale", "1e6")
        self.assertIn("no weight has changed", self.call(*hopeless, status=2).stderr)

    def test_an_ambiguous_number_needs_a_decimal_mark(self):
        data = self.write("a.csv", "a;b;label\n1,250;2;0\n3;4;1\n")
        self.assertIn("--decimal-mark", self.call(*self.command(data), status=2).stderr)
        expected = self.checkpoint(self.write("b.csv", "a,b,label\n1.250,2,0\n3,4,1\n"))
        self.assertEqual(self.checkpoint(data, "--decimal-mark", "comma"), expected)

    def test_lists_of_any_length_feed_a_model_with_several_inputs(self):
        rows = [f'"{ids}",{a},{label}' for ids, a, label in zip(IDS, A, LABELS, strict=True)]
        lists = self.write("lists.csv", "\n".join(["ids,a,label", *rows]))
        expected = self.checkpoint(lists, graph=TWO_INPUTS)
        self.assertEqual(self.checkpoint(FIXTURES / "examples.parquet", graph=TWO_INPUTS), expected)

    def test_a_model_minimizes_a_loss_of_its_own(self):
        data = self.write("line.csv", "\n".join(["a,b", *(f"{a},{3 * a}" for a in A)]))
        flags = ["--epochs", "100", "--learning-rate", "0.1", "--test-data", data]
        report = self.json_of(*self.command(data, *flags, graph=REGRESSION))
        self.assertLess(report["test_loss"], 1e-4)
        self.assertIsNone(report["test_accuracy"])
