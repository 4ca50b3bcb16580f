#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "datasets/sample_file.hpp"
#include "fail.hpp"
#include "fingerprint.hpp"
#include "transforms/working_sample.hpp"

namespace voxgrad::data {
namespace {

struct Header {
  std::uint64_t layout = 0x766f786772616400 + sizeof(Header);  // "voxgrad", and a size that changes with the members
  std::uint64_t key = 0;
  std::int64_t channels = 0;
  Int3 size = 0;
  std::int64_t target_elements = 0;  // 0 if the sample has no labels
  std::int64_t target_axes = 0;
  std::array<std::int64_t, 4> target_shape = {};
  std::int64_t label_count = 0;  // 0 unless the labels are integers
  std::int64_t anchor_count = 0;
  std::int64_t name_length = 0;
  VolumeGeometry geometry = {};
  OriginalGrid original = {};

  std::uint64_t file_bytes() const {
    return sizeof(Header) + 8 * (2 * label_count + anchor_count) + 4 * (channels * size.product() + target_elements) +
           name_length + sizeof(std::uint64_t);
  }
};

template <class T>
std::string_view bytes_of(const T* values, std::size_t count) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

}  // namespace

void write_sample_file(const std::filesystem::path& file, const Sample& sample, std::uint64_t key, Flush flush) {
  const LabelIndex index = index_labels(sample.labels);
  std::vector<std::int64_t> table;
  for (const IndexedLabel& entry : index.labels) table.insert(table.end(), {entry.label, entry.voxels});
  for (const IndexedLabel& entry : index.labels) table.insert(table.end(), entry.anchors.begin(), entry.anchors.end());
  const Int3 size = spatial_size(sample.image.shape());
  Header header = {.key = key,
                   .channels = sample.image.size(0),
                   .size = size,
                   .label_count = std::ssize(index.labels),
                   .anchor_count = std::ssize(table) - 2 * std::ssize(index.labels),
                   .name_length = std::ssize(sample.name),
                   .geometry = sample.geometry,
                   .original = sample.original.value_or(OriginalGrid{size, sample.geometry})};
  std::string_view target;
  if (const Tensor& labels = sample.labels; labels.defined()) {
    header.target_elements = labels.numel();
    header.target_axes = labels.dim();
    std::ranges::copy(labels.shape(), header.target_shape.begin());
    target = header.label_count > 0 ? bytes_of(labels.data<std::int32_t>(), labels.numel())
                                    : bytes_of(labels.data<float>(), labels.numel());
  }
  AtomicFile out("caching", file);
  Fingerprint written;
  for (const std::string_view part :
       {bytes_of(&header, 1), bytes_of(table.data(), table.size()),
        bytes_of(sample.image.data<float>(), sample.image.numel()), target, std::string_view(sample.name)}) {
    out.write(part);
    written.add_text(part);
  }
  const std::uint64_t checksum = written.value();
  out.write(bytes_of(&checksum, 1));
  out.commit(flush);
}

SampleFile::SampleFile(const std::filesystem::path& file, Check check) : file_(file) {
  const int descriptor = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("cannot read {}: {}", file.string(), std::generic_category().message(errno));
  bytes_ = ::lseek(descriptor, 0, SEEK_END);
  if (bytes_ >= sizeof(Header)) mapping_ = ::mmap(nullptr, bytes_, PROT_READ, MAP_SHARED, descriptor, 0);
  const int cause = errno;
  ::close(descriptor);
  if (mapping_ == MAP_FAILED) fail("cannot map {}: {}", file.string(), std::generic_category().message(cause));
  if (mapping_ != nullptr && (check == Check::Size || has_right_checksum())) parse();
}

SampleFile::~SampleFile() {
  if (mapping_ != nullptr) ::munmap(mapping_, bytes_);
}

bool SampleFile::has_right_checksum() const {
  std::uint64_t stored = 0;
  const std::string_view contents(static_cast<const char*>(mapping_), bytes_ - sizeof stored);
  std::memcpy(&stored, contents.data() + contents.size(), sizeof stored);
  return Fingerprint().add_text(contents).value() == stored;
}

void SampleFile::parse() {
  auto* header = static_cast<Header*>(mapping_);
  if (header->layout != Header().layout || header->file_bytes() != bytes_) return;
  key_ = header->key;
  auto* table = reinterpret_cast<std::int64_t*>(header + 1);
  std::int64_t* anchors = table + 2 * header->label_count;
  for (std::int64_t i = 0; i < header->label_count; ++i) {
    IndexedLabel entry = {.label = static_cast<std::int32_t>(table[2 * i]), .voxels = table[2 * i + 1]};
    entry.anchors = std::span(anchors, entry.anchor_count());
    anchors += entry.anchor_count();
    index_.labels.push_back(entry);
  }
  const Int3 size = header->size;
  auto* image = reinterpret_cast<float*>(anchors);
  float* target = image + header->channels * size.product();
  sample_ = {.image = from_blob(image, {header->channels, size.d, size.h, size.w}),
             .geometry = header->geometry,
             .name = std::string(reinterpret_cast<char*>(target + header->target_elements), header->name_length),
             .original = header->original};
  if (header->target_elements == 0) return;
  const Shape shape(header->target_shape.begin(), header->target_shape.begin() + header->target_axes);
  sample_.labels =
      header->label_count > 0 ? from_blob(reinterpret_cast<std::int32_t*>(target), shape) : from_blob(target, shape);
}

Sample SampleFile::get(const Transform& transform, Generator& generator) const {
  if (!sample_.image.defined()) fail("{}: this cache file is damaged; delete it", file_.string());
  return detail::WorkingSample(sample_, &index_).run(transform, generator);
}

}  // namespace voxgrad::data
