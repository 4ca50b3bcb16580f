// A CSV file as spreadsheets save it gives the dataset of a clean one, or a message that names the cause.
#include <voxgrad/voxgrad.hpp>

#include "data/scratch_dataset.hpp"

using vg::TargetKind;
using Names = std::vector<std::string>;

namespace {

class Csv : public DatasetTest {
 protected:
  Csv() { add_phantoms(2); }

  vg::CsvDataset read(const std::string& text, const vg::CsvOptions& options = {.labels = {"y"}}) {
    return vg::CsvDataset(folder.write("data/list.csv", text), options);
  }
  /// Two rows, with these cells in the column y.
  static std::string rows(const std::string& first, const std::string& second) {
    return "image,y\nimagesTr/c0.nii," + first + "\nimagesTr/c1.nii," + second + "\n";
  }

  const vg::CsvOptions as_number = {.labels = {"y"}, .kind = TargetKind::Number};
};

TEST_F(Csv, EverySpellingGivesTheSameDataset) {
  for (const char* text : {
           "image,y\nimagesTr/c0.nii,1.5\nimagesTr/c1.nii,-20\n",
           "\xEF\xBB\xBFimage,y\r\nimagesTr\\c0.nii,1.5\r\n\r\nimagesTr\\c1.nii,-2e1\r\n,\r\n",
           "sep=;\nImage;Y;\nimagesTr/c0.nii;1,500;\nimagesTr/c1.nii;-20;",
           "A title\r\ry\timage\r1,5\timagesTr/c0.nii\r-20\timagesTr/c1.nii",
           "\"image\";\"note\";\"y\"\n\"imagesTr/c0.nii\";\"a; \"\"b\"\"\nc\";\"1.5\"\nimagesTr/c1.nii;;-20\n",
           " image , y\nimagesTr/c0.nii\xC2\xA0, \"1,5\"\nimagesTr/c1.nii , -20",
       }) {
    const vg::CsvDataset scans = read(text, as_number);
    EXPECT_TRUE(is_identical(scans.labels(), vg::tensor({1.5, -20}))) << text;
    EXPECT_TRUE(is_identical(scans[1].image, phantom(1).images));
    EXPECT_TRUE(is_identical(scans[1].labels, vg::full({}, -20)));
    EXPECT_EQ(scans[1].name, "c1");
  }
}

TEST_F(Csv, ClassesAreNamesOrNumbers) {
  const vg::CsvDataset named = read(rows("Tumour", "healthy"));
  EXPECT_EQ(named.class_names(), (Names{"healthy", "Tumour"}));
  EXPECT_EQ(named.column("y"), (Names{"Tumour", "healthy"}));
  EXPECT_TRUE(is_identical(named[0].labels, vg::full({}, 1, vg::DType::Int32)));
  EXPECT_EQ(read(rows("2.0", "0")).labels().to_vector<int>(), (std::vector{2, 0}));
  EXPECT_EQ(read(rows("2", "0")).class_names().size(), 3);
  EXPECT_EQ(read(rows("1", "-1"), {.labels = {"y"}, .class_names = {"-1", "1"}}).labels().to_vector<int>(),
            (std::vector{1, 0}));
  EXPECT_EQ(read(rows("1", "c"), {.labels = {"y"}, .class_names = {"a", "b", "c"}}).labels().to_vector<int>(),
            (std::vector{1, 2}));
}

TEST_F(Csv, APointBetweenDigitsTellsClassesApart) {
  EXPECT_EQ(read(rows("stage 11", "stage 1.1")).class_names(), (Names{"stage 1.1", "stage 11"}));
}

TEST_F(Csv, TargetsMayBeVectorsMasksOrVolumes) {
  const std::string text = "a,b,mask,age,weight\nimagesTr/c0.nii,imagesTr/c1.nii,labelsTr/c0.nii,60,71.5\n";
  const vg::Sample masked = read(text, {.images = {"a", "b"}, .labels = {"mask"}, .kind = TargetKind::Mask})[0];
  EXPECT_TRUE(is_identical(masked.image, vg::cat({phantom(0).images, phantom(1).images})));
  EXPECT_TRUE(is_identical(masked.labels, phantom(0).labels.squeeze(0)));
  EXPECT_TRUE(is_identical(read(text, {.images = {"a"}, .labels = {"b"}, .kind = TargetKind::Volume})[0].labels,
                           phantom(1).images));
  EXPECT_TRUE(
      is_identical(read(text, {.images = {"a"}, .labels = {"age", "weight"}, .kind = TargetKind::Number})[0].labels,
                   vg::tensor({60, 71.5})));
}

TEST_F(Csv, TheDiskCacheFollowsAnEditedCell) {
  for (const int age : {30, 40}) {
    const vg::CsvDataset scans = read(rows("1", std::to_string(age)), as_number);
    EXPECT_EQ(vg::PersistentDataset(scans, {}, folder / "cache")[1].labels.item(), age);
  }
}

TEST_F(Csv, ErrorsNameTheirCause) {
  const std::vector<std::pair<std::string, Names>> cases = {
      {rows("a", ""), {"line 3", "\"y\"", "empty"}},
      {rows("a", "NA"), {"line 3", "missing value"}},
      {rows("a", "A."), {"line 3", "also spelt"}},
      {rows("l\u00E9sion", "le\u0301sion"), {"line 3", "accents"}},
      {rows("1", "b"), {"line 3", "class_names"}},
      {rows("0.5", "1"), {"line 2", "TargetKind::Number"}},
      {rows("1,5", "1"), {"line 2", "3 cells"}},
      {rows("1", "\"2"), {"line 3", "quotation mark"}},
      {rows("M\xFCller", "a"), {"list.csv", "UTF-8"}},
      {"image,y\r\n\r\nlost.nii,1\r\n", {"line 3", "lost.nii"}},
      {"path,y\na,1\n", {"\"image\"", "path,y"}},
      {"image,z\nimagesTr/c0.nii,1\n", {"\"y\"", "image, z"}},
      {"image,y,y\nimagesTr/c0.nii,1,2\n", {"\"y\"", "has 2"}},
      {"image,y\n", {"no row"}},
      {"", {"expected a header"}}};
  for (const auto& entry : cases) EXPECT_TRUE(throws([&] { read(entry.first); }, entry.second)) << entry.first;
  for (const char* cell : {R"(a"b)", R"("a"b)", R"("a" "b")", R"("a"")"}) {
    EXPECT_TRUE(throws([&] { read(rows("\"two\r\nlines\"", cell)); }, {"line 4", "quotation mark"})) << cell;
  }
  EXPECT_TRUE(throws([&] { read(rows("1", "\"1,234\""), as_number); }, {"line 3", "thousands"}));
  EXPECT_TRUE(throws([&] { read(rows("1", "70 kg"), as_number); }, {"line 3", "70 kg"}));
}

}  // namespace
