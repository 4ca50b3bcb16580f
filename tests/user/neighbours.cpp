// voxgrad beside the user's own spdlog, and beside an Eigen that is compiled for other vectors than voxgrad's is.
// This Eigen counts its checks, which shows whether the linker has put any of its functions in the place of voxgrad's.
inline int eigen_checks = 0;
#define eigen_assert(condition) static_cast<void>(++eigen_checks, condition)

#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <iostream>
#include <sstream>
#include <voxgrad/eigen.hpp>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

namespace {

bool products_agree_and_stay_apart(int columns) {
  Eigen::MatrixXd a = Eigen::MatrixXd::Random(70, 50);
  Eigen::MatrixXd b = Eigen::MatrixXd::Random(50, columns);
  const Eigen::MatrixXd eigens = a * b;
  const vg::Tensor left = vg::from_eigen(a).contiguous();
  const vg::Tensor right = vg::from_eigen(b).contiguous();
  const int checks_before = eigen_checks;
  const vg::Tensor voxgrads = vg::matmul(left, right);
  return eigen_checks == checks_before && vg::to_eigen<double>(voxgrads).isApprox(eigens);
}

bool the_users_logger_hears() {
  std::ostringstream heard;
  vg::set_logger(std::make_shared<spdlog::logger>("mine", std::make_shared<spdlog::sinks::ostream_sink_mt>(heard)));
  vg::logger()->warn("{} voxels", 27);
  return heard.str().find("[mine] [warning] 27 voxels") != std::string::npos;
}

}  // namespace

int main() {
  const bool products = products_agree_and_stay_apart(60) && products_agree_and_stay_apart(1);
  const bool logs = the_users_logger_hears();
  std::cout << std::boolalpha << "the products agree and stay apart: " << products << "\nthe logger hears: " << logs
            << '\n';
  return products && logs ? 0 : 1;
}
