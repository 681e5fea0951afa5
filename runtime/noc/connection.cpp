#include "runtime/noc/connection.hpp"

namespace fttt::noc {

Connection::~Connection() {
  arc_.reset();
  if (lost_) backend_->forsake();
}

void Connection::end(const Error& cause, bool lost) {
  std::call_once(ending_, [&] {
    cause_ = cause;
    lost_ = lost;
    ended_ = true;
  });
}

Result<void> Connection::usable() {
  if (ended_) return Failure{cause_};
  return {};
}

Result<Arc*> Connection::arc() {
  if (!arc_) arc_ = FT_TRY(Arc::open(*backend_));
  return &*arc_;
}

Result<Telemetry> Connection::read_telemetry() {
  return exclusively([&](Backend& /*backend*/) -> Result<Telemetry> {
    Arc* source = FT_TRY(arc());
    FT_TRY(source->wait_until_ready());
    return source->read_telemetry();
  });
}

Result<void> Connection::check_alive() {
  return exclusively([&](Backend& /*backend*/) -> Result<void> { return FT_TRY(arc())->check_alive(); });
}

void Connection::refuse_access() { end({Errc::no_device, "the device was abandoned"}, /*lost=*/false); }

void Connection::abandon() {
  const std::lock_guard lock{mutex_};
  arc_.reset();
  if (lost_) backend_->forsake();
  backend_->abandon();
}

}  // namespace fttt::noc
