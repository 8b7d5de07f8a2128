#include "runtime/data/table_files.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

#include "runtime/data/table_data.h"

namespace temper {
namespace {

enum class SetPart : uint8_t { kUnnamed, kTraining, kValidation, kTest };

// In the order of SetPart, from kTraining on.
constexpr auto kPartWords = std::to_array<std::string_view>(
    {" train training trainset ", " val valid validation dev eval evaluation holdout ",
     " test testing testset "});

SetPart PartOf(const std::string& file) {
  std::string words;
  for (char previous = 0; const char next : std::filesystem::path(file).filename().string()) {
    if (absl::ascii_isupper(next) && absl::ascii_islower(previous)) words += ' ';
    words += absl::ascii_isalpha(previous = next) ? absl::ascii_tolower(next) : ' ';
  }
  SetPart part = SetPart::kUnnamed;
  for (const std::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
    for (size_t i = 0; i < kPartWords.size(); ++i) {
      if (absl::StrContains(kPartWords[i], absl::StrCat(" ", word, " ")))
        part = static_cast<SetPart>(i + 1);
    }
  }
  return part;
}

// Appends the folder's files of the first of `parts` that it has.
absl::Status AppendFirstPart(const std::string& folder, std::initializer_list<SetPart> parts,
                             std::vector<std::string>& chosen) {
  const std::vector<std::string> files = TableFilesIn(folder);
  std::map<std::string, std::string> by_stem;
  for (const SetPart part : parts) {
    for (const std::string& file : files) {
      if (PartOf(file) != part) continue;
      const std::filesystem::path path =
          absl::EndsWithIgnoreCase(file, ".gz") ? file.substr(0, file.size() - 3) : file;
      if (const auto [other, is_new] = by_stem.emplace(path.stem(), file); !is_new)
        return Invalid(other->second, " and ", file,
                       " may hold the same examples; name the files to read");
      chosen.push_back(file);
    }
    if (!by_stem.empty()) break;
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> TableFilesIn(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (IsTableFile(name) && !name.starts_with('.') && !name.starts_with('~') &&
        !entry.is_directory(error))
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

absl::StatusOr<TableFiles> FindTableFiles(std::span<const std::string> training_paths,
                                          std::span<const std::string> test_paths) {
  using enum SetPart;
  TableFiles found;
  std::error_code error;
  for (const std::string& path : test_paths) {
    const size_t before = found.test.size();
    if (!std::filesystem::is_directory(path, error)) found.test.push_back(path);
    ABSL_RETURN_IF_ERROR(AppendFirstPart(path, {kTest, kValidation, kUnnamed}, found.test));
    if (found.test.size() == before)
      return Invalid(path, ": it holds no .csv, .parquet or .npz file of a test set");
  }
  for (const std::string& path : training_paths) {
    std::vector<std::string> files;
    ABSL_RETURN_IF_ERROR(AppendFirstPart(path, {kTraining, kUnnamed}, files));
    if (test_paths.empty())
      ABSL_RETURN_IF_ERROR(AppendFirstPart(path, {kValidation, kTest}, found.test));
    std::erase_if(files, [&](const std::string& file) {
      return std::ranges::any_of(found.test, [&](const std::string& test) {
        return std::filesystem::equivalent(file, test, error);
      });
    });
    if (!std::filesystem::is_directory(path, error)) files = {path};
    if (files.empty())
      return Invalid(path, ": it holds no .csv, .parquet or .npz file of a training set");
    found.training.insert(found.training.end(), files.begin(), files.end());
  }
  return found;
}

}  // namespace temper
