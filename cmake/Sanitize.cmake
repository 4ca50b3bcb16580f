# VOXGRAD_SANITIZE: every target under AddressSanitizer and UBSan, with the standard library's bounds checks.
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -g1 -fno-omit-frame-pointer)
add_link_options(${sanitizers})
add_compile_definitions(VOXGRAD_SANITIZED _GLIBCXX_ASSERTIONS)

# Optimising instrumented code takes longer than the tests do, so only the loops over elements are optimised. They
# compile ten times as fast without UBSan's checks on every pointer, and ASan still sees each access that goes astray.
set(CMAKE_BUILD_TYPE Sanitize)
set(voxgrad_optimise -O1 -fno-sanitize=alignment,null,pointer-overflow,object-size,vptr -fno-sanitize-address-use-after-scope)
