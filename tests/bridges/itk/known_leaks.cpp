// LeakSanitizer calls this by name. NrrdIO loses 88 bytes when it refuses a header in its final check.
extern "C" const char* __lsan_default_suppressions() { return "leak:itk_airArrayNew\n"; }
