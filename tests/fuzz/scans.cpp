#include "fuzz/scans.hpp"

#include <array>
#include <voxgrad/dataset.hpp>
#include <voxgrad/itk.hpp>

#include "atomic_file.hpp"
#include "bridges/itk/dicom_files.hpp"
#include "dicom/attributes.hpp"
#include "dicom/pixels.hpp"
#include "dicom/series.hpp"
#include "support/scratch_folder.hpp"

namespace vg = voxgrad;
using Path = std::filesystem::path;

namespace {

const ScratchFolder scans;

/// A file is read as a scan, and as its own mask. A compressed one may rightly be large, and is then passed over.
void try_file(const std::string& name, const std::string& bytes) try {
  const Path file = scans.write(name, bytes);
  const vg::Shape shape = vg::read_volume_header(file).shape;
  if (shape[0] * shape[1] * shape[2] * shape[3] > 1 << 20) return;
  vg::ImageDataset({vg::CaseFiles{.images = {file}, .labels = file}}, vg::itk_io())[0];
} catch (const vg::Error&) {
  return;
}

void seed_with(const Path& corpus, const std::vector<std::string>& files) {
  for (std::size_t i = 0; i < files.size(); ++i) vg::write_atomically("seed", corpus / std::to_string(i), files[i]);
}

const vg::Tensor& small_mask() {
  static const vg::Tensor mask = vg::ones({2, 3, 4}, vg::DType::UInt8);
  return mask;
}

}  // namespace

void try_nrrd(const std::string& bytes) { try_file("in.nrrd", bytes); }
void try_metaimage(const std::string& bytes) { try_file("in.mha", bytes); }
void try_tiff(const std::string& bytes) { try_file("in.tif", bytes); }

// `read_volume` would do this in a child process, where the fuzzer sees neither the branches nor a fault. So the steps
// are called here, but for those that go to GDCM, which is known to abort.
void try_dicom(const std::string& bytes) try {
  using namespace vg::itk_bridge;
  if (bytes.find("1.2.840.10008.1.2.4") != std::string::npos || bytes.find("MOSAIC") != std::string::npos) return;
  configure_dcmtk();
  const Path file = scans.write("in.dcm", bytes);
  const std::vector<DicomSlice> slices = read_slices(file);
  if (slices.empty() || 1.0 * slices[0].rows * slices[0].columns * std::ssize(slices) > 1 << 20) return;
  placed_geometry(arrange_slices(slices).affine);
  const DicomPixels pixels(slices[0]);
  for (const DicomSlice& slice : slices) {
    VolumeBuilder({1, 1, slice.rows, slice.columns}, vg::DType::Int32)
        .add(pixels.bytes(), pixels.plane(slice, slice.samples - 1), {});
  }
} catch (const vg::Error&) {
  return;
}

void seed_nrrd(const Path& corpus) {
  vg::write_mask(corpus / "named.nrrd", small_mask(), {}, {{1, "liver"}, {2, "Segment_2"}});
  const std::string start = "NRRD0005\ntype: short\ndimension: 3\nsizes: 2 1 2\nendian: big\n";
  seed_with(
      corpus,
      {start + "encoding: raw\nbyte skip: -1\nspacings: 1 2 3\naxis mins: 0 0 0\nunits: \"um\" \"\" \"\"\n\nabcdefghi",
       start + "encoding: text\nspace: LAS\nspace directions: none (0,1,0) (0,0,1)\nSegment0_Name:=a\n\n1 0 0 1\n",
       start + "encoding: hex\nline skip: 1\n\n\n0001000200030004", start + "encoding: raw\ndata file: a%02d 1 2 1\n"});
}

void seed_metaimage(const Path& corpus) {
  vg::write_volume(corpus / "zipped.mha", small_mask());
  const std::string start = "NDims = 2\nDimSize = 2 2\nElementType = MET_SHORT\nDistanceUnits = um\n";
  seed_with(corpus, {start + "HeaderSize = -1\nElementNumberOfChannels = 1\nElementDataFile = LOCAL\nabcdefgh",
                     start + "BinaryData = False\nElementDataFile = LOCAL\n1 2 3 4\n",
                     start + "ElementDataFile = LIST\nin.mha\n"});
}

void seed_tiff(const Path& corpus) {
  vg::write_volume(corpus / "colour.tif", vg::ones({3, 2, 3, 4}));
  const auto described = [](std::string description) {
    description.resize(300, ' ');
    std::string file =
        "II" + bytes<std::uint16_t>({42}) + bytes({312}) + "\1\2\3\4" + description + bytes<std::uint16_t>({7});
    const std::vector<std::array<std::uint32_t, 3>> entries = {
        {256 | 3 << 16, 1, 2}, {257 | 3 << 16, 1, 2}, {258 | 3 << 16, 1, 8}, {270 | 2 << 16, 300, 12},
        {273 | 4 << 16, 1, 8}, {274 | 3 << 16, 1, 3}, {279 | 4 << 16, 1, 4}};
    for (const auto& [tag, count, value] : entries) file += bytes({tag, count, value});
    return file + bytes({0});
  };
  seed_with(
      corpus,
      {described("ImageJ=1\nimages=1\nchannels=1\norder=zct\nunit=nm\nzunit=um\ncf=0\nc0=1\n"),
       described(R"({"shape": [1, 1, 2, 2], "axes": "CZYX"})"),
       described(
           R"(<OME><Pixels DimensionOrder="XYZCT" SizeZ="1" SizeC="1" PhysicalSizeX="2"><TiffData IFD="0" FirstZ="0" PlaneCount="1"/></Pixels></OME>)")});
}

void seed_dicom(const Path& corpus) {
  const auto frame = [](const char* position) {
    return Elements{{0x00209113, sequence({{{0x00200032, {"DS", position}}}})}};
  };
  const Element frames = {"OW", std::string(24, '\1')};
  const Element table =
      sequence({{{0x00283002, {"US", bytes<std::uint16_t>({2, 0, 16})}}, {0x00283006, {"OW", "abcd"}}}});
  seed_with(corpus,
            {dicom_slice(1, R"(0\0\0)", 0, {{0x00283000, table}, {0x00280101, us(12)}}),
             dicom_slice(1, "", 0, {{0x00280008, {"IS", "2"}}, {0x3004000c, {"DS", R"(0\2)"}}, {pixel_data, frames}}),
             dicom_slice(1, "", 0,
                         {{0x00280008, {"IS", "2"}},
                          {0x52009230, sequence({frame(R"(0\0\1)"), frame(R"(0\0\2)")})},
                          {pixel_data, frames}})});
}
