#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "tests/cli/convert/fixture.hpp"

namespace fttt::convert {
namespace {

TEST_CASE_FIXTURE(Workshop, "each family's folder gives the payloads of its GGUF from llama.cpp") {
  for (const std::string family :
       {"llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe"}) {
    INFO(family);
    const std::string folder = sample(family), gguf = folder + ".gguf";
    const fttw::Artifact expected = convert(gguf);
    const fttw::Artifact reordered = convert(folder, with(Preset::production, Rope::gguf));
    CHECK((payloads_of(reordered) == payloads_of(expected)));
    CHECK(reordered.header().flags == 0);
    CHECK(reordered.header().version == expected.header().version);

    const fttw::Artifact untouched = convert(folder);
    if (family.starts_with("qwen")) {
      CHECK(untouched.header().flags == 0);
      CHECK((payloads_of(untouched) == payloads_of(expected)));
      check_says(refusal(folder, with(Preset::production, Rope::split_half)), "split-half already");
    } else {
      CHECK(untouched.header().flags == 1);
      CHECK((payloads_of(untouched) != payloads_of(expected)));
      CHECK(
          (payloads_of(untouched) == payloads_of(convert(gguf, with(Preset::production, Rope::split_half)))));
    }
  }
}

TEST_CASE_FIXTURE(Workshop, "a file without its config.json converts the same, but has no settings") {
  for (const std::string family : {"llama", "qwen2", "qwen3"}) {
    const std::string alone =
        put("alone.safetensors", test::read_text(sample(family + "/model.safetensors")));
    CHECK((converted_bytes(alone) == before_trailer(converted_bytes(sample(family)))));
  }
  const std::string llama = put("alone.safetensors", test::read_text(sample("llama/model.safetensors")));
  check_says(refusal(llama, with(Preset::bfp8, Rope::gguf)), "needs the head geometry");
}

TEST_CASE_FIXTURE(Workshop, "any file of a sharded model stands for all of it, with or without the index") {
  const std::string folder = copy("mixtral") + "/", expected = converted_bytes(folder);
  put("mixtral/consolidated.safetensors", safetensors_bytes({{"norm.weight", {32}}}));
  for (const std::string name :
       {"", "config.json", "model.safetensors.index.json", "model-00002-of-00003.safetensors"}) {
    CHECK((converted_bytes(folder + name) == expected));
  }
  CHECK(convert(folder + "consolidated.safetensors").entries().size() == 1);

  std::remove((folder + "model.safetensors.index.json").c_str());
  CHECK((converted_bytes(folder + "model-00003-of-00003.safetensors") == expected));
  check_says(refusal(folder), "holds 2 models");
}

TEST_CASE_FIXTURE(Workshop, "the hub's cache works from the repository, the snapshot or a link in it") {
  for (const char* folder : {"blobs", "refs", "snapshots", "snapshots/abc", "snapshots/old"}) {
    REQUIRE(mkdir((scratch / folder).c_str(), 0700) == 0);
  }
  put("refs/main", "abc");
  for (const auto& [name, blob] : {std::pair{"config.json", "blobs/1"}, {"model.safetensors", "blobs/2"}}) {
    put(blob, test::read_text(sample("llama/") + name));
    REQUIRE(symlink(fmt::format("../../{}", blob).c_str(), (scratch / "snapshots/abc/" + name).c_str()) == 0);
  }
  // Reordering proves that the configuration beside the link was found.
  const Options options = with(Preset::bfp8, Rope::gguf);
  const std::string expected = converted_bytes(sample("llama"), options);
  for (const std::string path : {"", "snapshots/abc", "snapshots/abc/model.safetensors"}) {
    CHECK((converted_bytes(scratch / path, options) == expected));
  }
  std::remove((scratch / "blobs/2").c_str());
  check_says(refusal(scratch.path()), "model.safetensors is missing: it is a link to nothing");
}

TEST_CASE_FIXTURE(Workshop, "a shard that is missing, cut or foreign is named") {
  const std::string folder = copy("mixtral"), shard = folder + "/model-00002-of-00003.safetensors";
  const std::string index = test::read_text(folder + "/model.safetensors.index.json"),
                    whole = test::read_text(shard);
  test::write_text(shard, whole.substr(0, whole.size() - 1));
  check_says(refusal(folder), shard + ": truncated");
  test::write_text(shard, safetensors_bytes({{"other", {1}}}));
  check_says(refusal(folder), "is missing from 'model-00002-of-00003.safetensors'");
  std::remove(shard.c_str());
  check_says(refusal(folder), "shard 2 of 3 is missing: " + shard);
  put("mixtral/model.safetensors.index.json", replaced(index, "model-00001", "../model-00001"));
  check_says(refusal(folder), "not a file name in its folder");
}

TEST_CASE_FIXTURE(Workshop, "one shard never passes for the model") {
  const std::string folder = copy("mixtral") + "/", expected = converted_bytes(folder);
  const std::string first = test::read_text(folder + "model-00001-of-00003.safetensors");
  check_says(refusal(put("mixtral/model-00001-of-00003 (1).safetensors", first)),
             "name it 'model-00001-of-00003.safetensors' again");

  std::remove((folder + "model.safetensors.index.json").c_str());
  check_says(refusal(put("mixtral/a-00001-of-000003.safetensors", first)), "a-00002-of-000003.safetensors");
  for (const int part : {1, 2, 3})
    put(fmt::format("mixtral/b{}-of-3.safetensors", part),
        test::read_text(fmt::format("{}model-{:05}-of-00003.safetensors", folder, part)));
  CHECK((converted_bytes(folder + "b2-of-3.safetensors") == expected));

  const std::string whole = copy("llama");
  CHECK(test::run({"ft-convert", whole, "-o", output}).err == "");
  put("llama/config.json", R"({"num_hidden_layers": 30})");
  check_says(test::run({"ft-convert", whole, "-o", output}).err, "has 30 layers, but its weights only 1");
}

TEST_CASE_FIXTURE(Workshop, "config.json is read as editors save it, and its faults are named") {
  const std::string folder = copy("qwen3"), expected = converted_bytes(folder);
  const std::string config = test::read_text(folder + "/config.json");
  const auto configured = [&](const std::string& text) {
    put("qwen3/config.json", text);
    return scratch / "qwen3";
  };
  CHECK((converted_bytes(configured("\xEF\xBB\xBF" + replaced(config, "\n", "\r\n"))) == expected));
  CHECK((converted_bytes(configured(R"({"architectures": ["Qwen3ForCausalLM"]})")) == expected));
  check_says(refusal(configured(config.substr(0, 50))), "config.json: it is not valid JSON");
  check_says(refusal(configured("<!DOCTYPE html>")), "config.json is not JSON: it is an HTML page");
  for (const char* text : {R"({"head_dim": "2"})", R"({"head_dim": 2.5})"})
    check_says(refusal(configured(text)), "'head_dim' as a whole number");
  check_says(refusal(configured(R"({"a":)" + std::string(100'000, '['))), "deeper than the limit of 32");

  check_says(refusal(configured(R"({"model_type": "gemma2"})")), "'gemma2' is not of the Llama");
  test::run_ok({"ft-convert", folder, "-o", output, "--family", "qwen3"});
  CHECK((test::read_text(output) == expected));
}

TEST_CASE_FIXTURE(Workshop, "a head is made from the embedding unless the model says they are not tied") {
  const TestTensor embedding{"embed_tokens.weight", {3, 2}};
  const std::string path = put(
      "model.safetensors", safetensors_bytes({embedding, {"layers.0.self_attn.rotary_emb.inv_freq", {4}}}));
  const fttw::Artifact tied = convert(path, with(Preset::fp32));
  CHECK(tied.entries().size() == 2);
  CHECK(values_of(tied, "output.weight") == embedding.values);
  CHECK(entry_of(tied, "output.weight").layout == 1);
  CHECK(entry_of(tied, "token_embd.weight").layout == 0);

  put("config.json", R"({"tie_word_embeddings": false})");
  CHECK(convert(path).find("output.weight") == nullptr);
}

TEST_CASE_FIXTURE(Workshop, "Mistral's own files are interleaved, and described by params.json") {
  const TestTensor query{"layers.0.attention.wq.weight", {1, 4}};
  const std::string path = put("consolidated.safetensors", safetensors_bytes({query}));
  put("params.json", R"({"dim": 1, "n_heads": 1, "head_dim": 4, "vocab_size": -1})");
  const std::vector<float>& rows = query.values;
  CHECK(convert(path).header().flags == 0);
  CHECK(values_of(convert(path, with(Preset::fp32, Rope::split_half)), "blk.0.attn_q.weight") ==
        std::vector{rows[0], rows[2], rows[1], rows[3]});
}

TEST_CASE_FIXTURE(Workshop, "experts are stacked by number, and must all be there and alike") {
  std::vector<TestTensor> experts;
  std::vector<float> expected;
  for (int number = 0; number < 12; ++number) {
    experts.emplace(experts.begin(), fmt::format("model.layers.0.mlp.experts.{}.up_proj.weight", number),
                    std::vector<uint64_t>{2, 32}, number);
    expected.insert(expected.end(), experts[0].values.begin(), experts[0].values.end());
  }
  const auto file = [&] { return put("model.safetensors", safetensors_bytes(experts)); };
  CHECK(values_of(convert(file(), with(Preset::fp32)), "blk.0.ffn_up_exps.weight") == expected);

  put("config.json", R"({"num_experts": 13})");
  check_says(refusal(file()), "expert 12 of 13 is missing");
  experts[3].dims = {1, 64};
  check_says(refusal(file()), "differ in type or shape");
}

TEST_CASE_FIXTURE(Workshop, "damaged safetensors files are refused") {
  const auto refusal_of = [&](const std::string& bytes) { return refusal(put("a.safetensors", bytes)); };
  const std::string whole = safetensors_bytes({{"a", {2}}, {"b", {2}}});
  for (size_t size = 0; size < whole.size(); ++size)
    check_says(refusal_of(whole.substr(0, size)), "truncated");
  check_says(refusal_of(replaced(whole, "[8,16]", "[4,12]")), "overlap");
  check_says(refusal_of(replaced(whole, "[8,16]", "[8,15]")), "its shape needs 8 bytes");
  check_says(refusal_of(replaced(whole, "[8,16]", "[-8,0]")), "lacks a valid");
  check_says(refusal_of(replaced(whole, "F32", "I32")), "unsupported type 'I32'");
  check_says(refusal_of(replaced(whole, R"("b")", R"("a")")), "two tensors");
  check_says(refusal_of(raw(1ULL << 31) + "{}"), "the limit is 33554432");
}

TEST_CASE_FIXTURE(Workshop, "a safetensors file must be exactly as long as its tensors") {
  const std::string whole = safetensors_bytes({{"a", {2}}, {"b", {2}}});
  check_says(refusal(put("a.safetensors", whole + '\0')), "1 bytes too long");
  check_says(refusal(put("a.safetensors", whole.substr(0, whole.size() - 10) + whole)), "too long");
  check_says(refusal(put("a.safetensors", replaced(whole, "[8,16]", "[9,17]") + '\0')),
             "the 1 bytes before tensor 'b' belong to no tensor");
}

TEST_CASE_FIXTURE(Workshop, "white space may come before a safetensors header") {
  const std::string whole = safetensors_bytes({{"a", {2}}}),
                    expected = converted_bytes(put("a.safetensors", whole));
  const uint64_t header_bytes = whole.size() - 2 * sizeof(uint64_t);
  for (const std::string& space : {std::string{" "}, std::string{"\r\n\t"}, std::string(1000, ' ')}) {
    const std::string padded = raw(header_bytes + space.size()) + space + whole.substr(sizeof(uint64_t));
    CHECK((converted_bytes(put("a.safetensors", padded)) == expected));
  }
}

TEST_CASE_FIXTURE(Workshop, "transformers_weights names the file to read") {
  const auto weights = [](int seed) { return safetensors_bytes({{"model.norm.weight", {4}, seed}}); };
  const auto configured = [&](const std::string& name) {
    put("config.json", R"({"model_type": "llama", "transformers_weights": ")" + name + R"("})");
    return scratch.path();
  };
  REQUIRE(mkdir((scratch / "sub").c_str(), 0700) == 0);
  put("model.safetensors", weights(0));
  put("new.safetensors", weights(1));
  put("sub/w.safetensors", weights(2));
  put("part.safetensors", weights(3));
  put("new.safetensors.index.json", R"({"weight_map": {"model.norm.weight": "part.safetensors"}})");
  for (const auto& [name, seed] :
       {std::pair{"new.safetensors", 1}, {"sub/w.safetensors", 2}, {"new.safetensors.index.json", 3}}) {
    CHECK(values_of(convert(configured(name)), "output_norm.weight") == distinct_values(4, seed));
    CHECK_FALSE(test::contains(test::run({"ft-convert", scratch.path(), "-o", output}).err, "out of date"));
    check_says(test::run({"ft-convert", scratch / "model.safetensors", "-o", output}).err,
               "may be out of date");
  }
  check_says(refusal(configured("gone.safetensors")), "'gone.safetensors', which is missing");
  check_says(refusal(configured("../w.safetensors")), "not a file in its folder");
}

TEST_CASE_FIXTURE(Workshop, "model.safetensors is read beside the index of shards that are gone") {
  const std::string folder = copy("llama"), expected = converted_bytes(folder);
  const Checkpoint checkpoint = test::must(open_checkpoint(folder));
  std::string index = R"({"weight_map": {"lm_head.weight": "model-00002-of-00002.safetensors")";
  for (const SourceTensor& tensor : checkpoint.tensors)
    index += fmt::format(R"(, "{}": "model-00001-of-00002.safetensors")", tensor.stored_name);
  for (const std::string& text : {index + "}}", index}) {
    put("llama/model.safetensors.index.json", text);
    CHECK(test::run({"ft-convert", folder, "-o", output}).err == "");
    CHECK((test::read_text(output) == expected));
  }
  // With the other shard there, it is the first shard under a wrong name.
  put("llama/model.safetensors.index.json", index + "}}");
  put("llama/model-00002-of-00002.safetensors", safetensors_bytes({{"lm_head.weight", {16, 20}}}));
  check_says(refusal(folder), "name it 'model-00001-of-00002.safetensors' again");
}

TEST_CASE_FIXTURE(Workshop, "what is not a checkpoint is named for what it is") {
  using std::string_literals::operator""s;
  for (const auto& [bytes, name] :
       {std::pair{"version https://git-lfs.github.com/spec/v1\n"s, "a Git LFS pointer"},
        {"\n<!doctype html><title>Sign in</title>", "an HTML page"},
        {"PK\3\4\0\0\x08\x08 pytorch_model/data.pkl"s, "a PyTorch pickle"},
        {"\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20", "pickle, such as PyTorch"},
        {std::string(600, '\0'), "never finished"},
        {"tjgg\3\0\0\0\0\0"s, "from before GGUF"},
        {"FTTW\2\0\0\0\0\0"s, "an FTTW artifact"}}) {
    check_says(refusal(put("file", bytes)), name);
  }
  check_says(refusal(scratch.path()), "holds no .safetensors or .gguf file");
  put("pytorch_model.bin", "");
  check_says(refusal(scratch.path()), "only in 'pytorch_model.bin', a PyTorch pickle");
}

}  // namespace
}  // namespace fttt::convert
