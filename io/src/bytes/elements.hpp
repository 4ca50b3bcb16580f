// Numbers as files store them, and their way into and out of tensors. All the formats share this.
#pragma once
#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <voxgrad/tensor.hpp>

#include "bytes/input_file.hpp"
#include "stored_numbers.hpp"

namespace voxgrad {

static_assert(std::endian::native == std::endian::little, "files are written in memory's byte order, as little-endian");

/// One type of number, and what each format calls it. An empty name, or 0, means that the format lacks it.
struct StoredType {
  std::string_view name;
  std::string_view in_safetensors;
  std::string_view in_npy;
  int in_nifti;
  std::int64_t bytes;
  DType dtype;  ///< the nearest that a tensor can have
  void (*to_doubles)(const char* stored, std::span<double> values);

  DType loads_as(bool keep_half) const { return is_half(dtype) && !keep_half ? DType::Float32 : dtype; }
};

std::span<const StoredType> stored_types();

/// The type that a format calls `name`, or null:  find_stored_type(&StoredType::in_npy, "f4")
template <class Name, class Value>
const StoredType* find_stored_type(Name StoredType::*format, const Value& name) {
  if (name == Name{}) return nullptr;
  const std::span<const StoredType> types = stored_types();
  const auto found = std::find_if(types.begin(), types.end(), [&](const auto& type) { return type.*format == name; });
  return found == types.end() ? nullptr : &*found;
}

/// The type that holds a tensor's elements bit for bit.
const StoredType& stored_type_of(DType dtype);

/// An array in a file, in logical order. Its values are slope * stored + intercept.
struct StoredArray {
  Shape shape = {};
  const StoredType* type = nullptr;
  bool big_endian = false;
  double slope = 1;
  double intercept = 0;
};

/// The array's bytes in the file. Refuses a shape that no tensor could have. `what` names the array in messages.
std::int64_t stored_bytes(const InputFile& file, const StoredArray& array, std::string_view what);

/// Reads the array that comes next in the file. Refuses values that `dtype` cannot hold.
Tensor read_elements(InputFile& file, const StoredArray& array, DType dtype, std::string_view what);

/// The bytes of a number or a header.
template <class T>
std::string_view bytes_of_value(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace voxgrad
