// Convolutions, matrix products and norms. A parameter is saved as it is, under its name. Where ONNX wants it in
// another form, nodes rearrange it, and a runtime folds those when it loads the model.
#include <algorithm>

#include "export/traced_op.hpp"
#include "layout.hpp"
#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {
namespace {

/// `name`, whose axes are the letters `from`, with its axes in the order `to`.
std::string in_layout(Builder& out, const std::string& name, const std::string& from, const std::string& to) {
  Shape order;
  for (const char letter : to) order.push_back(static_cast<std::int64_t>(from.find(letter)));
  return from == to ? name : out.node("Transpose", {name}, {{"perm", order}});
}

class ConvWriter {
 public:
  ConvWriter(const TracedOp& op, Builder& out) : op_(op), out_(out) {}

  // A 2-D convolution ran as a volume of depth 1, and is written as 2-D again.
  std::string write() {
    x_ = in_layout(out_, converted_input(op_, out_, 0), layout_, "NCDHW");
    std::string weight = converted_input(op_, out_, 1);
    const bool is_flat = front_.d == 0 && back_.d == 0 && stride_.d == 1 && op_.get<Int3>("output_padding").d == 0;
    if (is_flat && !out_.without_axis(x_, 2).empty() && !out_.without_axis(weight, 2).empty() &&
        op_.get<std::string>("weight_layout").empty()) {
      x_ = out_.without_axis(x_, 2);
      weight = out_.without_axis(weight, 2);
      axes_ = 2;
    }
    weight = in_onnx_form(weight);
    std::string bias = converted_input(op_, out_, 2);
    if (op_.has(2) && op_.rank(2) != 1) bias = out_.node("Reshape", {bias, out_.integers({-1})});

    Builder::NodeAttributes attributes = is_transposed_ ? cropping() : padding();
    attributes.insert({{"kernel_shape", last_of(axes_, {kernel_})},
                       {"strides", last_of(axes_, {stride_})},
                       {"dilations", last_of(axes_, {dilation_})},
                       {"group", op_.get("groups")}});
    std::string y =
        out_.node(is_transposed_ ? "ConvTranspose" : "Conv", {x_, weight, zeros_behind_ == 0 ? bias : ""}, attributes);
    if (zeros_behind_ != 0) {
      Shape pads(4 + axes_, 0);
      for (const std::int64_t amount : last_of(axes_, {zeros_behind_})) pads.push_back(amount);
      y = out_.node("Pad", {y, out_.integers(pads)});
      if (op_.has(2)) y = out_.node("Add", {y, out_.node("Reshape", {bias, out_.integers(along(0, axes_ + 1))})});
    }
    return axes_ == 2 ? out_.unsqueeze(y, 2) : in_layout(out_, y, "NCDHW", layout_);
  }

 private:
  std::int64_t reach(std::int64_t axis) const { return (kernel_[axis] - 1) * dilation_[axis] + 1; }

  std::string in_onnx_form(std::string weight) {
    const auto given = op_.get<std::string>("weight_layout");
    if (!given.empty()) weight = in_layout(out_, weight, given, is_transposed_ ? "IODHW" : "OIDHW");
    if (op_.get<bool>("flip")) weight = flipped(out_, weight, axes_ == 2 ? Shape{2, 3} : Shape{2, 3, 4});
    if (!op_.has(3)) return weight;
    const std::string table = is_transposed_ ? op_[3] : in_layout(out_, op_[3], "IO", "OI");
    const std::string mask = out_.node("Unsqueeze", {table, out_.integers(axes_ == 2 ? Shape{2, 3} : Shape{2, 3, 4})});
    return out_.node("Where", {mask, weight, out_.number(0, op_.result_dtype())});
  }

  // At a stride, SAME padding depends on the input's size. ONNX Runtime works it out only for the usual kernels.
  Builder::NodeAttributes padding() {
    if (!op_.get<bool>("same") || stride_ == 1) {
      return {{"pads", last_of(axes_, {op_.get<Int3>("padding"), op_.get<Int3>("padding_back")})}};
    }
    if (dilation_ == 1 && kernel_.d >= stride_.d && kernel_.h >= stride_.h && kernel_.w >= stride_.w) {
      return {{"auto_pad", "SAME_UPPER"}};
    }
    // total = max(reach - 1 - (size - 1) % stride, 0)
    const auto for_each_axis = [&](Int3 values) { return out_.integers(last_of(axes_, {values})); };
    const std::string last =
        out_.node("Sub", {out_.node("Shape", {x_}, {{"start", std::int64_t{2}}}), for_each_axis(1)});
    const std::string spare = out_.node("Mod", {last, for_each_axis(stride_)});
    const std::string lacking = out_.node("Sub", {for_each_axis({reach(0) - 1, reach(1) - 1, reach(2) - 1}), spare});
    const std::string total = out_.node("Max", {lacking, for_each_axis(0)});
    const std::string front = out_.node("Div", {total, for_each_axis(2)});
    const std::string none = out_.integers({0, 0});
    const Names pads = {none, front, none, out_.node("Sub", {total, front})};
    x_ = out_.node("Pad", {x_, out_.node("Concat", pads, {{"axis", std::int64_t{0}}})});
    return {};
  }

  // What is cut from behind the whole output, or added to it, is whatever leaves the size that the op gave. ONNX
  // Runtime adds less than a stride, so more than that is padded afterwards.
  Builder::NodeAttributes cropping() {
    const auto front = op_.get<Int3>("padding");
    Int3 back = 0;
    Int3 added = 0;
    for (std::int64_t axis = 0; axis < 3; ++axis) {
      const std::size_t place = layout_.find("DHW"[axis]);
      Size cut = op_.shape(0)[place];
      const Size result = op_.result_shape()[place];
      for (std::size_t i = 0; i < cut.each.size(); ++i) {
        cut.each[i] = (cut.each[i] - 1) * stride_[axis] + reach(axis) - front[axis] - result.each[i];
      }
      (cut.fixed() > 0 ? back : -cut.fixed() < stride_[axis] ? added : zeros_behind_)[axis] = std::abs(cut.fixed());
    }
    return {{"pads", last_of(axes_, {front, back})}, {"output_padding", last_of(axes_, {added})}};
  }

  const TracedOp& op_;
  Builder& out_;
  bool is_transposed_ = op_.name() == "conv_transpose3d";
  std::string layout_ = op_.get<std::string>("data_layout");
  Int3 kernel_ = op_.get<Int3>("kernel");
  Int3 stride_ = op_.get<Int3>("stride");
  Int3 dilation_ = op_.get<Int3>("dilation");
  Int3 front_ = op_.each<Int3>("padding")[0];
  Int3 back_ = op_.each<Int3>("padding_back")[0];
  Int3 zeros_behind_ = 0;
  std::int64_t axes_ = 3;
  std::string x_;
};

std::string write_conv(const TracedOp& op, Builder& out) { return ConvWriter(op, out).write(); }

// With a place for a bias among its inputs, the op took x times the transposed weight.
std::string write_product(const TracedOp& op, Builder& out) {
  const Names in = {converted_input(op, out, 0), converted_input(op, out, 1), converted_input(op, out, 2)};
  if (op.input_count() == 2) return out.node("MatMul", in);
  if (op.rank(0) == 2) return out.node("Gemm", in, {{"transB", std::int64_t{1}}});
  const std::string y = out.node("MatMul", {in[0], in_layout(out, in[1], "OI", "IO")});
  return op.has(2) ? out.node("Add", {y, in[2]}) : y;
}

// A norm's inputs are x, a weight, a bias, a running mean and a running variance.

std::string filled(const TracedOp& op, Builder& out, const Size& count, double value) {
  return out.constant(full({count.fixed()}, value, op.result_dtype()));
}

/// The weight or the bias, for an operator that cannot do without.
std::string always_given(const TracedOp& op, Builder& out, std::size_t i) {
  return op.has(i) ? converted_input(op, out, i) : filled(op, out, op.shape(0)[1], i == 1 ? 1 : 0);
}

std::string scaled_and_shifted(const TracedOp& op, Builder& out, std::string y) {
  for (const std::size_t i : {1, 2}) {
    if (!op.has(i)) continue;
    const std::string values =
        out.node("Reshape", {converted_input(op, out, i), out.integers(along(0, op.rank(0) - 1))});
    y = out.node(i == 1 ? "Mul" : "Add", {y, values});
  }
  return y;
}

std::string write_instance_norm(const TracedOp& op, Builder& out) {
  return out.node("InstanceNormalization", {op[0], always_given(op, out, 1), always_given(op, out, 2)},
                  {{"epsilon", op.get<double>("eps")}});
}

// As PyTorch writes it, and as runtimes know it: each group is an instance. ONNX's own operator changed in opset 21.
std::string write_group_norm(const TracedOp& op, Builder& out) {
  const Size groups = out.fixed_size(op.shape(0)[1].fixed() / op.get("channels_per_group"));
  const std::string grouped = out.node("Reshape", {op[0], out.integers({0, groups.fixed(), -1})});
  const std::string y =
      out.node("InstanceNormalization", {grouped, filled(op, out, groups, 1), filled(op, out, groups, 0)},
               {{"epsilon", op.get<double>("eps")}});
  return scaled_and_shifted(op, out, out.node("Reshape", {y, out.node("Shape", {op[0]})}));
}

std::string write_batch_norm(const TracedOp& op, Builder& out) {
  if (!op.get<bool>("training")) {
    return out.node("BatchNormalization",
                    {op[0], always_given(op, out, 1), always_given(op, out, 2), converted_input(op, out, 3),
                     converted_input(op, out, 4)},
                    {{"epsilon", op.get<double>("eps")}});
  }
  Shape axes = logical_order(op.rank(0));  // a norm that tracks no statistics uses the batch's in eval mode too
  axes.erase(axes.begin() + 1);
  const std::string centred = out.node("Sub", {op[0], reduced(out, "ReduceMean", op[0], axes, true)});
  const std::string variance = reduced(out, "ReduceMean", out.node("Mul", {centred, centred}), axes, true);
  const std::string eps = out.number(op.get<double>("eps"), op.dtype(0));
  return scaled_and_shifted(op, out, out.node("Div", {centred, out.node("Sqrt", {out.node("Add", {variance, eps})})}));
}

Translation norm_with_activation(std::string_view name, std::string (*write)(const TracedOp&, Builder&)) {
  return {name, [write](const TracedOp& op, Builder& out) {
            std::string y = write(op, out);
            const auto slope = op.get<double>("negative_slope");
            if (slope == 1) return y;
            return slope == 0 ? out.node("Relu", {y}) : out.node("LeakyRelu", {y}, {{"alpha", slope}});
          }};
}

}  // namespace

std::vector<Translation> weighted_translations() {
  return {{"conv3d", write_conv},
          {"conv_transpose3d", write_conv},
          {"linear", write_product},
          {"matmul", write_product},
          norm_with_activation("instance_norm", write_instance_norm),
          norm_with_activation("group_norm", write_group_norm),
          norm_with_activation("batch_norm", write_batch_norm)};
}

}  // namespace voxgrad::onnx_bridge
