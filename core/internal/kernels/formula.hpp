#pragma once

namespace voxgrad::kernels {

/// What `map` can compute for each element, with the inputs that it takes. Truth is 1, and falsehood 0.
enum class Formula {
  Add,                    // a, b
  Subtract,               // a, b
  Multiply,               // a, b
  Divide,                 // a, b
  Maximum,                // a, b
  Minimum,                // a, b
  MaximumGrad,            // a, b, dy: the share of dy that goes to a
  Equal,                  // a, b
  NotEqual,               // a, b
  Less,                   // a, b
  LessEqual,              // a, b
  Where,                  // mask, a, b
  ScaledProduct,          // a, b, scale: a * b * scale
  Exp,                    // x
  Log,                    // x
  Sqrt,                   // x
  Power,                  // x, exponent (a number)
  Sin,                    // x
  Cos,                    // x
  Floor,                  // x
  Round,                  // x: halves go to the even number
  Abs,                    // x
  AbsGrad,                // x, dy
  Clamp,                  // x, low, high
  ClampGrad,              // x, dy, low, high
  LeakyRelu,              // x, slope
  LeakyReluGrad,          // x, dy, slope
  SlopeGrad,              // x, dy: the leaky ReLU's gradient for its slope
  Elu,                    // x, alpha
  EluGrad,                // x, dy, alpha
  Softplus,               // x, beta, threshold
  SoftplusGrad,           // x, dy, beta, threshold
  Gelu,                   // x
  GeluGrad,               // x, dy
  Silu,                   // x
  SiluGrad,               // x, dy
  Sigmoid,                // x
  SigmoidGrad,            // y, dy
  Tanh,                   // x
  TanhGrad,               // y, dy
  SquaredDifference,      // a, b
  SquaredDifferenceGrad,  // a, b, dy: for a
  BinaryEntropy,          // logit, target, positive weight
  BinaryEntropyGrad,      // logit, target, positive weight, dy
};

}  // namespace voxgrad::kernels
