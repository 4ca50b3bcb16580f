# Writes the bytes of the file FONT into the C++ source OUTPUT.
file(READ ${FONT} digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
file(WRITE ${OUTPUT} "namespace voxgrad {\nextern const unsigned char font_file[] = \"${escaped}\";\n}\n")
