#include <fttt/fttt.h>
#include <fttt/testing.h>

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <regex>
#include <sstream>
#include <thread>

#include "runtime/base/log.hpp"
#include "tests/host/boundary/child.hpp"
#include "tests/support/decoder/tiny_model.hpp"

namespace fttt::test {
namespace {

constexpr uint32_t side = 32;

// One of each handle, on a fake whose lock other processes see. The weight is twice the identity.
struct Handles {
  Handles() {
    std::vector<float> values(size_t{side} * side);
    for (uint32_t index = 0; index < side; ++index) values[size_t{index} * (side + 1)] = 2;
    REQUIRE(ft_tt_device_open(spec.c_str(), &device) == FT_TT_OK);
    REQUIRE(ft_tt_weight_create(device, &weight_options, values.data(), values.size(), &weight) == FT_TT_OK);
    REQUIRE(ft_tt_model_attach(device, "twice", &model) == FT_TT_OK);
    REQUIRE(ft_tt_plan_matmul(weight, 1, nullptr, nullptr, &plan) == FT_TT_OK);
    REQUIRE(ft_tt_fake_from_device(device, &fake) == FT_TT_OK);
    REQUIRE(ft_tt_graph_create(device, &graph) == FT_TT_OK);
    const TinyModel tiny{{.name = "", .layers = 1}};
    const std::string artifact =
        must(convert_model(must(tiny.save_folder(scratch.path())), scratch / "tiny.fttw", {}));
    REQUIRE(ft_tt_model_load(device, artifact.c_str(), nullptr, &language_model) == FT_TT_OK);
    REQUIRE(ft_tt_decoder_open(language_model, nullptr, &decoder) == FT_TT_OK);
  }
  ~Handles() { close(); }
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;

  void close() {
    ft_tt_decoder_close(std::exchange(decoder, nullptr));
    ft_tt_model_close(std::exchange(language_model, nullptr));
    ft_tt_graph_close(std::exchange(graph, nullptr));
    ft_tt_fake_close(std::exchange(fake, nullptr));
    ft_tt_plan_close(std::exchange(plan, nullptr));
    ft_tt_model_close(std::exchange(model, nullptr));
    ft_tt_tensor_close(std::exchange(weight, nullptr));
    ft_tt_device_close(std::exchange(device, nullptr));
  }

  bool doubles(float value) const {
    const std::vector<float> x(side, value);
    std::vector<float> y(side);
    const std::array<ft_tt_operand, 3> operands{
        {{nullptr, x.data(), nullptr, side, FT_TT_FORMAT_FP32, 0, 0},
         {weight, nullptr, nullptr, 0, 0, 0, 0},
         {nullptr, nullptr, y.data(), side, FT_TT_FORMAT_FP32, 0, 0}}};
    ft_tt_ticket ticket = 0;
    return ft_tt_launch(plan, operands.data(), operands.size(), &ticket) == FT_TT_OK &&
           ft_tt_wait(device, ticket, FT_TT_DEFAULT_TIMEOUT_MS) == FT_TT_OK &&
           y == std::vector<float>(side, 2 * value);
  }

  Scratch scratch;
  std::string spec = "fake:state=" + scratch / "card";
  ft_tt_weight_options weight_options{sizeof weight_options, FT_TT_FORMAT_BF16, side, side, 0, 0, "twice"};
  ft_tt_device* device = nullptr;
  ft_tt_tensor* weight = nullptr;
  ft_tt_model* model = nullptr;
  ft_tt_plan* plan = nullptr;
  ft_tt_fake* fake = nullptr;
  ft_tt_graph* graph = nullptr;
  ft_tt_model* language_model = nullptr;
  ft_tt_decoder* decoder = nullptr;
};

int status_of_opening(const std::string& spec) {
  ft_tt_device* device = nullptr;
  const int status = ft_tt_device_open(spec.c_str(), &device);
  ft_tt_device_close(device);
  return status;
}

// Somewhere for any call to put its answer.
struct Anywhere {
  template <class T>
  operator T*() {
    return reinterpret_cast<T*>(bytes.data());
  }
  alignas(uint64_t) std::array<std::byte, 4096> bytes{};
};

using Calls = std::map<std::string, std::function<int()>>;

Calls calls_on(const Handles& h, const ft_tt_pto_program* program, Anywhere& out) {
  Calls calls;
#define FT_CALL(name, ...)                                                        \
  calls[#name] = [&h, program, &out] {                                            \
    return static_cast<void>(program), static_cast<void>(out), name(__VA_ARGS__); \
  }
  FT_CALL(ft_tt_abort, h.device);
  FT_CALL(ft_tt_cache_create, h.device, out, out);
  FT_CALL(ft_tt_cache_read, h.weight, 0, 0, 1, out, out, side);
  FT_CALL(ft_tt_cache_write, h.weight, 0, 0, 1, out, out, side);
  FT_CALL(ft_tt_coord_dram_bank, h.device, 0, out);
  FT_CALL(ft_tt_decoder_feed, h.decoder, out);
  FT_CALL(ft_tt_decoder_get_info, h.decoder, out);
  FT_CALL(ft_tt_decoder_get_length, h.decoder, 0, out);
  FT_CALL(ft_tt_decoder_open, h.language_model, nullptr, out);
  FT_CALL(ft_tt_decoder_truncate, h.decoder, 0, 0);
  FT_CALL(ft_tt_device_get_card_info, h.device, 0, out);
  FT_CALL(ft_tt_device_get_counters, h.device, out);
  FT_CALL(ft_tt_device_get_info, h.device, out);
  FT_CALL(ft_tt_device_get_noc_access, h.device, out);
  FT_CALL(ft_tt_dram_release, h.device, 0);
  FT_CALL(ft_tt_dram_reserve, h.device, 64, out);
  FT_CALL(ft_tt_fake_abandon, h.device);
  FT_CALL(ft_tt_fake_corrupt_dram, h.fake, 0, 0x11000, 64);
  FT_CALL(ft_tt_fake_fail_access, h.fake, 1);
  FT_CALL(ft_tt_fake_from_card, h.device, 0, out);
  FT_CALL(ft_tt_fake_from_device, h.device, out);
  FT_CALL(ft_tt_fake_get_counters, h.fake, out);
  FT_CALL(ft_tt_fake_get_hazard, h.fake, 0, out);
  FT_CALL(ft_tt_fake_lose_card, h.fake);
  FT_CALL(ft_tt_fake_open_device, h.fake, out);
  FT_CALL(ft_tt_fake_power_down, h.fake);
  FT_CALL(ft_tt_fake_run, h.fake, 1);
  FT_CALL(ft_tt_fake_stall_core, h.fake, {1, 2}, 1);
  FT_CALL(ft_tt_graph_add, h.graph, out, out);
  FT_CALL(ft_tt_graph_bind, h.graph, h.weight, 0, out);
  FT_CALL(ft_tt_graph_create, h.device, out);
  FT_CALL(ft_tt_graph_input, h.graph, 1, 1, FT_TT_FORMAT_FP32, out);
  FT_CALL(ft_tt_graph_output, h.graph, 1, FT_TT_FORMAT_FP32);
  FT_CALL(ft_tt_graph_scalars, h.graph, 1, out);
  FT_CALL(ft_tt_graph_view, h.graph, 1, 0, 0, 1, 1, out);
  FT_CALL(ft_tt_launch, h.plan, nullptr, 0, out);
  FT_CALL(ft_tt_launch_traced, h.plan, nullptr, 0, out);
  FT_CALL(ft_tt_launch_traced_with_scalars, h.plan, nullptr, 0, nullptr, 0, out);
  FT_CALL(ft_tt_launch_with_scalars, h.plan, nullptr, 0, nullptr, 0, out);
  FT_CALL(ft_tt_model_attach, h.device, "twice", out);
  FT_CALL(ft_tt_model_get_info, h.model, out);
  FT_CALL(ft_tt_model_get_setting, h.language_model, "general.architecture", out);
  FT_CALL(ft_tt_model_get_setting_at, h.language_model, 0, out);
  FT_CALL(ft_tt_model_get_tensor_name, h.model, 0, out);
  FT_CALL(
      ft_tt_model_list, h.device, [](void*, const ft_tt_model_info*) { return 0; }, nullptr);
  FT_CALL(ft_tt_model_load, h.device, data_path("fttw/valid/v2-small.fttw").c_str(), nullptr, nullptr);
  FT_CALL(ft_tt_model_open_tensor, h.model, FT_TT_WEIGHT_TENSOR, out);
  FT_CALL(ft_tt_model_rename, h.device, "twice", "double");
  FT_CALL(ft_tt_model_unload, h.device, "twice");
  FT_CALL(ft_tt_model_verify, h.model, nullptr, nullptr);
  FT_CALL(ft_tt_plan_explain, h.plan, out);
  FT_CALL(ft_tt_plan_get_info, h.plan, out);
  FT_CALL(ft_tt_plan_graph, h.graph, nullptr, out);
  FT_CALL(ft_tt_plan_matmul, h.weight, 1, nullptr, nullptr, out);
  FT_CALL(ft_tt_plan_program, h.device, program, nullptr, out);
  FT_CALL(ft_tt_tensor_create, h.device, 1, 1, FT_TT_FORMAT_FP32, out);
  FT_CALL(ft_tt_tensor_get_info, h.weight, out);
  FT_CALL(ft_tt_tensor_read, h.weight, out, size_t{side} * side);
  FT_CALL(ft_tt_tensor_write, h.weight, out, size_t{side} * side);
  FT_CALL(ft_tt_wait, h.device, 1, 0);
  FT_CALL(ft_tt_weight_create, h.device, &h.weight_options, out, size_t{side} * side, out);
  FT_CALL(
      ft_tt_weight_create_from_rows, h.device, &h.weight_options,
      [](void*, uint64_t, uint32_t, float*) { return 0; }, nullptr, out);
  FT_CALL(ft_tt_weight_read_rows, h.weight, 0, 1, out, side);
#undef FT_CALL
  return calls;
}

std::string unless_refused(const std::string& name, int status) {
  if (status == FT_TT_EPERM && contains(ft_tt_last_error(), "inherited through fork()")) return "";
  return fmt::format("{} gave {}: {}\n", name, status, ft_tt_last_error());
}

// A pipe on which one process waits until every copy of the other end is closed.
struct Latch {
  Latch() {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    reader = Descriptor{ends[0]};
    writer = Descriptor{ends[1]};
  }
  void release() { writer = {}; }
  bool wait() {
    release();
    char byte = 0;
    return read(reader.get(), &byte, 1) == 0;
  }
  Descriptor reader, writer;
};

}  // namespace

TEST_CASE_FIXTURE(Handles,
                  "a child is refused every call on inherited handles, and closing them harms nobody") {
  ft_tt_pto_program* program = nullptr;
  REQUIRE(ft_tt_pto_program_create(0, &program) == FT_TT_OK);
  ft_tt_noc_access noc{};
  REQUIRE(ft_tt_device_get_noc_access(device, &noc) == FT_TT_OK);
  Anywhere out;
  Calls calls = calls_on(*this, program, out);
  calls["noc.read"] = [&] { return noc.read(noc.user, 1, 2, 0, out, 4); };
  calls["noc.write"] = [&] { return noc.write(noc.user, 1, 2, 0, out.bytes.data(), 4); };
  const ft_tt_operand operand{weight, nullptr, nullptr, 0, 0, 0, 0};
  calls["ft_tt_pto_interpret"] = [&] { return ft_tt_pto_interpret(program, 1, &operand, 1); };

  // The record of the interface shows whether the list is whole.
  const std::regex takes_handle{
      R"(function (\w+)@.*: int \((const )?ft_tt_(device|tensor|model|plan|fake|graph|decoder) \*.*)"};
  std::istringstream interface { read_text(data_path("../install/abi.txt")) };
  size_t listed = 0;
  for (std::string line; std::getline(interface, line);) {
    std::smatch match;
    if (!std::regex_match(line, match, takes_handle)) continue;
    CHECK_MESSAGE(calls.contains(match[1]), line);
    ++listed;
  }
  CHECK(listed >= 58);

  REQUIRE(doubles(1));
  const std::vector<std::byte> dram = read_file(scratch / "card");
  const auto use_and_close = [&] {
    std::string complaints;
    for (const auto& [name, call] : calls) complaints += unless_refused(name, call());
    ft_tt_interrupt(device);
    close();
    return complaints;
  };
  CHECK(complaints_of_child(use_and_close) == "");
  CHECK(complaints_of_child(use_and_close, _Fork) == "");  // It runs no handlers.
  CHECK((read_file(scratch / "card") == dram));
  CHECK(status_of_opening(spec) == FT_TT_EBUSY);
  CHECK(doubles(3));
  ft_tt_pto_program_close(program);
}

TEST_CASE_FIXTURE(Handles, "a child uses a device of its own, though not with an inherited tensor") {
  CHECK(complaints_of_child([&] {
          Handles own;
          std::string complaints = own.doubles(5) ? "" : "its own product is wrong\n";
          const std::vector operands(3, ft_tt_operand{weight, nullptr, nullptr, 0, 0, 0, 0});
          ft_tt_ticket ticket = 0;
          complaints += unless_refused("launch", ft_tt_launch(own.plan, operands.data(), 3, &ticket));
          close();  // Its descriptors' numbers may be the child's by now.
          if (status_of_opening(own.spec) != FT_TT_EBUSY) complaints += "it lost its own lock\n";
          if (status_of_opening(spec) != FT_TT_EBUSY) complaints += "it opened its parent's card\n";
          return complaints +
                 complaints_of_child([&] { return unless_refused("abort", ft_tt_abort(own.device)); });
        }) == "");
}

TEST_CASE("a child that outlives its killed parent does not keep the card owned") {
  const Scratch scratch;
  const std::string spec = "fake:state=" + scratch / "card";
  Latch orphan_runs;
  Latch test_ends;
  const pid_t parent = fork();
  REQUIRE(parent >= 0);
  if (parent == 0) {
    ft_tt_device* device = nullptr;
    if (ft_tt_device_open(spec.c_str(), &device) != FT_TT_OK) _exit(1);
    const pid_t orphan = fork();
    if (orphan < 0) _exit(1);
    if (orphan > 0) raise(SIGKILL);
    orphan_runs.release();
    _exit(test_ends.wait() ? 0 : 1);
  }
  int status = 0;
  REQUIRE(waitpid(parent, &status, 0) == parent);
  REQUIRE(WIFSIGNALED(status));
  REQUIRE(orphan_runs.wait());
  CHECK(status_of_opening(spec) == FT_TT_OK);
}

extern "C" [[gnu::weak]] void __asan_init();

TEST_CASE_FIXTURE(Handles,
                  "a child waits for no mutex that its parent's threads held" *
                      doctest::test_suite("threads") *
                      skip_if(&__asan_init != nullptr, "ASan's own locks may be held across a fork")) {
  struct Gate {
    std::promise<void> entered, opened;
  } gate;
  ft_tt_set_log_callback(
      [](void* user, const char* /*message*/) {
        static_cast<Gate*>(user)->entered.set_value();
        static_cast<Gate*>(user)->opened.get_future().wait();
      },
      &gate);
  std::thread logger{[] { warn("held"); }};
  gate.entered.get_future().wait();
  std::atomic<bool> done = false;
  std::atomic<bool> right = true;
  std::thread launcher{[&] {
    while (!done) right = doubles(7) && right;
  }};
  for (int round = 0; round < 8; ++round) {
    CHECK(complaints_of_child([&] {
            std::string complaints = unless_refused("abort", ft_tt_abort(device));
            close();
            ft_tt_set_log_callback(nullptr, nullptr);
            return complaints;
          }) == "");
  }
  done = true;
  gate.opened.set_value();
  launcher.join();
  logger.join();
  ft_tt_set_log_callback(nullptr, nullptr);
  CHECK(right);
}

}  // namespace fttt::test
