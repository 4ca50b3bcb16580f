// voxgrad._models: Segmenter and OnnxModel. voxgrad/models.py makes Python's own types of what they return.
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <voxgrad/segmenter.hpp>
#ifdef VOXGRAD_WITH_ONNX
#include <voxgrad/onnx.hpp>
#endif

#include "arrays.hpp"
#include "interruption.hpp"

namespace voxgrad::python {
namespace {

using Path = std::filesystem::path;

/// A message may quote bytes of a damaged file, or of a file's name, that are not UTF-8.
nb::object text(const std::string& bytes) {
  return nb::bytes(bytes.data(), bytes.size()).attr("decode")("utf-8", "backslashreplace");
}

nb::object to_numpy(const Tensor& tensor) {
  const DType dtype = tensor.dtype() == DType::BFloat16 ? DType::Float32 : tensor.dtype();
  nb::object array = nb::module_::import_("numpy").attr("empty")(tensor.shape(), to_string(dtype));
  borrow(nb::cast<Array>(array)).copy_(tensor);
  return array;
}

nb::list to_tuples(const std::vector<PredictedStructure>& structures) {
  nb::list tuples;
  for (const auto& [label, name, ml, doubt] : structures) tuples.append(nb::make_tuple(label, name, ml, doubt));
  return tuples;
}

/// `image` is a path, or an array with its affine. The result is (mask, probabilities, affine, structures, doubt).
nb::tuple predict(const Segmenter& segmenter, nb::handle image, nb::handle affine, bool with_probabilities) {
  const auto from = [&](const auto&... source) {
    const nb::gil_scoped_release released;
    return with_probabilities ? segmenter.predict_with_probabilities(source...)
                              : Prediction{segmenter.predict(source...)};
  };
  const Prediction found =
      affine.is_none() ? from(nb::cast<Path>(image))
                       : from(borrow(nb::cast<Array>(image)), VolumeGeometry::from_affine(nb::cast<Affine>(affine)));
  return nb::make_tuple(to_numpy(found.mask.data), with_probabilities ? to_numpy(found.probabilities.data) : nb::none(),
                        found.mask.geometry.affine(), to_tuples(found.structures), found.doubt);
}

void predict_files(const Segmenter& segmenter, const Path& images, const Path& folder, nb::handle on_file,
                   bool probabilities, bool doubt_table, bool overwrite) {
  const auto tell = [&](const PredictedFile& file) {
    const nb::gil_scoped_acquire acquired;
    const auto or_none = [](const Path& path) { return path.empty() ? nb::none() : nb::cast(path); };
    on_file(nb::make_tuple(file.image, or_none(file.mask), text(file.problem), or_none(file.probabilities),
                           to_tuples(file.structures), file.doubt, file.skipped));
  };
  const nb::gil_scoped_release released;
  segmenter.predict_files(images, folder, tell,
                          {.probabilities = probabilities, .doubt_table = doubt_table, .overwrite = overwrite});
}

Segmenter open_runs(const std::vector<Path>& runs, bool mirror, const TaskProgress& on_progress) {
  const auto report = [on_progress](const std::string& task, double fraction) {
    let_python_run([&] { on_progress(task, fraction); });
  };
  return Segmenter::ensemble(runs, {.on_task_progress = report, .mirror = mirror});
}

#ifdef VOXGRAD_WITH_ONNX
nb::list to_tuples(const std::vector<OnnxPort>& ports) {
  nb::list tuples;
  for (const auto& [name, shape, dtype] : ports) tuples.append(nb::make_tuple(text(name), shape, to_string(dtype)));
  return tuples;
}

nb::list run(OnnxModel& model, const std::vector<Array>& arrays) {
  std::vector<Tensor> tensors(arrays.size());
  std::ranges::transform(arrays, tensors.begin(), borrow);
  {
    const nb::gil_scoped_release released;
    const SignalWatcher watcher;
    tensors = model.run(tensors);
  }
  nb::list outputs;
  for (const Tensor& tensor : tensors) outputs.append(to_numpy(tensor));
  return outputs;
}
#endif

}  // namespace

NB_MODULE(_models, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace nb::literals;
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::set_leak_warnings(false);  // a daemon thread or a traceback may still hold a model when Python exits

  module.attr("Error") = nb::steal(PyErr_NewException("voxgrad.Error", PyExc_RuntimeError, nullptr));
  const auto translate = [](const std::exception_ptr& thrown, void* error_type) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      PyErr_SetObject(static_cast<PyObject*>(error_type), text(error.what()).ptr());
    } catch (const Interruption& interruption) {
      interruption.error->restore();
    }
  };
  nb::register_exception_translator(translate, module.attr("Error").ptr());

  nb::class_<Segmenter>(module, "Segmenter")
      .def_static("open", open_runs, without_gil)
      .def("predict", predict, "image"_a, "affine"_a.none(), "with_probabilities"_a)
      .def("predict_files", predict_files)
      .def("channel_names", &Segmenter::channel_names)
      .def("label_names", &Segmenter::label_names)
      .def("class_labels", &Segmenter::class_labels);

#ifdef VOXGRAD_WITH_ONNX
  const auto open_model = [](const Path& path, std::int64_t max_bytes) {
    return std::make_unique<OnnxModel>(path, OnnxModelOptions{max_bytes}).release();
  };
  nb::class_<OnnxModel>(module, "OnnxModel")
      .def_static("open", open_model, nb::rv_policy::take_ownership, without_gil)
      .def("run", run)
      .def("inputs", [](const OnnxModel& model) { return to_tuples(model.inputs()); })
      .def("outputs", [](const OnnxModel& model) { return to_tuples(model.outputs()); })
      .def("metadata", &OnnxModel::metadata);
#endif
}

}  // namespace voxgrad::python
