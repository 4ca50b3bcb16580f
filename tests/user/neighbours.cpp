// voxgrad beside the user's own spdlog, and beside an Eigen that is compiled for other vectors than voxgrad's is.
#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <iostream>
#include <sstream>
#include <voxgrad/eigen.hpp>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

namespace {

bool products_agree(int columns) {
  Eigen::MatrixXd a = Eigen::MatrixXd::Random(70, 50);
  Eigen::MatrixXd b = Eigen::MatrixXd::Random(50, columns);
  const vg::Tensor product = vg::matmul(vg::from_eigen(a), vg::from_eigen(b));
  return vg::to_eigen<double>(product).isApprox(a * b);
}

bool the_users_logger_hears() {
  std::ostringstream heard;
  vg::set_logger(std::make_shared<spdlog::logger>("mine", std::make_shared<spdlog::sinks::ostream_sink_mt>(heard)));
  vg::logger()->warn("{} voxels", 27);
  return heard.str().find("[mine] [warning] 27 voxels") != std::string::npos;
}

}  // namespace

int main() {
  const bool products = products_agree(60) && products_agree(1);
  const bool logs = the_users_logger_hears();
  std::cout << std::boolalpha << "the products agree: " << products << "\nthe logger hears: " << logs << '\n';
  return products && logs ? 0 : 1;
}
