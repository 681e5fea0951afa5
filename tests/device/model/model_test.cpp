// Models through the public interface, from loading to a product.
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fttt/launch.hpp>
#include <fttt/model.hpp>
#include <random>

#include "loader/artifact/artifact.hpp"
#include "loader/artifact/writer.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/device/store/placement.hpp"
#include "tests/support/card.hpp"
#include "tests/support/public.hpp"
#include "tests/support/standin.hpp"

namespace fttt::test {
namespace {

// What a new process gets when it opens the chip in this slot.
ft_tt::Device process_on(const std::shared_ptr<Slot>& slot) {
  return ft_tt::Device{new ft_tt_device{must(Device::open(must(Card::open(slot))))}};
}

// The kmd back end over a driver that, like the real one, cuts the power after the last close.
std::shared_ptr<Slot> slot_that_powers_down() {
  StandInOptions options;
  options.powers_down = true;
  return StandIn::make(options)->slot();
}

// Exact in bf16.
std::vector<float> eighths(size_t count, uint32_t seed) {
  std::minstd_rand random{seed};
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 33) / 8 - 2;
  return values;
}

// The relative RMS error of the card's x W against doubles. `weights` is [N, K].
double product_error(const ft_tt::Device& device, const ft_tt::Tensor& weight, std::span<const float> weights,
                     uint32_t expert = 0) {
  constexpr uint32_t m = 3;
  const ft_tt_tensor_info info = ok(weight.info());
  const std::vector<float> x = eighths(size_t{m} * info.rows, 1);
  std::vector<float> y(size_t{m} * info.columns);
  const auto plan = ok(ft_tt::Plan::matmul(weight, m));
  ok(device.wait(ok(plan.launch({ft_tt::in(x), ft_tt::on_card(weight, expert), ft_tt::out(y)}))));
  double errors = 0, values = 0;
  for (size_t at = 0; at < y.size(); ++at) {
    double sum = 0;
    for (size_t k = 0; k < info.rows; ++k) {
      sum += double{x[at / info.columns * info.rows + k]} * weights[at % info.columns * info.rows + k];
    }
    errors += (y[at] - sum) * (y[at] - sum);
    values += sum * sum;
  }
  return errors == 0 ? 0 : std::sqrt(errors / values);
}

class TinyModel {
 protected:
  TinyModel() { must(fttw::write(path, std::array{weight, bias})); }

  Scratch scratch;
  std::string path = scratch / "tiny.fttw";
  fttw::Matrix weight{"ffn_up.weight", {70, 100}, eighths(7000, 2)};
  fttw::Matrix bias{"ffn_up.bias", {100}, eighths(100, 3)};
};

}  // namespace

TEST_CASE("every matrix of every valid artifact can be multiplied") {
  const ft_tt::Device device = process_on(slot_of(device_spec()));
  ft_tt_load_options options{};
  options.flags = FT_TT_LOAD_TRANSIENT;
  int matrices = 0;
  for (const auto& file : std::filesystem::directory_iterator{data_path("fttw/valid")}) {
    const auto artifact = must(fttw::Artifact::open(file.path()));
    const auto model = ok(ft_tt::Model::load(device, file.path(), options));
    for (const fttw::Entry& entry : artifact.entries()) {
      if (fttw::is_vector(entry)) continue;
      INFO(file.path(), " ", fttw::name_of(entry));
      std::vector<float> values = artifact.values(entry);
      for (float& value : values) value = tile::from_bf16(tile::to_bf16(value));  // It changes only fp32.
      const uint32_t last = fttw::experts_of(entry) - 1;
      const auto last_values = std::span{values}.subspan(values.size() / (last + 1) * last);
      CHECK(product_error(device, ok(model.tensor(entry.name)), last_values, last) < 1e-3);
      ++matrices;
    }
  }
  CHECK(matrices > 0);
}

TEST_CASE_FIXTURE(TinyModel, "one process stages, the file is deleted, and the next multiplies by name") {
  for (const auto& slot : {slot_of(device_spec()), slot_that_powers_down(), slot_of("standin:board=p100a")}) {
    INFO(slot->name());
    must(fttw::write(path, std::array{weight, bias}));
    const auto holder = must(Card::open(slot, Access::observer));
    ok(ft_tt::Model::load(process_on(slot), path));
    REQUIRE(unlink(path.c_str()) == 0);

    const ft_tt::Device device = process_on(slot);
    const auto model = ok(ft_tt::Model::attach(device, "tiny"));
    CHECK(product_error(device, ok(model.tensor("ffn_up.weight")), weight.values) < 1e-3);
    ok(model.verify());
    CHECK(ok(device.counters()).uploaded_bytes == 0);
    ok(ft_tt::Model::unload(device, "tiny"));
  }
}

TEST_CASE_FIXTURE(TinyModel,
                  "with no holder the driver powers the card down, and attaching says so" * only_on_fake()) {
  const auto slot = slot_that_powers_down();
  ok(ft_tt::Model::load(process_on(slot), path));
  const ft_tt::Device device = process_on(slot);
  const ft_tt::Error error = refusal_of(ft_tt::Model::attach(device, "tiny"));
  CHECK(error.code == FT_TT_ENOTFOUND);
  CHECK(contains(error.message, "stage it again"));
  ok(ok(ft_tt::Model::load(device, path)).verify());
}

TEST_CASE_FIXTURE(TinyModel, "a staged vector is a matmul's bias") {
  const ft_tt::Device device = process_on(slot_of(device_spec()));
  const auto model = ok(ft_tt::Model::load(device, path));
  const auto matrix = ok(model.tensor("ffn_up.weight"));
  const auto row = ok(model.tensor("ffn_up.bias"));
  const std::vector<float> zeros(70);
  std::vector<float> y(100);
  const auto plan = ok(ft_tt::Plan::matmul(matrix, 1, {.bias = true}));
  ok(device.wait(
      ok(plan.launch({ft_tt::in(zeros), ft_tt::on_card(matrix), ft_tt::out(y), ft_tt::on_card(row)}))));
  CHECK(y == bias.values);
  CHECK_FALSE(row.write(y));
  ok(ft_tt::Model::unload(device, "tiny"));
}

TEST_CASE_FIXTURE(TinyModel, "a model lists its tensors, and they outlive its handle and its unloading" *
                                 only_on_fake()) {
  const auto device = ok(ft_tt::Device::open("fake"));
  std::optional<ft_tt::Model> model = ok(ft_tt::Model::load(device, path));
  const ft_tt_model_info info = ok(model->info());
  CHECK(info.name == std::string{"tiny"});
  CHECK(info.tensor_count == 2);
  CHECK(info.bytes == 3 * 4 * 1088 + 4 * 128);
  CHECK(ok(model->tensor_name(1)) == "ffn_up.bias");
  CHECK(refusal_of(model->tensor_name(2)).code == FT_TT_EINVAL);
  CHECK(refusal_of(model->tensor("absent")).code == FT_TT_ENOTFOUND);
  CHECK(ok(ft_tt::Model::list(device)) == std::vector<std::string>{"tiny"});

  const auto tensor = ok(model->tensor("ffn_up.weight"));
  model.reset();
  ok(ft_tt::Model::unload(device, "tiny"));
  CHECK(refusal_of(ft_tt::Model::attach(device, "tiny")).code == FT_TT_ENOTFOUND);
  const auto other =
      ok(ft_tt::make_weight(device, {0, FT_TT_FORMAT_BFP8_B, 70, 100, 0, 0, nullptr}, eighths(7000, 9)));
  CHECK(product_error(device, tensor, weight.values) < 1e-3);
}

TEST_CASE("verifying names the bad tensor, and reads through host memory where there is some" *
          only_on_fake()) {
  for (const bool host_memory : {true, false}) {
    const auto device = ok(ft_tt::Device::open(host_memory ? "fake" : "fake:host-memory=off"));
    const auto tensor =
        ok(ft_tt::make_weight(device, {0, FT_TT_FORMAT_BF16, 512, 512, 0, 0, "w"}, eighths(512 * 512, 1)));
    const auto model = ok(ft_tt::Model::attach(device, "w"));
    Card& card = device.get()->device->card();
    const uint64_t before = card.counters().bar_bytes_read;
    ok(model.verify());
    CHECK((card.counters().bar_bytes_read - before < 64 << 10) == host_memory);

    const DramRun run = run_at(tensor.get()->tensor, 300'001, 1);
    must(card.write(card.topology().banks[run.bank].noc0, run.address, std::array{std::byte{0x77}}));
    CHECK(contains(refusal_of(model.verify()).message, "in tensor 'weight'"));
    CHECK(refusal_of(ft_tt::Model::attach(device, "w")).code == FT_TT_ESTALE);
  }
}

TEST_CASE_FIXTURE(TinyModel, "callbacks cancel, and bad arguments are refused" * only_on_fake()) {
  const auto device = ok(ft_tt::Device::open("fake"));
  ft_tt_load_options options{};
  options.progress = [](void*, uint32_t phase, uint64_t done, uint64_t) {
    return int{phase == FT_TT_PHASE_UPLOADING && done > 0};
  };
  CHECK(refusal_of(ft_tt::Model::load(device, path, options)).code == FT_TT_ECANCELED);
  const auto stop_midway = [](uint64_t first, uint32_t, float*) { return first == 0; };
  CHECK(refusal_of(
            ft_tt::make_weight_from_rows(device, {0, FT_TT_FORMAT_BFP8_B, 8, 64, 0, 0, "w"}, stop_midway))
            .code == FT_TT_ECANCELED);
  CHECK(ok(ft_tt::Model::list(device)).empty());

  options.flags = 8;
  CHECK(refusal_of(ft_tt::Model::load(device, path, options)).code == FT_TT_ENOTSUP);
  CHECK(refusal_of(ft_tt::Model::load(device, scratch / "absent.fttw")).code == FT_TT_EIO);
  CHECK(ft_tt_model_load(device.get(), nullptr, nullptr, nullptr) == FT_TT_EINVAL);
  CHECK(ft_tt_model_attach(device.get(), "tiny", nullptr) == FT_TT_EINVAL);
  CHECK(ft_tt_model_list(device.get(), nullptr, nullptr) == FT_TT_EINVAL);
  CHECK(ft_tt_model_load(device.get(), path.c_str(), nullptr, nullptr) == FT_TT_OK);
  ft_tt_model_close(nullptr);
}

}  // namespace fttt::test
