#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>
#include <voxgrad/safetensors.hpp>

#include "atomic_file.hpp"
#include "formats/safetensors_file.hpp"

namespace voxgrad {
namespace {

using Json = nlohmann::json;
using Entry = SafetensorsHeader::Entry;

constexpr std::uint64_t max_header_bytes = 16 << 20;  // room for over 100,000 tensors
constexpr int max_nesting = 8;                        // the format needs 3
constexpr const char* metadata_key = "__metadata__";

// A parsed bracket costs about 100 bytes, so deep nesting is refused before parsing.
bool is_shallow(std::string_view json) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < json.size() && depth <= max_nesting; ++i) {
    const char letter = json[i];
    if (letter == '\\') ++i;
    if (letter == '"') quoted = !quoted;
    if (!quoted && (letter == '[' || letter == '{')) ++depth;
    if (!quoted && (letter == ']' || letter == '}')) --depth;
  }
  return depth <= max_nesting;
}

Json read_json(InputFile& file) {
  std::uint64_t length = 0;
  file.read(&length, sizeof length, "the header");
  if (bytes_of_value(length).starts_with("PK\3\4") && length > max_header_bytes) {
    file.refuse("expected safetensors, got a zip archive such as torch.save writes; use safetensors.torch.save_file");
  }
  if (length > max_header_bytes) {
    file.refuse("not a safetensors file: expected a header of at most {} bytes, got {}", max_header_bytes, length);
  }
  const std::string text = file.read_text(length, "the header");
  Json json = is_shallow(text) ? Json::parse(text, nullptr, /*allow_exceptions=*/false) : Json();
  if (!json.is_object()) file.refuse("not a safetensors file: expected a JSON object of tensors as its header");
  return json;
}

std::string label(const std::string& name) { return fmt::format("tensor \"{}\"", name); }

Shape whole_numbers(const InputFile& file, const std::string& name, const Json& entry, const char* key) {
  const auto list = entry.find(key);
  const auto is_whole = [](const Json& number) {
    return number.is_number_unsigned() && number.get<std::int64_t>() >= 0;
  };
  if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_whole)) {
    file.refuse("expected a list of whole numbers as the {} of {}", key, label(name));
  }
  return list->get<Shape>();
}

Entry parse_entry(const InputFile& file, const std::string& name, const Json& entry) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) file.refuse("expected a dtype for {}", label(name));
  const StoredArray array = {.shape = whole_numbers(file, name, entry, "shape"),
                             .type = find_stored_type(&StoredType::in_safetensors, dtype->get<std::string>())};
  if (array.type == nullptr) {
    file.refuse("expected F16, BF16, F32, F64, BOOL or an integer dtype for {}, got {}", label(name), dtype->dump());
  }

  const Shape offsets = whole_numbers(file, name, entry, "data_offsets");
  const std::int64_t bytes = stored_bytes(file, array, label(name));
  if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes) {
    file.refuse("{} is {} of shape {}, which takes {} bytes, but its data_offsets are {}", label(name),
                array.type->name, to_string(array.shape), bytes, to_string(offsets));
  }
  return {name, array, offsets[0], offsets[1]};
}

Metadata parse_metadata(const InputFile& file, const Json& json) {
  if (json.is_null()) return {};
  if (!json.is_object() || !std::all_of(json.begin(), json.end(), [](const Json& text) { return text.is_string(); })) {
    file.refuse("expected {} to map text to text", metadata_key);
  }
  return json.get<Metadata>();
}

// The format wants every byte to belong to exactly one tensor, so no header can ask for more than the file holds.
void sort_and_check_offsets(const InputFile& file, std::vector<Entry>& entries) {
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return std::tie(a.begin, a.end) < std::tie(b.begin, b.end); });
  std::int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end) file.refuse("expected {} to start at byte {}, got {}", label(entry.name), end, entry.begin);
    end = entry.end;
  }
  file.require(end, "the tensors");
  if (end != file.remaining()) file.refuse("expected {} bytes of tensors, got {}", end, file.remaining());
}

}  // namespace

SafetensorsHeader read_safetensors_header(InputFile& file) {
  const Json json = read_json(file);
  SafetensorsHeader header;
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
    if (name == metadata_key) {
      header.metadata = parse_metadata(file, value);
    } else {
      header.entries.push_back(parse_entry(file, name, value));
    }
  }
  sort_and_check_offsets(file, header.entries);
  return header;
}

StateDict read_safetensors_tensors(InputFile& file, const SafetensorsHeader& header, bool keep_half) {
  StateDict tensors;
  for (const Entry& entry : header.entries) {
    tensors[entry.name] = read_elements(file, entry.array, entry.array.type->loads_as(keep_half), label(entry.name));
  }
  return tensors;
}

void write_safetensors(std::string_view op, const std::filesystem::path& path, const StateDict& tensors,
                       const Metadata& metadata) {
  std::vector<std::pair<std::string, Tensor>> ordered(tensors.begin(), tensors.end());
  for (const auto& [name, tensor] : ordered) {
    if (name == metadata_key) fail("{}: {}: no tensor may be named {}", op, path.string(), metadata_key);
    if (!tensor.defined()) fail("{}: {}: {} is undefined", op, path.string(), label(name));
  }
  // With the widest elements first, every tensor is aligned for readers that map the file into memory.
  std::stable_sort(ordered.begin(), ordered.end(),
                   [](const auto& a, const auto& b) { return size_of(a.second.dtype()) > size_of(b.second.dtype()); });

  Json json = Json::object();
  if (!metadata.empty()) json[metadata_key] = metadata;
  std::int64_t end = 0;
  for (const auto& [name, tensor] : ordered) {
    const std::int64_t begin = std::exchange(end, end + tensor.numel() * size_of(tensor.dtype()));
    json[name] = {{"dtype", std::string(stored_type_of(tensor.dtype()).in_safetensors)},
                  {"shape", tensor.shape()},
                  {"data_offsets", {begin, end}}};
  }
  std::string text;
  try {
    text = json.dump();
  } catch (const Json::type_error& error) {
    fail("{}: {}: expected names and metadata in UTF-8: {}", op, path.string(), error.what());
  }
  text.resize((text.size() + 7) / 8 * 8, ' ');
  if (text.size() > max_header_bytes) {
    fail("{}: {}: names and metadata may take {} bytes, got {}", op, path.string(), max_header_bytes, text.size());
  }

  AtomicFile file(op, path);
  file.write(bytes_of_value(std::uint64_t{text.size()}));
  file.write(text);
  for (const auto& [name, tensor] : ordered) file.write(bytes_of(tensor.detach().contiguous()));
  file.commit();
}

StateDict load_safetensors(const std::filesystem::path& path, const LoadOptions& options) {
  InputFile file("load_safetensors", path);
  return read_safetensors_tensors(file, read_safetensors_header(file), options.keep_half);
}

Metadata load_safetensors_metadata(const std::filesystem::path& path) {
  InputFile file("load_safetensors_metadata", path);
  return read_safetensors_header(file).metadata;
}

void save_safetensors(const std::filesystem::path& path, const StateDict& tensors, const Metadata& metadata) {
  write_safetensors("save_safetensors", path, tensors, metadata);
}

}  // namespace voxgrad
