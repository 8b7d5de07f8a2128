#include <numeric>

#include "repro/oracles/text_tables.h"
#include "runtime/data/csv_header.h"
#include "runtime/data/number_text.h"
#include "runtime/data/table_data.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

absl::StatusOr<std::vector<CellNumber>> NumbersIn(std::string_view cell,
                                                  std::optional<char> mark = {}) {
  std::vector<CellNumber> numbers;
  ABSL_RETURN_IF_ERROR(ParseCell(cell, mark, numbers));
  return numbers;
}

absl::StatusOr<TensorMap> ExamplesIn(std::string_view text, DeclaredType type) {
  TableOptions options{.inputs = {{"x", std::move(type)}, LabelsInput("")}};
  ABSL_ASSIGN_OR_RETURN(const ExampleSet set, ReadTables({{"a.csv"}}, TextTables(text), options));
  std::vector<int64_t> rows(set.examples->size());
  std::iota(rows.begin(), rows.end(), 0);
  return set.examples->Gather(rows, nullptr);
}

TEST(NumberText, ReadsEachWayToWriteANumber) {
  for (const char* const cell : {"1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,5", "1'234.5",
                                 " +1.2345e3 ", "1\u00a0234,5"})
    EXPECT_THAT(NumbersIn(cell).value(), ElementsAre(CellNumber(1234.5))) << cell;
  EXPECT_THAT(NumbersIn("\u22121.000.000").value(), ElementsAre(CellNumber(int64_t{-1'000'000})));
  EXPECT_THAT(NumbersIn("9007199254740993").value(),
              ElementsAre(CellNumber(int64_t{9007199254740993})));
  EXPECT_THAT(NumbersIn("[1, 2.5]").value(), ElementsAre(CellNumber(int64_t{1}), CellNumber(2.5)));
}

TEST(NumberText, RefusesWhatItWouldHaveToGuess) {
  EXPECT_THAT(NumbersIn("1,234"), IsInvalid("--decimal-mark"));
  EXPECT_THAT(NumbersIn("1,234", ',').value(), ElementsAre(CellNumber(1.234)));
  EXPECT_THAT(NumbersIn("1,234", '.').value(), ElementsAre(CellNumber(int64_t{1234})));
  EXPECT_THAT(NumbersIn("1.5", ','), IsInvalid("does not have the file's decimal mark ','"));
  for (const char* const cell : {"01.02.2024", "1 2", "1,2,3", "12%", "NaN", "-", "e", "0x10"})
    EXPECT_THAT(NumbersIn(cell), IsInvalid("is not a number")) << cell;
}

TEST(CsvHeader, IsTheFirstRowWithAnExpectedName) {
  const CsvLayout layout =
      FindCsvHeader("Label counts, 2026\nby;me;\n\"a,\"\"b\"\"\"; Label \r\n1;2", {{"label"}}, true)
          .value();
  EXPECT_EQ(layout.separator, ';');
  EXPECT_EQ(layout.header_row, 3);
  EXPECT_THAT(layout.names, ElementsAre("a,\"b\"", "Label"));
  EXPECT_THAT(FindCsvHeader("1,2\n3,4\n", {{"label"}}, true), IsInvalid("it has no header"));
}

TEST(CsvHeader, ListsTheColumnsIfNoneIsExpected) {
  const auto layout = FindCsvHeader("length,width,species\n1,2,iris\n", {{"label"}}, true);
  EXPECT_THAT(layout, IsInvalid("the columns 'length', 'width', 'species', but none of 'label'"));
  EXPECT_THAT(layout, IsInvalid("--label-column NAME"));
}

TEST(CsvHeader, IsNotTakenForATitleAboveAnExampleThatLooksLikeOne) {
  EXPECT_EQ(FindCsvHeader("a,b\n0,1\n2,3\n", {{"x"}}, false).value().header_row, 1);
  EXPECT_EQ(FindCsvHeader("a,y\n5,y\n6,n\n", {{"y"}}, true).value().header_row, 1);
}

TEST(CsvHeader, IsNoExampleThatHoldsAnExpectedName) {
  EXPECT_THAT(FindCsvHeader("age,smoker,outcome\n50,n,1\n61,y,0\n47,n,1\n", {{"y"}}, true),
              IsInvalid("row 1 names the columns 'age', 'smoker', 'outcome'"));
  EXPECT_THAT(FindCsvHeader("61,y,0\n47,n,1\n58,y,0\n", {{"y"}}, true), IsInvalid("no header"));
  EXPECT_EQ(FindCsvHeader("Sales,,\ny,2019,2020\n1,2,3\n", {{"y"}}, true).value().header_row, 2);
}

TEST(Tables, TakeTruthValuesForNamesOnlyAmongOtherNames) {
  const DeclaredType one = {DType::kFloat32, {{{}, {.size = 1}}}};
  EXPECT_EQ(ExamplesIn("x,y\n1,true\n2,maybe\n3,false\n", one).value().at(kLabelsInput),
            Tensor::From<int64_t>({3}, {2, 1, 0}).value());
  EXPECT_EQ(ExamplesIn("x,y\n1,true\n", one).value().at(kLabelsInput),
            Tensor::From<int64_t>({1}, {1}).value());
}

TEST(Tables, NumberTheNamesOfClassesInSortedOrder) {
  const DeclaredType one = {DType::kFloat32, {{{}, {.size = 1}}}};
  EXPECT_EQ(ExamplesIn("x,y\n1,dog\n2, emu\n,\n3,dog\n4,cat\n", one).value().at(kLabelsInput),
            Tensor::From<int64_t>({4}, {1, 2, 1, 0}).value());
  EXPECT_THAT(ExamplesIn("x,y\n1,NA\n2,0\n", one), IsInvalid("row 2, column 'y': 'NA' is not a"));
  EXPECT_THAT(ExamplesIn("x,y\n1,cat\n2,\n", one), IsInvalid("row 3, column 'y': the cell is"));
  EXPECT_THAT(ExamplesIn("x,y\n1,\"cat\n2,dog\n", one), IsInvalid("row 2 has a quote that runs"));
}

TEST(Tables, PadShortExamplesAlongAnOpenAxis) {
  const TensorMap examples =
      ExamplesIn("x,y\n[7],1\n[8 9],0\n", {DType::kInt64, std::vector<DeclaredDim>(2)}).value();
  EXPECT_EQ(examples.at("x"), Tensor::From<int64_t>({2, 2}, {7, 0, 8, 9}).value());
  EXPECT_EQ(examples.at(kLabelsInput), Tensor::From<int64_t>({2}, {1, 0}).value());
}

TEST(Tables, RefuseNumbersThatTheInputCannotHold) {
  const DeclaredType bytes = {DType::kUint8, {{{}, {.size = 1}}}};
  EXPECT_THAT(ExamplesIn("x,y\n256,0\n", bytes), IsInvalid("row 2, 'x': 256 is no uint8"));
  EXPECT_THAT(ExamplesIn("x,y\n1,-1\n", bytes), IsInvalid("the label is -1"));
  EXPECT_THAT(ExamplesIn("id,a,y\n1,2,0\n", bytes), IsInvalid("'id', 'a': 2 numbers do not fit"));
  EXPECT_THAT(ExamplesIn("a,a,y\n1,2,0\n", bytes), IsInvalid("it has 2 columns 'a'"));
}

}  // namespace
}  // namespace temper
