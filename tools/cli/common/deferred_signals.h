#pragma once

#include <array>
#include <atomic>
#include <csignal>

namespace tenon::cli {

// While this lives, the signals that would end the process wait, so that there is time to remove
// temporary files. One that has arrived then ends the process as it would have.
class DeferredSignals {
 public:
  // A mask would not do, since a signal may go to any thread.
  DeferredSignals() {
    struct sigaction note = {};
    note.sa_handler = [](int signal) { arrived_ = signal; };
    note.sa_flags = SA_RESTART;
    for (size_t i = 0; i < kSignals.size(); ++i) {
      sigaction(kSignals[i], nullptr, &before_[i]);
      if (before_[i].sa_handler == SIG_DFL) sigaction(kSignals[i], &note, nullptr);
    }
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before_[i], nullptr);
    if (has_arrived()) std::raise(arrived_);
  }

  bool has_arrived() const { return arrived_ != 0; }

 private:
  static constexpr std::array kSignals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};

  static inline std::atomic<int> arrived_ = 0;
  std::array<struct sigaction, kSignals.size()> before_ = {};
};

}  // namespace tenon::cli
