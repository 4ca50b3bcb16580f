// The work is done a row at a time: first the positions of the row's voxels, and then the values at those positions.
#include <algorithm>
#include <cmath>
#include <voxgrad/parallel.hpp>

#include "voxels/affine.hpp"
#include "voxels/warp.hpp"

namespace voxgrad::data {
namespace {

/// The voxels around a position that lie inside the volume and have any weight: from none to eight.
struct Neighbours {
  std::array<std::int64_t, 8> offsets;
  std::array<float, 8> weights;
  int count = 0;
};

/// std::floor is a function call on x86-64 processors without SSE4, which is what the library is compiled for.
std::int64_t floor_of(double position) {
  const auto truncated = static_cast<std::int64_t>(position);
  return truncated - (position < truncated ? 1 : 0);
}

Neighbours neighbours_of(const Point& position, Int3 size) {
  Int3 first;
  Int3 count;
  float weights[3][2];
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t below = floor_of(position[axis]);
    const auto part = static_cast<float>(position[axis] - below);
    first[axis] = std::max<std::int64_t>(below, 0);
    count[axis] = std::min(below + (part > 0 ? 2 : 1), size[axis]) - first[axis];
    weights[axis][0] = below < 0 ? part : 1 - part;
    weights[axis][1] = part;
  }
  Neighbours near;
  const std::int64_t corner = offset_of(first, size);
  const auto add = [&](Int3 step, std::int64_t index) {
    near.offsets[index] = corner + offset_of(step, size);
    near.weights[index] = weights[0][step.d] * weights[1][step.h] * weights[2][step.w];
    near.count = index + 1;
  };
  // Nearly every position has all eight, and with a constant count the compiler unrolls the loops.
  count == Int3(2) ? for_each_voxel(2, add) : for_each_voxel(count, add);
  return near;
}

/// The nearest voxel alone. Half-way between two, it is the even one, as in PyTorch.
Neighbours nearest_to(const Point& position, Int3 size) {
  Neighbours near;
  Int3 voxel;
  for (int axis = 0; axis < 3; ++axis) {
    voxel[axis] = floor_of(position[axis] + 0.5);
    if (voxel[axis] == position[axis] + 0.5) voxel[axis] -= voxel[axis] & 1;
    if (voxel[axis] < 0 || voxel[axis] >= size[axis]) return near;
  }
  near.offsets[0] = offset_of(voxel, size);
  near.weights[0] = 1;
  near.count = 1;
  return near;
}

float interpolate(const Neighbours& near, const float* values, std::int64_t stride = 1) {
  float value = 0;
  for (int i = 0; i < near.count; ++i) value += near.weights[i] * values[near.offsets[i] * stride];
  return value;
}

std::int32_t vote(const Neighbours& near, const std::int32_t* labels) {
  // Label 0 starts with every vote that no other label has, which includes those from outside the volume.
  float background = 1;
  float most = 0;
  std::int32_t winner = 0;
  for (int i = 0; i < near.count; ++i) {
    const std::int32_t candidate = labels[near.offsets[i]];
    if (candidate == 0) continue;
    background -= near.weights[i];
    if (candidate == winner) continue;
    float votes = 0;
    for (int j = i; j < near.count; ++j) votes += labels[near.offsets[j]] == candidate ? near.weights[j] : 0;
    if (votes > most) {
      most = votes;
      winner = candidate;
    }
  }
  return most >= background ? winner : 0;
}

/// Moves a position that lies outside an axis to where the padding mode reads it from.
double fold_inside(double position, std::int64_t size, GridSamplePadMode mode) {
  if (position >= 0 && position <= size - 1) return position;
  if (mode == GridSamplePadMode::Zeros) return std::clamp(position, -2.0, size + 1.0);
  if (mode == GridSamplePadMode::Reflection) {
    // The mirrors stand at the outer faces of the end voxels, so the pattern repeats every 2 * size voxels.
    const double phase = std::fmod(std::abs(position + 0.5), 2.0 * size);
    position = (phase < size ? phase : 2.0 * size - phase) - 0.5;
  }
  return std::clamp(position, 0.0, size - 1.0);
}

/// The positions of one row of the result. A voxel that falls in padding has none.
using Row = std::vector<std::optional<Point>>;

void displace(Row& row, const WarpStage& stage) {
  const Int3 size(stage.displacement.size(0), stage.displacement.size(1), stage.displacement.size(2));
  const float* field = stage.displacement.data<float>();
  const double scale = 1 / stage.displacement_step;
  for (std::optional<Point>& position : row) {
    if (!position) continue;
    Point in_field = {};
    for (int axis = 0; axis < 3; ++axis) in_field[axis] = std::clamp((*position)[axis] * scale, 0.0, size[axis] - 1.0);
    const Neighbours near = neighbours_of(in_field, size);
    for (int axis = 0; axis < 3; ++axis) (*position)[axis] += interpolate(near, field + axis, 3);
  }
}

void run_stage(Row& row, const WarpStage& stage) {
  if (stage.displacement.defined()) displace(row, stage);
  const Affine& m = stage.matrix;
  for (std::optional<Point>& position : row) {
    if (!position) continue;
    Point& p = *position;
    const auto coordinate = [&](int axis) {
      return m[axis][0] * p[0] + m[axis][1] * p[1] + m[axis][2] * p[2] + m[axis][3];
    };
    p = {coordinate(0), coordinate(1), coordinate(2)};
    if (!stage.bounds) continue;
    const auto is_inside = [&](int axis) {
      const double reach = 0.5 + stage.slack[axis];
      return p[axis] >= -reach && p[axis] <= (*stage.bounds)[axis] - 1 + reach;
    };
    if (!is_inside(0) || !is_inside(1) || !is_inside(2)) position.reset();
  }
}

/// Whether every voxel of the result is a voxel of the source, as after crops, flips and exchanges of axes.
bool only_copies(const Warp& warp) {
  return std::ranges::all_of(warp.stages, [](const WarpStage& stage) {
    bool is_whole = !stage.displacement.defined();
    for (const auto& row : stage.matrix) {
      for (const double entry : row) is_whole &= entry == std::floor(entry);
    }
    return is_whole;
  });
}

}  // namespace

Voxels apply_warp(const Voxels& source, const Warp& warp) {
  const Int3 from = spatial_size((source.image.defined() ? source.image : source.labels).shape());
  const Int3 to = warp.size;
  const std::int64_t channels = source.image.defined() ? source.image.size(0) : 0;
  Voxels result;
  if (channels > 0) result.image = zeros({channels, to.d, to.h, to.w});
  if (source.labels.defined()) result.labels = zeros({to.d, to.h, to.w}, DType::Int32);
  const float* image = channels > 0 ? source.image.data<float>() : nullptr;
  float* new_image = channels > 0 ? result.image.data<float>() : nullptr;
  const std::int32_t* labels = source.labels.defined() ? source.labels.data<std::int32_t>() : nullptr;
  std::int32_t* new_labels = labels != nullptr ? result.labels.data<std::int32_t>() : nullptr;
  const bool copies = only_copies(warp);

  parallel_for(to.d, [&](std::int64_t d) {
    Row row(to.w);
    for (std::int64_t h = 0; h < to.h; ++h) {
      for (std::int64_t w = 0; w < to.w; ++w) row[w] = Point{1.0 * d, 1.0 * h, 1.0 * w};
      for (const WarpStage& stage : warp.stages) run_stage(row, stage);

      std::int64_t offset = offset_of({d, h, 0}, to) - 1;
      for (const std::optional<Point>& found : row) {
        ++offset;
        if (!found) continue;
        Point position = *found;
        for (int axis = 0; axis < 3; ++axis)
          position[axis] = fold_inside(position[axis], from[axis], warp.padding_mode);
        const Neighbours near = copies ? nearest_to(position, from) : neighbours_of(position, from);
        for (std::int64_t c = 0; c < channels; ++c) {
          new_image[c * to.product() + offset] = interpolate(near, image + c * from.product());
        }
        if (labels == nullptr) continue;
        const bool votes = copies || warp.label_mode == LabelMode::Vote;
        new_labels[offset] = votes ? vote(near, labels) : vote(nearest_to(position, from), labels);
      }
    }
  });
  return result;
}

}  // namespace voxgrad::data
