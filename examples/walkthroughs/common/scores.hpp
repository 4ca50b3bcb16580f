// How the lessons on segmentation score a network and draw its answers.
#pragma once
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/figure.hpp>
#include <voxgrad/metrics.hpp>
#include <voxgrad/module.hpp>
#include <voxgrad/phantoms.hpp>
#include <voxgrad/reduce.hpp>

#include "lesson.hpp"

constexpr std::int64_t classes = 3;  // the background, and two kinds of shape

/// The class with the largest logit, at each voxel.
inline vg::Tensor predict(vg::Module& net, const vg::Tensor& images) { return vg::argmax(net(images), /*axis=*/1); }

inline double accuracy(const vg::Tensor& prediction, const vg::Tensor& truth) {
  return vg::mean(prediction == truth).item();
}

inline double dice(vg::Module& net, const vg::LabeledBatch& data) {
  return vg::mean_dice(predict(net, data.images), data.labels, classes);
}

using Names = std::vector<std::string>;
inline const Names ball_and_tube = {"background", "ball", "tube"};
inline const Names solid_and_hollow = {"background", "solid", "hollow"};

/// A slice that shows much: a long outline of class 2, as a cut through a cavity has, and if possible some class 1.
inline std::int64_t telling_slice(const vg::Tensor& labels) {
  const vg::Tensor second = labels == 2;
  const vg::Tensor edges = second.slice(2, 1, labels.size(2)) != second.slice(2, 0, labels.size(2) - 1);
  return vg::argmax(20 * vg::sum(edges, {1, 2}) + vg::sum(labels == 1, {1, 2}), 0).item();
}

/// Draws a slice of the first two volumes: the image, the truth, and then each of the named predictions.
inline vg::Figure draw_predictions(const vg::LabeledBatch& data, const Names& class_names,
                                   const std::vector<std::pair<std::string, vg::Tensor>>& predictions,
                                   std::int64_t panel_size) {
  std::vector<std::vector<vg::Panel>> rows;
  for (const int n : {0, 1}) {
    const std::int64_t d = telling_slice(data.labels.select(0, n));
    const auto slice = [&](const vg::Tensor& volumes) { return volumes.select(0, n).select(0, d); };
    rows.push_back({{.image = slice(data.images.squeeze(1)), .caption = "image"},
                    {.labels = slice(data.labels), .caption = "truth"}});
    for (const auto& [name, labels] : predictions) rows.back().push_back({.labels = slice(labels), .caption = name});
  }
  return vg::plot_panels(rows, {.class_names = class_names, .size = panel_size});
}
