#include "support/expect.hpp"

#include <cmath>
#include <cstring>

testing::AssertionResult is_close(const vg::Tensor& got, const vg::Tensor& want, double tolerance) {
  if (!got.defined()) return testing::AssertionFailure() << "the tensor is undefined";
  if (got.shape() != want.shape()) {
    return testing::AssertionFailure() << "shape " << vg::to_string(got.shape()) << ", not "
                                       << vg::to_string(want.shape());
  }
  const std::vector<double> a = got.to_vector<double>();
  const std::vector<double> b = want.to_vector<double>();
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    if (std::isfinite(b[i]) && std::abs(a[i] - b[i]) <= tolerance * (1 + std::abs(b[i]))) continue;
    return testing::AssertionFailure() << "element " << i << " is " << a[i] << ", not " << b[i];
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult is_identical(const vg::Tensor& got, const vg::Tensor& want) {
  if (testing::AssertionResult close = is_close(got, want, 0); !close) return close;
  if (got.dtype() != want.dtype()) {
    return testing::AssertionFailure() << "dtype " << vg::to_string(got.dtype()) << ", not "
                                       << vg::to_string(want.dtype());
  }
  const std::vector<double> a = got.to_vector<double>();
  const std::vector<double> b = want.to_vector<double>();
  if (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(double)) == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the sign of a zero or a NaN differs";
}

double relative_error(const vg::Tensor& got, const vg::Tensor& want) {
  const std::vector<double> a = got.to_vector<double>();
  const std::vector<double> b = want.to_vector<double>();
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < b.size(); ++i) {
    difference += (a.at(i) - b[i]) * (a.at(i) - b[i]);
    size += b[i] * b[i];
  }
  return std::sqrt(size == 0 ? difference : difference / size);
}

testing::AssertionResult throws(const std::function<void()>& work, const std::vector<std::string>& parts) {
  try {
    work();
  } catch (const vg::Error& error) {
    const std::string message = error.what();
    for (const std::string& part : parts) {
      if (message.find(part) == std::string::npos) {
        return testing::AssertionFailure() << "\"" << message << "\" does not say \"" << part << "\"";
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}
