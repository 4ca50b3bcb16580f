// The targets for the formats of the ITK bridge. Any bytes must be read, or be refused with a vg::Error.
#pragma once
#include <filesystem>
#include <string>

void try_nrrd(const std::string& bytes);
void try_metaimage(const std::string& bytes);
void try_tiff(const std::string& bytes);
void try_dicom(const std::string& bytes);

void seed_nrrd(const std::filesystem::path& corpus);
void seed_metaimage(const std::filesystem::path& corpus);
void seed_tiff(const std::filesystem::path& corpus);
void seed_dicom(const std::filesystem::path& corpus);
