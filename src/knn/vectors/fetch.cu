#include "knn/vectors/fetch.hpp"

#include "device/algorithms/select.hpp"

namespace shardwork::knn {
namespace {

struct ListsRowIn {
  const u32* listed;
  Range rows;

  SW_HD bool operator()(i64 index) const { return rows.contains(listed[index]); }
};

struct IsMissing {
  const u32* wished;  // null for all
  const u32* held;
  i64 first_row;

  SW_HD bool operator()(i64 row) const {
    return (wished == nullptr || has_bit(wished, first_row + row)) && !has_bit(held, first_row + row);
  }
};

struct MarkHeld {
  const u32* rows;
  i64 first_row;
  u32* held;

  SW_HD void operator()(i64 index) const { set_bit(held, first_row + rows[index]); }
};

template <class Test>
Buffer<u32> select_rows(Device& device, i64 count, const Test& is_chosen) {
  const Buffer<i64> chosen = select_indices(device, count, is_chosen);
  Buffer<u32> rows(device, chosen.size() - 1);
  shift(device, chosen.data(), rows.size(), 0, rows.data());
  return rows;
}

/// In step s every shard asks the one that is s ranks on, and answers the one that is s ranks back.
struct RingStep {
  Communicator& team;
  const TableWords& table;
  int step;

  int owner() const { return (team.rank() + step) % team.size(); }
  int asker() const { return (team.rank() + team.size() - step) % team.size(); }
  Range owner_rows() const { return {table.starts[owner()], table.starts[owner() + 1]}; }

  template <class T>
  Buffer<T> pass(const Buffer<T>& leaving, int to, i64 arriving, int from) const {
    Buffer<T> arrived(team.device(), arriving);
    const Send send{to, leaving.data(), leaving.bytes()};
    const Receive receive{from, arrived.data(), arrived.bytes()};
    team.exchange({&send, 1}, {&receive, 1});
    return arrived;
  }

  /// Writes these rows, which count from the owner's first, to these places of `to`.
  void fetch(const Buffer<u32>& rows, const u32* places, u64* to) const {
    Device& device = team.device();
    team.report_again();
    const Buffer<u32> asked = pass(rows, owner(), team.gather(rows.size())[asker()], asker());
    const Buffer<u64> words = pass(gather_rows(device, table.own, asked.data(), asked.size(), table.width),
                                   asker(), rows.size() * table.width, owner());
    scatter_rows(device, words, places, table.width, to);
  }
};

}  // namespace

void fetch_rows(Communicator& team, const TableWords& table, const u32* listed, i64 count, void* to) {
  Device& device = team.device();
  for (RingStep ring{team, table, 0}; ring.step < team.size(); ++ring.step) {
    const Buffer<u32> places = select_rows(device, count, ListsRowIn{listed, ring.owner_rows()});
    const Buffer<u32> rows = gather_rows(device, listed, places.data(), places.size());
    shift(device, rows.data(), rows.size(), static_cast<u32>(-ring.owner_rows().begin), rows.data());
    ring.fetch(rows, places.data(), static_cast<u64*>(to));
  }
}

Replica::Replica(Communicator& team, TableWords table)
    : team_(team),
      table_(std::move(table)),
      words_(Buffer<u64>::zeroed(team.device(), table_.starts.back() * table_.width)),
      held_bitmap_(Buffer<u32>::zeroed(team.device(), bitmap_words(table_.starts.back()))) {}

bool Replica::fetch(const MakeWishes& make_wishes) {
  Device& device = team_.device();
  const i64 all_rows = table_.starts.back();
  if (team_.min(held_) == all_rows) return false;
  const auto wished = Buffer<u32>::zeroed(device, make_wishes ? held_bitmap_.size() : 0);
  if (make_wishes) make_wishes({wished.data(), all_rows});
  const i64 held_before = held_;
  for (RingStep ring{team_, table_, 0}; ring.step < team_.size(); ++ring.step) {
    const Range owned = ring.owner_rows();
    const Buffer<u32> rows =
        select_rows(device, owned.size(), IsMissing{wished.data(), held_bitmap_.data(), owned.begin});
    ring.fetch(rows, rows.data(), words_.data() + (owned.begin * table_.width));
    for_each(device, rows.size(), MarkHeld{rows.data(), owned.begin, held_bitmap_.data()});
    held_ += rows.size();
  }
  return held_ > held_before;
}

}  // namespace shardwork::knn
