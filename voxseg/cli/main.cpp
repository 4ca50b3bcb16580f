// voxseg: from a folder of labelled scans to masks. This file is its command line; the library in ../src does the work.
#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>
#include <voxgrad/evaluation.hpp>
#include <voxgrad/phantoms.hpp>
#include <voxgrad/segmenter.hpp>
#ifdef VOXSEG_WITH_ITK
#include <voxgrad/itk.hpp>
#endif

#include "console.hpp"
#include "export.hpp"
#include "train.hpp"

namespace vg = voxgrad;

namespace {

constexpr int failed = 1;
constexpr int misused = 2;

/// CLI11 would read 010 as octal, and a number that is too large as the largest. So it is given the number rewritten.
template <class Number = std::int64_t>
CLI::Option* add_whole_number(CLI::App& command, const char* name, const char* letter, auto& target, const char* help) {
  const auto rewrite = [](std::string& text) -> std::string {
    const char* const end = text.data() + text.size();
    Number value = 0;
    const auto [last, error] = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, value);
    if (error != std::errc() || last != end) {
      return std::string("expected a whole decimal number") + (std::is_unsigned_v<Number> ? " from 0 up" : "") +
             (error == std::errc::result_out_of_range ? " that is not so large" : "") + ", but got \"" + text + '"';
    }
    text = std::to_string(value);
    return {};
  };
  return command.add_option(name, target, help)->type_name(letter)->transform(CLI::Validator(rewrite, ""));
}

/// An empty argument is nearly always a shell variable that was not set, and must not pass for the default.
void refuse_empty_arguments(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    if (option->get_expected_min() == 0) continue;  // a flag
    option->check(
        [](const std::string& text) { return std::string(text.empty() ? "expected a value, but it is empty" : ""); });
  }
}

vg::VolumeIO volume_io() {
#ifdef VOXSEG_WITH_ITK
  return vg::itk_io();
#else
  return {};
#endif
}

struct Arguments {
  std::string first;
  std::string second;
  std::string out;
  std::vector<std::string> more;
  std::vector<std::filesystem::path> runs;
  std::vector<std::filesystem::path> scans;
  bool plan_only = false;
  bool mirror = false;
  vg::PredictFilesOptions files = {.doubt_table = true};
  std::vector<std::int64_t> size;
  vg::SegmenterTrainingOptions training = {.io = volume_io()};
  vg::EvaluateMasksOptions evaluation = {.io = volume_io()};
  vg::PhantomDatasetOptions phantoms;
};

void declare_train(CLI::App& command, Arguments& arguments) {
  vg::SegmenterTrainingOptions& options = arguments.training;
  command.add_option("DATASET", arguments.first, "A folder with scans in imagesTr and their masks in labelsTr")
      ->required()
      ->type_name("");
  command.add_option("--out", arguments.out, "The run folder to make")->required()->type_name("RUN");
  CLI::Option* minutes =
      command.add_option("--minutes", options.minutes, "Time for the whole command; may be fractional (default 10)");
  minutes->type_name("M");
  add_whole_number(command, "--steps", "N", options.steps,
                   "Train for N steps instead: the same result on any number of cores")
      ->excludes(minutes);
  CLI::Option* validation = command.add_option("--validation", options.validation,
                                               "Share of cases to hold out; 0 trains on all (default 0.2)");
  validation->type_name("FRACTION");
  command
      .add_option("--split", options.split, R"(JSON naming the held-out cases: {"val": [...]}, or nnU-Net's splits)")
      ->type_name("FILE")
      ->excludes(validation);
  CLI::Option* fold = add_whole_number(command, "--fold", "K", options.fold,
                                       "Which share, or which split of the file, to hold out (default 0)");
  add_whole_number(command, "--folds", "N", options.folds,
                   "Cross-validate: train N runs that share the time, with one report")
      ->excludes(validation)
      ->excludes(fold);
  command.add_option("--init", options.init, "Fine-tune: start from this run's weights")->type_name("RUN");
  add_whole_number<std::int32_t>(command, "--ignore-label", "V", options.ignore_label,
                                 "The label of voxels that have not been labelled");
  command.add_flag("--mirror", options.mirror, "Also train on mirror images; only if no label tells left from right");
  add_whole_number<std::uint64_t>(command, "--seed", "S", options.seed,
                                  "Seeds the first weights and the patches (default 0)");
  command.add_flag("--plan-only", arguments.plan_only,
                   "Check the dataset, print the plan, write RUN/plan.json, and stop");
  command.add_option("--plan", options.plan, "Use this plan, and not one made from the data")->type_name("FILE");
  command.add_flag("--resume", options.resume, "Go on from RUN's last checkpoint");
  command.footer("Ctrl-C saves and stops. Under mpirun, the ranks train one model together.");
}

bool is_run(const std::filesystem::path& folder) {
  std::error_code unknown;
  return std::filesystem::exists(folder / "plan.json", unknown) ||
         std::filesystem::exists(folder / "folds.json", unknown);
}

void declare_predict(CLI::App& command, Arguments& arguments) {
  command.add_option("RUN", arguments.first, "A folder that `voxseg train` made. Several are averaged, as are folds")
      ->required()
      ->type_name("");
  command.add_option("IMAGE_OR_FOLDER", arguments.second, "Scans, or folders of scans")->required()->type_name("");
  // The first two names are not a part of this list, because in a list CLI11 would strip the brackets off a name such
  // as "[new]".
  command.add_option("more", arguments.more)->group("");
  command.callback([&arguments] {
    arguments.runs = {arguments.first};
    arguments.more.insert(arguments.more.begin(), arguments.second);
    for (const std::string& name : arguments.more) {
      if (!is_run(name)) {
        arguments.scans.emplace_back(name);
      } else if (arguments.scans.empty()) {
        arguments.runs.emplace_back(name);
      } else {
        throw CLI::ValidationError(name, "is a run, but comes after a scan; give the runs first");
      }
    }
    if (arguments.scans.empty()) throw CLI::RequiredError("IMAGE_OR_FOLDER");
  });
  command.add_option("--out", arguments.out, "Where the masks go, each under its scan's name")
      ->required()
      ->type_name("FOLDER");
  command.add_flag("--probabilities", arguments.files.probabilities,
                   "Also write each class's, into FOLDER/probabilities");
  command.add_flag("--mirror", arguments.mirror,
                   "Average over mirror images; for a run that was trained with --mirror");
  command.add_flag("--overwrite", arguments.files.overwrite,
                   "Replace any file that has a mask's name, even a corrected mask");
  command.footer(
      "Scans that this model has done are skipped, and only unchanged masks of the same scans are replaced.\n"
      "FOLDER/doubt.csv ranks the masks by the model's doubt, and gives each structure's volume.");
}

int predict(const Arguments& arguments) {
  const vg::Segmenter segmenter = vg::Segmenter::ensemble(
      arguments.runs, {.on_task_progress = show_task_progress(), .io = volume_io(), .mirror = arguments.mirror});
  int failures = 0;
  int skipped = 0;
  const auto tell = [&](const vg::PredictedFile& file) {
    if (file.problem.empty()) {
      skipped += file.skipped ? 1 : 0;
      std::cout << file.mask.string() << std::endl;
    } else {
      complain(file.problem);
      ++failures;
    }
  };
  const auto files = segmenter.predict_files(arguments.scans, arguments.out, tell, arguments.files);
  if (skipped > 0)
    std::cerr << skipped << " of " << files.size() << " scans had this model's mask already, and were skipped\n";
  if (failures > 0) complain(std::to_string(failures) + " of " + std::to_string(files.size()) + " scans got no mask");
  return failures > 0 ? failed : 0;
}

void declare_evaluate(CLI::App& command, Arguments& arguments) {
  command.add_option("PREDICTIONS", arguments.first, "A folder of masks, or one mask")->required()->type_name("");
  command.add_option("LABELS", arguments.second, "The true masks, under the same names")->required()->type_name("");
  command.add_option("--csv", arguments.out, "Also write the scores to this file")->type_name("FILE");
  add_whole_number<std::int32_t>(command, "--ignore-label", "V", arguments.evaluation.ignore_label,
                                 "Leave out voxels with this true label");
  add_whole_number<std::int32_t>(command, "--background", "V", arguments.evaluation.background,
                                 "The label that is not scored (default: as in training, or 0)");
}

int evaluate(Arguments arguments) {
  arguments.evaluation.on_task_progress = show_task_progress();
  const vg::MaskEvaluation evaluation = vg::evaluate_masks(arguments.first, arguments.second, arguments.evaluation);
  std::cout << evaluation;
  for (const std::string& problem : evaluation.problems) complain(problem);
  if (!arguments.out.empty()) evaluation.save_csv(arguments.out);
  return evaluation.problems.empty() ? 0 : failed;
}

void declare_export(CLI::App& command, Arguments& arguments) {
  command.add_option("RUN", arguments.first, "A folder that `voxseg train` made, or one of its folds")
      ->required()
      ->type_name("");
  command.add_option("MODEL", arguments.out, "The .onnx file to write")->required()->type_name("");
}

void declare_phantoms(CLI::App& command, Arguments& arguments) {
  command.add_option("FOLDER", arguments.out, "A new or empty folder")->required()->type_name("");
  add_whole_number(command, "--cases", "N", arguments.phantoms.cases, "Cases to train on (default 20)");
  add_whole_number(command, "--size", "N", arguments.size, "Voxels along x, y and z (default 32 32 32)")->expected(3);
  add_whole_number<std::uint64_t>(command, "--seed", "S", arguments.phantoms.seed,
                                  "Another seed gives other phantoms (default 0)");
}

int phantoms(Arguments arguments) {
  if (!arguments.size.empty()) arguments.phantoms.size = {arguments.size[2], arguments.size[1], arguments.size[0]};
  vg::write_phantom_dataset(arguments.out, arguments.phantoms);
  std::cout << "wrote " << arguments.phantoms.cases << " cases to train on and " << arguments.phantoms.test_cases
            << " to test on in " << arguments.out << '\n';
  return 0;
}

int run_command(int argc, char** argv) {
  CLI::App app(
      "Learns to segment 3-D scans on a CPU, and sets itself up from the data.\n"
      "A research tool, not a medical device.",
      "voxseg");
  app.set_version_flag("--version", "voxseg " VOXSEG_VERSION);
  app.footer(R"(To try it:
  voxseg phantoms data
  voxseg train data --out run --minutes 1
  voxseg predict run data/imagesTs --out masks
  voxseg evaluate masks data/labelsTs)");
  Arguments arguments;
  const auto add = [&](const char* name, const char* summary, void (*declare)(CLI::App&, Arguments&)) {
    CLI::App* command = app.add_subcommand(name, summary)->footer("");
    declare(*command, arguments);
    refuse_empty_arguments(*command);
    return command;
  };
  const CLI::App* training = add("train", "Learn from a folder of labelled scans", declare_train);
  const CLI::App* predicting = add("predict", "Write a mask for each scan", declare_predict);
  const CLI::App* evaluating =
      add("evaluate", "Score masks: Dice, volumes and 95% Hausdorff distance", declare_evaluate);
  const CLI::App* exporting = add("export", "Write the network as ONNX, for other runtimes", declare_export);
  add("phantoms", "Write a small dataset to try the rest on", declare_phantoms);
  app.require_subcommand(1);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) std::cerr << app.help() << '\n';
    return app.exit(error) == 0 ? 0 : misused;
  }

  if (training->parsed()) return train(arguments.first, arguments.out, arguments.training, arguments.plan_only);
  if (predicting->parsed()) return predict(arguments);
  if (exporting->parsed()) return export_network(arguments.first, arguments.out);
  return evaluating->parsed() ? evaluate(arguments) : phantoms(arguments);
}

}  // namespace

int main(int argc, char** argv) try {
  make_writes_fail_cleanly();
  const int status = run_command(argc, argv);
  finish_output();
  return status;
} catch (const std::bad_alloc&) {
  complain("out of memory");
  return failed;
} catch (const std::exception& error) {
  complain(error.what());
  return failed;
}
