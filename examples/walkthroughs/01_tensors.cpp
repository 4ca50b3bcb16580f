// Tensors, strides and views. The page is docs/walkthroughs/01_tensors.md.
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/figure.hpp>
#include <voxgrad/phantoms.hpp>

#include "checks/01_tensors.hpp"
#include "common/lesson.hpp"

/// 0, 1, ..., 11 as three rows of four. Each element's value is its place in the buffer.
vg::Tensor twelve() { return vg::arange(12, vg::DType::Float32).reshape({3, 4}); }

void strides() {
  heading("Strides");
  const vg::Tensor x = twelve();
  show("x", x);
  show("strides", x.strides());
  std::cout << "x(1, 2): " << x.at({1, 2}) << '\n';
}

void views() {
  heading("Views");
  const vg::Tensor x = twelve();
  const vg::Tensor transposed = x.transpose(0, 1);
  const vg::Tensor odd = x.slice(/*axis=*/1, /*start=*/1, /*end=*/4, /*step=*/2);
  const vg::Tensor repeated = x.select(/*axis=*/0, /*index=*/2).expand({3, 4});
  show("strides of transposed", transposed.strides());
  show("strides of odd", odd.strides());
  show("strides of repeated", repeated.strides());

  const auto draw = [](const vg::Tensor& view, const std::string& name) {
    const std::string title = name + ": strides " + vg::to_string(view.strides());
    return vg::plot_heatmap(view, {.title = title, .limits = {{0, 11}}, .size = 44 * std::ranges::max(view.shape())});
  };
  const vg::Figure buffer = vg::plot_heatmap(x.reshape({12}), {.title = "the buffer", .size = 44 * 12});
  const vg::Figure four =
      vg::plot_grid({{draw(x, "x"), draw(repeated, "repeated")}, {draw(transposed, "transposed"), draw(odd, "odd")}});
  save(vg::plot_grid({{buffer}, {four}}), "01_views.png");
}

void sharing() {
  heading("Sharing");
  const vg::Tensor x = twelve();
  const vg::Tensor copy = x.clone();
  x.select(1, 0).fill_(-1);  // the first column
  show("x afterwards", x);
  show("first row of the copy", copy.select(0, 0));

  heading("Broadcasting");
  show("sum", copy + vg::tensor({100, 200, 300, 400}));
}

void volumes() {
  heading("Volumes");
  const vg::Tensor batch = vg::zeros({2, 3, 4, 5, 6});  // N, C, D, H, W
  show("contiguous strides", batch.strides());
  show("channels-last strides", batch.channels_last().strides());

  vg::manual_seed(0);
  const vg::Tensor scan = vg::make_phantoms(1, 32).images;
  save(vg::plot_slices(scan, {.title = "Four slices of one volume", .size = 170}), "01_slices.png");
}

/// The exercise: a view of every window of `x`. It has twice as many axes as `x`. The first half say which window, and
/// the second half say where in the window. A window has `size` elements along each axis, and the next one starts
/// `step` further on.
vg::Tensor windows(const vg::Tensor& x, std::int64_t size, std::int64_t step) {
  todo(x, size, step);  // End with: return view_of(x, shape, strides);
}

void exercises() {
  heading("Exercises");
  question_1({});  // three strides, as in {7, 8, 9}
  question_2({});  // two strides
  exercise(check_windows, windows);
}

int main() {
  strides();
  views();
  sharing();
  volumes();
  exercises();
}
