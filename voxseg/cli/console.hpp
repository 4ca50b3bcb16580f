// What every command of voxseg does with the terminal and the standard streams.
#pragma once
#include <string>
#include <voxgrad/task_progress.hpp>

/// Call it first. Afterwards a file-size limit, a closed pipe or a closed stream makes a write fail with an error,
/// instead of killing the process or sending text into one of its files.
void make_writes_fail_cleanly();

/// Flushes standard output, and throws if any of it could not be written.
void finish_output();

/// Prints a problem on standard error.
void complain(const std::string& problem);

/// A callback that shows a progress bar for each task that takes more than a moment.
voxgrad::TaskProgress show_task_progress();
