#include "dicom/attributes.hpp"

#include <dcmtk/dcmdata/dcdict.h>
#include <dcmtk/dcmdata/dcmetinf.h>
#include <dcmtk/dcmdata/dcrledrg.h>
#include <dcmtk/dcmdata/dcsequen.h>
#include <dcmtk/oflog/oflog.h>

#include <algorithm>
#include <cmath>

#include "fail.hpp"
#include "packed/header_lines.hpp"
#include "stored/header_text.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {

void prepare_dcmtk() {
  static const bool is_loaded = dcmDataDict.isDictionaryLoaded();
  if (!is_loaded) fail("DCMTK cannot find its dictionary; install it, or give its file in DCMDICTPATH");
}

void configure_dcmtk() {
  OFLog::configure(OFLogger::OFF_LOG_LEVEL);
  dcmEnableUnknownVRConversion.set(true);         // anonymisers often lose the types of attributes
  dcmAcceptUnexpectedImplicitEncoding.set(true);  // and some writers leave them out, whatever the syntax says
  DcmRLEDecoderRegistration::registerCodecs();
}

std::unique_ptr<DcmFileFormat> open_dicom(const std::filesystem::path& file) {
  open_regular_file(file);
  auto parsed = std::make_unique<DcmFileFormat>();
  const OFCondition result = parsed->loadFile(file.c_str());
  const std::string syntax = Attributes(*parsed->getMetaInfo()).text(DCM_TransferSyntaxUID);
  if (!syntax.empty() && DcmXfer(syntax.c_str()).getXfer() == EXS_Unknown && parsed->getDataset()->card() > 0) {
    fail("has the transfer syntax {}, which is not supported", data::printable(syntax));
  }
  if (result.bad()) fail("is truncated or damaged: {}", result.text());
  return parsed;
}

void Attributes::add_group(DcmItem& group) {
  for (const DcmTagKey& macro :
       {DCM_PlanePositionSequence, DCM_PlaneOrientationSequence, DCM_PixelMeasuresSequence,
        DCM_PixelValueTransformationSequence, DCM_DetectorInformationSequence, DCM_FrameContentSequence,
        DCM_MREchoSequence, DCM_MRModifierSequence, DCM_MRImageFrameTypeSequence, DCM_MRDiffusionSequence,
        DCM_CardiacSynchronizationSequence}) {
    const std::vector<DcmItem*> found = Attributes(group).items(macro);
    if (!found.empty()) sets_.insert(sets_.begin(), found[0]);
  }
}

DcmElement* Attributes::find(const DcmTagKey& tag) const {
  for (DcmItem* set : sets_) {
    if (DcmElement* element = nullptr; set->findAndGetElement(tag, element).good() && !element->isEmpty())
      return element;
  }
  return nullptr;
}

std::string Attributes::text(const DcmTagKey& tag) const {
  OFString value;
  if (DcmElement* element = find(tag)) element->getOFStringArray(value);
  return trimmed(value.c_str());
}

std::vector<double> Attributes::numbers(const DcmTagKey& tag) const {
  std::string value = text(tag);
  if (value.empty()) return {};
  std::ranges::replace(value, ',', '.');  // some programs write the decimal comma of their locale
  return parse_numbers(DcmTag(tag).getTagName(), value, "\\ ");
}

double Attributes::number(const DcmTagKey& tag, double otherwise) const {
  const std::vector<double> values = numbers(tag);
  return values.empty() || values[0] == 0 ? otherwise : values[0];
}

std::int64_t Attributes::count(const DcmTagKey& tag, std::int64_t otherwise) const {
  const std::string value = text(tag);
  return value.empty() ? otherwise : count_or(otherwise, DcmTag(tag).getTagName(), value);
}

std::vector<DcmItem*> Attributes::items(const DcmTagKey& tag) const {
  std::vector<DcmItem*> found;
  auto* const sequence = dynamic_cast<DcmSequenceOfItems*>(find(tag));
  for (DcmObject* item = nullptr; sequence != nullptr && (item = sequence->nextInContainer(item)) != nullptr;) {
    found.push_back(static_cast<DcmItem*>(item));
  }
  return found;
}

}  // namespace voxgrad::itk_bridge
