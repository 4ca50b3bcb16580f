#include <algorithm>
#include <cctype>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/matmul.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>

#include "layout.hpp"
#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {
namespace {

Tensor matrix_product(const Inputs& in) { return matmul(in[0], in[1]); }

// y = alpha a b + beta c
Function build_gemm(NodeReader& node) {
  const double alpha = node.number("alpha", 1);
  const double beta = node.number("beta", 1);
  return [=, turns_a = node.flag("transA"), turns_b = node.flag("transB")](const Inputs& in) {
    if (in[0].dim() == 0 || in[1].dim() != 2) {
      fail("expected rows (..., K) and a matrix, but got {} and {}", to_string(in[0].shape()),
           to_string(in[1].shape()));
    }
    const Tensor x = turns_a && in[0].dim() > 1 ? in[0].transpose(-2, -1) : in[0];
    const Tensor weight = turns_b ? in[1] : in[1].transpose(0, 1);
    if (alpha == 1 && beta == 1 && (!in.has(2) || in[2].shape() == Shape{weight.size(0)}))
      return linear(x, weight, in[2]);
    const Tensor y = alpha * linear(x, weight);
    return in.has(2) && beta != 0 ? y + beta * in[2].expand(y.shape()) : y;
  };
}

// Sums a * b over the axes that `summed` marks, as one matrix product. Both have all axes, of which some have size 1.
Tensor contract(Tensor a, Tensor b, const std::vector<bool>& summed) {
  enum Kind { Batch, Rows, Inner, Columns };
  std::vector<Kind> kinds;
  Shape counts(4, 1);
  Shape sizes;
  for (std::int64_t axis = 0; axis < a.dim(); ++axis) {
    if (summed[axis] && a.size(axis) == 1 && b.size(axis) != 1) b = sum(b, axis, /*keepdim=*/true);
    if (summed[axis] && b.size(axis) == 1 && a.size(axis) != 1) a = sum(a, axis, /*keepdim=*/true);
    if (a.size(axis) != b.size(axis) && a.size(axis) != 1 && b.size(axis) != 1) {
      fail("one letter stands for sizes {} and {}", a.size(axis), b.size(axis));
    }
    kinds.push_back(summed[axis] ? Inner : b.size(axis) == 1 ? Rows : a.size(axis) == 1 ? Columns : Batch);
    const std::int64_t size = kinds.back() == Columns ? b.size(axis) : a.size(axis);
    counts[kinds.back()] *= size;
    sizes.push_back(summed[axis] ? 1 : size);
  }
  Shape order = logical_order(a.dim());
  std::ranges::stable_sort(order, {}, [&](std::int64_t axis) { return kinds[axis]; });
  Shape sorted_sizes;
  Shape back(order.size());
  for (const std::int64_t axis : order) {
    back[axis] = std::ssize(sorted_sizes);
    sorted_sizes.push_back(sizes[axis]);
  }
  const Tensor y = matmul(a.permute(order).reshape({counts[Batch], counts[Rows], counts[Inner]}),
                          b.permute(order).reshape({counts[Batch], counts[Inner], counts[Columns]}));
  return y.reshape(sorted_sizes).permute(back);
}

// x, whose axes are `letters`, with one axis for each of `all`.
Tensor lined_up(Tensor x, std::string letters, const std::string& all) {
  Shape order;
  for (const char letter : all) {
    if (letters.find(letter) == std::string::npos) {
      letters += letter;
      x = x.unsqueeze(-1);
    }
    order.push_back(static_cast<std::int64_t>(letters.find(letter)));
  }
  return x.permute(order);
}

// In `terms` a dot stands for "...". Those axes are given digits for letters, counted from the last, as they broadcast.
Tensor einstein_sum(const Inputs& in, Names terms, std::string result) {
  constexpr std::string_view digits = "9876543210";
  const auto spell_out = [&](std::string& term, std::size_t count) {
    const std::size_t dot = term.find('.');
    if (dot != std::string::npos) term.replace(dot, 1, digits.substr(digits.size() - count));
  };
  std::size_t most = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const auto rank = static_cast<std::size_t>(in[i].dim());
    const std::size_t count = std::min(std::max(rank + 1, terms[i].size()) - terms[i].size(), digits.size());
    if (terms[i].find('.') != std::string::npos) most = std::max(most, count);
    spell_out(terms[i], count);
    if (terms[i].size() != rank) fail("input {} does not fit the equation", to_string(in[i].shape()));
  }
  spell_out(result, most);

  std::string all = result;  // and then the letters that are summed over
  for (const std::string& term : terms) {
    for (const char letter : term) {
      if (all.find(letter) == std::string::npos) all += letter;
    }
  }
  Tensor y = lined_up(in[0], terms[0], all);
  for (std::size_t i = 1; i < terms.size(); ++i) {
    std::vector<bool> summed(all.size());
    for (std::size_t axis = result.size(); axis < all.size(); ++axis) {
      const auto has_letter = [&](const std::string& term) { return term.find(all[axis]) != std::string::npos; };
      summed[axis] = std::none_of(terms.begin() + static_cast<std::int64_t>(i) + 1, terms.end(), has_letter);
    }
    y = contract(y, lined_up(in[i], terms[i], all), summed);
  }
  while (y.dim() > std::ssize(result)) y = y.size(-1) == 1 ? y.squeeze(-1) : sum(y, -1);
  return y;
}

// "ij,jk->ik". Without an arrow, the result has the letters that come only once, in alphabetical order.
Function build_einsum(NodeReader& node) {
  const auto equation = node.required<std::string>("equation");
  Names terms(1);
  bool has_arrow = false;
  for (std::size_t i = 0; i < equation.size(); ++i) {
    const bool is_arrow = equation.compare(i, 2, "->") == 0;
    const bool is_ellipsis = equation.compare(i, 3, "...") == 0;
    const char c = equation[i];
    if ((c == ',' || is_arrow) && !has_arrow) {
      terms.emplace_back();
      has_arrow = is_arrow;
    } else if (is_ellipsis || std::isalpha(static_cast<unsigned char>(c)) != 0) {
      if (terms.back().find(c) != std::string::npos) node.refuse("a letter twice in one term");
      terms.back() += c;
    } else if (c != ' ') {
      fail("cannot read the equation \"{}\"", equation);
    }
    i += is_ellipsis ? 2 : is_arrow ? 1 : 0;
  }
  std::string result = has_arrow ? terms.back() : ".";
  if (has_arrow) terms.pop_back();
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    const auto count = std::ranges::count(equation, letter);
    if (count == 1 && !has_arrow) result += letter;
    if (count == 1 && has_arrow && result.find(letter) != std::string::npos) fail("no input has the letter {}", letter);
  }
  return [=](const Inputs& in) {
    if (in.tensors.size() != terms.size()) fail("\"{}\" does not take {} inputs", equation, in.tensors.size());
    return einstein_sum(in, terms, result);
  };
}

}  // namespace

std::vector<Operator> matrix_operators() {
  return {{"Einsum", "X*", build_einsum}, {"Gemm", "XXx", build_gemm}, {"MatMul", "XX", plain<matrix_product>}};
}

}  // namespace voxgrad::onnx_bridge
