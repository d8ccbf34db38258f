// The kernel that offers a tree's rows to lists, and the lists as a thread holds them meanwhile.
#pragma once

#include "knn/spatial/walk.hpp"

namespace shardwork::knn {

struct TreeOffer {
  Pairing pairing;
  const SpatialTree& tree;
  const u32* order;  ///< as for a Walk
  bool starts_lists;
};

void run_on_cpu(Device& device, const TreeOffer& offer);
void run_on_gpu(Device& device, const TreeOffer& offer);

SW_HD inline float limit_of(Key worst) { return worst == no_key ? INFINITY : distance_of(worst); }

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

/// Calls run(rule) with a rule for each query. It holds a narrow list in a Short.
template <template <int> class Short, class Run>
void with_offer_rule(const TreeOffer& offer, const Run& run) {
  with_point_type(offer.pairing.shape, [&]<class Point>(Point /*type*/) {
    const Walk<Point> walk(offer.pairing, offer.tree, offer.order);
    if (offer.pairing.width <= 16) return run(FindNearest<Point, Short<16>>{walk, offer.starts_lists});
    if (offer.pairing.width <= 32) return run(FindNearest<Point, Short<32>>{walk, offer.starts_lists});
    run(FindNearest<Point, LongList>{walk, offer.starts_lists});
  });
}

}  // namespace shardwork::knn
