// Building files byte by byte, so that the readers are tested without the writers.
#pragma once
#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <string>

template <class T>
std::string bytes(std::initializer_list<T> values, bool big_endian = false) {
  std::string all;
  for (const T value : values) {
    std::string one(sizeof value, '\0');
    std::memcpy(one.data(), &value, sizeof value);
    if (big_endian) std::reverse(one.begin(), one.end());
    all += one;
  }
  return all;
}
