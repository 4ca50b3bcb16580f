voxgrad_library(io USES core)
target_link_libraries(voxgrad_io PRIVATE
  voxgrad::minizip Freetype::Freetype PNG::PNG ZLIB::ZLIB $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
voxgrad_optimise_loops(src/bytes/elements.cpp)

# The font goes into the library, so that figures look the same on a machine with no fonts.
add_custom_command(OUTPUT font_file.cpp
  COMMAND ${CMAKE_COMMAND} -D FONT=${VOXGRAD_FONT} -D OUTPUT=font_file.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/EmbedFont.cmake
  DEPENDS ${VOXGRAD_FONT} EmbedFont.cmake VERBATIM)
target_sources(voxgrad_io PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/font_file.cpp)

# All that the demo needs of this library.
voxgrad_split_off(voxgrad_io voxgrad_figures "src/figures/|/(png|atomic_file|file_lock|font_file)\\.cpp$")
target_link_libraries(voxgrad_figures PRIVATE Freetype::Freetype PNG::PNG)
voxgrad_precompile(voxgrad_figures library)
voxgrad_compile_by_folder(voxgrad_figures)
voxgrad_compile_by_folder(voxgrad_io)

# The font must be passed on with its licence.
find_file(VOXGRAD_FONT_LICENSE copyright PATHS /usr/share/doc/fonts-dejavu-core NO_DEFAULT_PATH)
if(VOXGRAD_INSTALL AND VOXGRAD_FONT_LICENSE)
  install(FILES ${VOXGRAD_FONT_LICENSE} TYPE DOC RENAME font-license)
endif()
