#pragma once
#include <string>
#include <voxgrad/segmenter_training.hpp>

/// `voxseg train`: the library's call, with a progress display, signals and MPI's ranks. Returns the exit status.
int train(const std::string& dataset, const std::string& run, voxgrad::SegmenterTrainingOptions options,
          bool plan_only);
