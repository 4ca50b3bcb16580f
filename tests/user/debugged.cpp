// The program of docs/debugging.md. It ends in an error.
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

struct Net : vg::Module {
  vg::Tensor forward(const vg::Tensor& x) override {
    const vg::Tensor y = x.transpose(0, 1);
    return x + y;
  }
};

int main() {
  vg::Sequential net{Net()};
  net(vg::tensor({1, 2, 3, 4, 5, 6}, {2, 3}));
}
