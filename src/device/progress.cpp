#include "device/progress.hpp"

#include <utility>

#include "device/cpu/heartbeat.hpp"
#include "shardwork/execution.hpp"

namespace shardwork {

struct ProgressListeners {
  static inline thread_local ProgressScope* innermost = nullptr;

  // What a listener itself starts is another job, which these listeners do not hear.
  ProgressListeners() : first(std::exchange(innermost, nullptr)) {}
  ProgressListeners(const ProgressListeners&) = delete;
  ProgressListeners& operator=(const ProgressListeners&) = delete;
  ~ProgressListeners() { innermost = first; }

  void tell(std::string_view stage, double fraction) const {
    const Heartbeat silence;
    for (const ProgressScope* scope = first; scope != nullptr; scope = scope->outer_) {
      if (scope->progress_) scope->progress_(stage, fraction);
    }
  }

  ProgressScope* first;
};

ProgressScope::ProgressScope(Progress progress)
    : progress_(std::move(progress)), outer_(std::exchange(ProgressListeners::innermost, this)) {}

ProgressScope::~ProgressScope() { ProgressListeners::innermost = outer_; }

void report_progress(std::string_view stage, double fraction) { ProgressListeners().tell(stage, fraction); }

}  // namespace shardwork
