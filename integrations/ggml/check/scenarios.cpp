// Drives the user's libllama through one way of using its cache, with fixed tokens, and writes each row of
// logits to standard output as floats. check.py compares the card's with the CPU's.
//
//   scenarios MODEL DEVICE SCENARIO [OPTION[=VALUE]...]
#include <llama-cpp.h>

#include <cstdio>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Options = std::map<std::string, std::string>;

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error{what + " failed"};
}

int number_of(const Options& options, const std::string& name, int otherwise) {
  return options.contains(name) ? std::stoi(options.at(name)) : otherwise;
}

class Context {
 public:
  struct Part {
    llama_seq_id sequence;
    int tokens;
  };

  Context(llama_model* model, const Options& options)
      : vocabulary_{llama_vocab_n_tokens(llama_model_get_vocab(model))},
        embeds_{options.contains("embeddings")} {
    llama_context_params settings = llama_context_default_params();
    settings.n_ctx = number_of(options, "context", 1024);
    settings.n_ubatch = number_of(options, "micro-batch", 512);
    settings.n_seq_max = number_of(options, "sequences", 1);
    settings.n_threads = settings.n_threads_batch = 1;
    settings.kv_unified = options.contains("unified");
    settings.offload_kqv = !options.contains("cache-on-cpu");
    settings.embeddings = embeds_;
    if (options.contains("no-flash")) settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    if (options.contains("q8-cache")) settings.type_k = settings.type_v = GGML_TYPE_Q8_0;
    if (options.contains("bf16-cache")) settings.type_k = settings.type_v = GGML_TYPE_BF16;
    if (options.contains("yarn")) {
      settings.rope_scaling_type = LLAMA_ROPE_SCALING_TYPE_YARN;
      settings.rope_freq_scale = 0.25F;
    }
    context_.reset(llama_init_from_model(model, settings));
    require(context_ != nullptr, "making a context");
    if (options.contains("lora")) {
      llama_adapter_lora* adapter = llama_adapter_lora_init(model, options.at("lora").c_str());
      float scale = 1;
      require(adapter != nullptr && llama_set_adapters_lora(get(), &adapter, 1, &scale) == 0,
              "loading the adapter");
    }
  }

  llama_context* get() const { return context_.get(); }
  llama_memory_t memory() const { return llama_get_memory(get()); }

  // One batch. It writes the last row of each part, or with embeddings every row.
  void feed(const std::vector<Part>& parts) {
    llama_batch batch = llama_batch_init(static_cast<int>(llama_n_batch(get())), 0, 1);
    for (const Part& part : parts) {
      const llama_pos first = llama_memory_seq_pos_max(memory(), part.sequence) + 1;
      for (int index = 0; index < part.tokens; index++, batch.n_tokens++) {
        batch.token[batch.n_tokens] = 3 + 7919 * ++fed_ % (vocabulary_ - 3);
        batch.pos[batch.n_tokens] = first + index;
        batch.n_seq_id[batch.n_tokens] = 1;
        batch.seq_id[batch.n_tokens][0] = part.sequence;
        batch.logits[batch.n_tokens] = embeds_ || index + 1 == part.tokens ? 1 : 0;
      }
    }
    require(llama_decode(get(), batch) == 0, "decoding");
    const size_t width = embeds_ ? llama_model_n_embd(llama_get_model(get())) : vocabulary_;
    for (int row = 0; row < batch.n_tokens; row++) {
      if (batch.logits[row] == 0) continue;
      std::fwrite(embeds_ ? llama_get_embeddings_ith(get(), row) : llama_get_logits_ith(get(), row),
                  sizeof(float), width, stdout);
    }
    llama_batch_free(batch);
  }

 private:
  llama_context_ptr context_;
  int vocabulary_, fed_ = 0;
  bool embeds_;
};

void generate(llama_model* model, const Options& options) {
  Context context{model, options};
  context.feed({{0, number_of(options, "prompt", 21)}});
  for (int token = 0; token < number_of(options, "tokens", 3); token++) context.feed({{0, 1}});
}

void parallel(llama_model* model, const Options& options) {
  Context context{model, options};
  const int prompt = number_of(options, "prompt", 5);
  context.feed({{0, prompt}, {1, prompt + 4}, {2, prompt}});
  context.feed({{0, 1}, {1, 1}, {2, 1}});
  context.feed({{1, 1}, {2, 1}});
  context.feed({{2, 1}});
}

void remove_and_copy(llama_model* model, const Options& options) {
  Context context{model, options};
  context.feed({{0, 12}});
  llama_memory_seq_cp(context.memory(), 0, 1, -1, -1);
  context.feed({{1, 1}});
  require(llama_memory_seq_rm(context.memory(), 0, 2, 8), "removing");
  context.feed({{0, 1}, {1, 1}});
  llama_memory_clear(context.memory(), true);
  context.feed({{1, 4}});
}

void shift(llama_model* model, const Options& options) {
  Context context{model, options};
  context.feed({{0, 16}});
  require(llama_memory_seq_rm(context.memory(), 0, 2, 9), "removing");
  llama_memory_seq_add(context.memory(), 0, 9, -1, -7);
  context.feed({{0, 1}});
  context.feed({{0, 2}});
}

// Into a context that has not run yet, and then into another sequence of one that has.
void save_and_restore(llama_model* model, const Options& options) {
  Context first{model, options}, second{model, options};
  first.feed({{0, 37}});
  std::vector<uint8_t> state(llama_state_get_size(first.get()));
  state.resize(llama_state_get_data(first.get(), state.data(), state.size()));
  require(llama_state_set_data(second.get(), state.data(), state.size()) != 0, "restoring");
  second.feed({{0, 1}});
  state.resize(llama_state_seq_get_size(second.get(), 0));
  require(llama_state_seq_get_data(second.get(), state.data(), state.size(), 0) != 0, "saving a sequence");
  require(llama_state_seq_set_data(first.get(), state.data(), state.size(), 1) != 0, "restoring a sequence");
  first.feed({{0, 1}, {1, 1}});
}

void run(const std::vector<std::string>& words) {
  const std::map<std::string, std::function<void(llama_model*, const Options&)>> scenarios{
      {"generate", generate},
      {"parallel", parallel},
      {"remove-and-copy", remove_and_copy},
      {"shift", shift},
      {"save-and-restore", save_and_restore}};
  Options options;
  for (size_t index = 4; index < words.size(); index++) {
    const size_t sign = words[index].find('=');
    options[words[index].substr(0, sign)] = words[index].substr(sign + 1);
  }
  ggml_backend_load_all();
  llama_backend_init();
  std::vector<ggml_backend_dev_t> devices{ggml_backend_dev_by_name(words.at(2).c_str()), nullptr};
  require(words[2] == "none" || devices[0] != nullptr, "finding the device");
  llama_model_params settings = llama_model_default_params();
  settings.devices = devices.data();
  settings.n_gpu_layers = number_of(options, "layers", -1);
  const llama_model_ptr model{llama_model_load_from_file(words.at(1).c_str(), settings)};
  require(model != nullptr, "loading the model");
  scenarios.at(words.at(3))(model.get(), options);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run({argv, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "scenarios: %s\n", error.what());
    return 1;
  }
}
