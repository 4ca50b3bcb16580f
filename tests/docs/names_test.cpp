// Looks up the names that the prose of the docs puts between backquotes. One that follows `vg::` must stand in the code
// of a public header. In the lessons, every other name must stand in the code of the library or of the lessons.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <regex>
#include <set>

namespace {

namespace fs = std::filesystem;
using Words = std::set<std::string>;

/// The identifiers in a piece of code, up to its comment. `a::b` counts as two.
Words words_in(const std::string& code) {
  Words words;
  std::string word;
  for (const unsigned char c : code.substr(0, code.find("//")) + " ") {
    if (std::isalnum(c) != 0 || c == '_') {
      word += static_cast<char>(c);
    } else if (!word.empty()) {
      if (std::isdigit(word[0]) == 0) words.insert(word);
      word.clear();
    }
  }
  return words;
}

struct Vocabulary {
  Words declared;  // in the public headers
  Words used;      // there, in the other sources, or in the lessons' programs
};

Vocabulary vocabulary_of(const fs::path& root) {
  Vocabulary known;
  for (const char* folder : {"core", "ops", "layers", "optim", "io", "data", "voxseg", "bridges/itk", "bridges/mpi",
                             "bridges/onnx", "examples/walkthroughs"}) {
    for (const auto& entry : fs::recursive_directory_iterator(root / folder)) {
      const fs::path& path = entry.path();
      if (path.extension() != ".hpp" && path.extension() != ".cpp") continue;
      const bool is_public = path.lexically_relative(root).string().find("/include/") != std::string::npos;
      std::ifstream file(path);
      for (std::string line; std::getline(file, line);) {
        if (line.starts_with("#include")) continue;
        for (const std::string& word : words_in(line)) {
          known.used.insert(word);
          if (is_public) known.declared.insert(word);
        }
      }
    }
  }
  return known;
}

/// The names on a page that the code does not have. Fenced blocks are left to the other tests.
Words unknown_names(std::istream& page, const Vocabulary& known, bool is_lesson) {
  std::string prose;
  bool is_fenced = false;
  for (std::string line; std::getline(page, line);) {
    const bool is_fence = line.find("```") != std::string::npos;
    if (is_fence) is_fenced = !is_fenced;
    if (!is_fence && !is_fenced) prose += line + ' ';
  }

  static const std::regex span("`([^`]+)`");
  static const std::regex qualified(R"(\bvg((::\w+)+))");
  static const std::regex command_or_file(R"((make|git) .*|[\w.]*/[\w./]*|\S*\.(gz|tar|png))");
  Words unknown;
  const std::sregex_iterator end;
  for (std::sregex_iterator found(prose.begin(), prose.end(), span); found != end; ++found) {
    const std::string code = found->str(1);
    for (std::sregex_iterator name(code.begin(), code.end(), qualified); name != end; ++name) {
      for (const std::string& word : words_in(name->str(1))) {
        if (!known.declared.contains(word)) unknown.insert(word);
      }
    }
    if (!is_lesson || std::regex_match(code, command_or_file)) continue;
    for (const std::string& word : words_in(code)) {
      const bool is_symbol = word.size() <= 2;  // such as the `de` of a formula
      if (!is_symbol && !known.used.contains(word)) unknown.insert(word);
    }
  }
  return unknown;
}

TEST(Docs, NameOnlyWhatExists) {
  const fs::path root = VOXGRAD_SOURCE_DIR;
  const Vocabulary known = vocabulary_of(root);
  int lessons = 0;
  for (const auto& entry : fs::recursive_directory_iterator(root / "docs")) {
    const fs::path& path = entry.path();
    if (path.extension() != ".md") continue;
    const bool is_lesson = path.parent_path().filename() == "walkthroughs";
    lessons += is_lesson ? 1 : 0;
    std::ifstream page(path);
    EXPECT_EQ(unknown_names(page, known, is_lesson), Words{}) << path;
  }
  EXPECT_GE(lessons, 14);
}

TEST(NameChecker, FindsNamesThatTheCodeLacks) {
  const Vocabulary known = {.declared = {"clip_grad_norm", "Tape"}, .used = {"clip_grad_norm", "Tape", "show"}};
  const auto unknown = [&](const std::string& text, bool is_lesson) {
    std::istringstream page(text);
    return unknown_names(page, known, is_lesson);
  };
  EXPECT_EQ(unknown("`vg::clip_grad_norm(x, 1e6)`, `show(dx)`, `make all`, `a/folder/`\n```\n`gone`\n```", true),
            Words{});
  EXPECT_EQ(unknown("`vg::clip_grad_norm_` and `vg::Tape::rewind`", false), (Words{"clip_grad_norm_", "rewind"}));
  EXPECT_EQ(unknown("`vg::show`", true), Words{"show"});
  EXPECT_EQ(unknown("`show(x,\ny)` and `clip_grad_norm_`", true), Words{"clip_grad_norm_"});
  EXPECT_EQ(unknown("`clip_grad_norm_`", false), Words{});
  EXPECT_EQ(words_in("int real;  // imagined"), (Words{"int", "real"}));
}

}  // namespace
