// Marks the exercise of docs/walkthroughs/12_troubleshooting.md.
#pragma once
#include <set>

#include "marking.hpp"

using Patients = std::vector<std::string>;

inline void check_split(const std::function<std::vector<bool>(const Patients&, int)>& choose_validation) {
  const auto try_on = [&](const Patients& patients, int wanted) {
    const std::vector<bool> is_held_out = choose_validation(patients, wanted);
    require(is_held_out.size() == patients.size(), "Return one true or false for each scan.");
    std::set<std::string> in_training;
    std::multiset<std::string> in_validation;
    for (std::size_t scan = 0; scan < patients.size(); ++scan) {
      if (is_held_out[scan]) in_validation.insert(patients[scan]);
      if (!is_held_out[scan]) in_training.insert(patients[scan]);
    }
    const std::ptrdiff_t spare = std::ssize(in_validation) - wanted;
    require(spare >= 0, "Too few scans are held out.");
    for (const std::string& patient : in_validation) {
      require(!in_training.contains(patient), "Patient " + patient + " is on both sides. Scans come in any order.");
      require(static_cast<std::ptrdiff_t>(in_validation.count(patient)) > spare,
              "There would be enough without patient " + patient + ". Does the order in which you take them matter?");
    }
  };
  try_on({"A", "B", "C", "D"}, 2);
  try_on({"A", "B", "C", "A", "B", "C", "D", "A"}, 3);
  try_on({"A", "B", "B", "B", "B", "B", "C"}, 4);
}
