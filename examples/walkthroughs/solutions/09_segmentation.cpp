// Solutions to the questions and the exercise of docs/walkthroughs/09_segmentation.md.
#include "../checks/09_segmentation.hpp"

// A class that is in neither list would score 0 / 0, so it is left out of the mean. A class that is in only one of
// them scores 0.
double mean_dice(const Labels& prediction, const Labels& truth, int classes) {
  Numbers in_both(classes);
  Numbers in_either(classes);  // the voxels marked plus the voxels in the truth
  for (std::size_t voxel = 0; voxel < truth.size(); ++voxel) {
    in_either[prediction[voxel]] += 1;
    in_either[truth[voxel]] += 1;
    if (prediction[voxel] == truth[voxel]) in_both[truth[voxel]] += 1;
  }
  double total = 0;
  int scored = 0;
  for (int c = 1; c < classes; ++c) {
    if (in_either[c] == 0) continue;
    total += 2 * in_both[c] / in_either[c];
    ++scored;
  }
  return total / scored;
}

// The tempting mistake is to score only the classes that are in the truth. A network could then report a tumour in
// every healthy patient, at no cost.
double forgiving_mean_dice(Labels prediction, const Labels& truth, int classes) {
  for (int& label : prediction) {
    if (std::ranges::count(truth, label) == 0) label = 0;
  }
  return mean_dice(prediction, truth, classes);
}

int main() {
  // The sheets have 200 voxels each and share 100, so Dice is 2 * 100 / 400. The other 200 are wrong, out of 10,000.
  question_1({0.98, 0.5});
  // Equal logits give each class a third, whatever the label. A first loss far above this points to a fault.
  question_2({-std::log(1.0 / 3)});
  exercise(check_mean_dice, mean_dice);
  mistake(check_mean_dice, forgiving_mean_dice);
  return failures;
}
