// Ranks over MPI. A library of its own, so that the core loads where MPI is not installed.
#include "shardwork/mpi.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <string>
#include <vector>

#include "shardwork/errors.hpp"

namespace shardwork {
namespace {

constexpr std::int64_t most_message_bytes = std::int64_t{1} << 30;  // MPI counts are 32-bit
constexpr int tag = 0;                                              // order alone matches messages

constexpr int alarm_tag = 1;

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error("MPI failed: " + std::string(text.data(), length));
}

bool is_running() {
  int started = 0;
  int finalized = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finalized);
  return started != 0 && finalized == 0;
}

Ranks::Place place_in(MPI_Comm communicator) {
  Ranks::Place place;
  check(MPI_Comm_rank(communicator, &place.rank));
  check(MPI_Comm_size(communicator, &place.size));
  return place;
}

class MpiRanks final : public Ranks {
 public:
  explicit MpiRanks(MPI_Comm communicator) {
    check(MPI_Comm_dup(communicator, &communicator_));
    check(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN));
    in_job_ = place_in(communicator_);
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
    on_machine_ = place_in(machine);
    check(MPI_Comm_free(&machine));
  }
  MpiRanks(const MpiRanks&) = delete;
  MpiRanks& operator=(const MpiRanks&) = delete;
  ~MpiRanks() override {
    if (is_running()) MPI_Comm_free(&communicator_);
  }

  Place in_job() const override { return in_job_; }
  Place on_machine() const override { return on_machine_; }

  void all_gather(const void* mine, std::int64_t bytes, void* all) override {
    if (bytes > std::numeric_limits<int>::max()) throw Error("too many bytes to gather over MPI");
    const int count = static_cast<int>(bytes);
    check(MPI_Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, communicator_));
  }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    std::vector<MPI_Request> requests;
    const auto piece = [](std::int64_t left) { return static_cast<int>(std::min(left, most_message_bytes)); };
    for (const Receive& receive : receives) {
      for (std::int64_t at = 0; at < receive.bytes; at += most_message_bytes) {
        check(MPI_Irecv(static_cast<char*>(receive.data) + at, piece(receive.bytes - at), MPI_BYTE,
                        receive.from, tag, communicator_, &requests.emplace_back()));
      }
    }
    for (const Send& send : sends) {
      for (std::int64_t at = 0; at < send.bytes; at += most_message_bytes) {
        check(MPI_Isend(static_cast<const char*>(send.data) + at, piece(send.bytes - at), MPI_BYTE, send.to,
                        tag, communicator_, &requests.emplace_back()));
      }
    }
    check(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE));
  }

  void raise_alarm() override {
    for (int rank = 0; rank < in_job_.size; ++rank)
      check(MPI_Isend(nullptr, 0, MPI_BYTE, rank, alarm_tag, communicator_, &alarms_.emplace_back()));
  }

  bool hears_alarm() override {
    int heard = 0;
    check(MPI_Iprobe(MPI_ANY_SOURCE, alarm_tag, communicator_, &heard, MPI_STATUS_IGNORE));
    return heard != 0;
  }

  void clear_alarm(int from) override {
    check(MPI_Recv(nullptr, 0, MPI_BYTE, from, alarm_tag, communicator_, MPI_STATUS_IGNORE));
    if (from != in_job_.rank) return;
    check(MPI_Waitall(static_cast<int>(alarms_.size()), alarms_.data(), MPI_STATUSES_IGNORE));
    alarms_.clear();
  }

 private:
  std::vector<MPI_Request> alarms_;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  Place in_job_;
  Place on_machine_;
};

// An MPI has only so many communicators, so one duplicate serves all calls, until the user frees the
// original.
std::shared_ptr<Ranks> ranks_of(MPI_Comm communicator) {
  using Kept = std::shared_ptr<Ranks>;
  static const int key = [] {
    const auto forget = [](MPI_Comm /*original*/, int /*key*/, void* kept, void* /*extra*/) {
      delete static_cast<Kept*>(kept);
      return MPI_SUCCESS;
    };
    int made = MPI_KEYVAL_INVALID;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &made, nullptr));
    return made;
  }();
  Kept* kept = nullptr;
  int is_found = 0;
  check(MPI_Comm_get_attr(communicator, key, static_cast<void*>(&kept), &is_found));
  if (is_found == 0) {
    kept = new Kept(std::make_shared<MpiRanks>(communicator));
    check(MPI_Comm_set_attr(communicator, key, kept));
  }
  return *kept;
}

}  // namespace

std::shared_ptr<Ranks> mpi_world() {
  int started = 0;
  MPI_Initialized(&started);
  if (started == 0) {
    int provided = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
    std::atexit([] {
      if (is_running()) MPI_Finalize();
    });
  }
  if (!is_running()) throw InputError("MPI has been finalised");
  return ranks_of(MPI_COMM_WORLD);
}

std::shared_ptr<Ranks> mpi_ranks(std::int64_t fortran_handle) {
  if (!is_running()) throw InputError("MPI is not running, or the communicator is from another MPI library");
  MPI_Comm communicator = MPI_Comm_f2c(static_cast<MPI_Fint>(fortran_handle));
  if (communicator == MPI_COMM_NULL || communicator == MPI_Comm{})
    throw InputError("the MPI communicator is null");
  return ranks_of(communicator);
}

}  // namespace shardwork
