// Stages models in card DRAM, keeps the card awake, and lists, checks and removes what is there.
#include <fnmatch.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdio>

#include "loader/cli/load/notify.hpp"
#include "loader/cli/load/observed.hpp"
#include "loader/cli/load/plugin_models.hpp"
#include "loader/cli/load/report.hpp"
#include "loader/cli/load/staged_list.hpp"
#include "loader/stage/attach.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cards/device.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/interrupt.hpp"
#include "runtime/cli/common/progress.hpp"

namespace fttt::cli {
namespace {

struct Settings {
  std::string artifact, device, unload, unload_pattern;
  stage::LoadOptions load;
  bool list = false, status = false, verify = false, hold = false, json = false;
};

// One bar for each phase in turn. Ctrl-C ends the job at its next report.
stage::ProgressCallback progress_bar() {
  struct Bar {
    std::optional<stage::Phase> phase;
    std::optional<Progress> progress;
  };
  return [bar = std::make_shared<Bar>()](stage::Phase phase, uint64_t done, uint64_t total) {
    constexpr std::array labels{"Comparing", "Uploading", "Verifying"};
    if (bar->phase != phase) bar->progress.emplace(labels.at(static_cast<size_t>(phase)));
    bar->phase = phase;
    if (bar->progress) bar->progress->update(done, total);
    return check_interrupt();
  };
}

Result<void> verify_model(Device& device, const stage::Staged& staged) {
  return stage::verify(device, staged.parts, progress_bar());
}

Result<std::vector<Store::ModelPointer>> models_matching(const stage::Stores& store,
                                                         const std::string& pattern) {
  if (const Result<void> health = store.health(); !health) {
    return fail(Errc::stale, "{}; its models are lost: stage them again", health.error().message);
  }
  std::vector<Store::ModelPointer> models = store.models();
  if (models.empty()) {
    return fail(Errc::not_found, "no model is staged; if the card has powered down, stage it again");
  }
  std::erase_if(models,
                [&](const auto& model) { return fnmatch(pattern.c_str(), model->name.c_str(), 0) != 0; });
  if (models.empty()) {
    return fail(Errc::not_found, "no staged model matches {}; --status lists them", quote(pattern));
  }
  return models;
}

// A model is often named after its checkpoint's folder, and a name may have a slash in it.
bool could_name_a_model(const std::string& argument) {
  struct stat status {};
  const bool is_file = stat(argument.c_str(), &status) == 0 && !S_ISDIR(status.st_mode);
  return !is_file && !argument.ends_with(".fttw");
}

Result<void> list_staged(const Settings& settings) {
  FT_TRY(require_state_file(settings.device));
  Observed observed = FT_TRY(Observed::open(FT_TRY(find_slots(settings.device))));
  const stage::Staged staged = FT_TRY(FT_TRY(observed.read_stores()).find(settings.artifact));
  print_staged_model(*staged.model, settings.device, settings.json);
  return {};
}

Result<void> list(const Settings& settings) {
  if (!could_name_a_model(settings.artifact)) {
    print_artifact(FT_TRY(fttw::Artifact::open(settings.artifact)), settings.json);
    return {};
  }
  const Result<void> listed = list_staged(settings);
  if (!listed)
    return in_context(fmt::format("there is no file {}", quote(settings.artifact)), listed.error());
  return {};
}

Result<void> status(const Settings& settings) {
  std::string present;
  for (const std::string& spec : split_specs(settings.device))
    present += (present.empty() ? "" : ";") + spec_for_looking(spec);
  Observed observed = FT_TRY(Observed::open(FT_TRY(find_slots(present))));
  return print_status(observed, settings.device, settings.json);
}

Result<void> unload(const Settings& settings) {
  FT_TRY(require_state_file(settings.device));
  const auto device = FT_TRY(cards::open(settings.device));
  std::vector<std::string> names;
  if (settings.unload_pattern.empty()) {
    for (const auto& model : stage::Stores{*device}.models()) {
      if (shown_name(model->name) == settings.unload) names.push_back(model->name);
    }
    // A model that has exactly this name goes alone.
    if (names.empty() || std::ranges::count(names, settings.unload) != 0) names = {settings.unload};
  } else {
    for (const auto& model : FT_TRY(models_matching(*device, settings.unload_pattern)))
      names.push_back(model->name);
  }
  for (const std::string& name : names) FT_TRY(stage::Stores{*device}.remove(name));
  print_models_done(*device, "unloaded", names, settings.json);
  return {};
}

// The model of that name, or with none every model.
Result<void> verify_staged(Device& device, const std::optional<std::string>& name, bool json) {
  const stage::Stores stores{device};
  std::vector<std::string> names;
  if (name) {
    names.push_back(FT_TRY(stores.find(*name)).model->name);
  } else {
    for (const auto& model : FT_TRY(models_matching(stores, "*"))) names.push_back(model->name);
  }
  std::optional<Error> damage;
  for (const std::string& each : names) {
    const Result<stage::Staged> staged = stores.find(each);
    Result<void> verified = staged ? verify_model(device, *staged) : Failure{staged.error()};
    if (verified) continue;
    if (staged && verified.error().code != Errc::stale) return verified;
    if (damage) warn(damage->message);
    damage = verified.error();
  }
  if (damage) return Failure{*damage};
  print_models_done(device, "verified", names, json);
  return {};
}

Result<void> stage_artifact(Device& device, const Settings& settings) {
  stage::LoadOptions options = settings.load;
  options.reading.numa_node = device.card().link().numa_node;
  options.progress = progress_bar();
  const auto start = std::chrono::steady_clock::now();
  StagingSummary summary{.loaded = {}, .verified = settings.verify};
  options.before_commit = [&](const stage::Staged& staged) -> Result<void> {
    summary.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (settings.verify) FT_TRY(verify_model(device, staged));
    return check_interrupt();
  };
  summary.loaded = FT_TRY(stage::load_artifact(device, settings.artifact, options));
  print_staging(device, settings.device, summary, settings.json);
  std::fflush(stdout);

  if (ends_with_process(settings.device)) {
    warn("this simulated card ends with the process, even under --hold; fake:state=FILE keeps its models");
  } else if (!settings.hold && !settings.device.starts_with("pci:")) {  // Only the driver cuts the power.
    warn("a card loses its DRAM once nothing has it open: use --hold, or keep `ft-load --hold` running");
  }
  return {};
}

// Owns the card for the work, and gives back an observer if it is to be held. That is opened first, so the
// card is never without a descriptor.
Result<Observed> work_as_owner(const Settings& settings) {
  const bool names_a_model = settings.verify && !settings.load.name && could_name_a_model(settings.artifact);
  const bool staging = !settings.artifact.empty() && !names_a_model;
  if (staging) {
    FT_TRY(fttw::Artifact::open(settings.artifact));  // A bad file is reported with or without a card.
  } else {
    FT_TRY(require_state_file(settings.device));
  }

  const auto slots = FT_TRY(find_slots(settings.device));
  const auto device = FT_TRY(cards::open(slots));
  if (staging) {
    FT_TRY(stage_artifact(*device, settings));
  } else {
    FT_TRY(verify_staged(*device, settings.artifact.empty() ? settings.load.name : settings.artifact,
                         settings.json));
  }
  return settings.hold ? Observed::open(slots) : Observed{};
}

Result<void> hold(const Settings& settings) {
  std::fflush(stdout);
  const std::string notice =
      fmt::format("Holding {} awake until interrupted; {}.\n", printable(settings.device),
                  ends_with_process(settings.device) ? "no other process can reach it, unlike fake:state=FILE"
                                                     : "others may use it");
  std::fputs(notice.c_str(), stderr);  // It holds the card even if this stream is closed.
  FT_TRY(notify_ready());
  wait_for_interrupt();
  return {};
}

Result<void> run(const Settings& settings) {
  if (settings.list) return list(settings);
  if (settings.status) return status(settings);
  if (!settings.unload.empty() || !settings.unload_pattern.empty()) return unload(settings);

  const InterruptScope interrupts;
  if (!settings.artifact.empty() || settings.verify) {
    const Observed observed = FT_TRY(work_as_owner(settings));
    return settings.hold ? hold(settings) : Result<void>{};
  }
  if (!settings.hold || settings.load.name) {
    return fail(wrong_usage, "give an ARTIFACT to stage, or one of --status, --unload, --verify and --hold");
  }
  Observed observed = FT_TRY(Observed::open(FT_TRY(find_slots(settings.device))));
  if (settings.json) FT_TRY(print_status(observed, settings.device, true));
  return hold(settings);
}

}  // namespace
}  // namespace fttt::cli

int main(int argc, char** argv) {
  using namespace fttt;
  cli::Settings settings;
  cli::Command command{
      "ft-load",
      "Stage a model's weights in card DRAM.\n\n"
      "Any process can then use the model by name, without the file. Only tensors that the card\n"
      "lacks are uploaded, and an interrupted load changes nothing. The card keeps its DRAM only\n"
      "while some process has it open, which is what --hold is for."};
  command.example("ft-load llama.fttw --hold", "Stage it as 'llama' and keep the card awake.");
  command.example("ft-load llama.fttw --device fake:state=card.dram --verify", "Try it without a card.");
  command.example("ft-load llama.fttw --device 'card:0;card:1' --hold", "Stage it across two cards.");
  command.example("ft-load --list llama.fttw", "Check the file and list its tensors.");
  command.example("ft-load --list llama", "List the tensors and settings of a staged model.");
  command.example("ft-load --unload-matching 'ggml/*'", "Remove the weights that llama.cpp staged.");

  CLI::Option* artifact =
      command.add_option("ARTIFACT", settings.artifact, "An FTTW file, as ft-convert writes");
  const std::array staging_options{
      command.add_option("--name", settings.load.name, "The model's name; by default the file's stem")
          ->type_name("NAME"),
      command.add_flag(
          "--verify", settings.verify,
          "Read back and check every byte. With no file: of the staged model that is named, or of all"),
      command.add_flag("--hold", settings.hold,
                       "Stay running to keep the card awake, blocking nobody; needs no ARTIFACT"),
      command.add_flag("--skip-embeddings", settings.load.skip_embeddings, "Leave out the token embeddings")
          ->needs(artifact),
      command
          .add_flag("--broadcast-norms", settings.load.broadcast_norms,
                    "Stage norm vectors as tiles of 32 equal bf16 rows")
          ->needs(artifact),
      command.add_flag("--plain-reads", settings.load.reading.plain_reads, "Read the file without io_uring")
          ->needs(artifact)};
  CLI::Option* list = command
                          .add_flag("--list", settings.list,
                                    "Check and list ARTIFACT, which needs no device; or list the staged "
                                    "model of that name. For all of them, see --status")
                          ->needs(artifact);
  CLI::Option* status =
      command.add_flag("--status", settings.status, "Show the staged models and free space")
          ->excludes(artifact);
  CLI::Option* unload =
      command.add_option("--unload", settings.unload, "Remove the staged model of exactly this name")
          ->type_name("NAME")
          ->excludes(artifact)
          ->excludes(status);
  CLI::Option* unload_matching =
      command
          .add_option("--unload-matching", settings.unload_pattern,
                      "Remove every staged model whose name matches a shell pattern")
          ->type_name("PATTERN")
          ->excludes(artifact)
          ->excludes(status)
          ->excludes(unload);
  for (CLI::Option* option : staging_options) {
    option->excludes(list)->excludes(status)->excludes(unload)->excludes(unload_matching);
  }
  cli::add_device_option(command, settings.device);

  return command.run(argc, argv, [&] {
    settings.json = command.json();
    return cli::run(settings);
  });
}
