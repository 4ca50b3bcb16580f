#include "bytes/elements.hpp"

#include <array>
#include <cstring>
#include <exception>
#include <type_traits>
#include <vector>

#include "kernels/dispatch.hpp"

namespace voxgrad {
namespace {

constexpr std::int64_t max_axes = 64;                         // as in NumPy
constexpr std::int64_t max_elements = std::int64_t{1} << 48;  // more than any address space holds
constexpr std::int64_t chunk = 1 << 14;  // elements converted at a time, so that they stay in cache

// Any byte but 0 is true; a C++ bool may only be 0 or 1.
struct Truth {
  std::uint8_t byte;
  explicit operator double() const { return byte != 0 ? 1 : 0; }
};

template <class Stored>
void to_doubles(const char* stored, std::span<double> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored element;
    std::memcpy(&element, stored + i * sizeof element, sizeof element);
    values[i] = static_cast<double>(element);
  }
}

constexpr std::array<StoredType, 13> types = {{
    {"float32", "F32", "f4", 16, 4, DType::Float32, to_doubles<float>},
    {"float64", "F64", "f8", 64, 8, DType::Float64, to_doubles<double>},
    {"int32", "I32", "i4", 8, 4, DType::Int32, to_doubles<std::int32_t>},
    {"bool", "BOOL", "b1", 0, 1, DType::Bool, to_doubles<Truth>},
    {"uint8", "U8", "u1", 2, 1, DType::UInt8, to_doubles<std::uint8_t>},
    {"uint16", "U16", "u2", 512, 2, DType::UInt16, to_doubles<std::uint16_t>},
    {"int16", "I16", "i2", 4, 2, DType::Int16, to_doubles<std::int16_t>},
    {"float16", "F16", "f2", 0, 2, DType::Float16, to_doubles<Float16>},
    {"bfloat16", "BF16", "", 0, 2, DType::BFloat16, to_doubles<BFloat16>},
    // No dtype holds these as they are.
    {"int8", "I8", "i1", 256, 1, DType::Int16, to_doubles<std::int8_t>},
    {"uint32", "U32", "u4", 768, 4, DType::Int32, to_doubles<std::uint32_t>},
    {"int64", "I64", "i8", 1024, 8, DType::Int32, to_doubles<std::int64_t>},
    {"uint64", "U64", "u8", 1280, 8, DType::Int32, to_doubles<std::uint64_t>},
}};

void reverse_each(std::span<char> bytes, std::int64_t size) {
  for (auto first = bytes.begin(); first != bytes.end(); first += size) std::reverse(first, first + size);
}

template <class T>
void read_into(std::span<T> elements, InputFile& file, const StoredArray& array, std::string_view what) {
  const std::int64_t size = array.type->bytes;
  const bool scaled = array.slope != 1 || array.intercept != 0;
  if (array.type == &stored_type_of(dtype_of<T>()) && !scaled && !std::is_same_v<T, bool>) {
    const std::span<char> bytes(reinterpret_cast<char*>(elements.data()), elements.size_bytes());
    file.read(bytes.data(), bytes.size(), what);
    if (array.big_endian) reverse_each(bytes, size);
    return;
  }

  const auto refuse = [&](const std::string& problem) { file.refuse("{}, in {}", problem, what); };
  std::vector<char> stored;
  std::vector<double> values;
  for (std::size_t first = 0; first < elements.size(); first += chunk) {
    values.resize(std::min<std::size_t>(chunk, elements.size() - first));
    stored.resize(values.size() * size);
    file.read(stored.data(), stored.size(), what);
    if (array.big_endian) reverse_each(stored, size);
    array.type->to_doubles(stored.data(), values);
    if (scaled) {
      for (double& value : values) value = array.slope * value + array.intercept;
    }
    for (std::size_t i = 0; i < values.size(); ++i) elements[first + i] = narrow<T>(values[i], refuse);
  }
}

}  // namespace

std::span<const StoredType> stored_types() { return types; }

const StoredType& stored_type_of(DType dtype) {
  return *std::find_if(types.begin(), types.end(), [&](const StoredType& type) { return type.dtype == dtype; });
}

std::int64_t stored_bytes(const InputFile& file, const StoredArray& array, std::string_view what) {
  if (std::ssize(array.shape) > max_axes) {
    file.refuse("expected at most {} axes for {}, got {}", max_axes, what, array.shape.size());
  }
  std::int64_t extent = 1;  // as if no size were 0: an empty tensor has strides too
  std::int64_t bytes = array.type->bytes;
  for (const std::int64_t size : array.shape) {
    if (size < 0 || size > max_elements / extent) {
      file.refuse("the shape {} of {} is impossible", to_string(array.shape), what);
    }
    extent *= std::max<std::int64_t>(size, 1);
    bytes *= size;
  }
  return bytes;
}

Tensor read_elements(InputFile& file, const StoredArray& array, DType dtype, std::string_view what) {
  file.require(stored_bytes(file, array, what), what);
  Tensor tensor;
  try {
    tensor = empty(array.shape, dtype);
  } catch (const std::exception& error) {
    file.refuse("cannot hold {}, of shape {}: {}", what, to_string(array.shape), error.what());
  }
  kernels::with_any_type(dtype,
                         [&]<class T>() { read_into(std::span(tensor.data<T>(), tensor.numel()), file, array, what); });
  return tensor;
}

std::string_view bytes_of(const Tensor& tensor) {
  return kernels::with_any_type(tensor.dtype(), [&]<class T>() {
    return std::string_view(reinterpret_cast<const char*>(tensor.data<T>()), tensor.numel() * sizeof(T));
  });
}

}  // namespace voxgrad
