// Solutions to the questions and the exercise of docs/walkthroughs/14_real_scans.md.
#include "../checks/14_real_scans.hpp"

// Elements are covered by different numbers of windows, so keep a count beside each sum.
Numbers slide(const Numbers& x, const Predictor& predictor, int size, int step) {
  const int last_start = static_cast<int>(x.size()) - size;
  std::vector<int> starts;
  for (int start = 0; start < last_start; start += step) starts.push_back(start);
  starts.push_back(last_start);

  Numbers sums(x.size());
  Numbers counts(x.size());
  for (const int start : starts) {
    const Numbers answer = predictor(Numbers(x.begin() + start, x.begin() + start + size));
    for (int i = 0; i < size; ++i) {
      sums[start + i] += answer[i];
      counts[start + i] += 1;
    }
  }
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] /= counts[i];
  return sums;
}

// The tempting mistake is to stop at the last window that fits. The end of the scan then gets no prediction.
Numbers without_the_last_window(const Numbers& x, const Predictor& predictor, int size, int step) {
  const std::size_t left_over = (x.size() - size) % step;
  Numbers answer = slide(Numbers(x.begin(), x.end() - static_cast<int>(left_over)), predictor, size, step);
  answer.resize(x.size());
  return answer;
}

int main() {
  // The scan covers 200 by 100 by 150 millimetres, and each new voxel covers 2 of them.
  question_1({100, 50, 75});
  // A voxel holds 5 * 0.5 * 0.5 = 1.25 cubic millimetres, and a millilitre is a thousand of those.
  question_2({10});
  exercise(check_slide, slide);
  mistake(check_slide, without_the_last_window);
  return failures;
}
