// ft-info: each card's layout, health and owner, what is wrong with its set-up, and the self-test.
#include <algorithm>

#include "runtime/base/text.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/interrupt.hpp"
#include "runtime/cli/info/status.hpp"
#include "runtime/noc/card.hpp"

namespace fttt::cli {
namespace {

struct Settings {
  std::optional<std::string> device;
  bool self_test = false, all_dram = false, json = false;
};

struct ShownCard {
  std::string spec;
  Result<CardStatus> status;
};

Result<std::vector<SurveyedCard>> survey_cards(const Settings& settings) {
  if (!settings.device) return survey_host(linux_system());
  std::vector<SurveyedCard> cards;
  for (const std::string& spec : split_specs(*settings.device))
    cards.push_back({spec, survey(FT_TRY(find_slot(spec_for_looking(spec))))});
  return cards;
}

// The survey keeps the card open, so it does not power down between the two.
Result<CardStatus> examine(Result<Survey> survey, const Settings& settings) {
  CardStatus status = FT_TRY(status_of(FT_TRY(std::move(survey))));
  if (!settings.self_test) return status;
  const InterruptScope interrupts;
  add_self_test(status, FT_TRY(self_test(status.survey.card->slot(), settings.all_dram)));
  return status;
}

void print_cards(const std::vector<ShownCard>& cards, bool json) {
  if (json) {
    Json list = Json::array();
    for (const auto& [spec, status] : cards) {
      list.push_back(status ? card_json(spec, *status)
                            : Json{{"device", spec}, {"problems", Json::array({status.error().message})}});
    }
    print({{"cards", list}});
    return;
  }
  for (const ShownCard& card : cards) {
    fmt::print("{}{}\n", &card == cards.data() ? "" : "\n", printable(card.spec));
    if (card.status) {
      print_card(*card.status);
    } else {
      fmt::print("  problem   {}\n", printable(card.status.error().message));
    }
  }
}

Result<void> require_passed(const ShownCard& card) {
  if (!card.status) return Failure{card.status.error()};
  const std::optional<SelfTestReport>& test = card.status->self_test;
  if (!test || test->faults.empty()) return {};
  const size_t more = test->faults.size() - 1;
  return fail(Errc::io, "{} failed the self-test: {}: {}{}", card.spec, test->faults[0].part,
              test->faults[0].what, more == 0 ? "" : fmt::format("; the report has {} more", more));
}

Result<void> show(const Settings& settings) {
  std::vector<ShownCard> cards;
  for (SurveyedCard& card : FT_TRY(survey_cards(settings))) {
    cards.push_back({card.spec, examine(std::move(card.survey), settings)});
    FT_TRY(check_interrupt());
  }
  if (cards.empty()) {
    return fail(Errc::no_device, "this host has no Tenstorrent card; to run without one, use --device fake");
  }
  if (std::ranges::none_of(cards, [](const ShownCard& card) { return card.status.has_value(); }))
    return Failure{cards.front().status.error()};
  print_cards(cards, settings.json);
  if (!settings.self_test) return {};
  for (const ShownCard& card : cards) FT_TRY(require_passed(card));
  return {};
}

}  // namespace
}  // namespace fttt::cli

int main(int argc, char** argv) {
  using namespace fttt;
  cli::Command command{
      "ft-info",
      "Describe Blackhole cards: their layout, health and owner, and what is wrong with their set-up.\n\n"
      "It shows every card of this host, or only the device that --device or $FTTT_DEVICE names. It takes no "
      "lock and writes to no core or bank, so it may run beside a card's owner. A busy core is one that runs "
      "firmware, whether or not it has work. The clock is the present one, which is lower while nobody owns "
      "the card. Banks are numbered as ft-load and the API count the working ones, and each also has a "
      "physical number. The exit status is 1 if no card could be opened.\n\n"
      "With --self-test it takes each card as its owner, and tests every core's memory and arithmetic and "
      "every bank. Staged models are kept. What it prints is a report that can be sent to libfttt's "
      "developers. The exit status is 1 if any card has a fault or could not be tested."};
  command.example("ft-info", "Describe every card.");
  command.example("ft-info --self-test >report.txt", "Test every card, and keep the report.");
  command.example("ft-info --device fake:board=p100a", "Describe a simulated p100a.");
  cli::Settings settings;
  CLI::Option* self_test = command.add_flag("--self-test", settings.self_test, "Test every core and bank");
  command.add_flag("--all-dram", settings.all_dram, "Test all of the free DRAM, instead of samples of it")
      ->needs(self_test);
  std::string spec;
  const CLI::Option* device = cli::add_device_option(command, spec);
  return command.run(argc, argv, [&] {
    if (device->count() != 0) settings.device = spec;
    settings.json = command.json();
    return cli::show(settings);
  });
}
