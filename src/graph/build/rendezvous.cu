#include "graph/build/rendezvous.hpp"

namespace shardwork::graph {
namespace {

struct FindHome {
  const u32* arrivals;    // in sorted order
  const i64* run_starts;  // null if no label repeats
  u32* homes;

  SW_HD void operator()(i64 home) const {
    const Range run =
        run_starts == nullptr ? Range{home, home + 1} : Range{run_starts[home], run_starts[home + 1]};
    for (i64 index = run.begin; index < run.end; ++index) homes[arrivals[index]] = static_cast<u32>(home);
  }
};

Buffer<u32> sort_with_order(Buffer<u64>& keys, int bits) {
  check_slot_count(keys.size(), "ids");
  Buffer<u32> order = sequence<u32>(keys.device(), keys.size());
  sort_buffers(keys, order, bits);
  return order;
}

}  // namespace

Buffer<u64> Rendezvous::send_sorted(Communicator& team, const Buffer<u64>& sorted,
                                    const Splitters& splitters) {
  return plan_.emplace(team, find_boundaries(*device_, sorted.data(), sorted.size(), splitters))
      .send(sorted.data());
}

Rendezvous Rendezvous::of_labels(Communicator& team, Buffer<u64>& labels) {
  Device& device = team.device();
  Rendezvous meeting(device);
  flip_labels(device, labels.data(), labels.size(), labels.data());
  if (team.size() > 1) {
    meeting.order_ = sort_with_order(labels, 64);
    labels = meeting.send_sorted(team, labels, balanced_splitters(team, labels.data(), labels.size()));
  }
  const Buffer<u32> arrivals = sort_with_order(labels, 64);
  Buffer<i64> run_starts;
  if (team.size() > 1) {
    run_starts = select_indices(device, labels.size(), StartsRun<u64>{labels.data()});
    labels = gather_rows(device, labels.data(), run_starts.data(), run_starts.size() - 1);
  }
  meeting.homes_ = Buffer<u32>(device, arrivals.size());
  for_each(device, labels.size(), FindHome{arrivals.data(), run_starts.data(), meeting.homes_.data()});
  return meeting;
}

Rendezvous Rendezvous::of_vertices(Communicator& team, Buffer<u64> vertices,
                                   const std::vector<i64>& shard_rows) {
  Rendezvous meeting(team.device());
  if (team.size() > 1) {
    meeting.order_ = sort_with_order(vertices, bits_below(shard_rows.back()));
    vertices = meeting.send_sorted(team, vertices, row_splitters(shard_rows));
  }
  meeting.homes_ = converted<u32>(vertices, -shard_rows[team.rank()]);
  return meeting;
}

Buffer<u64> Rendezvous::pull(const u64* owned) const {
  Buffer<u64> answers = gather_rows(*device_, owned, homes_.data(), homes_.size());
  if (!plan_) return answers;
  answers = plan_->reply(answers.data());
  Buffer<u64> values(*device_, order_.size());
  scatter(answers, order_.data(), values.data());
  return values;
}

Halo Halo::of(Communicator& team, const IdBatch& vertices, const std::vector<i64>& shard_rows) {
  IdTable table(team.device(), vertices.count);
  Buffer<u32> slots(team.device(), vertices.count);
  table.add(vertices, slots.data());
  return {std::move(slots), Rendezvous::of_vertices(team, table.take_ids(), shard_rows)};
}

}  // namespace shardwork::graph
