#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <cerrno>
#include <system_error>

#include "datasets/sample_file.hpp"
#include "fail.hpp"
#include "transforms/working_sample.hpp"

namespace voxgrad::data {
namespace {

struct Header {
  std::uint64_t layout = 0x766f786772616400 + sizeof(Header);  // "voxgrad", and a size that changes with the members
  std::uint64_t key = 0;
  std::int64_t channels = 0;
  Int3 size = 0;
  std::int64_t label_count = 0;  // 0 if the sample has no labels
  std::int64_t anchor_count = 0;
  std::int64_t name_length = 0;
  VolumeGeometry geometry = {};
  OriginalGrid original = {};

  std::uint64_t file_bytes() const {
    const std::int64_t volumes = channels + (label_count > 0 ? 1 : 0);
    return sizeof(Header) + 8 * (2 * label_count + anchor_count) + 4 * volumes * size.product() + name_length;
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
  const Header header = {.key = key,
                         .channels = sample.image.size(0),
                         .size = size,
                         .label_count = std::ssize(index.labels),
                         .anchor_count = std::ssize(table) - 2 * std::ssize(index.labels),
                         .name_length = std::ssize(sample.name),
                         .geometry = sample.geometry,
                         .original = sample.original.value_or(OriginalGrid{size, sample.geometry})};
  AtomicFile out("caching", file);
  out.write(bytes_of(&header, 1));
  out.write(bytes_of(table.data(), table.size()));
  out.write(bytes_of(sample.image.data<float>(), sample.image.numel()));
  if (sample.labels.defined()) out.write(bytes_of(sample.labels.data<std::int32_t>(), sample.labels.numel()));
  out.write(sample.name);
  out.commit(flush);
}

SampleFile::SampleFile(const std::filesystem::path& file) : file_(file) {
  const int descriptor = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("cannot read {}: {}", file.string(), std::generic_category().message(errno));
  bytes_ = ::lseek(descriptor, 0, SEEK_END);
  if (bytes_ >= sizeof(Header)) mapping_ = ::mmap(nullptr, bytes_, PROT_READ, MAP_SHARED, descriptor, 0);
  const int cause = errno;
  ::close(descriptor);
  if (mapping_ == MAP_FAILED) fail("cannot map {}: {}", file.string(), std::generic_category().message(cause));
  if (mapping_ != nullptr) parse();
}

SampleFile::~SampleFile() {
  if (mapping_ != nullptr) ::munmap(mapping_, bytes_);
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
  auto* labels = reinterpret_cast<std::int32_t*>(image + header->channels * size.product());
  sample_ = {.image = from_blob(image, {header->channels, size.d, size.h, size.w}),
             .labels = header->label_count > 0 ? from_blob(labels, {size.d, size.h, size.w}) : Tensor(),
             .geometry = header->geometry,
             .name = std::string(static_cast<char*>(mapping_) + bytes_ - header->name_length, header->name_length),
             .original = header->original};
}

Sample SampleFile::get(const Transform& transform, Generator& generator) const {
  if (!sample_.image.defined()) fail("{}: this cache file is damaged; delete it", file_.string());
  return detail::WorkingSample(sample_, &index_).run(transform, generator);
}

}  // namespace voxgrad::data
