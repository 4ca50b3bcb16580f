// Keeps every Markdown file of the project true. A comment on the line before a fenced block says what it quotes:
//
//   <!-- from: ops/src/weighted/conv.cpp -->     a file, by its path from the project's root
//   <!-- prints: walkthrough_3 -->      a program that Programs.cmake runs
//
// The block's lines must stand there one after another. Spacing and empty lines do not count, and a line that is only
// `...` or `// ...` skips any number of lines. Numbers that differ between processors need one of these markers:
//
//   <!-- prints: walkthrough_9 within 0.03 -->    each number may be off by that much
//   <!-- prints: walkthrough_12 within 2x -->     or by that factor
//   <!-- prints: walkthrough_13 timed -->         or may be any number
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "support/scratch_folder.hpp"

namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

/// A file's lines, with each run of white space cut to one space, and none at the ends.
Lines read_lines(const fs::path& path) {
  Lines lines;
  std::ifstream file(path);
  for (std::string raw; std::getline(file, raw);) {
    std::string& line = lines.emplace_back();
    std::istringstream words(raw);
    for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  }
  return lines;
}

/// Each piece of `text` that follows an `open` and runs up to a `close`.
Lines between(const std::string& text, const std::string& open, char close) {
  Lines found;
  for (std::size_t at = text.find(open); at != std::string::npos; at = text.find(open, at)) {
    at += open.size();
    found.push_back(text.substr(at, text.find(close, at) - at));
  }
  return found;
}

std::string without_code_spans(const std::string& line) {
  std::string prose;
  bool in_code = false;
  for (const char c : line) {
    if (c == '`') in_code = !in_code;
    if (c != '`' && !in_code) prose += c;
  }
  return prose;
}

/// The anchor that GitHub gives a heading.
std::string anchor_of(std::string heading) {
  for (const std::string& target : between(heading, "](", ')'))
    heading.erase(heading.find("](" + target), target.size() + 2);
  std::string anchor;
  for (const unsigned char c : heading.substr(heading.find(' ') + 1)) {
    if (c == ' ') anchor += '-';
    if (std::isalnum(c) != 0 || c == '-' || c == '_' || c >= 0x80) anchor += static_cast<char>(std::tolower(c));
  }
  return anchor;
}

struct Block {
  std::size_t line;
  std::string marker;  // or whatever else stands on the line before the fence
  std::string language;
  Lines lines = {};
};

struct Page {
  std::vector<Block> blocks;
  std::multimap<std::size_t, std::string> links;  // by line
  std::set<std::string> anchors;
  std::vector<std::size_t> stray_markers;

  explicit Page(const fs::path& path) {
    const Lines lines = read_lines(path);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (is_fence(lines, i)) {
        Block block = {i + 1, i > 0 ? lines[i - 1] : "", lines[i].substr(3)};
        for (++i; i < lines.size() && !is_fence(lines, i); ++i) block.lines.push_back(lines[i]);
        blocks.push_back(block);
        continue;
      }
      const bool is_marker = lines[i].starts_with("<!-- from") || lines[i].starts_with("<!-- prints");
      if (is_marker && !is_fence(lines, i + 1)) stray_markers.push_back(i + 1);
      if (lines[i].starts_with('#')) add_heading(lines[i]);
      add_links(without_code_spans(lines[i]), i + 1);
    }
  }

 private:
  static bool is_fence(const Lines& lines, std::size_t i) { return i < lines.size() && lines[i].starts_with("```"); }

  void add_heading(const std::string& line) {
    std::string anchor = anchor_of(line);
    for (int repeat = 1; !anchors.insert(anchor).second; ++repeat)
      anchor = anchor_of(line) + "-" + std::to_string(repeat);
  }

  void add_links(const std::string& prose, std::size_t line) {
    const auto add = [&](const Lines& targets) {
      for (const std::string& target : targets) links.emplace(line, target.substr(0, target.find(' ')));
    };
    add(between(prose, "](", ')'));
    for (const char* attribute : {" href=\"", " src=\"", " srcset=\""}) add(between(prose, attribute, '"'));
    if (prose.starts_with('[') && !prose.starts_with("[^")) add(between(prose, "]: ", ' '));
    for (const std::string& id : between(prose, " id=\"", '"')) anchors.insert(id);
  }
};

/// How far a printed number may be from the quoted one, as a block's marker says.
class Tolerance {
 public:
  explicit Tolerance(const std::string& marker) : is_timed_(marker.ends_with(" timed -->")) {
    for (const std::string& amount : between(marker, " within ", ' '))
      (amount.ends_with('x') ? factor_ : distance_) = std::stod(amount);
  }

  /// Whether two lines are the same, but for their numbers being that far apart.
  bool operator()(const std::string& one, const std::string& other) const {
    if (!is_timed_ && distance_ == 0 && factor_ == 1) return one == other;
    std::istringstream a(one);
    std::istringstream b(other);
    while (a.peek() != EOF || b.peek() != EOF) {
      const bool are_numbers = std::isdigit(a.peek()) != 0 && std::isdigit(b.peek()) != 0;
      double x = 0;
      double y = 0;
      if (are_numbers ? !(a >> x && b >> y && are_close(x, y)) : a.get() != b.get()) return false;
    }
    return true;
  }

 private:
  bool are_close(double x, double y) const {
    return is_timed_ || std::max(x, y) <= factor_ * std::min(x, y) + distance_ + 1e-12;
  }

  bool is_timed_;
  double distance_ = 0;
  double factor_ = 1;
};

/// The first line of the first run of `quoted` that `source` lacks; empty if it has them all.
std::string first_stale(Lines quoted, Lines source, const Tolerance& agree) {
  std::erase(quoted, "");
  std::erase(source, "");
  auto from = source.begin();
  for (auto run = quoted.begin(); run != quoted.end();) {
    const auto end =
        std::find_if(run, quoted.end(), [](const auto& line) { return line == "..." || line == "// ..."; });
    // One more line at a time, to name the line at which the match is lost.
    for (auto last = run; last != end; ++last) {
      from = std::search(from, source.end(), run, last + 1, agree);
      if (from == source.end()) return *last;
    }
    from += end - run;
    run = end == quoted.end() ? end : end + 1;
  }
  return {};
}

bool is_alive(const fs::path& page, const std::string& link) {
  if (link.find("://") != std::string::npos || link.starts_with("mailto:")) return true;
  const std::size_t hash = link.find('#');
  const fs::path target = hash == 0 ? page : page.parent_path() / link.substr(0, link.find_first_of("?#"));
  if (link.empty() || link.starts_with('/') || !fs::exists(target)) return false;
  return hash == std::string::npos ||
         (target.extension() == ".md" && Page(target).anchors.contains(link.substr(hash + 1)));
}

/// What is wrong with one page. `printed` holds what each program printed, as NAME.txt.
Lines faults_of(const fs::path& path, const fs::path& root, const fs::path& printed) {
  Lines faults;
  const auto report = [&](std::size_t line, const std::string& fault) {
    faults.push_back(path.lexically_relative(root).string() + ":" + std::to_string(line) + ": " + fault);
  };
  const Page page(path);
  for (const auto& [line, link] : page.links) {
    if (!is_alive(path, link)) report(line, "dead link " + link);
  }
  for (const std::size_t line : page.stray_markers) report(line, "no block follows this marker");
  for (const Block& block : page.blocks) {
    const Lines file = between(block.marker, "<!-- from: ", ' ');
    const Lines program = between(block.marker, "<!-- prints: ", ' ');
    if (file.empty() && program.empty()) {
      const bool is_lesson = path.parent_path().filename() == "walkthroughs";
      if (is_lesson && block.language == "cpp") report(block.line, "this code does not say where it is from");
      continue;
    }
    const std::string& name = file.empty() ? program[0] : file[0];
    const fs::path source = file.empty() ? printed / (name + ".txt") : root / name;
    if (!fs::is_regular_file(source)) {
      report(block.line, "there is no " + (file.empty() ? "saved output of " + name : name));
      continue;
    }
    const std::string stale = first_stale(block.lines, read_lines(source), Tolerance(block.marker));
    if (!stale.empty()) report(block.line, std::string(name).append(" differs at: ").append(stale));
  }
  return faults;
}

/// All Markdown files, but for those in hidden folders, build folders and Python environments.
std::vector<fs::path> pages_below(const fs::path& root) {
  std::vector<fs::path> pages;
  for (fs::recursive_directory_iterator entry(root), end; entry != end; ++entry) {
    const fs::path& path = entry->path();
    if (path.extension() == ".md") pages.push_back(path);
    if (!entry->is_directory()) continue;
    if (path.filename().string().starts_with('.') || fs::exists(path / "CMakeCache.txt") ||
        fs::exists(path / "pyvenv.cfg")) {
      entry.disable_recursion_pending();
    }
  }
  return pages;
}

TEST(Docs, AreTrue) {
  const std::vector<fs::path> pages = pages_below(VOXGRAD_SOURCE_DIR);
  ASSERT_GT(pages.size(), 10);
  for (const fs::path& page : pages) {
    for (const std::string& fault : faults_of(page, VOXGRAD_SOURCE_DIR, VOXGRAD_PRINTED_DIR)) ADD_FAILURE() << fault;
  }
}

class DocsChecker : public testing::Test {
 protected:
  Lines faults(const std::string& markdown) const {
    folder_.write("code.cpp", "int a;\n\n    int b;  // two\nint c;\nint d;\n");
    folder_.write("program.txt", "y: 5\n");
    folder_.write("other.md", "# The `Tape`, and [more](code.cpp)\n## Twice\n## Twice\n```\n# No heading\n```\n");
    return faults_of(folder_.write("page.md", markdown), folder_.path(), folder_.path());
  }
  Lines quoting(const std::string& marker, const std::string& text) const {
    return faults("<!-- " + marker + " -->\n```\n" + text + "\n```\n");
  }

 private:
  ScratchFolder folder_;
};

TEST_F(DocsChecker, FindsStaleBlocks) {
  EXPECT_EQ(quoting("from: code.cpp", "int a;\nint b; // two\n// ...\nint d;"), Lines{});
  EXPECT_EQ(quoting("prints: program", "y: 5"), Lines{});
  EXPECT_EQ(quoting("from: code.cpp", "int a;\nint c;"), Lines{"page.md:2: code.cpp differs at: int c;"});
  EXPECT_EQ(quoting("from: code.cpp", "int d;\n...\nint a;"), Lines{"page.md:2: code.cpp differs at: int a;"});
  EXPECT_EQ(quoting("prints: program", "y: 6"), Lines{"page.md:2: program differs at: y: 6"});
  EXPECT_EQ(quoting("from: gone.cpp", "int a;"), Lines{"page.md:2: there is no gone.cpp"});
  EXPECT_EQ(quoting("prints: gone", "y: 5"), Lines{"page.md:2: there is no saved output of gone"});
  EXPECT_EQ(faults("<!-- from: code.cpp -->\n\n```\nint z;\n```\n"), Lines{"page.md:1: no block follows this marker"});
}

TEST_F(DocsChecker, LetsNumbersDifferAsFarAsTheMarkerSays) {
  const auto holds = [&](const std::string& tolerance, const std::string& text) {
    return quoting("prints: program " + tolerance, text).empty();
  };
  EXPECT_TRUE(holds("within 0.3", "y: 5.3"));
  EXPECT_TRUE(holds("within 0.3", "y: 4.70"));
  EXPECT_TRUE(holds("within 2x", "y: 10"));
  EXPECT_TRUE(holds("within 2x", "y: 2.5"));
  EXPECT_TRUE(holds("timed", "y: 700"));
  for (const char* wrong : {"y: 5.31", "y: 4.6", "y: -5", "z: 5", "y: 5 ms", "y:"})
    EXPECT_FALSE(holds("within 0.3", wrong)) << wrong;
  for (const char* wrong : {"y: 11", "y: 2", "y: 0"}) EXPECT_FALSE(holds("within 2x", wrong)) << wrong;
  EXPECT_FALSE(holds("timed", "y: nan"));
}

TEST_F(DocsChecker, FindsDeadLinks) {
  EXPECT_EQ(faults("# Top\n[a](code.cpp) [b](#top) [c](other.md#the-tape-and-more) [d](other.md#twice-1 \"title\")\n"
                   "[e](https://example.org/x) [q](code.cpp?a=b) `f[0](gone)`\n```\ng[0](gone)\n```\n"),
            Lines{});
  for (const char* dead : {"[a](gone.md)", "![a](gone.png)", "[a](#gone)", "[a](other.md#no-heading)",
                           "[a](code.cpp#L1)", "<img src=\"gone.png\">", "[a]: gone.md", "[a](gone.html?a=b)"}) {
    EXPECT_EQ(faults(dead).size(), 1) << dead;
  }
}

}  // namespace
