// The attributes are those of the DICOM standard, part 3: the Image Plane, Multi-frame, NM Multi-frame and Multi-frame
// Functional Groups modules.
#include "dicom/slices.hpp"

#include <dcmtk/dcmdata/dcmetinf.h>
#include <dcmtk/dcmdata/dcuid.h>

#include <algorithm>
#include <cmath>

#include "dicom/attributes.hpp"
#include "dicom/gdcm.hpp"
#include "dicom/pixels.hpp"
#include "fail.hpp"
#include "stored/header_text.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {
namespace {

using data::Point;

constexpr std::int64_t max_frames = 1'000'000;

void move(DicomSlice& slice, const Point& direction, double distance) {
  for (int axis = 0; slice.position && axis < 3; ++axis) (*slice.position)[axis] += distance * direction[axis];
}

/// All the values of these attributes. They only decide an order, so what is no number is passed over.
std::vector<double> sort_keys(const Attributes& frame, std::initializer_list<DcmTagKey> tags) {
  std::vector<double> keys;
  for (const DcmTagKey& tag : tags) {
    const std::string text = frame.text(tag);
    for (const std::string_view word : split_words(text, "\\ :")) {
      if (const auto value = parse_number(word); value && std::isfinite(*value)) keys.push_back(*value);
    }
  }
  return keys;
}

SliceKind kind_of(const Attributes& frame) {
  // Each maker keeps the b-value in a private group, whose first element names its owner.
  DcmTagKey b_value = DCM_DiffusionBValue;
  if (frame.text(DcmTagKey(0x0019, 0x0010)) == "SIEMENS MR HEADER") b_value = {0x0019, 0x100c};
  if (frame.text(DcmTagKey(0x0043, 0x0010)) == "GEMS_PARM_01") b_value = {0x0043, 0x1039};
  if (data::lower_case(frame.text(DcmTagKey(0x2001, 0x0010))) == "philips imaging dd 001") b_value = {0x2001, 0x1003};
  return {.time_point = sort_keys(frame, {DCM_TemporalPositionIdentifier, DCM_TemporalPositionIndex}),
          .echo = sort_keys(frame, {DCM_EchoNumbers}),
          .contrast = sort_keys(frame, {DCM_EchoTime, DCM_EffectiveEchoTime, DCM_InversionTime, DCM_InversionTimes,
                                        DCM_FlipAngle, DCM_DiffusionBValue, b_value, DCM_RepetitionTime, DCM_KVP}),
          .image_type = frame.text(DCM_ImageType) + frame.text(DCM_FrameType) + frame.text(DCM_ComplexImageComponent),
          .moment = sort_keys(frame, {DCM_TriggerTime, DCM_NominalPercentageOfCardiacPhase,
                                      DCM_NominalCardiacTriggerDelayTime, DCM_FrameReferenceTime, DCM_AcquisitionNumber,
                                      DCM_FrameAcquisitionDateTime, DCM_AcquisitionDateTime, DCM_AcquisitionDate,
                                      DCM_AcquisitionTime, DCM_ImageIndex, DCM_DimensionIndexValues}),
          .gradient = sort_keys(frame, {DCM_DiffusionGradientOrientation})};
}

/// `count` numbers, or none.
std::vector<double> exactly(std::size_t count, const Attributes& frame, const DcmTagKey& tag) {
  std::vector<double> values = frame.numbers(tag);
  if (!values.empty() && values.size() != count) {
    fail("expected {} numbers as its {}, but got {}", count, DcmTag(tag).getTagName(), values.size());
  }
  return values;
}

void read_plane(const Attributes& frame, DicomSlice& slice) {
  if (const std::vector<double> p = exactly(3, frame, DCM_ImagePositionPatient); !p.empty()) {
    slice.position = {p[0], p[1], p[2]};
  } else if (const std::vector<double> location = frame.numbers(DCM_SliceLocation); !location.empty()) {
    slice.height = location[0];
  }
  std::vector<double> cosines = exactly(6, frame, DCM_ImageOrientationPatient);
  slice.has_orientation = !cosines.empty();
  if (cosines.empty()) cosines = {1, 0, 0, 0, 1, 0};
  // The spacing between rows comes first, and that is the step along a column.
  std::vector<double> spacing;
  for (const DcmTagKey& tag : {DCM_PixelSpacing, DCM_ImagerPixelSpacing, DCM_NominalScannedPixelSpacing}) {
    if (spacing.empty()) spacing = frame.numbers(tag);
  }
  slice.has_pixel_spacing = !spacing.empty() && spacing.front() > 0 && spacing.back() > 0;
  if (!slice.has_pixel_spacing) spacing = {1};
  for (int axis = 0; axis < 3; ++axis) {
    slice.along_row[axis] = cosines[axis] * spacing.back();
    slice.along_column[axis] = cosines[3 + axis] * spacing.front();
  }
  if (!std::isfinite(slice.normal()[0])) fail("its rows and its columns have no directions of their own");
}

DicomSlice describe_frame(const Attributes& frame) {
  DicomSlice slice = {
      .series = frame.text(DCM_SeriesInstanceUID),
      .description =
          fmt::format("series {} {}", frame.text(DCM_SeriesNumber), data::json_text(frame.text(DCM_SeriesDescription))),
      .instance = frame.text(DCM_SOPInstanceUID),
      .instance_number = parse_number(frame.text(DCM_InstanceNumber)).value_or(0),
      .is_localizer = frame.text(DCM_ImageType).find("LOCALIZER") != std::string::npos,
      .parts = frame.find(DCM_ConcatenationUID) == nullptr ? 1 : frame.count(DCM_InConcatenationTotalNumber, 0),
      .kind = kind_of(frame),
      .written = sort_keys(frame, {DCM_ContentDate, DCM_ContentTime}),
      .rows = frame.count(DCM_Rows, 0),
      .columns = frame.count(DCM_Columns, 0),
      .samples = frame.count(DCM_SamplesPerPixel, 1),
      .thickness = frame.number(DCM_SpacingBetweenSlices, frame.number(DCM_SliceThickness, 0))};
  if (frame.find(DCM_ModalityLUTSequence) == nullptr) {  // which takes the place of these
    slice.slope = frame.number(DCM_RescaleSlope, frame.number(DCM_DoseGridScaling, 1));
    slice.intercept = frame.number(DCM_RescaleIntercept, 0);
  }
  if (!std::isfinite(slice.instance_number)) slice.instance_number = 0;
  read_plane(frame, slice);
  return slice;
}

/// Older multi-frame files, such as dose grids and SPECT, give only the first frame's position. This is how far along
/// the normal each frame lies from there.
std::vector<double> frame_offsets(const Attributes& file, std::int64_t frames, double thickness) {
  std::vector<double> offsets = exactly(frames, file, DCM_GridFrameOffsetVector);
  if (offsets.empty()) offsets = exactly(frames, file, DCM_SliceLocationVector);
  if (!offsets.empty()) return offsets;
  const std::vector<double> numbers = exactly(frames, file, DCM_SliceVector);
  if (numbers.empty() && file.find(DCM_EnergyWindowVector) != nullptr) {
    fail("holds the frames of a gamma camera, and not the slices that are reconstructed from them");
  }
  const bool is_film = file.find(DCM_FrameTime) != nullptr || file.find(DCM_FrameTimeVector) != nullptr;
  offsets.resize(frames);
  if (is_film && numbers.empty() && file.find(DCM_SpacingBetweenSlices) == nullptr) return offsets;
  if (thickness == 0) fail("does not say how far apart its {} frames are", frames);
  for (std::int64_t i = 0; i < frames; ++i) offsets[i] = thickness * (numbers.empty() ? i : numbers[i]);
  return offsets;
}

/// A mosaic's position is that of a picture of its whole size, centred on its first slice.
std::vector<DicomSlice> split_mosaic(const DicomSlice& picture) {
  const Mosaic mosaic = read_mosaic(picture.file);
  const auto side = static_cast<std::int64_t>(std::ceil(std::sqrt(mosaic.slices)));
  if (picture.rows % side != 0 || picture.columns % side != 0 || mosaic.slices > max_frames || picture.thickness == 0 ||
      !picture.position) {
    fail("is a Siemens mosaic whose {} slices do not tile its {} x {} pixels, or have no place", mosaic.slices,
         picture.columns, picture.rows);
  }
  DicomSlice slice = picture;
  slice.rows /= side;
  slice.columns /= side;
  move(slice, slice.along_row, (picture.columns - slice.columns) / 2.0);
  move(slice, slice.along_column, (picture.rows - slice.rows) / 2.0);
  std::vector<DicomSlice> slices;
  for (std::int64_t tile = 0; tile < mosaic.slices; ++tile) {
    slice.top = tile / side * slice.rows;
    slice.left = tile % side * slice.columns;
    slices.push_back(slice);
    move(slice, mosaic.normal, std::abs(slice.thickness));
  }
  return slices;
}

/// A file that was cut between two attributes parses, so it is its class that shows whether it should have pixels.
bool is_image(DcmFileFormat& parsed) {
  const Attributes file(*parsed.getDataset());
  for (const DcmTagKey& tag : {DCM_PixelData, DCM_FloatPixelData, DCM_DoubleFloatPixelData}) {
    if (file.find(tag) != nullptr) return file.text(DCM_SOPClassUID) != UID_SegmentationStorage;
  }
  std::string kind = file.text(DCM_SOPClassUID);
  if (kind.empty()) kind = Attributes(*parsed.getMetaInfo()).text(DCM_MediaStorageSOPClassUID);
  if (parsed.getDataset()->card() == 0 || dcmIsImageStorageSOPClassUID(kind.c_str())) {
    fail("has no pixels: it is truncated, or they have been taken out");
  }
  return false;
}

}  // namespace

std::vector<DicomSlice> read_slices(const std::filesystem::path& file) {
  const std::shared_ptr<DcmFileFormat> parsed = open_dicom(file);
  if (!is_image(*parsed)) return {};
  Attributes shared(*parsed->getDataset());
  shared.add_group(*parsed->getDataset());
  for (DcmItem* group : shared.items(DCM_SharedFunctionalGroupsSequence)) shared.add_group(*group);
  const std::vector<DcmItem*> groups = shared.items(DCM_PerFrameFunctionalGroupsSequence);
  const std::int64_t frames = std::max<std::int64_t>(shared.count(DCM_NumberOfFrames, 1), 1);
  DicomSlice common = describe_frame(shared);
  if (!common.is_localizer) check_pixel_type(shared);
  // No frame takes less than a byte, however well it is compressed.
  if (frames > std::min<std::int64_t>(max_frames, std::filesystem::file_size(file)) ||
      (!groups.empty() && std::ssize(groups) != frames)) {
    fail("is damaged: it claims {} frames, and describes {}", frames, groups.size());
  }
  const std::vector<double> offsets =
      groups.empty() && frames > 1 ? frame_offsets(shared, frames, common.thickness) : std::vector<double>();

  std::vector<DicomSlice> slices;
  for (std::int64_t i = 0; i < frames; ++i) {
    Attributes frame = shared;
    if (!groups.empty()) frame.add_group(*groups[i]);
    DicomSlice& slice = slices.emplace_back(groups.empty() ? common : describe_frame(frame));
    slice.file = file;
    slice.parsed = parsed;
    slice.frame = i;
    if (offsets.empty()) continue;
    slice.height = offsets[i] - offsets[0];
    move(slice, slice.normal(), offsets[i] - offsets[0]);
  }
  const bool is_mosaic = shared.text(DCM_ImageType).find("MOSAIC") != std::string::npos;
  return is_mosaic ? split_mosaic(slices[0]) : slices;
}

}  // namespace voxgrad::itk_bridge
