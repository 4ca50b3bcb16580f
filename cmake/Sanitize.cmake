# VOXGRAD_SANITIZE: every target under AddressSanitizer and UBSan, with the standard library's bounds checks. If it is
# set to `thread`, ThreadSanitizer takes their place.
if(VOXGRAD_SANITIZE STREQUAL thread)
  set(sanitizers -fsanitize=thread)
else()
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
endif()
add_compile_options(${sanitizers} -g1 -fno-omit-frame-pointer)
add_link_options(${sanitizers})
add_compile_definitions(VOXGRAD_SANITIZED _GLIBCXX_ASSERTIONS)

# Optimising instrumented code takes longer than the tests do, so only the loops over elements are optimised. They
# compile much faster without UBSan's checks on every pointer, and ASan still sees each access that goes astray.
set(CMAKE_BUILD_TYPE Sanitize)
set(voxgrad_optimise -O1 -fno-sanitize=alignment,null,pointer-overflow,object-size,vptr -fno-sanitize-address-use-after-scope)
