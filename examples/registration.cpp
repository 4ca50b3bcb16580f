// Deformable registration: a network looks at two volumes, and gives the displacement field that warps one onto the
// other. It learns without true fields, only from how well the warped volume matches, and how smooth the field is.
#include <cstdio>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

constexpr std::int64_t size = 24;

vg::Tensor upsample(const vg::Tensor& field) {
  return vg::interpolate(field, {.size = size, .mode = vg::InterpolateMode::Trilinear, .align_corners = true});
}

// Each voxel of the result is read from its own place plus the field (N, 3, D, H, W). The volume spans -1 to 1.
vg::Tensor warp(const vg::Tensor& volumes, const vg::Tensor& field) {
  const vg::Tensor identity = vg::tensor({1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0}, {1, 3, 4});
  const vg::Tensor grid = vg::affine_grid(identity, {1, 1, size, size, size}) + field.permute({0, 2, 3, 4, 1});
  return vg::grid_sample(volumes, grid, {.padding_mode = vg::GridPaddingMode::Border});
}

// The mean squared difference between neighbours.
vg::Tensor roughness(const vg::Tensor& field) {
  vg::Tensor total = vg::zeros({});
  for (const int axis : {2, 3, 4}) total = total + vg::mse_loss(field.slice(axis, 1, size), field.slice(axis, 0, -1));
  return total;
}

struct Pair {
  vg::Tensor moving;
  vg::Tensor fixed;
};

// A blurred phantom, and the same one bent by a smooth random field.
Pair make_pair(std::int64_t count) {
  const vg::Tensor shapes = (vg::make_phantoms(count, size).labels > 0).unsqueeze(1).to(vg::DType::Float32);
  const vg::Tensor moving = vg::avg_pool3d(shapes, 3, {.stride = 1, .padding = 1});
  return {moving, warp(moving, upsample(0.15 * vg::randn({count, 3, 3, 3, 3})))};
}

int main() {
  vg::manual_seed(0);
  vg::Sequential net(vg::Conv3d(2, 16, 4, {.stride = 2, .padding = 1}), vg::LeakyReLU(0.2),
                     vg::Conv3d(16, 16, 3, {.padding = 1}), vg::LeakyReLU(0.2), vg::Conv3d(16, 16, 3, {.padding = 1}),
                     vg::LeakyReLU(0.2), vg::Conv3d(16, 3, 3, {.padding = 1}), vg::Lambda(upsample));
  const auto field_of = [&](const Pair& pair) { return 0.1 * net(vg::cat({pair.moving, pair.fixed}, 1)); };
  vg::Adam adam(net.parameters(), {.lr = 0.003});
  for (int step = 0; step < 300; ++step) {
    const Pair pair = make_pair(2);
    vg::Tape tape;
    const vg::Tensor field = field_of(pair);
    const vg::Tensor loss = vg::mse_loss(warp(pair.moving, field), pair.fixed) + 0.5 * roughness(field);
    adam.zero_grad();
    tape.backward(loss);
    adam.step();
  }

  const Pair unseen = make_pair(8);
  const vg::Tensor warped = warp(unseen.moving, field_of(unseen));
  const auto panel = [](const vg::Tensor& volumes, const char* caption) {
    return vg::Panel{.image = volumes.select(0, 0).select(0, 0).select(0, size / 2), .caption = caption};
  };
  vg::plot_panels({{panel(unseen.moving, "moving"), panel(unseen.fixed, "fixed"),
                    panel(vg::abs(unseen.moving - unseen.fixed), "difference before")},
                   {panel(warped, "warped"), panel(unseen.fixed, "fixed"),
                    panel(vg::abs(warped - unseen.fixed), "difference after")}},
                  {.limits = {{0, 1}}})
      .save("registration.png");

  const double before = vg::mse_loss(unseen.moving, unseen.fixed).item();
  const double after = vg::mse_loss(warped, unseen.fixed).item();
  std::printf("wrote registration.png\nsquared error on new pairs: %.4f before, %.4f after\n", before, after);
  return after < before / 3 ? 0 : 1;
}
