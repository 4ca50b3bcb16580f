#include "file/stored_tensors.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>

#include "fail.hpp"
#include "file/graph.hpp"
#include "layout.hpp"

namespace voxgrad::onnx_bridge {
namespace {

namespace fs = std::filesystem;
using Stored = onnx::TensorProto;

static_assert(std::endian::native == std::endian::little, "ONNX's raw data are little-endian, and are copied as such");

// Int32 is written as the first of its two types.
constexpr std::pair<std::int64_t, DType> types[] = {
    {Stored::FLOAT, DType::Float32},    {Stored::DOUBLE, DType::Float64}, {Stored::INT64, DType::Int32},
    {Stored::INT32, DType::Int32},      {Stored::BOOL, DType::Bool},      {Stored::UINT8, DType::UInt8},
    {Stored::UINT16, DType::UInt16},    {Stored::INT16, DType::Int16},    {Stored::FLOAT16, DType::Float16},
    {Stored::BFLOAT16, DType::BFloat16}};

/// The first `width` bytes of each number of a list.
template <class List>
std::string bytes_of_list(const List& numbers, std::int64_t width) {
  std::string bytes;
  for (const auto& number : numbers) bytes.append(reinterpret_cast<const char*>(&number), width);
  return bytes;
}

std::string take_bytes(Stored& stored, std::int64_t width) {
  if (stored.has_raw_data()) return std::move(*stored.mutable_raw_data());
  switch (stored.data_type()) {
    case Stored::FLOAT: return bytes_of_list(stored.float_data(), width);
    case Stored::DOUBLE: return bytes_of_list(stored.double_data(), width);
    case Stored::INT64: return bytes_of_list(stored.int64_data(), width);
    default: return bytes_of_list(stored.int32_data(), width);  // the bits of all narrower types
  }
}

std::int64_t count_in(const std::string& text) {
  std::int64_t count = -1;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 0) {
    fail("expected an offset or a length in bytes, but got \"{}\"", text);
  }
  return count;
}

}  // namespace

std::optional<DType> dtype_for(std::int64_t type) {
  const auto* const found = std::ranges::find(types, type, &std::pair<std::int64_t, DType>::first);
  return found == std::end(types) ? std::nullopt : std::optional(found->second);
}

std::int64_t type_for(DType dtype) {
  return std::ranges::find(types, is_half(dtype) ? DType::Float32 : dtype, &std::pair<std::int64_t, DType>::second)
      ->first;
}

std::string describe_type(std::int64_t type) {
  const bool has_name = type >= Stored::DataType_MIN && type <= Stored::DataType_MAX;
  return "the type " + (has_name ? Stored::DataType_Name(static_cast<Stored::DataType>(type)) : std::to_string(type));
}

TensorReader::TensorReader(const fs::path& folder, std::set<std::string>& unsupported)
    : folder_(fs::canonical(folder)), unsupported_(unsupported) {}

std::string TensorReader::read_external(const Stored& stored, std::int64_t bytes) {
  std::map<std::string, std::string> fields = {{"offset", "0"}, {"length", std::to_string(bytes)}};
  for (const auto& field : stored.external_data()) fields[field.key()] = field.value();
  const std::string& location = fields["location"];
  const std::int64_t offset = count_in(fields["offset"]);
  if (count_in(fields["length"]) != bytes) fail("its shape needs {} bytes, but it claims {}", bytes, fields["length"]);

  // The name is looked at before the disk is, and then again with its links followed.
  const auto check_inside = [&](const fs::path& path) {
    const fs::path way = path.lexically_normal().lexically_relative(folder_);
    if (fs::path(location).is_absolute() || way.empty() || *way.begin() == "..") {
      fail("weights are read only from the model's own folder, but \"{}\" leads outside it", location);
    }
  };
  check_inside(folder_ / location);
  std::error_code error;
  const fs::path path = fs::canonical(folder_ / location, error);
  if (!error) check_inside(path);
  const auto size = error ? 0 : static_cast<std::int64_t>(fs::file_size(path, error));
  if (error) fail("its values are in the file \"{}\" beside the model: {}", location, error.message());

  if (bytes > size - offset) {
    fail("\"{}\" is truncated: it has {} bytes, but {} are needed from offset {}", location, size, bytes, offset);
  }
  // Equal tensors may share their bytes, but that must not make a small file into a large model.
  if ((bytes_read_[path] += bytes) > 4 * size) fail("the tensors in \"{}\" claim over 4 times its size", location);
  std::string values(bytes, '\0');
  if (!std::ifstream(path, std::ios::binary).seekg(offset).read(values.data(), bytes)) {
    fail("cannot read \"{}\"", location);
  }
  return values;
}

Tensor TensorReader::take(Stored& stored) try {
  const std::optional<DType> dtype = dtype_for(stored.data_type());
  if (!dtype) {
    unsupported_.insert(describe_type(stored.data_type()));
    return zeros({});
  }
  if (stored.dims_size() > max_rank) fail("it has {} axes, and the limit is {}", stored.dims_size(), max_rank);
  const Shape shape(stored.dims().begin(), stored.dims().end());
  const bool is_wide = stored.data_type() == Stored::INT64;
  const std::int64_t width = is_wide ? 8 : size_of(*dtype);
  const std::int64_t size = count_elements(shape) * width;
  std::string bytes =
      stored.data_location() == Stored::EXTERNAL ? read_external(stored, size) : take_bytes(stored, width);
  if (std::ssize(bytes) != size) fail("shape {} needs {} bytes, but it has {}", to_string(shape), size, bytes.size());

  if (size == 0) return empty(shape, *dtype);
  if (is_wide) {
    std::vector<std::int64_t> values(size / width);
    std::memcpy(values.data(), bytes.data(), size);
    return narrowed(values, shape);
  }
  if (*dtype == DType::Bool) std::ranges::replace_if(bytes, std::identity(), '\1');
  Tensor tensor = empty(shape, *dtype);
  std::memcpy(bytes_to_write(tensor), bytes.data(), size);
  return tensor;
} catch (const Error& error) {
  fail("tensor \"{}\": {}", stored.name(), error.what());
}

void store_tensor(const Tensor& tensor, Stored& stored) {
  stored.set_data_type(static_cast<std::int32_t>(type_for(tensor.dtype())));
  stored.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  const auto store = [&](const auto& values) { stored.set_raw_data(bytes_of_list(values, sizeof(values[0]))); };
  switch (stored.data_type()) {
    case Stored::DOUBLE: return store(tensor.to_vector<double>());
    case Stored::INT64: return store(tensor.to_vector<std::int64_t>());
    case Stored::INT16: return store(tensor.to_vector<std::int16_t>());
    case Stored::UINT16: return store(tensor.to_vector<std::uint16_t>());
    case Stored::FLOAT: return store(tensor.to_vector<float>());
    default: return store(tensor.to_vector<std::uint8_t>());
  }
}

}  // namespace voxgrad::onnx_bridge
