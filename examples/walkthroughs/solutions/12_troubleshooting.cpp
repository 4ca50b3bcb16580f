// The solution to the exercise of docs/walkthroughs/12_troubleshooting.md.
#include "../checks/12_troubleshooting.hpp"

// Take whole patients until there are enough scans. The last one taken may bring so many that an earlier one is no
// longer needed, so go through them once more and give back each that can be spared. (In a real study, shuffle the
// patients first: the order of a list often follows the date or the hospital.)
std::vector<bool> choose_validation(const Patients& patients, int wanted) {
  std::set<std::string> chosen;
  std::ptrdiff_t held_out = 0;
  for (const std::string& patient : patients) {
    if (held_out < wanted && chosen.insert(patient).second) held_out += std::ranges::count(patients, patient);
  }
  for (const std::string& patient : patients) {
    const std::ptrdiff_t scans = std::ranges::count(patients, patient);
    if (held_out - scans >= wanted && chosen.erase(patient) == 1) held_out -= scans;
  }
  std::vector<bool> is_held_out;
  for (const std::string& patient : patients) is_held_out.push_back(chosen.contains(patient));
  return is_held_out;
}

// The tempting mistake is to hold out the last few scans, whoever they belong to.
std::vector<bool> choose_the_last(const Patients& patients, int wanted) {
  std::vector<bool> is_held_out(patients.size() - wanted, false);
  is_held_out.resize(patients.size(), true);
  return is_held_out;
}

int main() {
  exercise(check_split, choose_validation);
  mistake(check_split, choose_the_last);
  return failures;
}
