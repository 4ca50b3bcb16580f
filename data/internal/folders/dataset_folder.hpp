// Finding the cases of a dataset by their file names, in any of three layouts:
//
//   Decathlon   imagesTr/a.nii.gz                        labelsTr/a.nii.gz   dataset.json
//   nnU-Net     imagesTr/a_0000.nii.gz, a_0001.nii.gz    labelsTr/a.nii.gz   dataset.json
//   bare        either of them, with no dataset.json
#pragma once
#include <string>
#include <vector>

#include "folders/dataset_json.hpp"
#include "folders/segment_labels.hpp"

namespace voxgrad::data {

struct DatasetFolder {
  Path folder = {};
  DatasetJson json = {};                   ///< empty if the folder has no dataset.json
  std::vector<CaseFiles> cases = {};       ///< sorted by file name
  std::vector<CaseFiles> unlisted = {};    ///< whole cases that dataset.json's list leaves out
  std::vector<std::string> problems = {};  ///< why files made no case; each starts with a file's name
  std::vector<std::string> warnings = {};  ///< what was left out or not understood
  SegmentLabels segments = {};             ///< `find_cases` leaves it empty, since it takes the masks' headers
};

/// Opens no scan and logs nothing. It throws only if the folder is no dataset at all. Other problems are collected, so
/// that the user can be shown all of them at once.
DatasetFolder find_cases(const Path& folder);

/// The label of each segment that the masks of these cases name.
SegmentLabels label_segments(const std::vector<CaseFiles>& cases, const VolumeIO& io, const Labelling& known);

/// Throws one error that lists all the problems, if there are any.
void throw_problems(const Path& folder, std::vector<std::string> problems);

/// `path` and the three folders above it, both as it is spelt and with its links followed. If `path` is a part of a
/// dataset, the dataset's folder is one of them.
std::vector<Path> enclosing_folders(const Path& path);

/// The cases of every dataset among those folders that has a dataset.json.
std::vector<CaseFiles> cases_around(const Path& path);

/// What the dataset.json of the dataset that holds a mask, or a folder of masks, says of their labels.
Labelling labelling_around(const Path& masks);

}  // namespace voxgrad::data
