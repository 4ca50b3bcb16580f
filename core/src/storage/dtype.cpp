#include <voxgrad/dtype.hpp>

#include "kernels/dispatch.hpp"

namespace voxgrad {

std::string to_string(DType dtype) {
  switch (dtype) {
    case DType::Float32: return "float32";
    case DType::Float64: return "float64";
    case DType::Int32: return "int32";
    case DType::Bool: return "bool";
    case DType::UInt8: return "uint8";
    case DType::UInt16: return "uint16";
    case DType::Int16: return "int16";
  }
  return "an unknown dtype";
}

std::int64_t size_of(DType dtype) {
  return kernels::with_any_type(dtype, []<class T>() -> std::int64_t { return sizeof(T); });
}

}  // namespace voxgrad
