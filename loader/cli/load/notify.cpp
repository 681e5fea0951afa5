#include "loader/cli/load/notify.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>

#include "runtime/base/file.hpp"
#include "runtime/base/standard_streams.hpp"

namespace fttt::cli {

// The protocol of sd_notify(3), which is not worth a dependency on libsystemd.
Result<void> notify_ready() {
  const char* const variable = std::getenv("NOTIFY_SOCKET");
  if (variable == nullptr) return {};
  const std::string_view path = variable;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) return file_failure("notify", path, ENAMETOOLONG);
  path.copy(address.sun_path, path.size());
  if (path.starts_with('@')) address.sun_path[0] = '\0';  // The abstract namespace.

  constexpr std::string_view message = "READY=1";
  const Descriptor sender{
      above_standard_streams([&] { return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0); })};
  if (!sender ||
      sendto(sender.get(), message.data(), message.size(), 0, reinterpret_cast<sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + path.size()) < 0) {
    return file_failure("notify", path, errno);
  }
  return {};
}

}  // namespace fttt::cli
