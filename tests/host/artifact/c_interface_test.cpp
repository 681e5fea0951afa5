#include <fcntl.h>
#include <fttt/fttw.h>
#include <unistd.h>

#include <cstring>

#include "loader/artifact/writer.hpp"
#include "tests/host/artifact/open_file.hpp"

namespace fttt::fttw {
namespace {

// Takes consecutive writes from address 4096 on tile (3, 5).
struct Recorder {
  static int write(void* user, uint16_t x, uint16_t y, uint64_t address, const void* data, size_t bytes) {
    auto& self = *static_cast<Recorder*>(user);
    CHECK((x == 3 && y == 5 && address == 4096 + self.memory.size()));
    self.sizes.push_back(bytes);
    self.memory.append(static_cast<const char*>(data), bytes);
    return self.status;
  }

  ft_tt_noc_access noc{nullptr, write, this};
  int status = FT_TT_OK;
  std::vector<size_t> sizes;
  std::string memory;
};

TEST_CASE_FIXTURE(OpenFile, "opening fills the struct, and closing empties it") {
  CHECK(file.bytes == test::read_text(path).size());
  CHECK(file.header.tensor_count == 2);
  CHECK(matrix == &file.directory[1]);
  CHECK(ft_tt_fttw_find(&file, "ffn") == nullptr);
  CHECK(ft_tt_fttw_find(&file, nullptr) == nullptr);
  CHECK(ft_tt_fttw_find(nullptr, "norm") == nullptr);

  const int fd = file.fd;
  CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC);
  ft_tt_fttw_close(&file);
  CHECK(fcntl(fd, F_GETFD) == -1);
  CHECK(file.base == nullptr);
  CHECK(ft_tt_fttw_find(&file, "norm") == nullptr);
}

TEST_CASE("a failed open gives its code and leaves a struct that can be closed") {
  const test::Scratch scratch;
  test::write_text(scratch / "empty", "");
  test::write_text(scratch / "text", "something else");
  for (const auto& [name, status] :
       {std::pair{"absent", FT_TT_EIO}, {".", FT_TT_EIO}, {"empty", FT_TT_EINVAL}, {"text", FT_TT_EINVAL}}) {
    ft_tt_fttw file;
    std::memset(&file, 0x55, sizeof file);
    CHECK(ft_tt_fttw_open((scratch / name).c_str(), &file) == status);
    CHECK(test::contains(ft_tt_last_error(), scratch / name));
    CHECK((file.base == nullptr && file.fd == -1));
    ft_tt_fttw_close(&file);
  }
  CHECK(ft_tt_fttw_open("a", nullptr) == FT_TT_EINVAL);
}

TEST_CASE("closing a zeroed struct leaves descriptor 0 alone") {
  const int before = fcntl(0, F_GETFD);
  ft_tt_fttw file{};
  ft_tt_fttw_close(&file);
  ft_tt_fttw_close(nullptr);
  CHECK(fcntl(0, F_GETFD) == before);
}

TEST_CASE("tile sizes") {
  const uint32_t expected[] = {4096, 2048, 1088, 576, 832, 0};
  for (uint32_t format = 0; format < 6; ++format) CHECK(ft_tt_fttw_tile_bytes(format) == expected[format]);
}

TEST_CASE_FIXTURE(OpenFile, "an upload is a byte copy in bounded chunks") {
  Recorder whole, part;
  CHECK(ft_tt_fttw_upload(&file, matrix, &whole.noc, 3, 5, 4096, 0) == FT_TT_OK);
  CHECK(whole.sizes == std::vector<size_t>{65536, 96 * 1088 - 65536});
  CHECK((whole.memory == stored(0, 96 * 1088)));

  CHECK(ft_tt_fttw_upload_range(&file, matrix, 94 * 1088, 2176, &part.noc, 3, 5, 4096, 1000) == FT_TT_OK);
  CHECK(part.sizes == std::vector<size_t>{1000, 1000, 176});
  CHECK((part.memory == stored(94 * 1088, 2176)));
}

TEST_CASE_FIXTURE(OpenFile, "a vector is broadcast down bf16 tiles") {
  Recorder recorder;
  char buffer[2049];  // Used from its second byte: no alignment is promised.
  CHECK(ft_tt_fttw_upload_broadcast_rows(&file, vector, &recorder.noc, 3, 5, 4096, buffer + 1, 2048) ==
        FT_TT_OK);
  check_broadcast_tiles(recorder.memory);
}

TEST_CASE_FIXTURE(OpenFile, "bad arguments write nothing") {
  Recorder recorder;
  const auto range = [&](const Entry* entry, uint64_t offset, uint64_t bytes) {
    return ft_tt_fttw_upload_range(&file, entry, offset, bytes, &recorder.noc, 3, 5, 4096, 0);
  };
  Entry foreign = *matrix;
  foreign.data_offset = ~uint64_t{63};
  CHECK(range(matrix, 0, 0) == FT_TT_EINVAL);
  CHECK(range(matrix, 1, matrix->byte_count) == FT_TT_EINVAL);
  CHECK(range(matrix, ~uint64_t{0}, 2) == FT_TT_EINVAL);
  CHECK(range(nullptr, 0, 1) == FT_TT_EINVAL);
  CHECK(range(&foreign, 0, 128) == FT_TT_EINVAL);

  const ft_tt_noc_access no_callbacks{};
  char buffer[2048];
  CHECK(ft_tt_fttw_upload(&file, matrix, &no_callbacks, 3, 5, 4096, 0) == FT_TT_EINVAL);
  CHECK(ft_tt_fttw_upload(&file, nullptr, &recorder.noc, 3, 5, 4096, 0) == FT_TT_EINVAL);
  CHECK(ft_tt_fttw_upload_broadcast_rows(&file, matrix, &recorder.noc, 3, 5, 0, buffer, 2048) ==
        FT_TT_EINVAL);
  CHECK(ft_tt_fttw_upload_broadcast_rows(&file, vector, &recorder.noc, 3, 5, 0, buffer, 2047) ==
        FT_TT_EINVAL);
  CHECK(recorder.sizes.empty());
}

TEST_CASE_FIXTURE(OpenFile, "the accessor's failure ends the upload and is returned") {
  Recorder recorder;
  recorder.status = -77;
  CHECK(ft_tt_fttw_upload(&file, matrix, &recorder.noc, 3, 5, 4096, 64) == -77);
  CHECK(recorder.sizes.size() == 1);
}

}  // namespace
}  // namespace fttt::fttw
