#include <ostream>
#include <voxgrad/dtype.hpp>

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
    case DType::Float16: return "float16";
    case DType::BFloat16: return "bfloat16";
  }
  return "an unknown dtype";
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

std::int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::Float64: return 8;
    case DType::Float32:
    case DType::Int32: return 4;
    case DType::Float16:
    case DType::BFloat16:
    case DType::UInt16:
    case DType::Int16: return 2;
    case DType::Bool:
    case DType::UInt8: return 1;
  }
  return 0;
}

}  // namespace voxgrad
