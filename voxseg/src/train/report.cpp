#include "train/report.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #8886; }
.lead { font-size: 1.25rem; }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 1rem; }
.wide, pre { overflow-x: auto; }
figure { margin: 0; }
img { max-width: 100%; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.15rem 0.8rem; text-align: right; border-bottom: 1px solid #8883; min-width: 4.5rem; }
th:first-child, td:first-child { text-align: left; }
.score { background: linear-gradient(to right, #0072b240 var(--dice), transparent 0); }
footer { margin-top: 2.5rem; opacity: 0.75; }
)";

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 3) {
    const std::string_view group = bytes.substr(i, 3);
    std::uint32_t bits = 0;
    for (std::size_t k = 0; k < group.size(); ++k) bits |= static_cast<unsigned char>(group[k]) << (16 - 8 * k);
    for (std::size_t k = 0; k < 4; ++k) text += k <= group.size() ? digits[bits >> (18 - 6 * k) & 63] : '=';
  }
  return text;
}

std::string figure(const Figure& picture, const std::string& caption) {
  return fmt::format(R"(<figure><figcaption>{0}</figcaption><img alt="{0}" src="data:image/png;base64,{1}"></figure>)",
                     html_text(caption), base64(picture.png()));
}

std::string score_cell(double dice) {
  if (std::isnan(dice)) return "<td>absent</td>";
  return fmt::format(R"(<td class="score" style="--dice: {:.0f}%">{:.3f}</td>)", 100 * dice, dice);
}

std::string describe_training(const RunOutcome& run) {
  const LogRow last = run.log.empty() ? LogRow() : run.log.back();
  return fmt::format("{} cases for {} steps, in {:.1f} minutes", run.setup.split.training.size(), last.step,
                     last.seconds / 60);
}

std::string summary(const Plan& plan, std::span<const RunOutcome> runs, const Validation& validation) {
  const std::size_t scored = validation.cases.size();
  std::string html =
      scored > 0 ? fmt::format("<p class=\"lead\">Mean Dice <b>{}</b> on {} held-out cases.</p>\n<p>",
                               fixed(validation.mean_dice(plan), 3, "unknown"), scored)
                 : "<p class=\"lead\">No held-out case was scored, so the model's accuracy is unknown.</p>\n<p>";
  html += runs.size() == 1
              ? fmt::format("Trained on {}.", describe_training(runs[0]))
              : fmt::format("Each was scored by the one of {} folds that had not trained on it.", runs.size());
  if (const auto& init = runs[0].setup.settings.init)
    html += fmt::format(" Fine-tuned from {}.", html_text(Path(*init).filename().string()));
  std::size_t held_out = 0;
  std::size_t seen = 0;
  for (const RunOutcome& run : runs) {
    held_out += run.setup.cases_to_score().size();
    seen += run.setup.split.validation.size() - run.setup.cases_to_score().size();
  }
  if (seen > 0)
    html += fmt::format(" That run had learned from {} of the held-out cases, which are therefore not scored.", seen);
  if (scored < held_out)
    html += fmt::format(" The time ran out before {} held-out cases were scored.", held_out - scored);
  return html + "</p>\n";
}

std::string fold_table(std::span<const RunOutcome> runs) {
  std::string html =
      "<h2>Dice by fold</h2>\n<table><tr><th>fold</th><th>trained on</th><th>scored</th><th>Dice</th></tr>\n";
  for (std::size_t fold = 0; fold < runs.size(); ++fold) {
    html += fmt::format("<tr><td>{}</td><td>{}</td><td>{}</td>{}</tr>\n", fold, describe_training(runs[fold]),
                        runs[fold].result.scored_cases, score_cell(runs[fold].result.mean_dice));
  }
  return html + "</table>\n";
}

std::string curves(std::span<const RunOutcome> runs) {
  constexpr std::size_t most_lines = 6;  // that a small chart can tell apart
  const auto curve = [&](double LogRow::*column, const std::string& name, Limits limits) {
    std::vector<Series> lines(std::min(runs.size(), most_lines));
    for (std::size_t fold = 0; fold < lines.size(); ++fold) {
      if (runs.size() > 1) lines[fold].name = fmt::format("fold {}", fold);
      for (const LogRow& row : runs[fold].log) {
        lines[fold].x.push_back(row.step);
        lines[fold].y.push_back(row.*column);
      }
    }
    return plot_lines(lines, {.x_label = "step", .y_label = name, .y_limits = limits, .width = 488, .height = 300});
  };
  return fmt::format("<h2>Training</h2>\n<div class=\"pair\">{}{}</div>\n",
                     figure(curve(&LogRow::loss, "loss", {}), "Cross-entropy plus Dice loss"),
                     figure(curve(&LogRow::dice, "Dice", {{0, 1}}), "Dice on the augmented training patches"));
}

std::string class_table(const Plan& plan, const Labelling& labelling, const Validation& validation) {
  std::string html = "<h2>Dice by class</h2>\n<table><tr><th>class</th><th>label</th><th>Dice</th></tr>\n";
  for (const ClassDice& mean : validation.class_means(plan)) {
    html += fmt::format("<tr><td>{}</td><td>{}</td>{}</tr>\n", html_text(mean.name), mean.label, score_cell(mean.dice));
  }
  for (const RegionDice& mean : validation.region_means(labelling)) {
    html += fmt::format("<tr><td>{}</td><td>{}</td>{}</tr>\n", html_text(mean.name),
                        fmt::join(labelling.regions.at(mean.name), " + "), score_cell(mean.dice));
  }
  return html + "</table>\n";
}

std::string overlays(const Plan& plan, const Example& best, const Example& worst, const Path& root) {
  PanelOptions options;
  for (const PlanClass& item : plan.classes) options.class_names.push_back(printable(item.name));
  const auto show = [&](const char* which, const Example& example) {
    return figure(plot_panels(example.panels, options),
                  fmt::format("{}: {}, Dice {:.3f}", which, example.score.name, example.score.mean));
  };
  return fmt::format(
      "<h2>Best and worst</h2>\n<div class=\"pair\">{}{}</div>\n<p>The worst mask is <code>{}</code> in this folder, "
      "with the others beside it. Open it over its scan.</p>\n",
      show("Best", best), show("Worst", worst), html_text(as_utf8(worst.score.mask.lexically_relative(root).string())));
}

std::string case_table(const Plan& plan, const Labelling& labelling, std::vector<CaseScore> cases) {
  std::ranges::stable_sort(cases, {}, [](const CaseScore& score) { return std::isnan(score.mean) ? 2 : score.mean; });
  std::string html = "<h2>Dice by case</h2>\n<div class=\"wide\"><table><tr><th>case, worst first</th><th>mean</th>";
  for (std::size_t c = 1; c < plan.classes.size(); ++c)
    html += fmt::format("<th>{}</th>", html_text(plan.classes[c].name));
  for (const auto& [name, labels] : labelling.regions) html += fmt::format("<th>{}</th>", html_text(name));
  html += "</tr>\n";
  for (const CaseScore& score : cases) {
    html += fmt::format("<tr><td>{}</td>{}", html_text(score.name), score_cell(score.mean));
    for (const double dice : score.dice) html += score_cell(dice);
    for (const double dice : score.region_dice) html += score_cell(dice);
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string make_page(std::span<const RunOutcome> runs, const Validation& validation, const Path& root) {
  const Labelling labelling = runs[0].setup.labelling();
  const Plan& plan = runs[0].setup.plan;
  const Path dataset = (std::filesystem::absolute(runs[0].setup.dataset.folder) / "").lexically_normal().parent_path();
  std::string body = summary(plan, runs, validation);
  if (!validation.cases.empty()) body += class_table(plan, labelling, validation);
  if (runs.size() > 1) body += fold_table(runs);
  if (validation.best && validation.worst) body += overlays(plan, *validation.best, *validation.worst, root);
  if (!runs[0].log.empty()) body += curves(runs);
  if (!validation.cases.empty()) body += case_table(plan, labelling, validation.cases);
  return fmt::format(R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>voxseg: {0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
{2}<h2>Plan</h2>
<pre>{3}</pre>
<footer>Made by voxseg, which is a research tool and not a medical device.</footer>
</body>
</html>
)html",
                     html_text(dataset.filename().string()), style, body, html_text(to_json(plan)));
}

}  // namespace

Validation write_report(const RunFolder& folder, std::span<const RunOutcome> runs) {
  Validation all;
  for (std::size_t fold = 0; fold < runs.size(); ++fold) all.include(runs[fold].validation, fold);
  write_atomically("saving", folder.validation,
                   all.to_csv(runs[0].setup.plan, runs[0].setup.labelling(), /*with_folds=*/runs.size() > 1));
  write_atomically("saving", folder.report, make_page(runs, all, folder.root));
  return all;
}

}  // namespace voxgrad::segment
