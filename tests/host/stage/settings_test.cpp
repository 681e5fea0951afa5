// A model's settings in the directory of staged models.
#include "loader/stage/load.hpp"
#include "tests/host/stage/memory.hpp"

namespace fttt::test {
namespace {

struct StagedSettings {
  // The same tensors, whatever the note. An empty note gives no settings.
  std::string artifact(const std::string& note) const {
    std::string path = scratch / "m.fttw";
    must(fttw::write(path, small_model(1)));
    fttw::Settings settings;
    if (!note.empty()) settings.set({"note", {}, note});
    write_text(path, read_text(path) + must(fttw::encode_trailer(settings)));
    return path;
  }

  static std::string note_in(Banks& card, const std::string& name = "m") {
    const stage::Attached attached = must(stage::Attached::to(*card.open(), name));
    const Result<const fttw::Setting*> note = attached.setting("note");
    return note ? (*note)->text : "";
  }

  Scratch scratch;
  Banks banks{3};
};

}  // namespace

TEST_CASE_FIXTURE(StagedSettings, "staging the same weights with other settings changes only the settings") {
  must(stage::load_artifact(*banks.open(), artifact("")));
  stage::LoadOptions twin;
  twin.name = "twin";
  must(stage::load_artifact(*banks.open(), artifact("the twin's"), twin));
  // The long ones make the log outgrow its slack, so that it is rewritten.
  for (const std::string& note : {std::string{"one"}, std::string(40'001, 'a'), std::string(40'002, 'b'),
                                  std::string{"four"}, std::string{}, std::string{"five!"}}) {
    CHECK(must(stage::load_artifact(*banks.open(), artifact(note))).uploaded_bytes == 0);
    CHECK((note_in(banks) == note));
    CHECK(note_in(banks, "twin") == "the twin's");
    CHECK(banks.open()->models().size() == 2);
  }
}

TEST_CASE_FIXTURE(StagedSettings, "a load cut at each step leaves the old settings or the new") {
  for (const std::string& old : {std::string{"appended to"}, std::string(40'000, 'x')}) {
    for (uint32_t steps = 0, done = 0; done == 0; ++steps) {
      Banks card{3};
      must(stage::load_artifact(*card.open(), artifact(old)));
      const auto store = card.open();
      card.cut_after(steps, steps);
      done = stage::load_artifact(*store, artifact("new")) ? 1 : 0;
      const std::string note = note_in(card);
      CHECK((note == "new" || (note == old && done == 0)));
      if (steps == 0) CHECK((note == old));
    }
  }
}

TEST_CASE("settings are a removal that names no model, which is all that release 0.1.0 sees of them") {
  const StoredModel model{.name = "m", .flags = 1, .tensors = {}, .settings = "abcd"};
  std::vector<std::byte> log;
  encode_store_record(StoreRecord::Kind::model, model, log);
  const std::array<uint32_t, 11> words{1, 1, 0, 1, 'm', 2, 0, 0, 5, 0x6362'6100, 'd'};
  CHECK(std::ranges::equal(log, std::as_bytes(std::span{words})));
  CHECK(store_record_bytes(model) == log.size());
  const std::vector<StoreRecord> records = must(decode_store_records(log, 1));
  REQUIRE(records.size() == 1);
  CHECK(records[0].model.settings == "abcd");
  CHECK(error_of(decode_store_records(std::span{log}.subspan(20), 1)).code == Errc::stale);
}

}  // namespace fttt::test
