// Looking inside a tape. The table and the graph read only what any user can: Tape::entries() and Tape::values().
#include "tape/tape_print.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>
#include <voxgrad/tape.hpp>

#include "kernels/copy.hpp"
#include "tape/recording.hpp"
#include "text_table.hpp"

namespace voxgrad {
namespace {

struct SettingText {
  std::string operator()(const Int3& value) const { return to_string(value); }
  std::string operator()(const Shape& value) const { return to_string(value); }
  std::string operator()(const std::vector<double>& value) const { return "(" + join_numbers(value, ", ") + ")"; }
  std::string operator()(const Tensor& value) const { return value.defined() ? to_string(value.shape()) : "none"; }
  std::string operator()(const auto& value) const { return fmt::format("{}", value); }
};

// "%3", or "conv.weight" if it has a name.
std::string title_of(const Tape& tape, std::int64_t id) {
  const std::string& name = tape.values()[id].name;
  return name.empty() ? fmt::format("%{}", id) : name;
}

std::string shape_of(const TapeValue& value) {
  const std::string shape = to_string(value.shape);
  return value.dtype == DType::Float32 ? shape : fmt::format("{} {}", shape, to_string(value.dtype));
}

std::vector<std::string> settings_of(const TapeEntry& entry) {
  std::vector<std::string> settings;
  for (const auto& [key, value] : entry.attributes) settings.push_back(fmt::format("{}={}", key, value));
  return settings;
}

std::string list_of(const Tape& tape, const std::vector<std::int64_t>& ids, const std::string& scope) {
  std::vector<std::string> items;
  for (const std::int64_t id : ids) {
    if (id < 0) continue;
    std::string title = title_of(tape, id);
    if (title.starts_with(scope + ".")) title.erase(0, scope.size() + 1);  // the module has a column of its own
    items.push_back(title + " " + shape_of(tape.values()[id]));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

// ---- The graph

// Lines as a quoted Graphviz label. No shape used here gives braces or angle brackets a meaning, but in any label
// a backslash starts an escape and an ampersand starts an HTML entity.
std::string label(const std::vector<std::string>& lines) {
  std::string text;
  for (const char c : fmt::format("{}", fmt::join(lines, "\n"))) {
    switch (c) {
      case '"': text += "\\\""; break;
      case '\\': text += "\\\\"; break;
      case '&': text += "&amp;"; break;
      case '\n': text += "\\n"; break;
      default: text += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return "label=\"" + text + "\"";
}

std::string numbers(const std::vector<double>& elements) {
  const std::string list = join_numbers(elements, ", ", "{:.4g}");
  return elements.size() == 1 ? list : "[" + list + "]";
}

// Parameters are orange, constants grey and results white.
std::string value_node(std::int64_t id, const TapeValue& value, const std::string& scope) {
  std::vector<std::string> lines;
  if (!value.name.empty())
    lines.push_back(value.name.substr(value.name.starts_with(scope + ".") ? scope.size() + 1 : 0));
  if (!value.shape.empty() || value.elements.empty()) lines.push_back(shape_of(value));
  if (!value.elements.empty()) lines.push_back("value " + numbers(value.elements));
  if (!value.grad_elements.empty()) lines.push_back("grad " + numbers(value.grad_elements));
  const char* colour = !value.is_leaf ? "#ffffff" : value.requires_grad ? "#fdd9a0" : "#e4e4e4";
  return fmt::format("v{} [{}, fillcolor=\"{}\"];", id, label(lines), colour);
}

std::string op_node(std::size_t index, const TapeEntry& entry) {
  std::vector<std::string> lines = settings_of(entry);
  lines.insert(lines.begin(), entry.name);
  return fmt::format("op{} [{}, style=\"filled,rounded\", fillcolor=\"#bfe0f7\"];", index, label(lines));
}

// A module's box: its own nodes, and the boxes of its children.
struct Cluster {
  std::string name = {};
  std::vector<std::string> nodes = {};
  std::vector<Cluster> children = {};

  Cluster& below(std::string_view path) {
    if (path.empty()) return *this;
    const std::size_t dot = std::min(path.find('.'), path.size());
    auto child = std::ranges::find(children, path.substr(0, dot), &Cluster::name);
    if (child == children.end()) child = children.insert(child, {.name = std::string(path.substr(0, dot))});
    return child->below(path.substr(std::min(dot + 1, path.size())));
  }

  void write(std::string& dot, const std::string& indent, int& clusters) const {
    for (const std::string& node : nodes) dot += indent + node + "\n";
    for (const Cluster& child : children) {
      dot += fmt::format("{0}subgraph cluster{1} {{\n{0}  {2};\n", indent, clusters++, label({child.name}));
      child.write(dot, indent + "  ", clusters);
      dot += indent + "}\n";
    }
  }
};

}  // namespace

Attributes with_text_of(const OpSettings& settings, Attributes attributes) {
  for (const OpSetting& setting : settings) {
    if (setting.is_shown) attributes.emplace_back(setting.name, std::visit(SettingText(), setting.value));
  }
  return attributes;
}

std::vector<double> elements_to_show(const Tensor& tensor) {
  return tensor.numel() <= TapeValue::max_elements ? kernels::values_of(tensor) : std::vector<double>();
}

const std::vector<TapeEntry>& Tape::entries() const { return recording_->entries; }
const std::vector<TapeValue>& Tape::values() const { return recording_->values; }
void Tape::watch(Watcher watcher) { recording_->watcher = std::move(watcher); }

std::ostream& operator<<(std::ostream& out, const Tape& tape) {
  TextTable table(
      {{"#", Align::Right}, {"module"}, {"op"}, {"inputs"}, {"outputs"}, {"saved bytes", Align::Right}, {"settings"}});
  std::int64_t saved = 0;
  for (std::size_t index = 0; index < tape.entries().size(); ++index) {
    const TapeEntry& entry = tape.entries()[index];
    table.add_row({std::to_string(index), entry.scope, entry.name, list_of(tape, entry.inputs, entry.scope),
                   list_of(tape, entry.outputs, entry.scope), with_commas(entry.saved_bytes),
                   fmt::format("{}", fmt::join(settings_of(entry), " "))});
    saved += entry.saved_bytes;
  }
  const std::size_t count = tape.entries().size();
  return out << table.text()
             << fmt::format("{} {}, {} bytes saved\n", count, count == 1 ? "entry" : "entries", with_commas(saved));
}

std::string Tape::to_dot() const {
  Cluster root;
  std::string edges;
  std::vector<bool> is_drawn(values().size());
  for (std::size_t index = 0; index < entries().size(); ++index) {
    const TapeEntry& entry = entries()[index];
    Cluster& cluster = root.below(entry.scope);
    cluster.nodes.push_back(op_node(index, entry));
    for (const std::int64_t id : entry.inputs) {
      if (id < 0) continue;
      edges += fmt::format("  v{} -> op{};\n", id, index);
      if (is_drawn[id]) continue;
      // No entry made it. A module's own parameter goes in its box; the network's input stays outside.
      const bool is_own = values()[id].name.starts_with(entry.scope + ".");
      (is_own ? cluster : root).nodes.push_back(value_node(id, values()[id], entry.scope));
      is_drawn[id] = true;
    }
    for (const std::int64_t id : entry.outputs) {
      edges += fmt::format("  op{} -> v{};\n", index, id);
      cluster.nodes.push_back(value_node(id, values()[id], entry.scope));
      is_drawn[id] = true;
    }
  }

  std::string dot = R"(digraph tape {
  graph [bgcolor=white, fontname=Helvetica, fontsize=12, labeljust=l, color="#8a8a8a", style=rounded, ranksep=0.3];
  node [shape=box, style=filled, fontname=Helvetica, fontsize=11, height=0.3, color="#555555"];
  edge [color="#555555", arrowsize=0.7];
)";
  int clusters = 0;
  root.write(dot, "  ", clusters);
  return dot + edges + "}\n";
}

}  // namespace voxgrad
