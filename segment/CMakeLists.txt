voxgrad_library(segment USES io)
