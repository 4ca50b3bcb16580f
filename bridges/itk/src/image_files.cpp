#include <cmath>
#include <cstring>
#include <fstream>
#include <mutex>

#include "atomic_file.hpp"
#include "damage.hpp"
#include "fail.hpp"
#include "image_files.hpp"
#include "itk_headers.hpp"
#include "kernels/dispatch.hpp"
#include "stored_values.hpp"
#include "temporary_folder.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {
namespace {

namespace fs = std::filesystem;

/// The libraries under ITK's readers keep their errors and settings in global variables.
std::mutex itk_mutex;

itk::ImageIOBase::Pointer make_io(std::string_view format) {
  if (format == "NRRD") return itk::NrrdImageIO::New().GetPointer();
  if (format == "MetaImage") return itk::MetaImageIO::New().GetPointer();
  return itk::TIFFImageIO::New().GetPointer();
}

void select_whole_image(itk::ImageIOBase& io) {
  itk::ImageIORegion region(io.GetNumberOfDimensions());
  for (unsigned axis = 0; axis < io.GetNumberOfDimensions(); ++axis) region.SetSize(axis, io.GetDimensions(axis));
  io.SetIORegion(region);
}

/// A file whose header has been read. ITK gives its voxels as pages of (H, W, components).
class ImageFile {
 public:
  ImageFile(const fs::path& path, std::string_view format)
      : io_(make_io(format)), is_metaimage_(format == "MetaImage") {
    if (!std::ifstream(path)) fail("cannot open it: {}", std::generic_category().message(errno));
    io_->SetFileName(path.string());
    io_->ReadImageInformation();
    if (io_->GetNumberOfDimensions() > 4) fail("expected up to 4 axes, but it has {}", io_->GetNumberOfDimensions());
  }

  VolumeHeader header() const { return {{components() * size(3), size(2), size(1), size(0)}, read_geometry()}; }

  Tensor read(DType dtype) const {
    Tensor volume = allocate_volume(header().shape, dtype);
    const Tensor bytes = decode();
    for (std::int64_t c = 0; c < volume.size(0); ++c) {
      for (std::int64_t z = 0; z < size(2); ++z) {
        const std::int64_t page = c / components() * size(2) + z;
        convert_slice({.bytes = reinterpret_cast<const char*>(bytes.data<std::uint8_t>()),
                       .number = number(),
                       .first = page * size(1) * size(0) * components() + c % components(),
                       .row_step = size(0) * components(),
                       .column_step = components()},
                      volume.select(0, c).select(0, z));
      }
    }
    return volume;
  }

  Tensor decode() const {
    if (is_metaimage_) check_metaimage_stream(io_->GetFileName());
    Tensor bytes = empty({static_cast<std::int64_t>(io_->GetImageSizeInBytes())}, DType::UInt8);
    select_whole_image(*io_);
    io_->Read(bytes.data<std::uint8_t>());
    return bytes;
  }

 private:
  std::int64_t size(unsigned axis) const { return axis < io_->GetNumberOfDimensions() ? io_->GetDimensions(axis) : 1; }
  std::int64_t components() const { return io_->GetNumberOfComponents(); }

  StoredNumber number() const {
    const std::string name = itk::ImageIOBase::GetComponentTypeAsString(io_->GetComponentType());
    const StoredNumber::Kind kind = name == "float" || name == "double" ? StoredNumber::Kind::Float
                                    : name.starts_with("unsigned")      ? StoredNumber::Kind::Unsigned
                                                                        : StoredNumber::Kind::Signed;
    return {kind, io_->GetComponentSize()};
  }

  VolumeGeometry read_geometry() const {
    const unsigned axes = std::min(io_->GetNumberOfDimensions(), 3U);
    Affine affine = identity_affine;
    for (unsigned axis = 0; axis < axes; ++axis) {
      for (unsigned row = 0; row < axes; ++row)
        affine[row][axis] = io_->GetDirection(axis)[row] * io_->GetSpacing(axis);
      affine[axis][3] = io_->GetOrigin(axis);
    }
    return VolumeGeometry::from_affine(switch_world(affine));
  }

  itk::ImageIOBase::Pointer io_;
  bool is_metaimage_;
};

/// The voxels as (D, H, W, C), in a type that the format has.
Tensor to_stored(const Tensor& volume, std::string_view format) {
  const DType own = volume.dtype();
  const Tensor voxels = volume.detach().permute({1, 2, 3, 0});
  if (own == DType::Bool) return voxels.to(DType::UInt8).contiguous();
  const bool is_wide = own == DType::Int32 || own == DType::Float64;
  if (is_floating_point(own) && (!is_wide || format == "TIFF")) return voxels.to(DType::Float32).contiguous();
  if (!is_wide || format != "TIFF") return voxels.contiguous();
  for (const DType narrow : {DType::UInt16, DType::Float32}) {
    if (voxels.to(narrow).to_vector<std::int32_t>() == voxels.to_vector<std::int32_t>())
      return voxels.to(narrow).contiguous();
  }
  fail("TIFF cannot hold whole numbers as large as these");
}

void describe(itk::ImageIOBase& io, const Tensor& stored, const VolumeGeometry& geometry, std::string_view format) {
  const Affine affine = switch_world(geometry.affine());
  const std::array<double, 3> spacing = geometry.voxel_size();
  io.SetNumberOfDimensions(3);
  for (int axis = 0; axis < 3; ++axis) {
    if (!std::isnormal(spacing[axis]) || !std::isfinite(affine[axis][3]))
      fail("expected a finite geometry, with a spacing above 0");
    io.SetDimensions(axis, stored.size(2 - axis));
    io.SetSpacing(axis, spacing[axis]);
    io.SetOrigin(axis, affine[axis][3]);
    io.SetDirection(axis, std::vector{affine[0][axis] / spacing[axis], affine[1][axis] / spacing[axis],
                                      affine[2][axis] / spacing[axis]});
  }
  const std::int64_t channels = stored.size(3);
  if (format == "TIFF" && channels != 1 && channels != 3)
    fail("TIFF is written with 1 or 3 channels, but got {}", channels);
  io.SetNumberOfComponents(channels);
  io.SetPixelType(channels == 1      ? itk::IOPixelEnum::SCALAR
                  : format == "TIFF" ? itk::IOPixelEnum::RGB
                                     : itk::IOPixelEnum::VECTOR);
  io.SetUseCompression(true);
  select_whole_image(io);
}

void copy_atomically(const fs::path& from, const fs::path& to) {
  AtomicFile out("saving", to);
  std::ifstream in(from, std::ios::binary);
  std::string block(1 << 20, '\0');
  while (in.read(block.data(), std::ssize(block)).gcount() > 0)
    out.write(std::string_view(block).substr(0, in.gcount()));
  if (!in.eof()) fail("cannot read back {}", from.string());
  out.commit();
}

}  // namespace

VolumeHeader read_image_header(const fs::path& path, std::string_view format) {
  const std::scoped_lock lock(itk_mutex);
  return ImageFile(path, format).header();
}

Volume read_image(const fs::path& path, std::string_view format, DType dtype) {
  const std::scoped_lock lock(itk_mutex);
  const ImageFile file(path, format);
  return {file.read(dtype), file.header().geometry};
}

// ITK writes in place, may write a second file for the voxels, and does not notice every failed write. So it writes
// into a hidden folder. What it wrote is read back, and only then takes the place of the real files, the header last.
void write_image(const fs::path& path, std::string_view format, const Volume& volume) {
  const Tensor stored = to_stored(volume.data, format);
  const std::scoped_lock lock(itk_mutex);
  const itk::ImageIOBase::Pointer io = make_io(format);
  describe(*io, stored, volume.geometry, format);
  const void* voxels = kernels::with_any_type(stored.dtype(), [&]<class T>() -> const void* {
    io->SetComponentType(itk::ImageIOBase::MapPixelType<T>::CType);
    return stored.data<T>();
  });

  const fs::path folder = fs::absolute(path).parent_path();
  if (!fs::is_directory(folder)) fail("its folder does not exist");
  const fs::path hidden = folder / fmt::format(".voxgrad-{:x}", std::hash<std::string>()(path.filename().string()));
  const TemporaryFolder remover(hidden);
  const fs::path header = hidden / (path.stem().string() + data::lower_case(path.extension().string()));
  io->SetFileName(header.string());
  io->Write(voxels);

  const Tensor read_back = ImageFile(header, format).decode();
  if (read_back.numel() != stored.numel() * size_of(stored.dtype()) ||
      std::memcmp(read_back.data<std::uint8_t>(), voxels, read_back.numel()) != 0) {
    fail("cannot write it: the voxels do not read back; is the disk full?");
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(hidden)) {
    if (entry.path() != header) copy_atomically(entry.path(), folder / entry.path().filename());
  }
  copy_atomically(header, path);
}

}  // namespace voxgrad::itk_bridge
