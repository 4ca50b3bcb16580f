# Writes the bytes of the file FONT into the C++ source OUTPUT.
file(READ ${FONT} digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
file(WRITE ${OUTPUT} "namespace voxgrad {
extern const unsigned char font_file[] = \"${escaped}\";
extern const long font_file_size = sizeof font_file - 1;
}
")
