// NumPy's formats: one array in a .npy file, and several in a .npz file.
#pragma once
#include <filesystem>
#include <voxgrad/load_options.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// Reads an array of numbers in C or Fortran order and either byte order, as a contiguous tensor. float16 loads as
/// Float32, int8 as Int16, and int64, uint32 and uint64 as Int32 if every value fits.
Tensor load_npy(const std::filesystem::path& path, const LoadOptions& options = {});

/// Reads every array that `numpy.savez` or `numpy.savez_compressed` saved, by name, and each as `load_npy` does.
StateDict load_npz(const std::filesystem::path& path, const LoadOptions& options = {});

/// Saves atomically, in the tensor's own dtype. NumPy has no bfloat16, so that is saved as float32.
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace voxgrad
