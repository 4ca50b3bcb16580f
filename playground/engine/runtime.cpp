// What the framework needs around it in a browser, besides the C and C++ libraries.
#include <emscripten/val.h>
#include <hwy/aligned_allocator.h>

#include <cstdlib>
#include <exception>
#include <string>

// Of the parts of Highway that are not in its headers, the kernels use only these two, and never with an allocator.
void* hwy::AllocateAlignedBytes(std::size_t bytes, AllocPtr /*allocator*/, void* /*its_state*/) {
  return std::aligned_alloc(HWY_ALIGNMENT, RoundUpTo(bytes, HWY_ALIGNMENT));
}
void hwy::FreeAlignedBytes(const void* memory, FreePtr /*allocator*/, void* /*its_state*/) {
  std::free(const_cast<void*>(memory));
}

// The linker sends each C++ `throw` here, and it becomes a JavaScript error with the same message. No destructor runs,
// so the page shows the message and does not use the engine again.
extern "C" [[noreturn]] void __wrap___cxa_throw(void* thrown, void* /*type*/, void* /*destructor*/) {
  emscripten::val::global("Error").new_(std::string(static_cast<std::exception*>(thrown)->what())).throw_();
}

// The memory pool's hints about pages mean nothing here, and Emscripten's own version would complain on the console.
extern "C" int madvise(void* /*memory*/, std::size_t /*bytes*/, int /*advice*/) { return 0; }
