// The stand-in has only one target, so no file is compiled a second time.
