#pragma once
#include <voxgrad/itk.hpp>

#include "bridges/itk/dicom_files.hpp"
#include "data/scratch_dataset.hpp"

/// A test with a folder of DICOM slices at `series`.
class Dicom : public DatasetTest {
 protected:
  Dicom() { std::filesystem::create_directory(series); }

  /// The slices are numbered in the order in which they are written.
  void write(const std::string& name, const std::string& position, std::int16_t first, const Elements& changes = {}) {
    folder.write("series/" + name, dicom_slice(++written_, position, first, changes));
  }

  void write_at(const std::vector<double>& heights, const Elements& changes = {}) {
    for (const double z : heights) write("IM" + std::to_string(written_), R"(0\0\)" + std::to_string(z), 0, changes);
  }

  /// The first pixel of each slice.
  std::vector<int> corners() const { return vg::read_volume(series).data.select(3, 0).select(2, 0).to_vector<int>(); }

  testing::AssertionResult is_refused(const std::vector<std::string>& parts) const {
    return throws([&] { vg::read_volume(series); }, parts);
  }

  std::filesystem::path series = folder / "series";

 private:
  int written_ = 0;
};
