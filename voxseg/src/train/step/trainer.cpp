#include "train/step/trainer.hpp"

#include <algorithm>
#include <cmath>
#include <voxgrad/checkpoint.hpp>
#include <voxgrad/metrics.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/tape.hpp>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "plan/stopwatch.hpp"

namespace voxgrad::segment {
namespace {

constexpr std::int64_t steps_per_row = 10;
constexpr std::int64_t log_columns = 5;
/// Adam's first steps are full-sized whatever the gradient, so the rate starts low.
constexpr double warm_up_steps = 20;
constexpr double max_gradient_norm = 2;

double rate_factor(std::int64_t step, double fraction) {
  return std::min(1.0, (step + 1) / warm_up_steps) * std::pow(1 - fraction, 0.9);
}

}  // namespace

Trainer::Trainer(RunFolder folder, const Plan& plan, std::vector<Path> cached_cases, const RunSettings& settings,
                 TrainingRanks ranks)
    : folder_(std::move(folder)),
      ranks_(std::move(ranks)),
      model_(plan, settings.seed),
      supervision_(plan),
      optimizer_(parameters(/*for_muon=*/false),
                 {.lr = plan.learning_rate, .betas = {0.9, 0.99}, .weight_decay = plan.weight_decay}),
      sampler_(plan, std::move(cached_cases), settings.seed) {
  if (plan.muon_learning_rate > 0)
    muon_.emplace(parameters(/*for_muon=*/true), plan.muon_learning_rate, plan.weight_decay);
  if (std::filesystem::exists(folder_.checkpoint)) {
    load();
  } else if (settings.init) {
    model_.net.load_state_dict(load_safetensors(folder_.initial_weights));
  } else {
    start_from_class_shares();
  }
}

// The first layer and the heads are too narrow for Muon.
std::vector<Tensor> Trainer::parameters(std::optional<bool> for_muon) const {
  std::vector<Tensor> chosen;
  for (const auto& [name, parameter] : model_.net.named_parameters()) {
    const bool is_hidden = parameter.dim() == 5 && name != "encoder.0.conv1.weight" && name != "head.weight";
    if (!for_muon || *for_muon == (is_hidden && model_.plan.muon_learning_rate > 0)) chosen.push_back(parameter);
  }
  if (for_muon == true) return chosen;
  for (const Tensor& parameter : supervision_.parameters()) chosen.push_back(parameter);
  return chosen;
}

// A new network takes every class to be as likely as any, and would spend its first hundreds of steps learning that
// the background is large. Biases of log(share) tell it so from the start.
void Trainer::start_from_class_shares() {
  constexpr std::int64_t batches = 8;
  constexpr double rarest = 0.01;  // a class that starts lower gets too little gradient from the Dice loss
  std::vector<double> shares(model_.plan.classes.size());
  double total = 1;
  for (std::int64_t number = 0; number < batches; ++number) {
    for (const std::int32_t index : sampler_.batch(number, 1).labels.to_vector<std::int32_t>()) {
      if (index == ignored_class) continue;
      ++shares[index];
      ++total;
    }
  }
  for (double& share : shares) share = std::log(std::max(share / total, rarest));
  model_.net.state_dict().at("head.bias").copy_(tensor(shares));
}

void Trainer::step() {
  const Stopwatch stopwatch;
  const auto [images, labels] = sampler_.batch(steps_ * ranks_.size + ranks_.rank, fraction_);
  Tape tape;
  const auto [logits, loss] = supervision_.run(model_.net, images, labels);
  optimizer_.zero_grad();
  if (muon_) muon_->zero_grad();
  tape.backward(loss);

  const std::vector<Tensor> all = parameters();
  if (ranks_.size > 1) ranks_.average_gradients(all);
  if (!std::isfinite(clip_grad_norm(all, max_gradient_norm))) {
    fail("training broke down at step {}: its gradient is not finite; try a lower learning_rate in the plan",
         steps_ + 1);
  }
  const std::scoped_lock lock(mutex_);
  optimizer_.set_lr(model_.plan.learning_rate * rate_factor(steps_, fraction_));
  optimizer_.step();
  if (muon_) {
    muon_->set_lr(model_.plan.muon_learning_rate * rate_factor(steps_, fraction_));
    muon_->step();
  }

  const double dice = mean_dice(argmax(logits, 1), labels, logits.size(1), {.ignore_index = ignored_class});
  note({.step = ++steps_,
        .seconds = (log_.empty() ? 0 : log_.back().seconds) + stopwatch.seconds(),
        .learning_rate = optimizer_.lr(),
        .loss = loss.item(),
        .dice = std::isnan(dice) ? 1 : dice});  // nothing to find, and nothing found
}

void Trainer::set_fraction(double fraction) {
  const std::scoped_lock lock(mutex_);
  fraction_ = fraction;
}

void Trainer::note(const LogRow& row) {
  const std::int64_t earlier = (row.step - 1) % steps_per_row;
  if (earlier == 0 || log_.empty()) log_.push_back(row);
  LogRow& mean = log_.back();
  const double weight = 1.0 / (earlier + 1);
  mean = {.step = row.step,
          .seconds = row.seconds,
          .learning_rate = std::lerp(mean.learning_rate, row.learning_rate, weight),
          .loss = std::lerp(mean.loss, row.loss, weight),
          .dice = std::lerp(mean.dice, row.dice, weight)};
}

void Trainer::save() const {
  const std::scoped_lock lock(mutex_);
  std::vector<double> numbers;
  std::string csv = "step,seconds,learning_rate,loss,dice\n";
  for (const LogRow& row : log_) {
    numbers.insert(numbers.end(), {static_cast<double>(row.step), row.seconds, row.learning_rate, row.loss, row.dice});
    csv +=
        fmt::format("{},{:.2f},{:.3e},{:.4f},{:.4f}\n", row.step, row.seconds, row.learning_rate, row.loss, row.dice);
  }
  const StateDict progress = {{"fraction", full({}, fraction_, DType::Float64)},
                              {"log", tensor(numbers, {std::ssize(log_), log_columns})}};
  std::map<std::string, StateDict> parts = {
      {"model", model_.net.state_dict()}, {"optimizer", optimizer_.state_dict()}, {"progress", progress}};
  if (model_.plan.deep_supervision > 0) parts["supervision"] = supervision_.state_dict();
  if (muon_) parts["muon"] = muon_->state_dict();
  // The checkpoint alone is enough to resume from, so a kill between these three loses nothing.
  save_checkpoint(folder_.checkpoint, parts);
  save_safetensors(folder_.weights, model_.net.state_dict());
  write_atomically("saving", folder_.log, csv);
}

void Trainer::load() {
  const Checkpoint checkpoint = load_checkpoint(folder_.checkpoint);
  try {
    model_.net.load_state_dict(checkpoint.at("model"));
    optimizer_.load_state_dict(checkpoint.at("optimizer"));
    if (model_.plan.deep_supervision > 0) supervision_.load_state_dict(checkpoint.at("supervision"));
    if (muon_) muon_->load_state_dict(checkpoint.at("muon"));
    fraction_ = std::clamp(checkpoint.at("progress").at("fraction").item(), 0.0, 1.0);
    const std::vector<double> numbers = checkpoint.at("progress").at("log").to_vector<double>();
    for (std::size_t i = 0; i + log_columns <= numbers.size(); i += log_columns) {
      log_.push_back({std::llround(numbers[i]), numbers[i + 1], numbers[i + 2], numbers[i + 3], numbers[i + 4]});
    }
  } catch (const std::exception& error) {
    fail("{}: is not a checkpoint of {}: {}", folder_.checkpoint.string(), folder_.plan.string(), error.what());
  }
  steps_ = log_.empty() ? 0 : log_.back().step;
}

}  // namespace voxgrad::segment
