#include "loader/stage/load.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "runtime/base/file.hpp"
#include "runtime/device/store/placement.hpp"
#include "tests/host/stage/memory.hpp"

namespace fttt::test {
namespace {

class Loading {
 protected:
  std::string artifact(const std::string& name, const std::vector<fttw::Matrix>& matrices) const {
    std::string path = scratch / (name + ".fttw");
    must(fttw::write(path, matrices));
    return path;
  }

  // Each in a process of its own.
  Result<stage::Loaded> load(const std::string& path) {
    return stage::load_artifact(*banks.open(), path, options);
  }
  Result<void> verify(const std::string& name) {
    const auto store = banks.open();
    return banks.verify(*store, *FT_TRY(store->find(name)));
  }

  Scratch scratch;
  Banks banks;
  stage::LoadOptions options;
};

}  // namespace

TEST_CASE_FIXTURE(Loading, "loading again uploads nothing, and a changed tensor only itself") {
  std::vector<fttw::Matrix> matrices = small_model(1);
  const stage::Loaded first = must(load(artifact("m", matrices)));
  CHECK(first.uploaded_bytes == first.model->bytes());
  const uint64_t free = banks.open()->free_bytes();

  banks.bytes_written = 0;
  CHECK(must(load(artifact("m", matrices))).uploaded_bytes == 0);
  CHECK(banks.bytes_written < 576);  // Less than the smallest tile: only the directory.

  for (size_t index = 0; index < matrices.size(); ++index) {
    matrices[index].values.back() += 1;
    const stage::Loaded again = must(load(artifact("m", matrices)));
    CHECK(again.uploaded_tensors == 1);
    CHECK(again.uploaded_bytes == payload_bytes(again.model->tensors[index].tensor.shape));
    must(verify("m"));
    CHECK(banks.open()->free_bytes() == free);
  }
}

TEST_CASE_FIXTURE(Loading, "equal payloads that mean different tiles are not shared") {
  fttw::Matrix matrix = random_matrix("ffn_up", {32, 32}, 1, tile::Format::fp32);
  must(load(artifact("m", {matrix})));
  for (size_t row = 0; row < 32; ++row) {
    for (size_t column = 0; column < row; ++column)
      std::swap(matrix.values[32 * row + column], matrix.values[32 * column + row]);
  }
  matrix.layout = tile::Layout::source;
  CHECK(must(load(artifact("m", {matrix}))).uploaded_tensors == 1);
}

TEST_CASE_FIXTURE(Loading, "models share equal tensors, which stay until the last of them is unloaded") {
  must(load(artifact("a", small_model(1))));
  CHECK(must(load(artifact("b", small_model(1)))).uploaded_bytes == 0);
  must(banks.open()->remove("a"));
  must(load(artifact("c", small_model(2))));
  must(verify("b"));
  must(verify("c"));
  const auto store = banks.open();
  must(store->remove("b"));
  must(store->remove("c"));
  CHECK(store->free_bytes() == store->total_bytes());
}

TEST_CASE_FIXTURE(Loading, "a model that does not fit is refused before the first write") {
  // In each bank, small_model() takes one Bfp8_b tile, one row, two more such tiles and two of Bfp4_b.
  constexpr uint64_t model_bytes = 1088 + 128 + 2 * 1088 + 2 * 576;
  Banks card{8, 2 * model_bytes - 64};
  const auto store = card.open();
  must(stage::load_artifact(*store, artifact("a", small_model(1))));
  card.bytes_written = 0;
  const Error error = error_of(stage::load_artifact(*store, artifact("b", small_model(2))));
  CHECK(error.code == Errc::no_memory);
  CHECK(contains(error.message, fmt::format("needs {} bytes", 8 * model_bytes)));
  CHECK(contains(error.message, fmt::format("and {} (", 8 * (model_bytes - 64))));
  CHECK(contains(error_of(stage::load_artifact(*store, artifact("a", small_model(2)))).message,
                 "unload that first"));
  CHECK(card.bytes_written == 0);

  must(store->remove("a"));
  must(stage::load_artifact(*store, scratch / "b.fttw"));
}

TEST_CASE_FIXTURE(Loading, "verification names a bad tensor, and the next load repairs just that") {
  const std::string path = artifact("m", small_model(1));
  const stage::Loaded loaded = must(load(path));
  must(load(artifact("twin", small_model(1))));
  for (const StoredTensor& original : loaded.model->tensors) {
    const Tensor tensor = must(must(stage::Attached::to(*banks.open(), "m")).tensor(original.name));
    const DramRun last = run_at(tensor, payload_bytes(tensor.shape) - 1, 1);
    banks.flip_bit(last.bank, last.address);
    const Error error = error_of(verify("m"));
    CHECK(error.code == Errc::stale);
    CHECK(contains(error.message, "in tensor '" + original.name + "': stage it again"));
    CHECK(error_of(stage::Attached::to(*banks.open(), "m")).code == Errc::stale);
    CHECK(error_of(stage::Attached::to(*banks.open(), "twin")).code == Errc::stale);
    CHECK(must(load(path)).uploaded_tensors == 1);
    must(verify("m"));
  }
}

TEST_CASE_FIXTURE(Loading, "a load cut at each step leaves earlier models whole, and a rerun succeeds") {
  const std::string earlier = artifact("earlier", small_model(1));
  const std::string later = artifact("later", small_model(2));
  for (const std::string name : {"another", "earlier"}) {  // A new model, and a replacement.
    uint32_t steps = 0;
    for (bool done = false; !done; ++steps) {
      Banks card{3};
      options.name = name;
      const uint64_t hash = must(stage::load_artifact(*card.open(), earlier)).model->tensors[0].content_hash;
      auto store = card.open();
      card.cut_after(steps, steps);
      done = stage::load_artifact(*store, later, options).has_value();

      store = card.open();
      for (const auto& model : store->models()) must(card.verify(*store, *model));
      const bool replaced = must(store->find("earlier"))->tensors[0].content_hash != hash;
      const bool committed = replaced || store->models().size() == 2;
      CHECK((committed || !done));
      const stage::Loaded rerun = must(stage::load_artifact(*store, later, options));
      CHECK(rerun.uploaded_tensors == (committed ? 0 : 4));
      must(card.verify(*store, *rerun.model));
    }
    CHECK(steps > 15);
  }
}

TEST_CASE_FIXTURE(Loading, "a load canceled at each report leaves nothing") {
  must(load(artifact("a", small_model(1))));
  const std::string path = artifact("b", small_model(2));
  const auto store = banks.open();
  const uint64_t free = store->free_bytes();
  int allowed = 0;
  for (;; ++allowed) {
    int reports = 0;
    options.progress = [&](stage::Phase, uint64_t done, uint64_t total) -> Result<void> {
      CHECK(done <= total);
      if (reports++ == allowed) return fail(Errc::canceled, "canceled");
      return {};
    };
    const auto loaded = stage::load_artifact(*store, path, options);
    if (loaded) break;
    CHECK(loaded.error().code == Errc::canceled);
    CHECK(store->models().size() == 1);
    CHECK(store->free_bytes() == free);
  }
  CHECK(allowed == 10);  // The start and four tensors, of comparing and then of uploading.
}

TEST_CASE_FIXTURE(Loading, "a file that shrinks in mid-load gives an error") {
  std::vector<fttw::Matrix> matrices(40, random_matrix("", {32, 32}, 1));
  for (size_t index = 0; index < matrices.size(); ++index)
    matrices[index].name = fmt::format("{}.ffn_up", index);
  for (const bool plain_reads : {false, true}) {
    for (const off_t size : {0, 30'000, 44'000}) {  // The last loses only the directory.
      const std::string path = artifact("m", matrices);
      options.reading.plain_reads = plain_reads;
      options.progress = [&](stage::Phase, uint64_t done, uint64_t) -> Result<void> {
        if (done == 1088) REQUIRE(truncate(path.c_str(), size) == 0);
        return {};
      };
      const Error error = error_of(load(path));
      CHECK(error.code == Errc::io);
      CHECK(contains(error.message, path));
      CHECK(banks.open()->models().empty());
    }
  }
}

TEST_CASE_FIXTURE(Loading, "a file rewritten at any report is refused, though its time is put back") {
  must(load(artifact("m", small_model(1))));
  const std::vector<std::byte> other = read_file(artifact("other", small_model(3)));
  for (int when = 0; when < 10; ++when) {
    const std::string path = artifact("m", small_model(2));
    options.progress = [&, reports = 0](stage::Phase, uint64_t, uint64_t) mutable -> Result<void> {
      if (reports++ != when) return {};
      const auto time = std::filesystem::last_write_time(path);
      usleep(10'000);  // File times may advance only with the kernel's tick.
      FT_TRY(write_exactly(FT_TRY(Descriptor::open(path, O_WRONLY)).get(), 0, other, path));
      std::filesystem::last_write_time(path, time);
      return {};
    };
    CHECK(contains(error_of(load(path)).message, path + " changed while"));
  }
  options.progress = {};
  CHECK(must(load(artifact("m", small_model(1)))).uploaded_tensors == 0);
}

TEST_CASE_FIXTURE(Loading, "a file that another is renamed over in mid-load is loaded as it was") {
  const std::string path = artifact("m", small_model(1));
  options.progress = [&](stage::Phase, uint64_t done, uint64_t) -> Result<void> {
    if (done == 0) std::filesystem::rename(artifact("other", small_model(2)), path);
    return {};
  };
  must(load(path));
  options.progress = {};
  CHECK(must(load(artifact("m", small_model(1)))).uploaded_tensors == 0);
}

TEST_CASE_FIXTURE(Loading,
                  "a check before the commit sees the new bytes, and its failure keeps the old model") {
  const uint64_t old_hash = must(load(artifact("m", small_model(1)))).model->tensors[0].content_hash;
  const auto store = banks.open();
  const uint64_t free = store->free_bytes();
  options.before_commit = [&](const stage::Staged& staged) {
    must(banks.verify(*store, *staged.model));
    const DramRun first = run_at(staged.model->tensors[0].tensor, 0, 1);
    banks.flip_bit(first.bank, first.address);
    return banks.verify(*store, *staged.model);
  };
  CHECK(error_of(stage::load_artifact(*store, artifact("m", small_model(2)), options)).code == Errc::stale);
  CHECK(must(banks.open()->find("m"))->tensors[0].content_hash == old_hash);
  CHECK(store->free_bytes() == free);
  must(verify("m"));
}

TEST_CASE_FIXTURE(Loading, "transient loads stay out of the directory, and may leave tensors out") {
  std::vector<fttw::Matrix> matrices = small_model(1);
  matrices.push_back(random_matrix("token_embd.weight", {64, 17}, 9));
  const std::string path = artifact("m", matrices);
  const auto store = banks.open();
  options.transient = options.skip_embeddings = true;
  CHECK(must(stage::load_artifact(*store, path, options)).model->tensors.size() == 4);
  CHECK(must(stage::load_tensor(*store, path, "token_embd.weight")).shape.columns == 17);
  CHECK(error_of(stage::load_tensor(*store, path, "absent")).code == Errc::not_found);
  CHECK(store->models().empty());
  CHECK(store->free_bytes() == store->total_bytes());
}

TEST_CASE("a model is named after its file's stem") {
  CHECK(stage::default_model_name("/a.b/Llama-3.1-8B.fttw") == "Llama-3.1-8B");
  CHECK(stage::default_model_name("a.b/model") == "model");
  CHECK(stage::default_model_name(".fttw") == ".fttw");
}

}  // namespace fttt::test
