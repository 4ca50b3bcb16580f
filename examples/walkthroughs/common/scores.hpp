// How the lessons on segmentation score a network and draw its answers.
#pragma once
#include <voxgrad/compare.hpp>
#include <voxgrad/figure.hpp>
#include <voxgrad/metrics.hpp>
#include <voxgrad/module.hpp>
#include <voxgrad/phantoms.hpp>
#include <voxgrad/reduce.hpp>

#include "lesson.hpp"

constexpr std::int64_t classes = 3;  // background, ball, tube

/// The class with the largest logit, at each voxel.
inline vg::Tensor predict(vg::Module& net, const vg::Tensor& images) { return vg::argmax(net(images), /*axis=*/1); }

inline double accuracy(const vg::Tensor& prediction, const vg::Tensor& truth) {
  return vg::mean(prediction == truth).item();
}

inline double dice(vg::Module& net, const vg::LabeledBatch& data) {
  return vg::mean_dice(predict(net, data.images), data.labels, classes);
}

/// Draws the middle slice of the first two volumes: the image, the truth, and then each of the named predictions.
inline vg::Figure draw_predictions(const vg::LabeledBatch& data,
                                   const std::vector<std::pair<std::string, vg::Tensor>>& predictions,
                                   std::int64_t panel_size) {
  std::vector<std::vector<vg::Panel>> rows;
  for (const int n : {0, 1}) {
    const auto slice = [&](const vg::Tensor& volumes) { return volumes.select(0, n).select(0, volumes.size(1) / 2); };
    rows.push_back({{.image = slice(data.images.squeeze(1)), .caption = "image"},
                    {.labels = slice(data.labels), .caption = "truth"}});
    for (const auto& [name, labels] : predictions) rows.back().push_back({.labels = slice(labels), .caption = name});
  }
  return vg::plot_panels(rows, {.class_names = {"background", "ball", "tube"}, .size = panel_size});
}
