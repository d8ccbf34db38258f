// Open addressing on buckets of (id, slot + 1). A batch never brings more ids than the table has room for, so
// the kernel cannot fail; the table grows between batches.
#include "device/algorithms/id_table.hpp"

#include "device/algorithms/atomics.hpp"
#include "device/launch.hpp"
#include "device/message.hpp"

namespace shardwork {
namespace {

constexpr i64 least_capacity = i64{1} << 20;
// Frequent ids are strewn over the table, one to a cache line. On a GPU a dense front of 16 MiB keeps them in
// L2.
constexpr int front_bits = 21;

struct Buckets {
  WordPair* buckets;
  u64 capacity;
  u64* counter;

  // A key of 0 marks an empty bucket, so the id 0 has a bucket of its own after the others, under the key 1.
  SW_HD static u64 key_of(u64 id) { return id == 0 ? 1 : id; }
  SW_HD u64 home(u64 id) const {
    return id == 0 ? capacity : static_cast<u64>(u128{mix_bits(id)} * capacity >> 64);
  }
  SW_HD u64 after(u64 bucket) const { return bucket + 1 == capacity ? 0 : bucket + 1; }

  /// An id's bucket. Whoever claimed it must give it a slot before waiting for any other.
  struct Found {
    WordPair* bucket;
    u64 slot_after;  // the slot + 1, or 0 if it has yet to be written
    bool is_claimed;

    SW_HD void give(u64 slot) { atomic_store(&bucket->second, slot_after = slot + 1); }
    SW_HD u32 await_slot() {
      while (slot_after == 0) slot_after = atomic_load(&bucket->second);
      return static_cast<u32>(slot_after - 1);
    }
  };

  /// `seen` is what its home has held.
  SW_HD Found find(u64 id, WordPair seen) const {
    const u64 key = key_of(id);
    u64 bucket = home(id);
    while (seen.first != key) {
      if (seen.first == 0) {
        seen = {claim_if_zero(&buckets[bucket].first, key), 0};
        if (seen.first == 0) return {buckets + bucket, 0, true};
      } else {
        bucket = after(bucket);
        seen = peek(buckets + bucket);
      }
    }
    return {buckets + bucket, seen.second, false};
  }
};

struct Reinsert {
  Buckets table;
  const u64* ids;

  SW_HD void operator()(i64 slot) const {
    u64 bucket = table.home(ids[slot]);
    while (claim_if_zero(&table.buckets[bucket].first, Buckets::key_of(ids[slot])) != 0)
      bucket = table.after(bucket);
    table.buckets[bucket].second = slot + 1;
  }
};

struct ListId {
  Buckets table;
  u64* ids;

  SW_HD void operator()(i64 bucket) const {
    const WordPair held = table.buckets[bucket];
    if (held.first != 0) ids[held.second - 1] = static_cast<u64>(bucket) == table.capacity ? 0 : held.first;
  }
};

#ifdef __CUDACC__
// A word of the front holds the low bits of an id's hash, whose high bits are its place, above its slot + 1.
// The hash is a bijection, so a match is exact. Of the ids that share a place, the earliest stays.
struct FrontWord {
  static constexpr u64 slot_mask = (u64{1} << front_bits) - 1;
  u64* place = nullptr;
  u64 tag = 0;
  u64 held = 0;

  FrontWord() = default;
  __device__ FrontWord(u64* front, u64 id)
      : place(front + (mix_bits(id) >> (64 - front_bits))),
        tag(mix_bits(id) << front_bits),
        held(front == nullptr ? 0 : peek(place)) {}

  __device__ bool matches() const { return (held ^ tag) - 1 < slot_mask; }
  __device__ u32 slot() const { return static_cast<u32>((held - 1) & slot_mask); }
  __device__ void offer(u32 own_slot) const {
    if (own_slot < slot()) *place = tag | (own_slot + 1);
  }
};

constexpr int add_threads = 128;
constexpr int ids_per_thread = 2;

// Bound by random reads, so a thread starts all of one kind before it waits for any. A block draws
// its new slots at once, since the one counter takes less than an addition a nanosecond.
__global__ void __launch_bounds__(add_threads)
    add_kernel(const Buckets table, u64* front, const IdBatch ids, Range range, u32* slots) {
  const i64 first = range.begin + (i64{blockIdx.x} * add_threads * ids_per_thread) + threadIdx.x;
  __shared__ u32 claims;
  __shared__ u64 first_slot;
  if (threadIdx.x == 0) claims = 0;
  __syncthreads();
  u64 id[ids_per_thread];
  FrontWord word[ids_per_thread];
  WordPair seen[ids_per_thread];
#pragma unroll
  for (int item = 0; item < ids_per_thread; ++item)
    id[item] = ids[lesser(first + (item * add_threads), range.end - 1)];
#pragma unroll
  for (int item = 0; item < ids_per_thread; ++item) word[item] = {front, id[item]};
#pragma unroll
  for (int item = 0; item < ids_per_thread; ++item) {
    if (!word[item].matches()) seen[item] = peek(table.buckets + table.home(id[item]));
  }
  Buckets::Found found[ids_per_thread];
  u32 claim[ids_per_thread];
#pragma unroll
  for (int item = 0; item < ids_per_thread; ++item) {
    found[item] = word[item].matches() ? Buckets::Found{nullptr, word[item].slot() + 1, false}
                                       : table.find(id[item], seen[item]);
    if (found[item].is_claimed) claim[item] = atomic_add(&claims, 1);
  }
  __syncthreads();
  if (claims > 0) {
    if (threadIdx.x == 0) first_slot = atomic_add(table.counter, claims);
    __syncthreads();
#pragma unroll
    for (int item = 0; item < ids_per_thread; ++item) {
      if (found[item].is_claimed) found[item].give(first_slot + claim[item]);
    }
  }
#pragma unroll
  for (int item = 0; item < ids_per_thread; ++item) {
    const u32 slot = found[item].await_slot();
    if (front != nullptr) word[item].offer(slot);
    const i64 index = first + (item * add_threads);
    if (slots != nullptr && index < range.end) __stcs(slots + index, slot);
  }
}
#endif

void add_range(Device& device, const Buckets& table, const IdBatch& batch, Range range, u32* slots,
               [[maybe_unused]] u64* front) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    const auto blocks = static_cast<unsigned>(divide_up(range.size(), add_threads * ids_per_thread));
    add_kernel<<<blocks, add_threads, 0, stream_of(device)>>>(table, front, batch, range, slots);
    check_launch();
    return;
  }
#endif
  parallel_ranges(device.threads(), range.size(), 1 << 14, [&](Range task) {
    constexpr i64 lead = 24;
    const Buckets buckets = table;
    const IdBatch ids = batch;
    const i64 end = range.begin + task.end;
    for (i64 index = range.begin + task.begin; index < end; ++index) {
      if (index + lead < end) prefetch(buckets.buckets + buckets.home(ids[index + lead]));
      const u64 id = ids[index];
      Buckets::Found found = buckets.find(id, peek(buckets.buckets + buckets.home(id)));
      if (found.is_claimed) found.give(atomic_add(buckets.counter, 1));
      if (slots != nullptr) slots[index] = found.await_slot();
    }
  });
}

// The CPU clears a large table in pieces, since fresh pages are slow enough to keep Ctrl-C waiting.
Buffer<WordPair> empty_buckets(Device& device, i64 capacity) {
  Buffer<WordPair> buckets(device, capacity + 1);
  for (const Range piece : pieces_of({0, buckets.size()}, device.is_cuda() ? buckets.size() : 1 << 23)) {
    Heartbeat::beat_if_due();
    device.zero(buckets.data() + piece.begin, piece.size() * i64{sizeof(WordPair)});
  }
  return buckets;
}

[[noreturn]] void refuse_slots(i64 limit, const char* things) {
  throw InputError(message("a shard can number ", limit, ' ', things, " at most: use more shards"));
}

}  // namespace

void check_slot_count(i64 count, const char* things) {
  if (count > most_slots) refuse_slots(most_slots, things);
}

IdTable::IdTable(Device& device, i64 total, i64 slot_limit, i64 most_distinct)
    : device_(device),
      to_come_(total),
      slot_limit_(greater<i64>(slot_limit, 8)),
      most_distinct_(most_distinct),
      counter_(Buffer<u64>::zeroed(device, 1)) {
  // On a GPU, clearing 2 bytes for each id to come is cheaper than growing, and keeps probes short.
  const i64 wanted = greater(least_capacity, device.is_cuda() ? total / 8 : 0);
  buckets_ = empty_buckets(device, lesser(wanted, enough_for_the_rest()));
}

i64 IdTable::enough_for_the_rest() const { return (lesser(count_ + to_come_, slot_limit_) / 4 * 5) + 10; }

void IdTable::add(const IdBatch& ids, u32* slots) {
  if (add_until_full(ids, 0, slots) < ids.count) refuse_slots(slot_limit_, "distinct ids");
}

i64 IdTable::add_until_full(const IdBatch& ids, i64 from, u32* slots) {
  if (device_.is_cuda() && front_.size() == 0 && lesser(capacity(), ids.count) >= i64{4} << front_bits)
    front_ = Buffer<u64>::zeroed(device_, 1 << front_bits);
  const i64 least_step = lesser<i64>(slot_limit_ / 4, 1 << 20);
  while (from < ids.count && slot_limit_ - count_ >= lesser(ids.count - from, least_step)) {
    if (count_ > capacity() / 5 * 2 && capacity() < enough_for_the_rest()) grow();
    const i64 free_slots = lesser(capacity() / 5 * 4, slot_limit_) - count_;
    const bool rest_fits = lesser(ids.count - from, most_distinct_ - count_) <= free_slots;
    const i64 step = rest_fits ? ids.count - from : free_slots / 2 * 2;
    add_range(device_, {buckets_.data(), static_cast<u64>(capacity()), counter_.data()}, ids,
              {from, from + step}, slots, front_.data());
    from += step;
    to_come_ -= step;
    count_ = static_cast<i64>(counter_.read(0));
  }
  return from;
}

void IdTable::grow() {
  const i64 larger = lesser(4 * capacity(), enough_for_the_rest());
  const Buffer<u64> ids = empty_into_ids();
  buckets_ = empty_buckets(device_, larger);
  for_each(device_, count_, Reinsert{{buckets_.data(), static_cast<u64>(larger), nullptr}, ids.data()});
}

Buffer<u64> IdTable::empty_into_ids() {
  Buffer<u64> ids(device_, count_);
  for_each(device_, buckets_.size(),
           ListId{{buckets_.data(), static_cast<u64>(capacity()), nullptr}, ids.data()});
  buckets_ = {};
  return ids;
}

Buffer<u64> IdTable::take_ids() && {
  front_ = {};
  return empty_into_ids();
}

}  // namespace shardwork
