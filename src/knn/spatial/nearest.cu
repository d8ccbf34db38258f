#include "knn/spatial/nearest.hpp"

#include "knn/for_each_costly.hpp"
#include "knn/spatial/walk.hpp"

namespace shardwork::knn {
namespace {

SW_HD float limit_of(Key worst) { return worst == no_key ? INFINITY : distance_of(worst); }

/// A list that stays in registers. It ends in the last slot, and keys of 0 fill those before it.
template <int Slots>
class ShortList {
 public:
  SW_HD ShortList(Key* list, int width, bool is_empty) : list_(list), unused_(Slots - width) {
    for (int slot = 0; slot < Slots; ++slot)
      keys_[slot] = slot < unused_ ? 0 : is_empty ? no_key : list[slot - unused_];
  }

  SW_HD float limit() const { return limit_of(keys_[Slots - 1]); }
  SW_HD bool take(Key key) {
    const bool enters = key < keys_[Slots - 1];
    for (int slot = Slots - 1; slot > 0; --slot)
      keys_[slot] = lesser(greater(keys_[slot - 1], key), keys_[slot]);
    keys_[0] = lesser(key, keys_[0]);
    return enters;
  }
  SW_HD void finish() const {
    for (int slot = 0; slot < Slots; ++slot) {
      if (slot >= unused_) list_[slot - unused_] = keys_[slot];
    }
  }

 private:
  Key keys_[Slots];
  Key* list_;
  int unused_;
};

/// A list that is a max-heap while it takes keys.
class LongList {
 public:
  SW_HD LongList(Key* list, int width, bool is_empty) : keys_(list), width_(width) {
    for (int front = 0, back = width - 1; front <= back; ++front, --back) {
      const Key least = is_empty ? no_key : list[front];
      list[front] = is_empty ? no_key : list[back];
      list[back] = least;
    }
  }

  SW_HD float limit() const { return limit_of(keys_[0]); }
  SW_HD bool take(Key key) const {
    if (key >= keys_[0]) return false;
    replace_greatest(key, width_);
    return true;
  }
  SW_HD void finish() const {
    for (int size = width_ - 1; size > 0; --size) {
      const Key greatest = keys_[0];
      replace_greatest(keys_[size], size);
      keys_[size] = greatest;
    }
  }

 private:
  SW_HD void replace_greatest(Key key, int size) const {
    int place = 0;
    for (int child = 1; child < size; child = (2 * place) + 1) {
      child += keys_[lesser(child + 1, size - 1)] > keys_[child] ? 1 : 0;
      if (keys_[child] <= key) break;
      keys_[place] = keys_[child];
      place = child;
    }
    keys_[place] = key;
  }

  Key* keys_;
  int width_;
};

template <class Point, class List>
struct FindNearest {
  Walk<Point> walk;
  bool starts_lists;

  SW_HD void operator()(i64 place) const {
    const Pairing& pairing = walk.pairing();
    const Point query = walk.query_at(place);
    List list(pairing.lists + (i64{query.row} * pairing.width), pairing.width, starts_lists);
    walk.run(place, query, list);
    list.finish();
  }
};

}  // namespace

const u32* SpatialQueries::order_for(Device& device, const Pairing& pairing) {
  const Range rows = pairing.queries.rows;
  if (pairing.skips_self && rows.begin == pairing.block.rows.begin && rows.end == pairing.block.rows.end)
    return nullptr;
  if (order_.size() == 0) order_ = curve_order(device, pairing.shape, pairing.queries.values, rows.size());
  return order_.data();
}

void offer_tree(Device& device, const Pairing& pairing, const SpatialTree& tree, SpatialQueries& queries,
                bool starts_lists) {
  const i64 count = pairing.queries.rows.size();
  const i64 nanoseconds = 200 * i64{pairing.shape.length} * (pairing.width + 16);
  with_point_type(pairing.shape, [&]<class Point>(Point /*type*/) {
    const Walk<Point> walk(pairing, tree, queries.order_for(device, pairing));
    if (pairing.width <= 16) {
      for_each_costly(device, count, nanoseconds, FindNearest<Point, ShortList<16>>{walk, starts_lists});
    } else if (pairing.width <= 32) {
      for_each_costly(device, count, nanoseconds, FindNearest<Point, ShortList<32>>{walk, starts_lists});
    } else {
      for_each_costly(device, count, nanoseconds, FindNearest<Point, LongList>{walk, starts_lists});
    }
  });
}

RowTable<Key> search_spatially(const Job& job, const RowTable<float>& vectors, const RowTable<float>& queries,
                               int width) {
  RowTable<Key> lists(job.team, queries.starts(), width, job.plan.resident);
  if (width == 0) return lists;
  const Range own = lists.own();
  for (const Range rows : lists.batches(job.plan.resident ? max_vectors : job.plan.block_rows)) {
    const Window<float> asking = queries.read(rows);
    const Window<Key> window = lists.blank(rows);
    SpatialQueries batch;
    bool starts_lists = true;
    vectors.visit(job.plan.block_rows, rows.begin, [&](const Window<float>& block) {
      job.team.report("exact search",
                      static_cast<double>(rows.begin - own.begin) / static_cast<double>(own.size() + 1));
      if (rows.size() == 0) return;
      const Pairing pairing{job.shape,   uncoded(asking), uncoded(block),
                            window.data, width,           &vectors == &queries};
      offer_tree(job.device(), pairing, SpatialTree(job.device(), job.shape, pairing.block), batch,
                 std::exchange(starts_lists, false));
    });
    lists.write(window);
  }
  return lists;
}

}  // namespace shardwork::knn
