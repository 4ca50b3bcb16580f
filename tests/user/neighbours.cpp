// voxgrad beside the user's own spdlog, and beside an Eigen that is compiled for other vectors than voxgrad's is.
#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <iostream>
#include <sstream>
#include <voxgrad/eigen.hpp>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

namespace {

// Both products instantiate the same templates of Eigen's, which pack a matrix to suit the width of a vector.
bool products_agree() {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Matrix a = Matrix::Random(70, 50);
  Matrix b = Matrix::Random(50, 60);
  const Eigen::MatrixXd eigens = a.transpose() * a * b;
  const vg::Tensor voxgrads =
      vg::matmul(vg::matmul(vg::from_eigen(a).transpose(0, 1), vg::from_eigen(a)), vg::from_eigen(b));
  return vg::to_eigen<double>(voxgrads).isApprox(eigens);
}

bool the_users_logger_hears() {
  std::ostringstream heard;
  vg::set_logger(std::make_shared<spdlog::logger>("mine", std::make_shared<spdlog::sinks::ostream_sink_mt>(heard)));
  vg::logger()->warn("{} voxels", 27);
  return heard.str().find("[mine] [warning] 27 voxels") != std::string::npos;
}

}  // namespace

int main() {
  const bool products = products_agree();
  const bool logs = the_users_logger_hears();
  std::cout << std::boolalpha << "the products agree: " << products << "\nthe logger hears: " << logs << '\n';
  return products && logs ? 0 : 1;
}
