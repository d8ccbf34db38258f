#include "team/exchange/rendezvous.hpp"

#include "device/algorithms/id_table.hpp"

namespace shardwork {
namespace {

struct FindHome {
  const u32* arrivals;    // in sorted order
  const i64* run_starts;  // null if no key repeats
  u32* homes;

  SW_HD void operator()(i64 home) const {
    const Range run =
        run_starts == nullptr ? Range{home, home + 1} : Range{run_starts[home], run_starts[home + 1]};
    for (i64 index = run.begin; index < run.end; ++index) homes[arrivals[index]] = static_cast<u32>(home);
  }
};

}  // namespace

Buffer<u32> sort_with_order(Buffer<u64>& keys, int bits) {
  check_slot_count(keys.size(), "ids");
  Buffer<u32> order = sequence<u32>(keys.device(), keys.size());
  sort_buffers(keys, order, bits);
  return order;
}

Buffer<u64> Rendezvous::send_sorted(Communicator& team, const Buffer<u64>& sorted,
                                    const Splitters& splitters) {
  return plan_.emplace(team, find_boundaries(*device_, sorted.data(), sorted.size(), splitters))
      .send(sorted.data());
}

Rendezvous Rendezvous::by_key(Communicator& team, Buffer<u64>& keys, int bits, bool slots_differ) {
  Device& device = team.device();
  Rendezvous meeting(device);
  if (team.size() > 1) {
    meeting.order_ = sort_with_order(keys, bits);
    keys = meeting.send_sorted(team, keys, balanced_splitters(team, keys.data(), keys.size()));
  }
  const Buffer<u32> arrivals = sort_with_order(keys, bits);
  Buffer<i64> run_starts;
  if (team.size() > 1 || !slots_differ) {
    run_starts = select_indices(device, keys.size(), StartsRun<u64>{keys.data()});
    keys = gather_rows(device, keys.data(), run_starts.data(), run_starts.size() - 1);
  }
  meeting.homes_ = Buffer<u32>(device, arrivals.size());
  for_each(device, keys.size(), FindHome{arrivals.data(), run_starts.data(), meeting.homes_.data()});
  return meeting;
}

Rendezvous Rendezvous::by_row(Communicator& team, Buffer<u64> rows, const std::vector<i64>& starts) {
  check_slot_count(starts[team.rank() + 1] - starts[team.rank()], "rows");
  Rendezvous meeting(team.device());
  if (team.size() > 1) {
    meeting.order_ = sort_with_order(rows, bits_below(starts.back()));
    rows = meeting.send_sorted(team, rows, row_splitters(starts));
  }
  meeting.homes_ = converted<u32>(rows, -starts[team.rank()]);
  return meeting;
}

}  // namespace shardwork
