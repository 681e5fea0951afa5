// qemu-card LIBTTSIM QEMU [ARGUMENTS...]: runs QEMU with a simulated Blackhole, which it serves over the
// protocol of x-pci-proxy-dev. That protocol is private to QEMU; this follows version 7.2.
// It fails if QEMU reports an error, or if the card touched memory that the guest had not lent it.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "tests/qemu/function.hpp"

namespace fttt::qemu {
namespace {

enum class Command : int {
  memory,
  reply,
  config_write,
  config_read,
  bar_write,
  bar_read,
  interrupt_fd,
  reset
};

struct Header {
  Command command;
  uint64_t body_bytes;
};

union Body {
  struct {
    uint64_t address[8], bytes[8], offset[8];
  } memory;
  struct {
    uint32_t offset, value, bytes;
  } config;
  struct {
    uint64_t address, value;
    uint32_t bytes;
  } bar;
};

// False once QEMU has gone. Descriptors that come with the bytes are added to `fds`.
bool receive(int socket, void* out, size_t bytes, std::vector<int>& fds) {
  if (bytes == 0) return true;
  iovec part{out, bytes};
  alignas(cmsghdr) char control[CMSG_SPACE(8 * sizeof(int))];
  msghdr message{nullptr, 0, &part, 1, control, sizeof control, 0};
  if (recvmsg(socket, &message, MSG_WAITALL) != static_cast<ssize_t>(bytes)) return false;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message)) {
    const auto* first = reinterpret_cast<const int*>(CMSG_DATA(rights));
    const size_t count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    fds.insert(fds.end(), first, first + count);
  }
  return true;
}

void serve(int socket, Command command, Body& body, const std::vector<int>& fds, Function& card) {
  struct {
    Header header{Command::reply, sizeof(uint64_t)};
    uint64_t value = 0;
  } reply;
  switch (command) {
    case Command::memory:
      card.memory().clear();
      for (size_t i = 0; i < fds.size(); ++i) {
        card.memory().add(body.memory.address[i], body.memory.bytes[i], fds[i], body.memory.offset[i]);
      }
      return;
    case Command::interrupt_fd:
      return;
    case Command::reset:
      break;
    case Command::config_read:
      card.access_config(body.config.offset, &reply.value, body.config.bytes, false);
      break;
    case Command::config_write:
      card.access_config(body.config.offset, &body.config.value, body.config.bytes, true);
      break;
    case Command::bar_read:
      card.access_bar(body.bar.address, reply.value, body.bar.bytes, false);
      break;
    case Command::bar_write:
      card.access_bar(body.bar.address, body.bar.value, body.bar.bytes, true);
      break;
    default:
      throw std::runtime_error{"QEMU sent an unknown command; use version 7.2"};
  }
  send(socket, &reply, sizeof reply, MSG_NOSIGNAL);  // A failure shows as the end of the stream.
}

void serve_until_exit(int socket, Function& card) {
  for (;;) {
    pollfd waiting{socket, POLLIN, 0};
    for (int wait_ms = 1; poll(&waiting, 1, wait_ms) == 0;) wait_ms = card.run() ? 0 : 100;
    Header header{};
    Body body{};
    std::vector<int> fds;
    if (!receive(socket, &header, sizeof header, fds)) return;
    if (header.body_bytes > sizeof body || !receive(socket, &body, header.body_bytes, fds)) {
      throw std::runtime_error{"QEMU sent a malformed message; use version 7.2"};
    }
    serve(socket, header.command, body, fds, card);
    for (const int fd : fds) close(fd);
  }
}

pid_t start_qemu(std::vector<const char*> arguments, int socket) {
  const std::string device =
      fmt::format("x-pci-proxy-dev,id=card,addr={},fd={}", Function::device_number, socket);
  arguments.insert(arguments.end(), {"-device", device.c_str(), nullptr});
  const pid_t pid = fork();
  if (pid < 0) throw std::runtime_error{"cannot start QEMU"};
  if (pid > 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // ttsim ends its process on an error.
  fcntl(socket, F_SETFD, 0);
  execvp(arguments[0], const_cast<char**>(arguments.data()));
  throw std::runtime_error{fmt::format("cannot run {}; install qemu-system-x86", arguments[0])};
}

int run(std::span<char*> arguments) {
  if (arguments.size() < 3) throw std::runtime_error{"usage: qemu-card LIBTTSIM QEMU [ARGUMENTS...]"};
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) throw std::runtime_error{"no socket"};
  // QEMU starts first: once ttsim has mapped its DRAM, fork can fail.
  const pid_t qemu = start_qemu({arguments.begin() + 2, arguments.end()}, sockets[1]);
  close(sockets[1]);
  Function card{arguments[1]};
  serve_until_exit(sockets[0], card);
  fmt::print("card: {} bytes of DMA, {} accesses refused\n", card.dma_bytes(), card.refused_dma());
  int status = 1;
  waitpid(qemu, &status, 0);
  // QEMU 7.2 can crash while it powers off. A crash before that shows as a guest that never gave its verdict.
  if (WIFSIGNALED(status)) fmt::print("card: QEMU was ended by signal {}\n", WTERMSIG(status));
  const bool qemu_failed = WIFEXITED(status) && WEXITSTATUS(status) != 0;
  return qemu_failed || card.refused_dma() != 0 ? 1 : 0;
}

}  // namespace
}  // namespace fttt::qemu

int main(int argc, char** argv) {
  try {
    return fttt::qemu::run({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& exception) {
    fmt::print(stderr, "qemu-card: {}\n", exception.what());
    return 1;
  }
}
