#include "kernels/norm/channel_passes.hpp"

#include <numeric>

#include "kernels/axis_split.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/reader.hpp"
#include "kernels/runs.hpp"
#include "kernels/simd/norm.hpp"
#include "kernels/writer.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

// A period this long keeps enough independent sums in flight to hide the latency of each.
constexpr std::int64_t shortest_period = 128;
// Voxels whose mean is a task's first guess at each channel's.
constexpr std::int64_t voxels_in_guess = 16;

// x as slabs of `voxels` voxels with `channels` interleaved channels: N slabs of C channels when it is channels-last,
// and N * C slabs of one otherwise. A PerChannel of `numbers` numbers serves them in turn, and starts over if the
// samples share it. Channels-last samples that do so are one slab. Each slab is cut into equal pieces, which are the
// tasks.
struct Slabs {
  Slabs(const Tensor& x, std::int64_t per_channel) : order(volume_order(x)), numbers(per_channel) {
    channels = order.back() == 1 ? x.size(1) : 1;
    count = channels == numbers ? 1 : x.size(0) * x.size(1) / channels;
    voxels = x.numel() / (count * channels);
    piece_voxels =
        divide_up(voxels, divide_up(voxels * channels, std::min(2 * task_size(x.numel()), elements_per_task)));
    pieces = divide_up(voxels, piece_voxels);
    const std::int64_t aligned = channels < shortest_period ? std::lcm(channels, simd::max_lanes) : channels;
    period = std::min(aligned * divide_up(shortest_period, aligned), piece_voxels * channels);
  }

  std::int64_t tasks() const { return count * pieces; }
  std::int64_t voxels_in(std::int64_t task) const {
    return std::min(piece_voxels, voxels - task % pieces * piece_voxels);
  }
  std::int64_t first_element(std::int64_t task) const {
    return (task / pieces * voxels + task % pieces * piece_voxels) * channels;
  }
  std::int64_t first_channel(std::int64_t task) const { return task / pieces * channels % numbers; }
  // How many voxels of the same channels the earlier tasks have.
  std::int64_t voxels_before(std::int64_t task) const {
    return task / pieces * channels / numbers * voxels + task % pieces * piece_voxels;
  }

  Shape order;
  std::int64_t numbers;
  std::int64_t count = 0;
  std::int64_t channels = 0;
  std::int64_t voxels = 0;
  std::int64_t pieces = 0;
  std::int64_t piece_voxels = 0;
  std::int64_t period = 0;
};

// One task: it lays each channel's numbers out over a period, and runs a loop over its piece.
template <class T>
class Piece {
 public:
  Piece(const Slabs& slabs, std::int64_t task, const ChannelTerms& terms)
      : slabs_(slabs), task_(task), arrays_(allocate_scratch<T>(8 * slabs.period)) {
    const auto tiled = [&](const PerChannel& values) {
      return values.empty() ? nullptr : tile(&values[slabs.first_channel(task)]);
    };
    block_ = {.slope = static_cast<T>(terms.slope),
              .x_is_output = terms.x_is_output,
              .period = slabs.period,
              .centre = tiled(terms.centre),
              .scale = tiled(terms.scale),
              .shift = tiled(terms.shift),
              .g_factor = tiled(terms.g_factor),
              .u_factor = tiled(terms.u_factor),
              .constant = tiled(terms.constant),
              .first_sum = next_array(),
              .second_sum = next_array()};
    std::fill_n(block_.first_sum, slabs.period, T(0));
    std::fill_n(block_.second_sum, slabs.period, T(0));
  }

  void centre_on(const double* centre) { block_.centre = tile(centre); }

  void add_other(const ChannelTerms& terms) {
    const std::int64_t first = slabs_.first_channel(task_);
    block_.other = {tile(&terms.centre[first]), tile(&terms.scale[first]), tile(&terms.shift[first])};
  }

  // `dy` and `writer` may be null.
  void run(typename simd::NormLoops<T>::Loop loop, const Walk& x, const Walk* dy, Writer<T>* writer = nullptr) {
    Reader<T> x_reader(x);
    Reader<T> dy_reader(dy != nullptr ? *dy : x);
    const std::int64_t begin = slabs_.first_element(task_);
    block_.count = slabs_.voxels_in(task_) * slabs_.channels;
    block_.x = x_reader.read(begin, block_.count);
    if (dy != nullptr) block_.dy = dy_reader.read(begin, block_.count);
    const auto compute = [&](T* out) {
      block_.out = out;
      loop(block_);
    };
    writer != nullptr ? writer->write(begin, block_.count, compute) : compute(nullptr);
  }

  // Adds each channel's two sums, from all its places in the period, to [task * channels + c].
  void add_sums_to(std::vector<double>& first, std::vector<double>& second) const {
    for (std::int64_t start = 0; start < slabs_.period; start += slabs_.channels) {
      for (std::int64_t c = 0; c < slabs_.channels; ++c) {
        first[task_ * slabs_.channels + c] += block_.first_sum[start + c];
        second[task_ * slabs_.channels + c] += block_.second_sum[start + c];
      }
    }
  }

 private:
  T* next_array() { return arrays_.get() + arrays_used_++ * slabs_.period; }

  const T* tile(const double* values) {
    T* const array = next_array();
    std::copy_n(values, slabs_.channels, array);
    for (std::int64_t done = slabs_.channels; done < slabs_.period; done *= 2) {
      std::copy_n(array, std::min(done, slabs_.period - done), array + done);
    }
    return array;
  }

  const Slabs& slabs_;
  std::int64_t task_;
  Scratch<T> arrays_;
  std::int64_t arrays_used_ = 0;
  simd::NormBlock<T> block_;
};

template <class T>
simd::NormLoops<T> loops() {
  return std::get<simd::NormLoops<T>>(simd::norm_loops());
}

// The mean of the first few voxels of a piece, as numbers that a T holds exactly.
template <class T>
void guess_means(const Slabs& slabs, std::int64_t task, const Walk& x, double* guess) {
  const std::int64_t voxels = std::min(voxels_in_guess, slabs.voxels_in(task));
  Reader<T> reader(x);
  const T* values = reader.read(slabs.first_element(task), voxels * slabs.channels);
  for (std::int64_t voxel = 0; voxel < voxels; ++voxel) {
    for (std::int64_t c = 0; c < slabs.channels; ++c) guess[c] += values[voxel * slabs.channels + c];
  }
  for (std::int64_t c = 0; c < slabs.channels; ++c) guess[c] = static_cast<T>(guess[c] / static_cast<double>(voxels));
}

}  // namespace

// The mean square less the squared mean would cancel to nothing when the mean is far above the deviation. So each
// piece measures from a guess at its own mean, and the pieces are merged in double, in a fixed order.
ChannelMoments channel_moments(const Tensor& x, std::int64_t numbers) {
  const Slabs slabs(x, numbers);
  const Walk walk(x, slabs.order);
  std::vector<double> guess(slabs.tasks() * slabs.channels);
  std::vector<double> sum(guess.size());
  std::vector<double> squares(guess.size());
  with_float_type(x.dtype(), [&]<class T>() {
    parallel_for(slabs.tasks(), [&](std::int64_t task) {
      guess_means<T>(slabs, task, walk, &guess[task * slabs.channels]);
      Piece<T> piece(slabs, task, {});
      piece.centre_on(&guess[task * slabs.channels]);
      piece.run(loops<T>().add_moments, walk, nullptr);
      piece.add_sums_to(sum, squares);
    });
  });

  ChannelMoments moments = {PerChannel(slabs.numbers), PerChannel(slabs.numbers)};
  for (std::int64_t task = 0; task < slabs.tasks(); ++task) {
    const auto count = static_cast<double>(slabs.voxels_in(task));
    const double share = count / (count + static_cast<double>(slabs.voxels_before(task)));
    for (std::int64_t c = 0; c < slabs.channels; ++c) {
      const std::int64_t i = task * slabs.channels + c;
      const double offset = sum[i] / count;
      const double piece_variance = std::max(squares[i] / count - offset * offset, 0.0);
      double& mean = moments.mean[slabs.first_channel(task) + c];
      double& variance = moments.variance[slabs.first_channel(task) + c];
      const double gap = guess[i] + offset - mean;
      mean += share * gap;
      variance += share * (piece_variance - variance + (1 - share) * gap * gap);
    }
  }
  return moments;
}

void channel_output(const Tensor& x, const ChannelTerms& terms, const Tensor& y) {
  const Slabs slabs(x, std::ssize(terms.centre));
  const Walk walk(x, slabs.order);
  with_float_type(x.dtype(), [&]<class T>() {
    const Result result(y);
    parallel_for(slabs.tasks(), [&](std::int64_t task) {
      Writer<T> writer(result);
      Piece<T>(slabs, task, terms).run(loops<T>().output, walk, nullptr, &writer);
    });
  });
}

void channel_output_of_sum(const Tensor& x, const ChannelTerms& terms, const Tensor& other,
                           const ChannelTerms& other_terms, const Tensor& y) {
  const Slabs slabs(x, std::ssize(terms.centre));
  const Walk x_walk(x, slabs.order);
  const Walk other_walk(other, slabs.order);
  const Result result(y, {&x_walk, 1});
  parallel_for(slabs.tasks(), [&](std::int64_t task) {
    Writer<float> writer(result);
    Piece<float> piece(slabs, task, terms);
    piece.add_other(other_terms);
    piece.run(loops<float>().output_of_sum, x_walk, &other_walk, &writer);
  });
}

ChannelGradSums channel_grad_sums(const Tensor& x, const Tensor& dy, const ChannelTerms& terms) {
  const Slabs slabs(x, std::ssize(terms.centre));
  const Walk x_walk(x, slabs.order);
  const Walk dy_walk(dy, slabs.order);
  std::vector<double> g(slabs.tasks() * slabs.channels);
  std::vector<double> g_times_u(g.size());
  with_float_type(x.dtype(), [&]<class T>() {
    parallel_for(slabs.tasks(), [&](std::int64_t task) {
      Piece<T> piece(slabs, task, terms);
      piece.run(loops<T>().add_grad_sums, x_walk, &dy_walk);
      piece.add_sums_to(g, g_times_u);
    });
  });

  ChannelGradSums sums = {PerChannel(slabs.numbers), PerChannel(slabs.numbers)};
  for (std::int64_t task = 0; task < slabs.tasks(); ++task) {
    for (std::int64_t c = 0; c < slabs.channels; ++c) {
      sums.g[slabs.first_channel(task) + c] += g[task * slabs.channels + c];
      sums.g_times_u[slabs.first_channel(task) + c] += g_times_u[task * slabs.channels + c];
    }
  }
  return sums;
}

void channel_input_grad(const Tensor& x, const Tensor& dy, const ChannelTerms& terms, const Tensor& dx) {
  const Slabs slabs(x, std::ssize(terms.centre));
  const Walk x_walk(x, slabs.order);
  const Walk dy_walk(dy, slabs.order);
  with_float_type(x.dtype(), [&]<class T>() {
    const Result result(dx, {&dy_walk, 1});
    parallel_for(slabs.tasks(), [&](std::int64_t task) {
      Writer<T> writer(result);
      Piece<T>(slabs, task, terms).run(loops<T>().input_grad, x_walk, &dy_walk, &writer);
    });
  });
}

}  // namespace voxgrad::kernels
