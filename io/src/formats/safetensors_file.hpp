// A safetensors file is
//
//   | n, as 8 bytes | n bytes of JSON | the tensors' bytes, with no gaps |
//
// where the JSON is {"weight": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {...}}.
#pragma once
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>
#include <voxgrad/safetensors.hpp>

#include "bytes/elements.hpp"
#include "bytes/input_file.hpp"

namespace voxgrad {

struct SafetensorsHeader {
  struct Entry {
    std::string name;
    StoredArray array;
    std::int64_t begin;
    std::int64_t end;
  };
  std::vector<Entry> entries;  ///< in the file's order
  Metadata metadata;
};

SafetensorsHeader read_safetensors_header(InputFile& file);
/// The tensors that follow the header.
StateDict read_safetensors_tensors(InputFile& file, const SafetensorsHeader& header, bool keep_half);

void write_safetensors(std::string_view op, const std::filesystem::path& path, const StateDict& tensors,
                       const Metadata& metadata);

}  // namespace voxgrad
