// Lesson 13's convolution, written by hand in several ways. Unlike the lessons, loops.cpp is compiled with -O2.
#pragma once

constexpr int channels = 32;
constexpr int size = 20;
constexpr int padded = size + 2;  // the input comes with its border of zeros

// Channels first: x[i][d][h][w], kernel[o][i][kd][kh][kw] and y[o][d][h][w].
using Input = float[channels][padded][padded][padded];
using Kernel = float[channels][channels][3][3][3];
using Output = float[channels][size][size][size];

// Channels last: x[d][h][w][i], kernel[kd][kh][kw][i][o] and y[d][h][w][o].
using InputLast = float[padded][padded][padded][channels];
using KernelLast = float[3][3][3][channels][channels];
using OutputLast = float[size][size][size][channels];

/// A row for each voxel of one slice of the output, which holds that voxel's window.
using Windows = float[size][size][3][3][3][channels];

void plain_loops(const Input& x, const Kernel& kernel, Output& y);
void with_vectors(const InputLast& x, const KernelLast& kernel, OutputLast& y);
void with_registers(const InputLast& x, const KernelLast& kernel, OutputLast& y);
void copy_windows(const InputLast& x, int d, Windows& windows);
