// How the lessons mark their questions and exercises.
#pragma once
#include <functional>
#include <stdexcept>

#include "../common/lesson.hpp"

/// How many answers were not right, and how many mistakes were not caught. A solution returns this from `main`.
inline int failures = 0;

/// Whether two lists agree to about three digits.
inline bool agree(const Numbers& yours, const Numbers& truth) {
  const auto close = [](double a, double b) { return std::abs(a - b) <= 1e-3 * std::abs(b) + 1e-5; };
  return std::equal(yours.begin(), yours.end(), truth.begin(), truth.end(), close);
}

/// Says whether the answer to a question is right, without giving the right one away.
inline void mark(int question, const Numbers& yours, const Numbers& truth) {
  const bool is_right = agree(yours, truth);
  failures += is_right ? 0 : 1;
  const char* verdict = is_right ? "right" : yours.empty() ? "not answered yet" : "not right yet";
  std::cout << "question " << question << ": " << verdict << '\n';
}

struct NotWritten {};

/// Stands in for the body of an exercise. It takes the function's arguments so that the compiler sees them used.
[[noreturn]] void todo(auto&&...) { throw NotWritten(); }

/// Ends the check of an exercise with a hint, unless `holds`.
inline void require(bool holds, const std::string& hint) {
  if (!holds) throw std::runtime_error(hint);
}

/// Runs `check` on the function `answer`, and prints the verdict.
void exercise(const auto& check, const auto& answer) {
  try {
    check(answer);
    std::cout << "exercise: right\n";
    return;
  } catch (const NotWritten&) {
    std::cout << "exercise: not answered yet\n";
  } catch (const std::exception& error) {
    std::cout << "exercise: not right yet. " << error.what() << '\n';
  }
  ++failures;
}

/// Shows that `check` refuses a tempting wrong answer.
void mistake(const auto& check, const auto& wrong_answer) {
  try {
    check(wrong_answer);
    std::cout << "the tempting mistake was not caught\n";
    ++failures;
  } catch (const std::exception& error) {
    std::cout << "the tempting mistake is caught: " << error.what() << '\n';
  }
}
