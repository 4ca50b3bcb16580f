// libFuzzer's entry points for the parsers that voxgrad has of its own:  fuzz_parsers --target=nifti CORPUS
//
// Any bytes must either be refused with a vg::Error or be accepted, and what is accepted must survive being saved and
// read again. An empty corpus folder is first given a few valid files.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iomanip>
#include <optional>
#include <sstream>
#include <string_view>
#include <voxgrad/checkpoint.hpp>
#include <voxgrad/connection_table.hpp>
#include <voxgrad/nifti.hpp>
#include <voxgrad/npy.hpp>
#ifdef FUZZ_ONNX
#include <voxgrad/onnx.hpp>
#endif

#include "atomic_file.hpp"
#include "fuzz/scans.hpp"
#include "plan/plan.hpp"
#include "support/scratch_folder.hpp"
#include "text/csv_table.hpp"

namespace {

namespace vg = voxgrad;
using Path = std::filesystem::path;

const ScratchFolder scratch;

template <class Read>
auto unless_refused(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const vg::Error&) {
    return std::nullopt;
  }
}

void require(bool holds) {
  if (!holds) std::abort();
}

void require_equal(const vg::Tensor& a, const vg::Tensor& b) {
  const auto same = [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  const std::vector<double> values = a.to_vector<double>();
  require(a.shape() == b.shape() && std::equal(values.begin(), values.end(), b.to_vector<double>().begin(), same));
}

void try_safetensors(const std::string& bytes) {
  const Path path = scratch.write("in", bytes);
  unless_refused([&] { return vg::load_checkpoint(path); });
  const auto tensors = unless_refused([&] { return vg::load_safetensors(path); });
  if (!tensors) return;
  vg::save_safetensors(path, *tensors, vg::load_safetensors_metadata(path));
  for (const auto& [name, tensor] : vg::load_safetensors(path)) require_equal(tensor, tensors->at(name));
}

void seed_safetensors(const Path& corpus) {
  vg::save_safetensors(corpus / "tensors", {{"a", vg::ones({2, 3})}, {"b", vg::ones({}, vg::DType::Bool)}});
  vg::save_checkpoint(corpus / "checkpoint", {{"model", {{"w", vg::ones({1, 2}, vg::DType::Int16)}}}}, {{"k", "v"}});
}

void try_npy(const std::string& bytes) {
  const Path path = scratch.write("in", bytes);
  const auto tensor = unless_refused([&] { return vg::load_npy(path); });
  if (!tensor) return;
  vg::save_npy(path, *tensor);
  require_equal(vg::load_npy(path), *tensor);
}

void seed_npy(const Path& corpus) {
  vg::save_npy(corpus / "floats", vg::ones({2, 3, 1}));
  vg::save_npy(scratch / "seed", vg::arange(6).reshape({2, 3}));
  std::string fortran = scratch.read("seed");
  vg::write_atomically("seed", corpus / "fortran", fortran.replace(fortran.find("False"), 5, "True "));
}

void try_npz(const std::string& bytes) {
  unless_refused([&] { return vg::load_npz(scratch.write("in", bytes)); });
}

void seed_npz(const Path& corpus) {
  for (const char* name : {"stored.npz", "compressed.npz"}) {
    std::filesystem::copy_file(Path(VOXGRAD_SOURCE_DIR) / "tests/expected" / name, corpus / name);
  }
}

void try_nifti(const std::string& bytes) {
  const Path path = scratch.write("in.nii", bytes);
  unless_refused([&] { return vg::read_nifti(path, vg::DType::UInt8); });
  const auto volume = unless_refused([&] { return vg::read_nifti(path); });
  if (!volume) return;
  vg::write_nifti(path, volume->data, volume->geometry);
  require_equal(vg::read_nifti(path).data, volume->data);
}

void seed_nifti(const Path& corpus) {
  auto geometry = vg::VolumeGeometry::from_affine({{{0, -2, 0, 5}, {1, 0, 0, 6}, {0, 0, 3, 7}, {0, 0, 0, 1}}});
  vg::write_nifti(corpus / "plain.nii", vg::ones({2, 2, 3, 4}), geometry);
  vg::write_nifti(corpus / "zipped.nii.gz", vg::ones({2, 3, 4}, vg::DType::Int16), geometry);
  geometry.nifti_version = 2;
  vg::write_nifti(corpus / "second.nii", vg::ones({2, 1, 2}, vg::DType::Float64), geometry);
}

void try_table(const std::string& text) {
  const auto table = unless_refused([&] { return vg::ConnectionTable::parse(text); });
  if (!table || table->empty()) return;
  std::ostringstream printed;
  printed << *table;
  require(vg::ConnectionTable::parse(printed.str()) == *table);
}

void seed_table(const Path& corpus) {
  vg::write_atomically("seed", corpus / "table", "O, X, O // a\r\n\nx 1 0; # b\n");
}

void try_csv(const std::string& text) {
  const auto table = unless_refused([&] { return vg::data::CsvTable(scratch.write("in", text), "image"); });
  if (!table) return;
  unless_refused([&] { return table->numbers("age"); });
  const auto cells = unless_refused([&] { return table->filled_column("image"); });
  if (!cells) return;
  std::ostringstream saved("image\n", std::ios::ate);
  for (const std::string& cell : *cells) saved << std::quoted(cell, '"', '"') << '\n';
  require(vg::data::CsvTable(scratch.write("in", saved.str()), "image").column("image") == *cells);
}

void seed_csv(const Path& corpus) {
  vg::write_atomically("seed", corpus / "commas", "image,age\na.nii,1.5\n\"b, \"\"c\"\"\n.nii\",2\n");
  vg::write_atomically("seed", corpus / "semicolons", "\xEF\xBB\xBFtitle\r\nAge; Image\r\n1,5; a.nii;\r\n");
}

void try_plan(const std::string& text) {
  const auto plan = unless_refused([&] { return vg::segment::read_plan(scratch.write("in", text)); });
  if (!plan) return;
  require(to_json(vg::segment::read_plan(scratch.write("in", to_json(*plan)))) == to_json(*plan));
}

void seed_plan(const Path& corpus) {
  const vg::segment::Plan plan = {.channels = {{"MRI"}, {"CT", vg::segment::Normalization::Window, {-100, 300}}},
                                  .classes = {{0, "background"}, {5, "spleen", true}},
                                  .axes = "SAR",
                                  .spacing = {2, 1, 1},
                                  .patch_size = 16,
                                  .widths = {4, 8},
                                  .kernels = {3, 3},
                                  .strides = {1, 2}};
  vg::write_atomically("seed", corpus / "plan", to_json(plan));
}

#ifdef FUZZ_ONNX
const Path onnx_models = Path(VOXGRAD_SOURCE_DIR) / "tests/expected/models";

// A model is also run, since its operators are what most of its bytes steer.
void try_onnx(const std::string& bytes) {
  std::filesystem::copy(onnx_models / "newer.onnx.data", scratch.path(), std::filesystem::copy_options::skip_existing);
  unless_refused([&] {
    vg::OnnxModel net(scratch.write("in", bytes), {.max_bytes = 1 << 20});
    std::vector<vg::Tensor> inputs;
    for (vg::OnnxPort port : net.inputs()) {
      port.shape.resize(std::min<std::size_t>(port.shape.size(), 6));
      for (std::int64_t& size : port.shape) size = size < 0 ? 4 : std::min<std::int64_t>(size, 6);
      inputs.push_back(vg::ones(port.shape, port.dtype));
    }
    return net.run(inputs);
  });
}

void seed_onnx(const Path& corpus) { std::filesystem::copy(onnx_models, corpus); }
#endif

struct Target {
  std::string_view flag;
  void (*attempt)(const std::string& bytes);
  void (*seed)(const Path& corpus);
};

constexpr Target targets[] = {{"--target=safetensors", try_safetensors, seed_safetensors},
                              {"--target=npy", try_npy, seed_npy},
                              {"--target=npz", try_npz, seed_npz},
                              {"--target=nifti", try_nifti, seed_nifti},
                              {"--target=table", try_table, seed_table},
                              {"--target=csv", try_csv, seed_csv},
#ifdef FUZZ_ONNX
                              {"--target=onnx", try_onnx, seed_onnx},
#endif
#ifdef FUZZ_ITK
                              {"--target=nrrd", try_nrrd, seed_nrrd},
                              {"--target=metaimage", try_metaimage, seed_metaimage},
                              {"--target=tiff", try_tiff, seed_tiff},
                              {"--target=dicom", try_dicom, seed_dicom},
#endif
                              {"--target=plan", try_plan, seed_plan}};

const Target* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::vector<std::string> arguments(*argv + 1, *argv + *argc);
  for (const Target& target : targets) {
    if (!arguments.empty() && arguments[0] == target.flag) chosen = &target;
  }
  if (chosen == nullptr) {
    std::fputs("usage: fuzz_parsers TARGET CORPUS_OR_FILE [libFuzzer's flags], where TARGET is one of these:\n",
               stderr);
    for (const Target& target : targets) std::fprintf(stderr, "  %s\n", target.flag.data());
    std::exit(2);
  }
  for (const std::string& argument : arguments) {
    if (std::filesystem::is_directory(argument) && std::filesystem::is_empty(argument)) chosen->seed(argument);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->attempt({data, data + size});
  return 0;
}
