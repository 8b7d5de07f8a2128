#include "repro/oracles/data_files.h"

#include <zlib.h>

#include <algorithm>
#include <ranges>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include "runtime/base/file.h"

namespace temper {
namespace {

std::string NumberBytes(uint64_t number, int size, bool big_endian) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(number >> 8 * i);
  if (big_endian) std::ranges::reverse(bytes);
  return bytes;
}

std::string ElementBytes(const Tensor& tensor, bool big_endian, bool fortran_order) {
  const auto size = static_cast<int64_t>(SizeOf(tensor.dtype()));
  const TensorType& type = tensor.type();
  std::string bytes(AsText(tensor.bytes()));
  for (int64_t index = 0; fortran_order && index < type.elements(); ++index) {
    int64_t source = 0, rest = index;
    for (const int64_t extent : type.dims()) {
      source = source * extent + rest % extent;
      rest /= extent;
    }
    bytes.replace(index * size, size, AsText(tensor.bytes().subspan(source * size, size)));
  }
  for (auto first = bytes.begin(); big_endian && size > 1 && first != bytes.end(); first += size)
    std::reverse(first, first + size);
  return bytes;
}

// Returns the first letter of the type's kind in NumPy.
char KindLetterOf(DType dtype) {
  if (dtype == DType::kBool) return 'b';
  return IsFloat(dtype) ? 'f' : Name(dtype).starts_with('u') ? 'u' : 'i';
}

std::string SafetensorsNameOf(DType dtype) {
  if (dtype == DType::kBool) return "BOOL";
  if (dtype == DType::kBFloat16) return "BF16";
  return absl::StrFormat("%c%d", KindLetterOf(dtype) - 'a' + 'A', 8 * SizeOf(dtype));
}

}  // namespace

std::string NpyContents(const Tensor& tensor, NpyStyle style) {
  const size_t size = SizeOf(tensor.dtype());
  std::string header =
      absl::StrFormat("{'descr': '%c%c%d', 'fortran_order': %s, 'shape': (%s%s), }",
                      size == 1          ? '|'
                      : style.big_endian ? '>'
                                         : '<',
                      KindLetterOf(tensor.dtype()), size, style.fortran_order ? "True" : "False",
                      absl::StrJoin(tensor.dims(), ", "), tensor.dims().size() == 1 ? "," : "");
  // Older writers pad to 16 bytes. A longer header needs the second byte of its length.
  const int length_bytes = style.version == 1 ? 2 : 4, unit = style.big_endian ? 320 : 16;
  header.append(unit - 1 - (8 + length_bytes + header.size()) % unit, ' ') += '\n';
  return absl::StrCat("\x93NUMPY", NumberBytes(style.version, 2, false),
                      NumberBytes(header.size(), length_bytes, false), header,
                      ElementBytes(tensor, style.big_endian, style.fortran_order));
}

std::string IdxContents(const Tensor& tensor) {
  constexpr std::array kCodes = {0x08, 0x09, 0x0b, 0x0c, 0x0d, 0x0e};
  const int code = kCodes.at(std::ranges::find(kIdxTypes, tensor.dtype()) - kIdxTypes.begin());
  std::string contents = NumberBytes(code << 8 | tensor.type().rank(), 4, true);
  for (const int64_t extent : tensor.dims()) contents += NumberBytes(extent, 4, true);
  return contents + ElementBytes(tensor, /*big_endian=*/true, /*fortran_order=*/false);
}

std::string CheckpointContents(const Checkpoint& checkpoint, int version) {
  const auto& [step, seed, position] = checkpoint.progress;
  std::string summed =
      absl::StrJoin(std::tie(checkpoint.optimizer, step, seed, position), "\n") + "\n";
  std::string header = absl::StrFormat(
      R"({"__metadata__": {"format": "temper-checkpoint", "version": "%d", "optimizer": "%s", )"
      R"("step": "%d", "seed": "%d", "data_position": "%d", )",
      version, checkpoint.optimizer, step, seed, position);
  for (const auto& [name, text] : version == 1 ? TrainingOrigin() : checkpoint.origin) {
    absl::StrAppend(&summed, name, "\n", text, "\n");
    absl::StrAppendFormat(&header, R"("origin/%s": "%s", )", name, text);
  }
  for (const auto& [name, tensor] : checkpoint.tensors)
    absl::StrAppend(&summed, name, "\n", SafetensorsNameOf(tensor.dtype()), "[",
                    absl::StrJoin(tensor.dims(), ","), "]\n", AsText(tensor.bytes()));
  absl::StrAppendFormat(&header, R"("crc32c": "%d"})",
                        static_cast<uint32_t>(absl::ComputeCrc32c(summed)));
  std::string data;
  for (const auto& [name, tensor] : std::views::reverse(checkpoint.tensors)) {
    absl::StrAppendFormat(
        &header, R"(, "%s": {"dtype": "%s", "shape": [%s], "data_offsets": [%d, %d]})", name,
        SafetensorsNameOf(tensor.dtype()), absl::StrJoin(tensor.dims(), ","), data.size(),
        data.size() + tensor.bytes().size());
    data += AsText(tensor.bytes());
  }
  header += "}";
  return absl::StrCat(NumberBytes(header.size(), 8, false), header, data);
}

absl::Status WriteZipped(const std::filesystem::path& path, std::string_view contents,
                         int streams) {
  ABSL_RETURN_IF_ERROR(WriteScratchFile(path, streams == 0 ? contents : ""));
  for (; streams > 0; --streams) {
    const std::string_view part = contents.substr(0, contents.size() / streams);
    contents.remove_prefix(part.size());
    gzFile_s* const file = gzopen(path.c_str(), "ab1e");
    const bool is_written =
        file != nullptr && std::cmp_equal(gzwrite(file, part.data(), part.size()), part.size());
    if (gzclose(file) != Z_OK || !is_written)
      return absl::UnavailableError(absl::StrCat("cannot write ", path.string()));
  }
  return absl::OkStatus();
}

}  // namespace temper
