// All of voxgrad, except the opt-in headers: <voxgrad/kernels.hpp>, <voxgrad/eigen.hpp> and those of the bridges.
#pragma once

// core
#include <voxgrad/anomaly.hpp>
#include <voxgrad/autocast.hpp>
#include <voxgrad/connection_table.hpp>
#include <voxgrad/conv_geometry.hpp>
#include <voxgrad/conv_options.hpp>
#include <voxgrad/logging.hpp>
#include <voxgrad/memory.hpp>
#include <voxgrad/name_scope.hpp>
#include <voxgrad/parallel.hpp>
#include <voxgrad/profiler.hpp>
#include <voxgrad/random.hpp>
#include <voxgrad/tape.hpp>
#include <voxgrad/tensor.hpp>
#include <voxgrad/winograd.hpp>

// ops
#include <voxgrad/activation.hpp>
#include <voxgrad/arguments.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/attention.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/dice.hpp>
#include <voxgrad/dropout.hpp>
#include <voxgrad/gradcheck.hpp>
#include <voxgrad/grid_sample.hpp>
#include <voxgrad/indexing.hpp>
#include <voxgrad/interpolate.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/make_phantoms.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/matmul.hpp>
#include <voxgrad/normalization.hpp>
#include <voxgrad/planar.hpp>
#include <voxgrad/pooling.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/scores.hpp>

// layers
#include <voxgrad/activation_checkpoint.hpp>
#include <voxgrad/attention_layers.hpp>
#include <voxgrad/averaged_model.hpp>
#include <voxgrad/containers.hpp>
#include <voxgrad/conv_layers.hpp>
#include <voxgrad/embedding.hpp>
#include <voxgrad/init.hpp>
#include <voxgrad/linear_layers.hpp>
#include <voxgrad/module.hpp>
#include <voxgrad/norm_layers.hpp>
#include <voxgrad/op_layers.hpp>
#include <voxgrad/summary.hpp>
#include <voxgrad/unet.hpp>

// optim
#include <voxgrad/grad_scaler.hpp>
#include <voxgrad/optimizer.hpp>
#include <voxgrad/schedules.hpp>

// Those four are the framework. A build of it alone has nothing further.

// io
#if __has_include(<voxgrad/figure.hpp>)
#include <voxgrad/checkpoint.hpp>
#include <voxgrad/figure.hpp>
#include <voxgrad/nifti.hpp>
#include <voxgrad/npy.hpp>
#include <voxgrad/png.hpp>
#include <voxgrad/safetensors.hpp>
#include <voxgrad/training_state.hpp>
#include <voxgrad/volume.hpp>
#endif

// data
#if __has_include(<voxgrad/dataset.hpp>)
#include <voxgrad/connected_components.hpp>
#include <voxgrad/crop_transforms.hpp>
#include <voxgrad/csv_dataset.hpp>
#include <voxgrad/data_loader.hpp>
#include <voxgrad/dataset.hpp>
#include <voxgrad/intensity_transforms.hpp>
#include <voxgrad/progress_bar.hpp>
#include <voxgrad/sample.hpp>
#include <voxgrad/scalar_log.hpp>
#include <voxgrad/sliding_window.hpp>
#include <voxgrad/spatial_transforms.hpp>
#include <voxgrad/task_progress.hpp>
#include <voxgrad/transform.hpp>
#include <voxgrad/volume_io.hpp>
#endif

// voxseg
#if __has_include(<voxgrad/segmenter.hpp>)
#include <voxgrad/evaluation.hpp>
#include <voxgrad/metrics.hpp>
#include <voxgrad/phantoms.hpp>
#include <voxgrad/segmenter.hpp>
#include <voxgrad/segmenter_training.hpp>
#include <voxgrad/trained_network.hpp>
#endif
