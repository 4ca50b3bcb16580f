// Tensors, strides and views. The page is docs/walkthroughs/01_tensors.md.
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/figure.hpp>
#include <voxgrad/phantoms.hpp>

#include "lesson.hpp"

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
  const vg::Tensor turned = x.transpose(0, 1);
  const vg::Tensor odd = x.slice(/*axis=*/1, /*start=*/1, /*end=*/4, /*step=*/2);
  const vg::Tensor repeated = x.select(/*axis=*/0, /*index=*/2).expand({3, 4});
  show("strides of turned", turned.strides());
  show("strides of odd", odd.strides());
  show("strides of repeated", repeated.strides());

  const auto draw = [](const vg::Tensor& view, const std::string& name) {
    const std::string title = name + ": strides " + vg::to_string(view.strides());
    return vg::plot_heatmap(view, {.title = title, .limits = {{0, 11}}, .size = 44 * std::ranges::max(view.shape())});
  };
  const vg::Figure buffer = vg::plot_heatmap(x.reshape({12}), {.title = "the buffer", .size = 44 * 12});
  const vg::Figure four =
      vg::plot_grid({{draw(x, "x"), draw(repeated, "repeated")}, {draw(turned, "turned"), draw(odd, "odd")}});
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

void exercises() {
  heading("Exercises");
  const Numbers strides = {};  // 1. three numbers
  check(1, strides, numbers(vg::zeros({2, 3, 4}).permute({2, 0, 1}).strides()));

  const vg::Tensor x = twelve();
  const vg::Tensor corners = {};  // 2. a view of x
  check(2, numbers(corners), {0, 3, 8, 11});

  std::vector<float> buffer = {1, 2, 0, 3, 1};
  const vg::Shape steps = {};  // 3. two strides
  const vg::Tensor windows = steps.empty() ? vg::Tensor() : vg::from_blob(buffer.data(), {3, 3}, steps);
  check(3, numbers(windows), {1, 2, 0, 2, 0, 3, 0, 3, 1});
}

int main() {
  strides();
  views();
  sharing();
  volumes();
  exercises();
}
