#include "voxels/build/distinct_leaves.hpp"

#include "device/algorithms/select.hpp"
#include "team/exchange/collectives.hpp"
#include "team/exchange/sample_sort.hpp"

namespace shardwork::voxels {
namespace {

struct NarrowKeys {
  using Key = u64;
  static constexpr int voxel_bits = 3 * leaf_shift;
  KeyPacking packing;

  SW_HD u64 key_of(const Site& site) const { return packing.pack(site) >> voxel_bits; }
  SW_HD Site site_of(u64 key) const { return packing.unpack(key << voxel_bits); }
  void sort(Buffer<u64>& keys) const { sort_keys(keys, packing.bits() - voxel_bits); }
};

struct WideKeys {
  using Key = WordPair;

  SW_HD static WordPair key_of(const Site& site) { return site.key(); }
  SW_HD static Site site_of(WordPair key) { return Site::of_key(key); }
  static void sort(const Buffer<WordPair>& keys) { sort_wide_keys(keys.device(), keys.data(), keys.size()); }
};

template <class Keys>
struct WriteKey {
  Keys form;
  const Site* sites;
  typename Keys::Key* keys;

  SW_HD void operator()(i64 index) const { keys[index] = form.key_of(sites[index]); }
};

template <class Keys>
struct WriteChosenSite {
  Keys form;
  SelectionView chosen;
  const typename Keys::Key* keys;
  Site* sites;

  SW_HD void operator()(i64 index) const {
    if (chosen.has(index)) sites[chosen.rank(index)] = form.site_of(keys[index]);
  }
};

template <class Keys>
Buffer<Site> distinct_by(const Keys& form, std::vector<Buffer<Site>> lists) {
  using Key = typename Keys::Key;
  Device& device = lists.front().device();
  i64 count = 0;
  for (const Buffer<Site>& list : lists) count += list.size();
  Buffer<Key> keys(device, count);
  for (Key* next = keys.data(); !lists.empty(); lists.pop_back()) {
    for_each(device, lists.back().size(), WriteKey<Keys>{form, lists.back().data(), next});
    next += lists.back().size();
  }
  form.sort(keys);
  const Selection firsts = Selection::of(device, count, StartsRun<Key>{keys.data()});
  Buffer<Site> sites(device, firsts.size());
  for_each(device, count, WriteChosenSite<Keys>{form, firsts.view(), keys.data(), sites.data()});
  return sites;
}

struct KeysOfSites {
  const Site* sites;

  SW_HD WordPair operator[](i64 index) const { return sites[index].key(); }
};

/// Where to cut this shard's leaves so that all shards get about equally many.
std::vector<i64> balanced_boundaries(Communicator& team, const Buffer<Site>& own) {
  const KeysOfSites keys{own.data()};
  const auto splitters = sampled_splitters<WordPair>(team, keys, own.size(), lesser(8 * team.size(), 256));
  return boundaries_at(team.device(), keys, own.size(), splitters);
}

}  // namespace

Buffer<Site> distinct_leaves(std::vector<Buffer<Site>> lists, const KeyPacking& packing) {
  return packing.fits() ? distinct_by(NarrowKeys{packing}, std::move(lists))
                        : distinct_by(WideKeys{}, std::move(lists));
}

Buffer<Site> deal_leaves(Communicator& team, Buffer<Site> own, const KeyPacking& packing,
                         const std::function<void(i64)>& check) {
  if (team.size() == 1) return own;
  const AllToAll by_key(team, balanced_boundaries(team, own));
  check(by_key.received_rows());
  std::vector<Buffer<Site>> arrived;
  arrived.push_back(by_key.send(own.data()));
  own = {};
  const Buffer<Site> distinct = distinct_leaves(std::move(arrived), packing);

  const std::vector<i64> starts = team.offsets(distinct.size());
  std::vector<i64> boundaries = even_boundaries(starts.back(), team.size());
  for (i64& leaf : boundaries) leaf = std::clamp<i64>(leaf - starts[team.rank()], 0, distinct.size());
  return AllToAll(team, boundaries).send(distinct.data());
}

}  // namespace shardwork::voxels
